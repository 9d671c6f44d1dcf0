"""Draws the measurements in work-precision.csv, with Matplotlib: python3 plot_work_precision.py OUT.png"""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt

curves: dict[str, list[tuple[float, float]]] = {}
with Path(__file__).with_name("work-precision.csv").open() as file:
    for row in csv.DictReader(file):
        curves.setdefault(row["solver"], []).append((float(row["error"]), float(row["milliseconds"])))

figure, axes = plt.subplots(figsize=(7, 4.5), layout="constrained")
for solver, points in curves.items():
    axes.loglog(*zip(*points), "o-" if solver.startswith("clotilla") else "s--", label=solver)
axes.set(xlabel="Relative error at the end", ylabel="Milliseconds", title="8,388,609 Lorenz members in f64")
axes.set_yticks([5, 10, 20, 50], ["5", "10", "20", "50"])
axes.tick_params(axis="y", which="minor", labelleft=False)
axes.grid(alpha=0.3)
axes.legend()
figure.savefig(sys.argv[1], dpi=110)
