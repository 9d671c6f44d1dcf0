"""QR, least squares, and all of a dense matrix's eigenvalues or singular values. They run on the host device."""

from typing import Any, Unpack

from numpy.typing import NDArray

from .. import _native
from ._operands import Call, Options, misfit
from ._operation import Operation, Steps

Array = NDArray[Any]


def _decompose(a: Any, kind: str, options: Options) -> Steps[Any]:
    call = Call({"a": a}, **options)
    return (yield _native.decompose(call.native, call.operands[0].native, kind))


@Operation
def qr(a: Any, **options: Unpack[Options]) -> Steps[tuple[Array, Array]]:
    """`q` with orthonormal columns, and the upper triangle `r`, in their reduced shapes."""
    return _decompose(a, "qr", options)


@Operation
def lstsq(a: Any, b: Any, **options: Unpack[Options]) -> Steps[tuple[Array, Array, int]]:
    """The `x` of least norm that brings `a @ x` nearest to `b`, the norm of each column's residual, and the rank."""
    call = Call({"a": a, "b": b}, **options)
    a, b = call.operands
    if len(a.shape) != 2 or len(b.shape) > 2:
        raise misfit("lstsq", a, b)
    return (yield _native.least_squares(call.native, a.native, b.native))  # type: ignore[no-any-return]


@Operation
def eigh(a: Any, **options: Unpack[Options]) -> Steps[tuple[Array, Array]]:
    """The rising eigenvalues of a symmetric matrix, from its lower triangle, and a vector in each column."""
    return _decompose(a, "eigh", options)


@Operation
def eigvalsh(a: Any, **options: Unpack[Options]) -> Steps[Array]:
    """The eigenvalues of `eigh` alone."""
    return _decompose(a, "eigvalsh", options)


@Operation
def eigvals(a: Any, **options: Unpack[Options]) -> Steps[Array]:
    """The complex eigenvalues of any square matrix, sorted by their real and then their imaginary parts."""
    real, imaginary = yield from _decompose(a, "eigvals", options)
    return real + 1j * imaginary  # type: ignore[no-any-return]


@Operation
def svd(a: Any, **options: Unpack[Options]) -> Steps[tuple[Array, Array, Array]]:
    """`u`, the falling singular values `s`, and `vh`, in their reduced shapes, so that `a` is `u * s @ vh`."""
    u, s, v = yield from _decompose(a, "svd", options)
    return u, s, v.T


@Operation
def svdvals(a: Any, **options: Unpack[Options]) -> Steps[Array]:
    """The singular values of `svd` alone."""
    return _decompose(a, "svdvals", options)
