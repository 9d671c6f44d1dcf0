"""Dense factorisations, and solves with them."""

from typing import Any, Unpack

from .. import _native
from ._operands import Call, Handle, Operand, Options, misfit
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
    """LU with partial pivoting. A singular matrix raises `InputError`."""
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
    """Solves `a @ x = b`, where `a` is a dense matrix or its `Factors`, and `b` a vector or a matrix."""
    is_factorized = isinstance(a, Factors)
    call = Call({"a": a, "b": b}, **options)
    a, b = call.operands
    if len(a.shape) != 2 or len(b.shape) > 2 or a.shape[0] != b.shape[0]:
        raise misfit("solve", a, b)
    factors = a.native if is_factorized else (yield _native.factorize(call.native, a.native, "lu"))
    return result(call, (yield _native.solve(call.native, factors, b.native, keep)), b.shape)
