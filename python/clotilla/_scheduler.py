"""The pool of devices that work is submitted to."""

import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, TypedDict, Unpack

from . import _native
from ._fit import Fit
from ._inputs import simplify
from ._native import InputError
from ._progress import Display, Progress
from ._result import NativeRows, Result
from ._statistics import Statistics, reduced
from ._stream import Stream
from ._sweep import Path, Sweep
from ._waiting import block, wait
from ._warnings import warn


class Placement(TypedDict, total=False):
    """Where and how soon work runs."""

    device: str | Iterable[str]
    """Pins the task to devices: a kind such as `gpu` or `host`, an id such as `gpu:1`, or part of a name."""
    priority: Literal["low", "normal", "high"]


class Options(Placement, total=False):
    """What every task takes."""

    timeout: float | None
    """Seconds after which the work stops with `TimeoutError`."""


class Scheduler:
    """Shares work among the machine's GPUs and CPUs. With no OpenCL driver, it uses the host's own cores.

    Any thread may use it. Blocking calls let other threads run, and stop their work at Ctrl-C. Each task takes the
    options `device` (a kind, an id or part of a name), `priority` (low, normal or high) and `timeout` (in seconds).
    """

    def __init__(
        self,
        config: Path | Mapping[str, Any] | None = None,
        *,
        devices: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        threads: int | None = None,
    ) -> None:
        """Starts the devices.

        `config` is the path of a configuration file, or a dict with its keys. On top of that, `devices` are the only
        ones to use, `exclude` are left out, and `threads` is the most cores for the host device.
        """
        if threads is not None and not 0 < operator.index(threads) < 2**32:
            raise InputError(f"threads: expected a whole number of at least 1, found {threads}")
        config = {} if config is None else config
        self._native: _native.Scheduler = block(
            _native.Scheduler.start(config, simplify, _words(devices), _words(exclude), threads)
        )
        self._is_closed = False
        for problem, is_unusual in self._native.problems():
            if is_unusual:
                warn(problem)

    @property
    def devices(self) -> list[dict[str, Any]]:
        """The devices in use, as `clotilla devices --json` lists them."""
        return json.loads(self._native.devices_json())  # type: ignore[no-any-return]

    @property
    def problems(self) -> list[str]:
        """Each driver or device that is not used, with the cause."""
        return [problem for problem, _ in self._native.problems()]

    def snapshot(self) -> dict[str, Any]:
        """The queue's length, and each device's health, load and memory."""
        return json.loads(block(self._native.snapshot_json()))  # type: ignore[no-any-return]

    def run(self, sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Result:
        """Solves every member.

        By default, a run of more than a second shows a progress bar in a terminal or a notebook. `progress` may be
        True, False, or a function that takes the members done and their total.
        """
        rows = block(_native.run(self._with(**options), native_of(sweep)), Display(progress, len(sweep)))
        return Result(sweep, sweep.members, NativeRows(rows))

    async def submit(self, sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Result:
        """`run` under asyncio. Cancelling it stops the work."""
        rows = await wait(_native.run(self._with(**options), native_of(sweep)), Display(progress, len(sweep)))
        return Result(sweep, sweep.members, NativeRows(rows))

    def stream(self, sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Stream:
        """Solves the members in order, only a little ahead of the reader."""
        native_of(sweep)
        return Stream(self._with(**options), sweep, Display(progress, len(sweep)))

    def reduce(self, sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Statistics:
        """Finds only the statistics, so that no member leaves its device."""
        pending = _native.reduce(self._with(**options), native_of(sweep))
        return reduced(sweep, block(pending, Display(progress, len(sweep))))

    async def submit_reduce(self, sweep: Sweep, *, progress: Progress = None, **options: Unpack[Options]) -> Statistics:
        """`reduce` under asyncio."""
        pending = _native.reduce(self._with(**options), native_of(sweep))
        return reduced(sweep, await wait(pending, Display(progress, len(sweep))))

    def fit(
        self, sweep: Sweep, *, curve_points: int = 200, progress: Progress = None, **options: Unpack[Placement]
    ) -> Fit:
        """Fits the names in the sweep's `fit` to its `data`, from many starts. It raises `Error` if none converges.

        `curve_points` is about how many points each fitted curve has, for plots. Progress counts starts.
        """
        return Fit(block(self._fit(sweep, curve_points, **options), Display(progress, 0, "starts")))

    async def submit_fit(
        self, sweep: Sweep, *, curve_points: int = 200, progress: Progress = None, **options: Unpack[Placement]
    ) -> Fit:
        """`fit` under asyncio."""
        return Fit(await wait(self._fit(sweep, curve_points, **options), Display(progress, 0, "starts")))

    def _fit(
        self, sweep: Sweep, curve_points: int, *, device: str | Iterable[str] = (), priority: str = "normal"
    ) -> _native.Pending:
        return _native.fit(self._with(device=device, priority=priority), native_of(sweep), max(0, curve_points))

    def prepare(self, sweep: Sweep) -> None:
        """Builds the kernels that repeated runs of the sweep would come to use. Otherwise the host starts meanwhile."""
        block(_native.prepare(self._native, native_of(sweep)))

    def close(self, *, drain: bool = False) -> None:
        """Stops the devices. Work in flight raises `Error`, or with `drain` is finished first. Results stay valid."""
        block(self._shutdown(drain))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await wait(self._shutdown(drain=False))

    def _shutdown(self, drain: bool) -> _native.Pending:
        self._is_closed = True
        return self._native.shutdown(drain)

    def _with(
        self, *, device: str | Iterable[str] = (), priority: str = "normal", timeout: float | None = None
    ) -> _native.Scheduler:
        if (device, priority, timeout) == ((), "normal", None):
            return self._native
        return self._native.with_settings(priority, _words(device), timeout)

    def __repr__(self) -> str:
        return f"<clotilla.Scheduler: {', '.join(device['id'] for device in self.devices)}>"


def devices() -> list[dict[str, Any]]:
    """The machine's devices, with the host last. None of them is opened."""
    return json.loads(block(_native.discover()))  # type: ignore[no-any-return]


def native_of(sweep: Sweep) -> _native.Sweep:
    if not isinstance(sweep, Sweep):
        raise TypeError(f"expected a Sweep, as from Sweep.from_path or Sweep.from_dict, found {type(sweep).__name__}")
    return sweep._native


def _words(words: str | Iterable[str] | None) -> list[str]:
    return [words] if isinstance(words, str) else list(words or ())
