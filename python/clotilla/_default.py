"""The process's default scheduler, and the functions that use it."""

import os
import threading
from typing import Unpack

from ._fit import Fit
from ._progress import Progress
from ._result import Result
from ._scheduler import Options, Placement, Scheduler
from ._statistics import Statistics
from ._stream import Stream
from ._sweep import Sweep

_scheduler: Scheduler | None = None
_starting = threading.Lock()


def default_scheduler() -> Scheduler:
    """The scheduler of `run`, `solve_ivp` and the other functions. Each process starts its own on first use."""
    global _scheduler
    with _starting:
        if _scheduler is None or _scheduler._is_closed:
            _scheduler = Scheduler()
        return _scheduler


def set_default_scheduler(scheduler: Scheduler) -> None:
    """Makes this the default scheduler until it is closed, as to give each process of a pool its own share of cores."""
    global _scheduler
    _scheduler = scheduler


def run(sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Result:
    """`Scheduler.run` on the default scheduler."""
    return default_scheduler().run(sweep, progress=progress, **options)


def stream(sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Stream:
    """`Scheduler.stream` on the default scheduler."""
    return default_scheduler().stream(sweep, progress=progress, **options)


def reduce(sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Statistics:
    """`Scheduler.reduce` on the default scheduler."""
    return default_scheduler().reduce(sweep, progress=progress, **options)


def fit(sweep: Sweep, *, curve_points: int = 200, progress: Progress = None, **options: Unpack[Placement]) -> Fit:
    """`Scheduler.fit` on the default scheduler."""
    return default_scheduler().fit(sweep, curve_points=curve_points, progress=progress, **options)


def _forget_parent() -> None:
    global _scheduler, _starting
    _scheduler, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
