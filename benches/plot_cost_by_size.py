"""Draws the measurements in cost-by-size.csv, with Matplotlib: python3 plot_cost_by_size.py OUT.png [IN.csv]"""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt

TITLES = {"ring": "A ring of cells, with tsit5", "cascade": "A stiff cascade, with rodas5p"}

# A later row replaces an earlier one of the same solver, model and size.
curves: dict[str, dict[str, dict[int, float]]] = {}
with Path(sys.argv[2] if len(sys.argv) > 2 else Path(__file__).with_name("cost-by-size.csv")).open() as file:
    for row in csv.DictReader(file):
        costs = curves.setdefault(row["solver"], {}).setdefault(row["model"], {})
        costs[int(row["states"])] = float(row["picoseconds"])

figure, panels = plt.subplots(1, len(TITLES), figsize=(9, 4.5), sharey=True, layout="constrained")
for axes, (model, title) in zip(panels, TITLES.items()):
    for index, (solver, models) in enumerate(curves.items()):
        states = sorted(models.get(model, {}))
        style = "o-" if solver.startswith("clotilla") else "s--"
        axes.plot(states, [models[model][size] for size in states], style, color=f"C{index}", label=solver)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="States", yscale="log", title=title)
    axes.grid(alpha=0.3)
panels[0].set(ylabel="Picoseconds for each state and accepted step")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
figure.savefig(sys.argv[1], dpi=110)
