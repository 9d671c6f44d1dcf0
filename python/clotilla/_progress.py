"""Telling the user how far a long run has got."""

import functools
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object] | None
"""True for a bar, False for none, or a function of the count done and the total.

None shows a bar in a terminal or a notebook, once the run has taken a second, unless another run has one.
"""

SECONDS_BEFORE_BAR = 1.0

_with_bars: "weakref.WeakSet[Display]" = weakref.WeakSet()


class Display:
    """Shows a count in the way that a `Progress` asks for."""

    def __init__(self, progress: Progress, total: int, unit: str = "members") -> None:
        self._progress, self.total, self._unit = progress, total, unit
        self._start = time.monotonic()
        self._bar: Any = None

    def show(self, done: int, total: int = 0) -> None:
        """`total` is for work that learns it only after its start."""
        self.total = total or self.total
        if not self.total:
            return
        if callable(self._progress):
            self._progress(done, self.total)
        elif self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._progress or (self._progress is None and self._is_due() and done < self.total):
            _with_bars.add(self)
            self._bar = _bar_class()(
                initial=done,
                total=self.total,
                unit=f" {self._unit}",
                unit_scale=self.total >= 10_000,
                miniters=0,
                leave=bool(self._progress),
            )

    def close(self) -> None:
        if self._bar is not None:
            _with_bars.discard(self)
            self._bar.close()

    def _is_due(self) -> bool:
        if time.monotonic() - self._start < SECONDS_BEFORE_BAR or _with_bars:
            return False
        is_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
        return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


@functools.cache
def _bar_class() -> Any:
    # Without ipywidgets, tqdm warns that a notebook's bar will be text.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0

    # tqdm's own lock is from `multiprocessing`, and making it would fix the program's start method.
    Bar.set_lock(threading.RLock())
    return Bar
