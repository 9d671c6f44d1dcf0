"""Blocking, awaiting, cancelling and progress."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from conftest import ENDLESS, WATCHDOG_SECONDS, decay
from numpy.testing import assert_allclose

import clotilla
from clotilla import Scheduler, Sweep


def wait_for_tasks(scheduler: Scheduler, count: int) -> None:
    deadline = time.monotonic() + WATCHDOG_SECONDS
    while scheduler.snapshot()["queued_tasks"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(
    "call", [Scheduler.run, Scheduler.reduce, lambda scheduler, sweep: list(scheduler.stream(sweep))]
)
def test_ctrl_c_stops_a_blocking_call_and_its_work(call: Callable[..., Any], scheduler: Scheduler) -> None:
    # This thread can run only if the call has released the interpreter's lock.
    def interrupt() -> None:
        wait_for_tasks(scheduler, 1)
        signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as traceback_is_kept:
        threading.Thread(target=interrupt).start()
        call(scheduler, Sweep.from_dict(ENDLESS))
    signal.signal(signal.SIGINT, handler)
    wait_for_tasks(scheduler, 0)
    assert traceback_is_kept.tb
    assert scheduler.run(Sweep.from_dict(decay())).success.all()


def test_a_timeout_a_dropped_stream_and_closing_stop_the_work(scheduler: Scheduler) -> None:
    endless = Sweep.from_dict(ENDLESS)
    with pytest.raises(TimeoutError):
        scheduler.run(endless, timeout=0.01)
    wait_for_tasks(scheduler, 0)
    assert next(scheduler.stream(endless)).members.start == 0
    wait_for_tasks(scheduler, 0)

    with ThreadPoolExecutor() as threads, Scheduler(devices="host", threads=1) as other:
        running = threads.submit(other.run, endless)
        wait_for_tasks(other, 1)
    with pytest.raises(clotilla.Error, match="shut down"):
        running.result()


def test_many_sweeps_are_awaited_together_from_several_loops(scheduler: Scheduler) -> None:
    sweep = Sweep.from_dict(decay(sweep={"k": np.arange(200) / 100}))

    async def solve() -> None:
        results = await asyncio.gather(*(scheduler.submit(sweep[at : at + 1]) for at in range(200)))
        assert_allclose([result["y"][0] for result in results], 2 * np.exp(-np.arange(200) / 100))
        assert sum([len(chunk) async for chunk in scheduler.stream(sweep)]) == 200
        assert (await scheduler.submit_reduce(sweep))["y"]["max"] == 2

    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: asyncio.run(solve()), range(3)))


def test_cancelling_stops_the_work() -> None:
    async def cancel() -> None:
        async with Scheduler(devices="host") as scheduler:
            task = asyncio.create_task(scheduler.submit(Sweep.from_dict(ENDLESS)))
            await asyncio.to_thread(wait_for_tasks, scheduler, 1)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            wait_for_tasks(scheduler, 0)

    asyncio.run(cancel())


@pytest.mark.parametrize("call", [Scheduler.run, lambda *args, **keys: asyncio.run(Scheduler.submit(*args, **keys))])
def test_progress_is_told_on_the_way(call: Callable[..., Any], scheduler: Scheduler) -> None:
    def stop_once_begun(done: int, total: int) -> None:
        if 0 < done < total == 20_000_000:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        call(scheduler, Sweep.from_dict(ENDLESS), progress=stop_once_begun, timeout=WATCHDOG_SECONDS)
    wait_for_tasks(scheduler, 0)


def test_a_bar_is_shown_when_asked_for_or_in_a_terminal(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    def output(is_terminal: bool) -> str:
        monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
        with pytest.raises(TimeoutError):
            clotilla.run(Sweep.from_dict(ENDLESS), timeout=0.2)
        return capsys.readouterr().err

    clotilla.run(Sweep.from_dict(decay(sweep={"k": [1, 2, 3]})), progress=True)
    assert "3/3" in capsys.readouterr().err
    monkeypatch.setattr("clotilla._progress.SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr("clotilla._waiting.POLL_MILLISECONDS", 0)
    assert output(is_terminal=False) == ""
    assert "/20.0M" in output(is_terminal=True)
