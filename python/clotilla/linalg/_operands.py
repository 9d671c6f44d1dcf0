"""Arrays and handles, as the operands of one task."""

import sys
from typing import Any, NamedTuple, Unpack

import numpy as np

from .. import _native
from .._default import default_scheduler
from .._inputs import NUMERIC_KINDS, contiguous, real_array
from .._native import InputError
from .._scheduler import Options as TaskOptions
from .._scheduler import Scheduler


class Options(TaskOptions, total=False):
    scheduler: Scheduler | None
    """By default that of a resident operand, or else the process's own."""


class Operand(NamedTuple):
    """Natively, an array of more than two dimensions is the vector of its values."""

    native: _native.Operand
    shape: tuple[int, ...]
    is_sparse: bool = False

    def as_stack(self, count: int) -> tuple[_native.Operand, tuple[int, ...]]:
        """As `count` matrices: its own, or its only one repeated."""
        return self.native, (count, *self.shape[-2:])


class Handle:
    """Data that a scheduler keeps. It is freed when its last handle is dropped."""

    def __init__(self, operand: Operand, dtype: np.dtype[Any], scheduler: Scheduler) -> None:
        self._operand, self.dtype, self.scheduler = operand, dtype, scheduler

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of its dimensions."""
        return self._operand.shape

    def __repr__(self) -> str:
        return f"<clotilla.linalg.{type(self).__name__}: {self.shape}, {self.dtype}>"


class Call:
    """The scheduler, the precision and the operands of a task. Arrays are copied, so they may change afterwards."""

    def __init__(self, given: dict[str, Any], **options: Unpack[Options]) -> None:
        values = {name: _checked(value, name) for name, value in given.items()}
        handles = [value for value in values.values() if isinstance(value, Handle)]
        self.scheduler = options.pop("scheduler", None) or (handles[0].scheduler if handles else default_scheduler())
        self.native = self.scheduler._with(**options)  # type: ignore[misc]
        is_single = all(value.dtype.kind == "f" and value.dtype.itemsize <= 4 for value in handles or values.values())
        self.dtype = np.dtype(np.float32 if is_single else np.float64)
        self.operands = [self._operand(value, name) for name, value in values.items()]

    def _operand(self, value: Any, name: str) -> Operand:
        if isinstance(value, Handle):
            return value._operand
        if _is_sparse(value):
            matrix = value.tocsr()
            if max(*matrix.shape, matrix.nnz) >= 2**32:
                raise InputError(f"{name}: a sparse matrix must have fewer than 2^32 rows, columns and entries")
            offsets, indices = contiguous(matrix.indptr, np.uint32), contiguous(matrix.indices[: matrix.nnz], np.uint32)
            values = contiguous(matrix.data[: matrix.nnz], self.dtype)
            return Operand(_native.Operand.sparse(matrix.shape, offsets, indices, values), matrix.shape, is_sparse=True)
        if value.ndim == 0:
            raise InputError(f"{name}: expected an array, found one number")
        is_by_column = value.ndim == 2 and value.flags.f_contiguous
        array = contiguous(value.T, self.dtype).T if is_by_column else contiguous(value, self.dtype)
        return Operand(_native.Operand.dense(array), value.shape)


def _is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def _checked(value: Any, name: str) -> Any:
    if isinstance(value, Handle):
        return value
    if not _is_sparse(value):
        return real_array(value, name)
    if value.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{name}: expected real numbers, found {value.dtype}")
    return value if value.ndim == 2 else value.toarray()


def shape_of(value: Any, name: str) -> tuple[int, ...]:
    return tuple(value.shape) if hasattr(value, "shape") else real_array(value, name).shape


def misfit(operation: str, *operands: Operand) -> InputError:
    return InputError(f"{operation}: the shapes {' and '.join(str(it.shape) for it in operands)} do not fit")


def common_stack(operation: str, *operands: Operand) -> tuple[int, ...]:
    """The shape before the matrices' own, where each operand is a stack of that shape or one dense matrix."""
    stacks = {operand.shape[:-2] for operand in operands} - {()}
    if len(stacks) != 1 or any(len(operand.shape) == 1 or operand.is_sparse for operand in operands):
        shapes = " and ".join(str(operand.shape) for operand in operands)
        raise InputError(f"{operation}: a stack goes with one dense matrix or a stack of the same shape, not {shapes}")
    return stacks.pop()
