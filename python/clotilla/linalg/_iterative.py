"""Iterative methods: sparse solves, and a few eigenpairs or singular values."""

from dataclasses import dataclass
from typing import Any, Literal, Unpack

from numpy.typing import NDArray

from .. import _native
from .._native import InputError
from .._warnings import warn
from ._operands import Call, Handle, Operand, Options
from ._operation import Operation, Steps
from ._resident import result


class Preconditioner(Handle):
    """What `precondition` has built, for any number of solves with its matrix or a similar one."""


class Settings(Options, total=False):
    x0: Any
    rtol: float
    atol: float
    maxiter: int
    preconditioner: str | Preconditioner
    keep: bool


@dataclass(frozen=True)
class IterativeSolution:
    """The last iterate, and how good it is."""

    x: Any
    converged: bool
    iterations: int
    relative_residual: float
    """The true `|b - a @ x| / |b|`."""
    stop_reason: str


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not 0 <= count < 2**63:
            raise InputError(f"{name}: expected a whole number that is not negative, found {count}")


def _iterate(
    method: str,
    a: Any,
    b: Any,
    *,
    x0: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    maxiter: int | None = None,
    restart: int | None = None,
    preconditioner: str | Preconditioner | None = None,
    keep: bool = False,
    **options: Unpack[Options],
) -> Steps[IterativeSolution]:
    counts = {"maxiter": maxiter, "restart": restart}
    _check_counts(**counts)
    given = {"a": a, "b": b} | ({} if x0 is None else {"x0": x0})
    call = Call(given | ({"preconditioner": preconditioner} if isinstance(preconditioner, Handle) else {}), **options)
    a, b, *others = call.operands
    built = preconditioner._operand.native if isinstance(preconditioner, Handle) else preconditioner
    settings = {"method": method, "rtol": rtol, "atol": atol, "preconditioner": built, **counts}
    x, *facts = yield _native.iterate(
        call.native, a.native, b.native, settings | {"x0": None if x0 is None else others[0].native}, keep
    )
    solution = IterativeSolution(result(call, x, b.shape), *facts)
    if not solution.converged:
        warn(f"{method} did not converge ({solution.stop_reason}): the residual is {solution.relative_residual:.3g}")
    return solution


@Operation
def cg(a: Any, b: Any, **settings: Unpack[Settings]) -> Steps[IterativeSolution]:
    """Conjugate gradients, for a sparse matrix that is symmetric and positive definite.

    It has converged when the true residual is within `max(rtol * |b|, atol)`, and warns if it does not. `rtol` is 1e-8
    by default, or 1e-5 in float32. `x0` is a first guess, `maxiter` is 10,000, and `preconditioner` is `none`,
    `jacobi` (the default), `ilu0`, `ic0`, `amg`, or one that `precondition` has built.
    """
    return _iterate("cg", a, b, **settings)


@Operation
def bicgstab(a: Any, b: Any, **settings: Unpack[Settings]) -> Steps[IterativeSolution]:
    """BiCGStab, for any square sparse matrix. It has the settings of `cg`."""
    return _iterate("bicgstab", a, b, **settings)


@Operation
def gmres(a: Any, b: Any, *, restart: int | None = None, **settings: Unpack[Settings]) -> Steps[IterativeSolution]:
    """GMRES, for any square sparse matrix. It has the settings of `cg`, and restarts after 30 iterations by default."""
    return _iterate("gmres", a, b, restart=restart, **settings)


@Operation
def precondition(a: Any, kind: str, **options: Unpack[Options]) -> Steps[Preconditioner]:
    """Builds a preconditioner of a sparse matrix once: `jacobi`, `ilu0`, `ic0` or `amg`."""
    call = Call({"a": a}, **options)
    (a,) = call.operands
    native = yield _native.precondition(call.native, a.native, kind)
    return Preconditioner(Operand(native, a.shape), call.dtype, call.scheduler)


@Operation
def eigsh(
    a: Any,
    k: int = 6,
    *,
    which: Literal["SA", "LA"],
    preconditioner: Preconditioner | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    **options: Unpack[Options],
) -> Steps[tuple[NDArray[Any], NDArray[Any]]]:
    """The `k` lowest (`SA`) or highest (`LA`) eigenvalues of a symmetric sparse matrix, rising, and their vectors.

    A `preconditioner` speeds up the search for the lowest. It warns if they do not converge.
    """
    _check_counts(k=k, maxiter=maxiter)
    if which not in ("SA", "LA"):
        raise InputError(f"which: expected 'SA' for the lowest eigenvalues or 'LA' for the highest, found {which!r}")
    call = Call({"a": a} | ({} if preconditioner is None else {"preconditioner": preconditioner}), **options)
    a, *built = (operand.native for operand in call.operands)
    values, vectors, converged = yield _native.eigenpairs(
        call.native, a, k, which == "LA", built[0] if built else None, rtol, maxiter
    )
    if not converged:
        warn("eigsh did not converge")
    return (values[::-1], vectors[:, ::-1]) if which == "LA" else (values, vectors)


@Operation
def svds(
    a: Any, k: int = 6, *, rtol: float | None = None, maxiter: int | None = None, **options: Unpack[Options]
) -> Steps[tuple[NDArray[Any], NDArray[Any], NDArray[Any]]]:
    """`u`, `s` and `vh` for the `k` largest singular values of a dense or sparse matrix, falling.

    It warns if they do not converge.
    """
    _check_counts(k=k, maxiter=maxiter)
    call = Call({"a": a}, **options)
    u, s, v, converged = yield _native.largest_singular_values(call.native, call.operands[0].native, k, rtol, maxiter)
    if not converged:
        warn("svds did not converge")
    return u, s, v.T
