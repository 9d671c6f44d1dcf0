"""Resident arrays, and the products that their operators stand for."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._native import InputError
from ._operands import Call, Handle, Operand, Options, misfit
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
        """The transpose of a dense matrix, which shares its memory."""
        if self.ndim == 1:
            return self
        return Resident(Operand(self._operand.native.transposed(), self.shape[::-1]), self.dtype, self.scheduler)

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


def result(call: Call, output: Any, shape: tuple[int, ...]) -> Any:
    """A task's array or handle, with this shape."""
    if isinstance(output, np.ndarray):
        return output.reshape(shape)
    return Resident(Operand(output, shape), call.dtype, call.scheduler)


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
    if not operand.is_sparse:
        return result(call, output, operand.shape)
    from scipy.sparse import csr_array

    return csr_array(output, shape=operand.shape)


@Operation
def matmul(a: Any, b: Any, *, keep: bool = False, **options: Unpack[Options]) -> Steps[Any]:
    """`a @ b`, for vectors, matrices, a sparse `a`, or stacks of matrices. Two vectors give a float."""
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
            return result(call, (yield _native.matvec(call.native, b.native.transposed(), a.native, keep)), b.shape[1:])
        case 2, 2:
            return result(call, (yield _native.matmul(call.native, a.native, b.native, keep)), (a.shape[0], b.shape[1]))
    stacks = {operand.shape[:-2] for operand in (a, b)} - {()}
    if len(stacks) != 1 or min(len(a.shape), len(b.shape)) == 1:
        raise InputError(f"matmul: a stack takes one matrix or a stack of the same shape, not {a.shape} and {b.shape}")
    (stack,) = stacks
    batches = [(operand.native, (int(np.prod(stack)), *operand.shape[-2:])) for operand in (a, b)]
    output = yield _native.matmul_batch(call.native, batches[0], batches[1], keep)
    return result(call, output, (*stack, a.shape[-2], b.shape[-1]))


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
