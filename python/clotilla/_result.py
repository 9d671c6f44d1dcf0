"""The results of a sweep, or of some of its members."""

import functools
import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import InputError
from ._statistics import Statistics
from ._status import IS_FAILURE, WORDS, named_counts, warn_of_failures
from ._sweep import Sweep
from ._table import Table, Text
from ._waiting import block
from ._warnings import warn
from ._xarray import to_dataset

if TYPE_CHECKING:
    import xarray


class NativeRows:
    """Results where the devices left them."""

    def __init__(self, native: _native.Rows) -> None:
        self._native = native

    def column(self, index: int) -> NDArray[Any]:
        return self._native.column(index)

    def statistics(self) -> _native.Statistics:
        return block(self._native.statistics())  # type: ignore[no-any-return]

    def events(self) -> tuple[dict[str, Any], int] | None:
        return block(self._native.events())  # type: ignore[no-any-return]

    def report(self) -> str:
        return self._native.report_json()


class CopiedRows:
    """All that `NativeRows` can give, in a form that pickles."""

    def __init__(self, rows: "NativeRows | CopiedRows", column_count: int) -> None:
        self._columns = [rows.column(index) for index in range(column_count)]
        self._statistics, self._events, self._report = rows.statistics(), rows.events(), rows.report()

    def column(self, index: int) -> NDArray[Any]:
        return self._columns[index].copy()

    def statistics(self) -> _native.Statistics:
        return self._statistics

    def events(self) -> tuple[dict[str, Any], int] | None:
        return self._events

    def report(self) -> str:
        return self._report


class Result(Table):
    """A row for each member and saved time, with the columns that the command writes.

    A column is copied out of the devices' memory when it is first asked for. A result pickles, and stays valid after
    its scheduler has closed. If members failed, the first use of a column warns, unless their status was read first.
    """

    def __init__(self, sweep: Sweep, members: range, rows: NativeRows | CopiedRows) -> None:
        super().__init__(sweep._columns)
        self._sweep, self._members, self._rows = sweep, members, rows
        self._is_status_known = False

    @property
    def members(self) -> range:
        """The numbers of its members."""
        return self._members

    @property
    def success(self) -> NDArray[np.bool_]:
        """For each member, whether it reached the end or was stopped by an event."""
        return ~IS_FAILURE[self._statuses()]  # type: ignore[no-any-return]

    @property
    def status_counts(self) -> dict[str, int]:
        """Each status that some member has, with how many do."""
        statuses = self._statuses()
        return named_counts(np.bincount(statuses) if statuses.any() else [len(statuses)])

    @functools.cached_property
    def statistics(self) -> Statistics:
        """The statistics of its members. `Scheduler.reduce` finds them faster, and keeps no member."""
        return Statistics(self._sweep, self._rows.statistics())

    @functools.cached_property
    def events(self) -> Table:
        """The log of the events that have `record`, with a row for each firing."""
        log = self._rows.events()
        if log is None:
            raise InputError("no event has `record`, so there is no log; `record = []` logs only the times")
        columns, left_out = log
        if left_out:
            warn(f"the log lacks {left_out:,} of the firings, which came after an event's `max_records`")
        return Table(columns)

    @property
    def report(self) -> dict[str, Any] | None:
        """How long the sweep waited and took, and each device's share of its members. A stream's chunk has none."""
        return json.loads(self._rows.report())  # type: ignore[no-any-return]

    def to_xarray(self) -> "xarray.Dataset":
        """A dataset with a dimension for each way in which the members differ.

        Those are `listed`, each axis of the grid by its column's name, `draw` and `replicate`, and then `t` if times
        are saved. A part of a sweep has `member` in place of all but `t`.
        """
        return to_dataset(self._sweep, self._members, self._read)

    def _statuses(self) -> NDArray[Any]:
        self._is_status_known = True
        return self._rows.column(self._columns["status"][0])[:: self._sweep._rows_per_member]

    def _read(self, name: str) -> NDArray[Any] | Text:
        index, kind = self._columns[name]
        if kind == "status":
            self._is_status_known = True
            return Text(self._rows.column(index), WORDS, is_categorical=True)
        if not self._is_status_known:
            warn_of_failures(self.status_counts)
        column = self._rows.column(index)
        return Text(column, self._sweep._labels_of(index)) if kind == "label" else column

    def _row_numbers(self) -> range:
        rows = self._sweep._rows_per_member
        return range(self._members.start * rows, self._members.stop * rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._sweep, self._members, CopiedRows(self._rows, len(self._columns)))


def empty_result(sweep: Sweep) -> Result:
    """No rows, with the columns and types of the sweep's results."""
    return Result(sweep, range(0), NativeRows(_native.Rows.empty(sweep._native)))
