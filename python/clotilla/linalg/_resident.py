"""Resident arrays, and the products that their operators stand for."""

import math
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._waiting import block
from ._operands import Call, Handle, Operand, Options, common_stack, misfit
from ._operation import Operation, Steps


class Resident(Handle):
    """A dense or sparse array that stays on the devices, from `upload` or `keep=True`. It never changes.

    `a @ b` is resident if both are, and otherwise a NumPy array. `numpy.asarray` downloads it. SciPy takes a resident
    matrix as a linear operator.
    """

    # NumPy's operators then leave `array @ resident` to this class.
    __array_ufunc__ = None

    @property
    def ndim(self) -> int:
        """The number of its dimensions."""
        return len(self.shape)

    @property
    def T(self) -> "Resident":
        """The transpose of a matrix. That of a dense one shares its memory."""
        if self.ndim == 1:
            return self
        native, _, is_sparse = self._operand
        native = block(_native.transpose(self.scheduler._native, native)) if is_sparse else native.transposed()
        return Resident(Operand(native, self.shape[::-1], is_sparse), self.dtype, self.scheduler)

    def download(self) -> Any:
        """A copy as a NumPy array, or as SciPy's `csr_array`."""
        return download(self)

    def matvec(self, x: Any) -> Any:
        """`self @ x`, under the name that SciPy's solvers call."""
        return self @ (x if isinstance(x, Resident) else np.ravel(x))

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other, keep=isinstance(other, Resident))

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a resident array cannot be read without a copy")
        return np.asarray(self.download().toarray() if self._operand.is_sparse else self.download(), dtype)


def result(call: Call, output: Any, shape: tuple[int, ...], *, is_sparse: bool = False) -> Any:
    """A task's array or handle, with this shape."""
    if isinstance(output, _native.Operand):
        return Resident(Operand(output, shape, is_sparse), call.dtype, call.scheduler)
    if not is_sparse:
        return output.reshape(shape)
    from scipy.sparse import csr_array

    return csr_array(output, shape=shape)


@Operation
def upload(array: Any, **options: Unpack[Options]) -> Steps[Resident]:
    """Copies a dense or sparse array to a device, where later tasks find it."""
    call = Call({"array": array}, **options)
    (operand,) = call.operands
    native = yield _native.upload(call.native, operand.native)
    return Resident(operand._replace(native=native), call.dtype, call.scheduler)


@Operation
def download(array: Resident, **options: Unpack[Options]) -> Steps[Any]:
    """Copies a resident array back, as a NumPy array or as SciPy's `csr_array`."""
    call = Call({"array": array}, **options)
    (operand,) = call.operands
    output = yield _native.download(call.native, operand.native)
    return result(call, output, operand.shape, is_sparse=operand.is_sparse)


@Operation
def matmul(a: Any, b: Any, *, keep: bool = False, **options: Unpack[Options]) -> Steps[Any]:
    """`a @ b`, for vectors, dense or sparse matrices, or stacks of matrices. Two vectors give a float."""
    call = Call({"a": a, "b": b}, **options)
    a, b = call.operands
    if a.shape[-1] != b.shape[-2 if len(b.shape) > 1 else 0]:
        raise misfit("matmul", a, b)
    match len(a.shape), len(b.shape):
        case 1, 1:
            return (yield _native.dot(call.native, a.native, b.native))
        case 2, 1:
            return result(call, (yield _native.matvec(call.native, a.native, b.native, keep)), a.shape[:1])
        case 1, 2:
            transposed = yield from _transposed(call, b)
            return result(call, (yield _native.matvec(call.native, transposed, a.native, keep)), b.shape[1:])
        case 2, 2 if b.is_sparse and not a.is_sparse:
            transposed = yield from _transposed(call, b)
            output = yield _native.matmul(call.native, transposed, a.native.transposed(), keep)
            return result(call, output, (b.shape[1], a.shape[0])).T
        case 2, 2:
            output = yield _native.matmul(call.native, a.native, b.native, keep)
            return result(call, output, (a.shape[0], b.shape[1]), is_sparse=b.is_sparse)
    stack = common_stack("matmul", a, b)
    output = yield _native.matmul_stacks(call.native, a.as_stack(math.prod(stack)), b.as_stack(math.prod(stack)), keep)
    return result(call, output, (*stack, a.shape[-2], b.shape[-1]))


def _transposed(call: Call, matrix: Operand) -> Steps[Any]:
    return (yield _native.transpose(call.native, matrix.native)) if matrix.is_sparse else matrix.native.transposed()


@Operation
def axpy(alpha: float, x: Any, y: Any, *, keep: bool = False, **options: Unpack[Options]) -> Steps[Any]:
    """`alpha * x + y`, for two vectors."""
    call = Call({"x": x, "y": y}, **options)
    x, y = call.operands
    if x.shape != y.shape:
        raise misfit("axpy", x, y)
    return result(call, (yield _native.axpy(call.native, alpha, x.native, y.native, keep)), x.shape)


@Operation
def norm(x: Any, ord: float = 2, **options: Unpack[Options]) -> Steps[float]:
    """A vector's norm, of the order 1, 2 or `numpy.inf`."""
    call = Call({"x": x}, **options)
    return float((yield _native.norm(call.native, call.operands[0].native, ord)))
