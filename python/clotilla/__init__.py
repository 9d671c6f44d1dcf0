"""Ensembles of differential equations, and linear algebra, on every GPU and CPU in a machine.

>>> import clotilla
>>> solution = clotilla.solve_ivp({"y": "-k * y"}, (0, 1), {"y": 1}, {"k": [1, 2, 3]})
>>> solution["y"].round(3).tolist()
[[0.368], [0.135], [0.05]]

`solve_ivp` is the short way in. A `Sweep` has all that a sweep file has, and `run` or a `Scheduler` solves it.
`clotilla.linalg` has linear algebra, and `clotilla.dask` spreads a sweep over a cluster.
"""

import importlib
from typing import TYPE_CHECKING

from ._native import VERSION, Error, InputError

if TYPE_CHECKING:
    from . import dask, linalg
    from ._default import default_scheduler, fit, reduce, run, set_default_scheduler, stream
    from ._fit import Fit
    from ._ivp import Solution, solve_ivp
    from ._result import Result
    from ._scheduler import Scheduler, devices
    from ._statistics import Statistics
    from ._stream import Stream
    from ._sweep import Sweep
    from ._table import Table

__version__ = VERSION
__all__ = [
    "Error",
    "Fit",
    "InputError",
    "Result",
    "Scheduler",
    "Solution",
    "Statistics",
    "Stream",
    "Sweep",
    "Table",
    "dask",
    "default_scheduler",
    "devices",
    "fit",
    "linalg",
    "reduce",
    "run",
    "set_default_scheduler",
    "solve_ivp",
    "stream",
]

# Names are imported on first use, so that the `clotilla` command starts without NumPy.
_NAMES = {
    "_default": ["default_scheduler", "fit", "reduce", "run", "set_default_scheduler", "stream"],
    "_fit": ["Fit"],
    "_ivp": ["Solution", "solve_ivp"],
    "_result": ["Result"],
    "_scheduler": ["Scheduler", "devices"],
    "_statistics": ["Statistics"],
    "_stream": ["Stream"],
    "_sweep": ["Sweep"],
    "_table": ["Table"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("dask", "linalg"):
            return importlib.import_module(f".{name}", __name__)
        for module, names in _NAMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f".{module}", __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
