"""Arrays, data frames and other objects, as the plain values that the extension module takes."""

import csv
import io
import math
import numbers
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._native import InputError

NUMERIC_KINDS = "biuf"


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether `value` has a type from an optional package, which this does not import."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_array(value: Any, what: str) -> NDArray[Any]:
    """`value` as an array. What a mask or pandas marks as missing becomes NaN."""
    try:
        if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in NUMERIC_KINDS:
            value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
        elif is_instance(value, "pandas", "Series") and value.hasnans and value.dtype.kind not in "mM":
            value = value.astype(float if value.dtype.kind in NUMERIC_KINDS else object).where(value.notna())
            value = value.to_numpy(na_value=np.nan)
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: {error}") from None


def real_array(value: Any, what: str) -> NDArray[Any]:
    """`value` as an array of real numbers, which keep their type and layout."""
    array = as_array(value, what)
    if array.dtype == object and all(isinstance(item, numbers.Real) for item in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in NUMERIC_KINDS:
        found = type(value).__name__ if array.ndim == 0 else array.dtype
        raise InputError(f"{what}: expected real numbers, found {found}")
    return array


def contiguous(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """`array` in the machine's byte order, aligned and in C's layout. It is copied only if need be."""
    # The view drops an explicit byte order, as in `<f8`, which would show in the buffer's format.
    return np.require(array, dtype, ["C", "A", "E"]).view(dtype)


def frame_columns(value: Any) -> dict[str, Any] | None:
    """The columns of a data frame or a structured array, or None if `value` is neither."""
    if isinstance(value, np.ndarray):
        return {name: value[name].reshape(-1) for name in value.dtype.names} if value.dtype.names else None
    if is_instance(value, "pandas", "DataFrame"):
        index = [name for name in value.index.names if name is not None and name not in value.columns]
        columns = [(name, value.index.get_level_values(name).to_series()) for name in index] + [*value.items()]
    elif (names := getattr(value, "column_names", getattr(value, "columns", None))) is not None:
        columns = [(name, value[name]) for name in names]
    else:
        return None
    named = {str(name): column for name, column in columns}
    if len(named) < len(columns):
        raise InputError("several columns of the data frame have the same name")
    return named


def columns_of(value: Any, what: str) -> dict[str, NDArray[Any]]:
    """The equally long columns of a data frame, or of a dict of arrays."""
    found = value if isinstance(value, Mapping) else frame_columns(value)
    if found is None:
        raise InputError(f"{what}: expected a path, a data frame or a dict of columns, found {type(value).__name__}")
    columns = {str(name): as_array(column, f"{what}.{name}") for name, column in found.items()}
    first = next(iter(columns), "")
    for name, column in columns.items():
        if column.ndim != 1:
            raise InputError(f"{what}.{name}: expected a list, found the shape {column.shape}")
        if len(column) != len(columns[first]):
            raise InputError(f"{what}: `{name}` has {len(column)} values, but `{first}` has {len(columns[first])}")
    return columns


def to_csv(columns: Mapping[str, NDArray[Any]]) -> bytes:
    """The columns as a CSV file, which loses no digit."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            # An ID must read the same whether its column has integers or reals.
            return "" if math.isnan(value) else int(value) if value.is_integer() and 0 < abs(value) < 2**53 else value
        return value.decode() if isinstance(value, bytes) else int(value) if isinstance(value, bool) else value

    def cells(column: NDArray[Any]) -> Iterable[object]:
        return map(cell, (column.astype(str) if column.dtype.kind in "mM" else column).tolist())

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return text.getvalue().encode()


def simplify(value: Any, key: str) -> object:
    """`value` one step nearer to dicts, lists, text, numbers and memoryviews of float64."""
    if is_instance(value, "sympy", "Basic"):
        from ._sympy import simplify_sympy

        return simplify_sympy(value, key)
    if isinstance(value, Mapping):
        return dict(value)
    if is_instance(value, "pandas", "Series") and "." not in key:
        # A section is a table, as a row of a data frame is.
        return value.to_dict()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if (columns := frame_columns(value)) is not None:
        # Arrays of a model are matrices, whatever their columns are called.
        is_matrix = key.partition(".")[0].lower() in ("constants", "parameters", "states", "discrete") and "." in key
        return np.column_stack([as_array(column, key) for column in columns.values()]) if is_matrix else columns
    if isinstance(value, Sequence):
        return list(value)
    array = as_array(value, key)
    if array.dtype.kind == "c" or (array.dtype == object and array.ndim == 0):
        found = "complex numbers" if array.dtype.kind == "c" else type(value).__name__
        raise InputError(f"{key}{key and ': '}expected a number, text, a list, a dict or an array, found {found}")
    if array.ndim == 1 and array.dtype.kind in NUMERIC_KINDS:
        return contiguous(array).data
    return array[()] if array.ndim == 0 else [math.nan if item is None else item for item in array]
