"""Waiting for native work, by blocking or under asyncio. Either way, an exception cancels the work."""

import asyncio
import contextlib
import functools
import itertools
import os
import threading
from typing import Any

from ._native import Pending, Wakeups
from ._progress import Display

# Python handles signals only between native calls, so this is how long Ctrl-C may take.
POLL_MILLISECONDS = 50


def block(pending: Pending, display: Display | None = None) -> Any:
    """Gives the output of `pending`. Other threads run meanwhile."""
    try:
        while not pending.wait(POLL_MILLISECONDS):
            if display:
                display.show(*pending.progress())
        return _finish(pending, display)
    finally:
        _close(pending, display)


async def wait(pending: Pending, display: Display | None = None) -> Any:
    """Gives the output of `pending`. The event loop runs meanwhile."""
    dispatcher, token, woken = _dispatcher(), next(_tokens), asyncio.Event()
    dispatcher.waiting[token] = (asyncio.get_running_loop(), woken)
    try:
        while not pending.poll(dispatcher.wakeups, token):
            if display:
                display.show(*pending.progress())
            await woken.wait()
            woken.clear()
        return _finish(pending, display)
    finally:
        del dispatcher.waiting[token]
        _close(pending, display)


def _finish(pending: Pending, display: Display | None) -> Any:
    output = pending.take()
    if display:
        display.total = pending.progress()[1] or display.total
        display.show(display.total)
    return output


def _close(pending: Pending, display: Display | None) -> None:
    # A traceback can keep `pending` alive, so dropping it would not be enough.
    pending.cancel()
    if display:
        display.close()


class _Dispatcher:
    """A thread that passes the scheduler's wake-ups to event loops.

    The scheduler's own threads cannot, since they must never wait for the interpreter's lock.
    """

    def __init__(self) -> None:
        self.wakeups = Wakeups()
        self.waiting: dict[int, tuple[asyncio.AbstractEventLoop, asyncio.Event]] = {}
        threading.Thread(target=self._run, name="clotilla-wakeups", daemon=True).start()

    def _run(self) -> None:
        while True:
            for token in self.wakeups.receive():
                # The wait may have ended, and its loop may have closed.
                with contextlib.suppress(KeyError, RuntimeError):
                    loop, woken = self.waiting[token]
                    loop.call_soon_threadsafe(woken.set)


_tokens = itertools.count()
_dispatcher = functools.cache(_Dispatcher)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_dispatcher.cache_clear)
