"""One call in the manner of SciPy's `solve_ivp`, for arrays of parameters."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._default import default_scheduler
from ._inputs import contiguous, frame_columns, is_instance, real_array, simplify
from ._native import InputError
from ._progress import Progress
from ._result import Result
from ._scheduler import Options, Scheduler
from ._status import WORDS, describe_failures, warn_of_failures
from ._sweep import Sweep
from ._table import find_name

# The nearest method to each of SciPy's.
SCIPY_METHODS = {
    "rk45": "dopri5",
    "rk23": "tsit5",
    "dop853": "vern7",
    "radau": "rodas5p",
    "bdf": "rodas5p",
    "lsoda": "rodas5p",
}


class Solution:
    """What `solve_ivp` found. Its arrays start with the members' `shape`, which is () for a single member.

    `solution["x"]` is one state, with the shape `(*shape, len(t))`. A time that a member did not reach has NaN.
    """

    def __init__(self, result: Result, shape: tuple[int, ...], t: NDArray[Any]) -> None:
        self.result = result
        """Every column, such as events' counts, and the way to pandas."""
        self.shape = shape
        self.t = t
        """The times of `t_eval`, or else the end of the span."""
        self.states: list[str] = list(result._sweep._schema["states"])
        """The states' names, in the order of `y`."""
        self._status_counts = result.status_counts
        warn_of_failures(self._status_counts)

    @functools.cached_property
    def y(self) -> NDArray[Any]:
        """The states, with the shape `(*shape, len(states), len(t))`. So `y[i]` is SciPy's `y` for member `i`."""
        # Stacked along the first axis, each state is copied in one piece.
        return np.moveaxis(np.stack([self._state(name) for name in self.states]), 0, -2)

    @property
    def success(self) -> NDArray[np.bool_]:
        """Whether each member reached the end, or was stopped by an event."""
        return self.result.success.reshape(self.shape)

    @property
    def status(self) -> NDArray[Any]:
        """How each member ended, such as `ok` or `max_steps`."""
        return WORDS[self.result._statuses()].reshape(self.shape)  # type: ignore[no-any-return]

    @property
    def steps(self) -> NDArray[Any]:
        """Each member's accepted steps."""
        return self.result["steps"][:: len(self.t)].reshape(self.shape)

    @property
    def message(self) -> str:
        """How many members failed, and why."""
        return describe_failures(self._status_counts) or "every member was solved"

    def _state(self, name: str) -> NDArray[Any]:
        values = self.result._rows.column(self.result._columns[name][0])
        if not len(self.result._sweep.saved_times) and set(self._status_counts) != {"ok"}:
            # The column has the last state of a member that ended early, which is not its state at `t`.
            values[self.status.reshape(-1) != "ok"] = np.nan
        return values.reshape(*self.shape, len(self.t))

    def __getitem__(self, state: Any) -> NDArray[Any]:
        return self._state(find_name(state, dict.fromkeys(self.states)))

    def __repr__(self) -> str:
        return f"<clotilla.Solution: y of shape {(*self.shape, len(self.states), len(self.t))}; {self.message}>"


def solve_ivp(
    equations: Mapping[Any, Any] | Sequence[Any],
    t_span: Sequence[float],
    y0: Mapping[Any, Any] | ArrayLike,
    parameters: Mapping[Any, ArrayLike] | None = None,
    *,
    method: str | None = None,
    t_eval: ArrayLike | None = None,
    rtol: float | None = None,
    atol: float | ArrayLike | Mapping[Any, float] | None = None,
    max_step: float | None = None,
    max_steps: int | None = None,
    precision: str | None = None,
    events: Sequence[Mapping[str, Any]] = (),
    scheduler: Scheduler | None = None,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Solution:
    """Solves a system of differential equations for every set of parameters and initial states at once.

    Args:
        equations: Each state's derivative, as text or a SymPy expression: a dict by state, a list in the order of a
            dict `y0`, or a list of SymPy's `Eq(x(t).diff(t), ...)`.
        t_span: The start and the end.
        y0: Each state's initial value, as a dict or in the order of the equations. A value is a number, an array
            with one for each member, or an expression of the parameters.
        parameters: Each parameter's number, or its array, as a dict or a data frame. All arrays are broadcast
            together, so a column and a row make a grid.
        method: `tsit5` (the default), `vern7`, `dopri5`, or `rodas5p` for stiff systems. SciPy's names give the
            nearest of these.
        t_eval: The times to keep. By default, only the end.
        rtol: The relative tolerance, by default 1e-6.
        atol: The absolute tolerance, by default 1e-9, or one for each state.
        max_step: The longest step.
        max_steps: The most steps that a member may attempt, by default 100,000.
        precision: `f64` (the default) or `f32`.
        events: Dicts with the keys of a sweep file's `[[events]]`.
        scheduler: By default, the process's own. `progress` and the other options are those of `Scheduler.run`.
    """
    derivatives = _derivatives(equations, y0)
    plain = _replacer(derivatives)

    def by_name(values: Mapping[Any, Any]) -> dict[str, Any]:
        return {_name(plain(name)): plain(value) for name, value in values.items()}

    states = by_name(derivatives)
    given = parameters if isinstance(parameters, Mapping) else frame_columns(parameters)
    if given is None and parameters is not None:
        raise InputError(f"parameters: expected a dict or a data frame, found {type(parameters).__name__}")
    initial = by_name(_by_state(y0, states, "y0"))
    in_order = {name: initial[name] for name in states if name in initial} | initial
    sections = {"parameters": by_name(given or {}), "states": in_order}
    shape, members = _take_arrays(sections)

    solve = {
        "time": t_span,
        "method": SCIPY_METHODS.get(str(method).lower(), method),
        "rtol": rtol,
        "atol": by_name(_by_state(atol, states, "atol")) if np.iterable(atol) else atol,
        "max_dt": None if max_step == math.inf else max_step,
        "max_steps": max_steps,
        "precision": precision,
    }
    keys = sections | {"equations": states, "solve": solve, "events": events, "output": {"save_at": t_eval}}
    sweep = Sweep.from_dict(keys | {"members": members})
    result = (scheduler or default_scheduler()).run(sweep, progress=progress, **options)
    return Solution(result, shape, np.array(sweep._schema["time"][1:]) if t_eval is None else sweep.saved_times)


def _derivatives(equations: Any, y0: Any) -> dict[Any, Any]:
    if isinstance(equations, Mapping):
        return dict(equations)
    if callable(equations):
        raise InputError(
            "a Python function cannot run on a device; give the equations as text, such as {'y': '-k * y'}, "
            "or as SymPy expressions"
        )
    is_one = isinstance(equations, str) or not hasattr(equations, "__len__")
    items = [equations] if is_one else list(equations)
    if all(is_instance(item, "sympy", "Equality") for item in items):
        from ._sympy import derivative_of

        derivatives = dict(map(derivative_of, items))
    elif isinstance(y0, Mapping):
        derivatives = dict(zip(y0, items, strict=False))
    else:
        raise InputError("the states have no names; give `equations` or `y0` as a dict")
    if len(derivatives) != len(items):
        raise InputError(f"there are {len(items)} equations for {len(derivatives)} states")
    return derivatives


def _replacer(derivatives: Mapping[Any, Any]) -> Any:
    """A function that writes SymPy's states, such as `x(t)`, as plain symbols."""
    if not any(is_instance(state, "sympy", "Basic") for state in derivatives):
        return lambda value: value
    from ._sympy import symbols_for_states

    symbols = symbols_for_states(derivatives)
    return lambda value: value.xreplace(symbols) if is_instance(value, "sympy", "Basic") else value


def _name(name: Any) -> str:
    return name if isinstance(name, str) else str(simplify(name, ""))


def _by_state(values: Any, states: Mapping[str, Any], what: str) -> Mapping[Any, Any]:
    if isinstance(values, Mapping):
        return values
    if (columns := frame_columns(values)) is not None:
        return columns
    is_one = isinstance(values, str) or not np.iterable(values)
    items = [values] if is_one else values
    if len(items) != len(states):
        raise InputError(f"{what}: there are {len(items)} values or rows for {len(states)} states")
    return dict(zip(states, items, strict=True))


def _take_arrays(sections: dict[str, dict[str, Any]]) -> tuple[tuple[int, ...], dict[str, NDArray[Any]]]:
    """Moves the arrays out of `sections`, and gives the members' shape and their list."""
    arrays = {}
    for section, values in sections.items():
        for name, value in values.items():
            if not isinstance(value, str) and np.iterable(value):
                arrays[name] = real_array(value, f"{section}.{name}")
                values[name] = 0
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"`{name}` has {array.shape}" for name, array in arrays.items())
        raise InputError(f"the arrays' shapes do not broadcast: {shapes}") from None
    return shape, {name: contiguous(np.broadcast_to(array, shape)).reshape(-1) for name, array in arrays.items()}
