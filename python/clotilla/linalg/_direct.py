"""Dense factorisations, and solves with them."""

import math
from typing import Any, Unpack

import numpy as np

from .. import _native
from .._inputs import real_array
from .._native import InputError
from ._operands import Call, Handle, Operand, Options, common_stack, misfit, shape_of
from ._operation import Operation, Steps
from ._resident import result


class Factors(Handle):
    """A square matrix, factorised and resident, to solve with again and again."""

    def solve(self, b: Any, *, keep: bool = False, **options: Unpack[Options]) -> Any:
        """Solves for a vector, or for each column of a matrix."""
        return solve(self, b, keep=keep, **options)

    @property
    def T(self) -> "Factors":
        """The factors of the transpose, which share their memory."""
        return Factors(Operand(self._operand.native.transposed(), self.shape), self.dtype, self.scheduler)


def _factorize(a: Any, kind: str, options: Options) -> Steps[Factors]:
    call = Call({"a": a}, **options)
    (a,) = call.operands
    native = yield _native.factorize(call.native, a.native, kind)
    return Factors(Operand(native, a.shape), call.dtype, call.scheduler)


@Operation
def lu(a: Any, **options: Unpack[Options]) -> Steps[Factors]:
    """LU with row pivoting. A singular matrix raises `InputError`."""
    return _factorize(a, "lu", options)


@Operation
def cholesky(a: Any, **options: Unpack[Options]) -> Steps[Factors]:
    """The factors of a positive definite matrix, from its lower triangle."""
    return _factorize(a, "cholesky", options)


@Operation
def triangular(a: Any, *, lower: bool = False, **options: Unpack[Options]) -> Steps[Factors]:
    """The upper or the lower triangle of a matrix, to solve with as it is."""
    return _factorize(a, "lower" if lower else "upper", options)


@Operation
def solve(a: Any, b: Any, *, keep: bool = False, **options: Unpack[Options]) -> Steps[Any]:
    """Solves `a @ x = b`, where `a` is a dense matrix or its `Factors`, and `b` a vector or a matrix.

    `a` may also be a stack of matrices of up to 1,024 rows. `b` is then a stack of matrices too, or one vector or
    matrix for all of them, and the result is not kept.
    """
    is_factorized = isinstance(a, Factors)
    if len(shape_of(a, "a")) > 2:
        return (yield from _solve_stack(a, b, keep, options))
    call = Call({"a": a, "b": b}, **options)
    a, b = call.operands
    if len(a.shape) != 2 or len(b.shape) > 2 or a.shape[0] != b.shape[0]:
        raise misfit("solve", a, b)
    factors = a.native if is_factorized else (yield _native.factorize(call.native, a.native, "lu"))
    return result(call, (yield _native.solve(call.native, factors, b.native, keep)), b.shape)


def _solve_stack(a: Any, b: Any, keep: bool, options: Options) -> Steps[Any]:
    if keep:
        raise InputError("solve: the solutions of a stack cannot be kept")
    shape = shape_of(a, "a")
    if len(shape_of(b, "b")) < 3:
        b = real_array(b, "b")
        columns = b.reshape(-1, 1) if b.ndim == 1 else b
        b, solution_shape = np.broadcast_to(columns, (*shape[:-2], *columns.shape)), (*shape[:-2], *b.shape)
    else:
        solution_shape = shape_of(b, "b")
    call = Call({"a": a, "b": b}, **options)
    a, b = call.operands
    count = math.prod(common_stack("solve", a, b))
    return result(call, (yield _native.solve_stack(call.native, a.as_stack(count), b.as_stack(count))), solution_shape)


@Operation
def inv(a: Any, **options: Unpack[Options]) -> Steps[Any]:
    """The inverse of a matrix, or of each in a stack of matrices of up to 1,024 rows."""
    call = Call({"a": a}, **options)
    (a,) = call.operands
    if len(a.shape) > 2:
        return result(call, (yield _native.invert_stack(call.native, a.as_stack(math.prod(a.shape[:-2])))), a.shape)
    factors = yield _native.factorize(call.native, a.native, "lu")
    return (
        yield _native.solve(call.native, factors, _native.Operand.dense(np.eye(a.shape[0], dtype=call.dtype)), False)
    )


@Operation
def det(a: Any, **options: Unpack[Options]) -> Steps[Any]:
    """The determinant of a matrix of up to 1,024 rows, or of each in a stack."""
    shape = shape_of(a, "a")
    if len(shape) < 2:
        raise InputError(f"det: expected a matrix, found the shape {shape}")
    call = Call({"a": a if len(shape) > 2 else real_array(a, "a")[np.newaxis]}, **options)
    output = yield _native.determinants(call.native, call.operands[0].as_stack(math.prod(shape[:-2])))
    return output.reshape(shape[:-2])[()]
