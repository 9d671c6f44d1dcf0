"""The outcome of fitting a sweep's parameters to its data."""

import copy
import json
import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ._table import Table
from ._warnings import warn


@dataclass(frozen=True)
class Series:
    """One measured column of one experiment, beside the model at the best fit."""

    id: str | None
    name: str
    t: NDArray[Any]
    measured: NDArray[Any]
    sigma: NDArray[Any]
    fitted: NDArray[Any]
    curve_t: NDArray[Any]
    curve: NDArray[Any]


class Fit:
    """The best of a fit's starts. `sweep.replace(parameters=fit.parameters)` is the fitted model."""

    def __init__(self, outcome: dict[str, Any]) -> None:
        self._summary: dict[str, Any] = json.loads(outcome["summary_json"])
        estimates = self._summary["parameters"].items()
        self.loss: float = self._summary["loss"]
        """The sum of ((model − measured) / sigma)²."""
        self.parameters: dict[str, float] = {name: it["value"] for name, it in estimates}
        """Each fitted name's value."""
        self.standard_errors: dict[str, float] = {
            name: math.nan if it["standard_error"] is None else it["standard_error"] for name, it in estimates
        }
        """NaN for a parameter that the data do not determine."""
        self.starts = Table(outcome["starts"])
        """A row for each start, as the command writes with `--out`."""
        self.series = [Series(**it) for it in outcome["series"]]
        """The data beside the fitted model."""
        for warning in outcome["warnings"]:
            warn(warning)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, which also tells how many starts agree and what is at a bound."""
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        values = [f"{name} = {value:.6g} ± {self.standard_errors[name]:.2g}" for name, value in self.parameters.items()]
        return f"<clotilla.Fit: loss {self.loss:.7g} at {', '.join(values)}>"
