"""Iterative solvers for sparse systems."""

from dataclasses import dataclass
from typing import Any, Unpack

from .. import _native
from .._native import InputError
from .._warnings import warn
from ._operands import Call, Options
from ._operation import Operation, Steps
from ._resident import result


class Settings(Options, total=False):
    x0: Any
    rtol: float
    atol: float
    maxiter: int
    preconditioner: str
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
    preconditioner: str | None = None,
    keep: bool = False,
    **options: Unpack[Options],
) -> Steps[IterativeSolution]:
    counts = {"maxiter": maxiter, "restart": restart}
    for name, count in counts.items():
        if count is not None and not 0 <= count < 2**63:
            raise InputError(f"{name}: expected a whole number that is not negative, found {count}")
    call = Call({"a": a, "b": b} | ({} if x0 is None else {"x0": x0}), **options)
    a, b, *guess = call.operands
    settings = {"method": method, "rtol": rtol, "atol": atol, "preconditioner": preconditioner, **counts}
    x, *facts = yield _native.iterate(
        call.native, a.native, b.native, settings | {"x0": guess[0].native if guess else None}, keep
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
    `jacobi` (the default) or `ilu0`.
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
