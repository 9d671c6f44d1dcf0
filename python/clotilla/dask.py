"""Sweeps on a Dask cluster, whose workers need clotilla installed.

Each worker keeps one scheduler, and takes ranges of members. It uses as many cores as it has threads, and workers on
one machine divide its GPUs. A range that is lost with its worker is solved again.

Every function here is lazy, and takes:
    partitions: How many ranges to cut the members into. By default, 64 or enough to keep each near 100 MB.
    config: The keys of a scheduler's configuration, or the path of such a file on the workers.
    devices: The only devices that each worker uses. They are then not divided.
"""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._native import InputError
from ._result import empty_result
from ._scheduler import Scheduler, _words, native_of
from ._statistics import Statistics, reduced
from ._sweep import Path, Sweep
from ._waiting import block

if TYPE_CHECKING:
    import dask.dataframe
    import pandas
    from dask.delayed import Delayed

__all__ = ["events", "statistics", "sweep"]

_PARTITIONS = 64
_PARTITION_BYTES = 100 << 20
# How many partial statistics one task merges.
_FAN_IN = 8


def sweep(
    sweep: Sweep,
    partitions: int | None = None,
    *,
    config: Path | Mapping[str, Any] | None = None,
    devices: str | Iterable[str] = (),
) -> "dask.dataframe.DataFrame":
    """The rows of `Result.to_pandas`, with the same index, as a Dask data frame."""
    ranges, rows = _ranges(sweep, partitions), sweep._rows_per_member
    divisions = (*(part.start * rows for part in ranges), ranges[-1].stop * rows - 1) if len(sweep) else None
    return _frame(_tasks(_rows, sweep, ranges, config, devices), empty_result(sweep).to_pandas(), divisions)


def events(
    sweep: Sweep,
    partitions: int | None = None,
    *,
    config: Path | Mapping[str, Any] | None = None,
    devices: str | Iterable[str] = (),
) -> "dask.dataframe.DataFrame":
    """The event log as a Dask data frame. Its index starts again in each partition."""
    ranges = _ranges(sweep, partitions)
    return _frame(_tasks(_firings, sweep, ranges, config, devices), empty_result(sweep).events.to_pandas(), None)


def statistics(
    sweep: Sweep,
    partitions: int | None = None,
    *,
    config: Path | Mapping[str, Any] | None = None,
    devices: str | Iterable[str] = (),
) -> "Delayed":
    """What computes to the sweep's `Statistics`. Only totals and sketches move between workers, and no members."""
    from dask.delayed import delayed

    ranges = _ranges(sweep, _PARTITIONS if partitions is None else partitions)
    parts = _tasks(_totals, sweep, ranges, config, devices)
    while len(parts) > 1:
        parts = [delayed(_merge, pure=True)(parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    return delayed(_finish, pure=True)(_shipped(sweep), parts[0])  # type: ignore[no-any-return]


def _ranges(sweep: Sweep, partitions: int | None) -> list[range]:
    native_of(sweep)
    if partitions is None:
        partitions = max(_PARTITIONS, 8 * len(sweep) * sweep._rows_per_member * len(sweep.columns) // _PARTITION_BYTES)
    if partitions < 1:
        raise InputError(f"partitions: expected at least 1, found {partitions}")
    count = max(1, min(partitions, len(sweep)))
    cuts = [len(sweep) * cut // count for cut in range(count + 1)]
    return [sweep.members[start:stop] for start, stop in itertools.pairwise(cuts)]


def _shipped(sweep: Sweep) -> "Delayed":
    """The pickled sweep as one key of the graph, so that each worker gets it once."""
    from dask.base import tokenize
    from dask.delayed import delayed

    pickled = pickle.dumps(sweep)
    return delayed(pickled, name=f"clotilla-sweep-{tokenize(pickled)}", traverse=False)  # type: ignore[no-any-return]


def _tasks(
    work: Callable[[Scheduler, Sweep], object], sweep: Sweep, ranges: list[range], config: object, devices: Any
) -> list["Delayed"]:
    from dask.delayed import delayed

    shipped, task = _shipped(sweep), delayed(_on_worker, name=f"clotilla{work.__name__.replace('_', '-')}", pure=True)
    settings, first = pickle.dumps((config, _words(devices))), sweep.members.start
    return [task(work, shipped, part.start - first, part.stop - first, settings) for part in ranges]


def _frame(
    parts: list["Delayed"], meta: "pandas.DataFrame", divisions: tuple[int, ...] | None
) -> "dask.dataframe.DataFrame":
    import dask.dataframe

    # Labels keep the type that they have in one process.
    with dask.config.set({"dataframe.convert-string": False}):
        return dask.dataframe.from_delayed(parts, meta, divisions, verify_meta=False)  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=4)
def _unpickled(pickled: bytes) -> Sweep:
    return pickle.loads(pickled)  # type: ignore[no-any-return]


def _on_worker(
    work: Callable[[Scheduler, Sweep], object], pickled: bytes, start: int, stop: int, settings: bytes
) -> object:
    from ._worker import worker_scheduler

    return work(worker_scheduler(settings), _unpickled(pickled)[start:stop])


def _rows(scheduler: Scheduler, part: Sweep) -> "pandas.DataFrame":
    return scheduler.run(part, progress=False).to_pandas()


def _firings(scheduler: Scheduler, part: Sweep) -> "pandas.DataFrame":
    return scheduler.run(part, progress=False).events.to_pandas()


def _totals(scheduler: Scheduler, part: Sweep) -> _native.Statistics:
    return block(_native.reduce(scheduler._native, part._native))  # type: ignore[no-any-return]


def _merge(parts: list[_native.Statistics]) -> _native.Statistics:
    return block(_native.Statistics.merge(parts))  # type: ignore[no-any-return]


def _finish(pickled: bytes, totals: _native.Statistics) -> Statistics:
    return reduced(_unpickled(pickled), totals)
