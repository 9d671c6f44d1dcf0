"""Functions that are written once, and can be both called and awaited."""

import functools
from collections.abc import Callable, Generator
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

from .._native import Pending
from .._waiting import block, wait

P = ParamSpec("P")
R = TypeVar("R")

Steps: TypeAlias = Generator[Pending, Any, R]
"""Yields each task in turn, is sent its output, and returns the result."""


class Operation(Generic[P, R]):
    """A function that blocks when it is called. Its `submit` is the same function under asyncio."""

    __name__: str

    def __init__(self, steps: Callable[P, Steps[R]]) -> None:
        self.steps = steps
        functools.update_wrapper(self, steps)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        steps, output = self.steps(*args, **kwargs), None
        try:
            while True:
                output = block(steps.send(output))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    async def submit(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Gives the result without blocking the event loop. Cancelling it stops the work."""
        steps, output = self.steps(*args, **kwargs), None
        try:
            while True:
                output = await wait(steps.send(output))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<clotilla.linalg.{self.__name__}>"
