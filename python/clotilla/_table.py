"""Columns of equal length, for NumPy, pandas and Arrow."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas
    import pyarrow


class Text(NamedTuple):
    """A column of text, as each row's place in a list."""

    places: NDArray[Any]
    texts: NDArray[Any]
    is_categorical: bool = False

    def to_numpy(self) -> NDArray[Any]:
        return self.texts.take(self.places)


class Table:
    """Named columns. `table["x"]` is a NumPy array, in which NaN stands for an empty cell.

    It has Arrow's stream protocol, so Polars, DuckDB and pyarrow take it as it is.
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        """Each column is an array, or a list of text."""
        self._columns = columns
        self._arrays: dict[str, NDArray[Any]] = {}

    def _read(self, name: str) -> NDArray[Any] | Text:
        """A column, in memory of its own."""
        column = self._columns[name]
        if isinstance(column, list):
            return Text(np.arange(len(column)), np.array(column, dtype=object))
        return column.copy()  # type: ignore[no-any-return]

    def _row_numbers(self) -> range:
        return range(len(next(iter(self._columns.values()), ())))

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    def keys(self) -> list[str]:
        """The names of the columns, so that `dict(table)` has every array."""
        return self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        """The number of rows."""
        return len(self._row_numbers())

    def __getitem__(self, name: str) -> NDArray[Any]:
        name = find_name(name, self._columns)
        if name not in self._arrays:
            column = self._read(name)
            self._arrays[name] = column.to_numpy() if isinstance(column, Text) else column
        return self._arrays[name]

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame with every column."""
        import pandas

        def convert(column: NDArray[Any] | Text) -> Any:
            if not isinstance(column, Text):
                return column
            if column.is_categorical:
                return pandas.Categorical.from_codes(column.places, column.texts)
            return pandas.Series(column.to_numpy(), dtype=str).array

        columns = {name: convert(self._read(name)) for name in self._columns}
        return pandas.DataFrame(columns, index=self._row_numbers(), copy=False)

    def to_arrow(self) -> "pyarrow.Table":
        """An Arrow table with every column. Empty cells are null."""
        import pyarrow

        def convert(column: NDArray[Any] | Text) -> Any:
            if not isinstance(column, Text):
                return pyarrow.array(column, from_pandas=True)
            if len(column.texts) > len(column.places):
                return pyarrow.array(column.to_numpy(), pyarrow.string())
            return pyarrow.array(column.texts, pyarrow.string()).take(column.places)

        return pyarrow.table({name: convert(self._read(name)) for name in self._columns})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        names = ", ".join(self.columns[:20]) + (", ..." if len(self._columns) > 20 else "")
        return f"<clotilla.{type(self).__name__}: {len(self):,} rows of {names}>"


def find_name(name: object, names: Mapping[str, object]) -> str:
    """The one of `names` that is meant. It may be given as a SymPy symbol, or with spaces as in `u[3, 4]`."""
    text = str(name)
    for spelling in (text, text.replace(" ", ""), getattr(name, "name", text)):
        if spelling in names:
            return spelling
    raise KeyError(f"there is no `{text}`{suggestion(text, names)}")


def suggestion(name: str, names: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    return "".join(f"; did you mean `{other}`?" for other in difflib.get_close_matches(name, names, n=1))
