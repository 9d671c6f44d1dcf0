"""The ensemble workloads, as the peers need them: with every equation written out."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parents[2] / "tests" / "workloads"
# As in examples/ensembles/sizes.rs: each model's sizes, and how many states all of its members have together.
SIZES = {"ring": [4, 8, 20, 40, 42, 64, 128, 256, 1024], "cascade": [21, 39, 42, 60, 120, 600]}
TOTAL_STATES = {"ring": 2**25, "cascade": 2**23}


def ring(states: int) -> dict[str, Any]:
    """The tables of ring.toml that depend on its size."""
    cells = states // 2
    starts = {f"v{i}": -1 + 2 * i / cells for i in range(cells)} | {f"w{i}": 0.0 for i in range(cells)}
    equations = {f"w{i}": f"0.08*(v{i}+0.7-0.8*w{i})" for i in range(cells)}
    for i in range(cells):
        equations[f"v{i}"] = f"v{i}-v{i}^3/3-w{i}+0.5+g*(v{(i - 1) % cells}-2*v{i}+v{(i + 1) % cells})"
    return {"states": starts, "equations": equations}


def cascade(states: int) -> dict[str, Any]:
    """The tables of cascade.toml that depend on its size."""
    levels = states // 3
    tables: dict[str, Any] = {"states": {}, "let": {}, "equations": {}}
    for i in range(levels):
        kinase = f"a{i - 1}" if i > 0 else f"(dose/(1+5*a{levels - 1}))"
        bound = f"-b{i + 1}+q{i + 1}" if i + 1 < levels else ""
        tables["states"] |= {f"s{i}": 1.0, f"c{i}": 0.0, f"a{i}": 0.0}
        tables["let"][f"b{i}"] = f"1000*s{i}*{kinase}-500*c{i}"
        tables["let"] |= {f"q{i}": f"15*c{i}", f"u{i}": f"3*a{i}/(0.2+a{i})"}
        tables["equations"] |= {f"s{i}": f"u{i}-b{i}", f"c{i}": f"b{i}-q{i}", f"a{i}": f"q{i}-u{i}{bound}"}
    return tables


class Workload:
    """A workload's name, the path of another such file, or a model at a size such as `ring@128`."""

    def __init__(self, name: str) -> None:
        self.model, _, size = name.partition("@")
        self.is_sized = bool(size)
        stem = {"ring": "ring64", "cascade": "cascade60"}[self.model] if size else name
        path = Path(name) if name.endswith(".toml") else FOLDER / f"{stem}.toml"
        self.name = f"{self.model}_{size}" if size else path.stem
        self.file = tomllib.loads(path.read_text())
        self.solve = self.file["solve"]
        self.end = self.solve["time"][1]
        ((self.swept, axis),) = self.file["sweep"].items()
        if size:
            self.file |= {"ring": ring, "cascade": cascade}[self.model](int(size))
            axis["count"] = TOTAL_STATES[self.model] // int(size)
        spacing = "linspace" if "linspace" in axis else "geomspace"
        self.values = getattr(np, spacing)(*axis[spacing], axis["count"])
        self.checked = np.arange(17) * ((len(self.values) - 1) // 16)
        self.reference = path.with_suffix(".reference.csv")

    def error(self, ends: Any) -> float:
        reference = np.loadtxt(self.reference, delimiter=",", skiprows=1)[:, 1:]
        return float((np.linalg.norm(ends - reference, axis=1) / np.linalg.norm(reference, axis=1)).max())
