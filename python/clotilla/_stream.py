"""A sweep's results, a chunk at a time."""

from typing import Self

from . import _native
from ._progress import Display
from ._result import NativeRows, Result, empty_result
from ._sweep import Sweep
from ._waiting import block, wait


class Stream:
    """Yields a `Result` for one range of members after another, in bounded memory, under `for` or `async for`.

    Closing it or dropping it stops the sweep, and so does an exception while it waits. It has Arrow's stream protocol,
    so a sweep larger than memory can go straight into DuckDB or a Parquet file.
    """

    def __init__(self, scheduler: _native.Scheduler, sweep: Sweep, display: Display) -> None:
        self._chunks, self._sweep, self._display = _native.Chunks(scheduler, sweep._native), sweep, display
        self._done = 0

    def close(self) -> None:
        """Stops the sweep. Chunks that were yielded stay valid."""
        self._chunks.close()
        self._display.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        try:
            rows = block(self._chunks.next())
        except BaseException:
            self.close()
            raise
        return self._result(rows, StopIteration)

    async def __anext__(self) -> Result:
        try:
            rows = await wait(self._chunks.next())
        except BaseException:
            self.close()
            raise
        return self._result(rows, StopAsyncIteration)

    def _result(self, rows: _native.Rows | None, end: type[Exception]) -> Result:
        if rows is None:
            self._display.close()
            raise end
        members = self._sweep.members[self._done : self._done + rows.member_count]
        self._done += rows.member_count
        self._display.show(self._done)
        return Result(self._sweep, members, NativeRows(rows))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow

        schema = empty_result(self._sweep).to_arrow().schema
        batches = (batch for chunk in self for batch in chunk.to_arrow().to_batches())
        return pyarrow.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(requested_schema)
