"""Statistics over a sweep's members."""

import functools
import json
from typing import TYPE_CHECKING, Any

from . import _native
from ._status import named_counts, warn_of_failures
from ._sweep import Sweep
from ._table import Table, find_name
from ._waiting import block

if TYPE_CHECKING:
    import pandas


class Statistics:
    """What a sweep's `[statistics]` asks for, over the members that did not fail.

    `statistics["x"]` is a dict for a state, a value or a summary at the end. It has `count`, `mean`, `variance`, `min`,
    `min_member`, `max` and `max_member`, and any `quantiles` and `histogram`.
    """

    def __init__(self, sweep: Sweep, native: _native.Statistics) -> None:
        self._sweep, self._native = sweep, native

    @property
    def member_count(self) -> int:
        """How many members they cover, the failed ones included."""
        return sum(self._native.counts())

    @property
    def status_counts(self) -> dict[str, int]:
        """Each status that some member has, with how many do."""
        return named_counts(self._native.counts())

    def to_dict(self) -> dict[str, Any]:
        """What the command prints under `statistics` with `--json`: `end`, `saved`, and any `points` and `indices`."""
        return json.loads(block(self._native.summary_json(self._sweep._native)))  # type: ignore[no-any-return]

    def table(self) -> Table:
        """What the command writes with `--statistics`: a row for each point, time and quantity."""
        return Table(block(self._native.table(self._sweep._native)))

    def to_pandas(self) -> "pandas.DataFrame":
        """The `table` as a data frame."""
        return self.table().to_pandas()

    def merge(self, *others: "Statistics") -> "Statistics":
        """The statistics of these members together with other members of the same sweep."""
        return Statistics(self._sweep, block(_native.Statistics.merge([it._native for it in (self, *others)])))

    @functools.cached_property
    def _at_end(self) -> dict[str, dict[str, Any]]:
        return self.to_dict()["end"]  # type: ignore[no-any-return]

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self._at_end[find_name(name, self._at_end)]

    def __repr__(self) -> str:
        return f"<clotilla.Statistics: {self.member_count:,} members>"


def reduced(sweep: Sweep, native: _native.Statistics) -> Statistics:
    """The statistics of members that the user never sees, and so must be told about if they failed."""
    statistics = Statistics(sweep, native)
    warn_of_failures(statistics.status_counts)
    return statistics
