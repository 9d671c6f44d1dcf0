"""The one call, beside SciPy's."""

from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from test_sweeps import FORMS

from clotilla import InputError, solve_ivp

LORENZ = {"x": "sigma * (y - x)", "y": "x * (rho - z) - y", "z": "x * y - 8 / 3 * z"}


@pytest.mark.parametrize("method", [None, "RK45", "DOP853", "Radau"])
def test_each_member_is_scipys_solution(method: str | None) -> None:
    rho, x0, times = np.array([[5], [14], [28]]), np.array([1, 2]), np.linspace(0, 1, 5)
    parameters = {"sigma": 10, "rho": rho}
    found = solve_ivp(LORENZ, (0, 1), [x0, 0, "rho / 2"], parameters, method=method, t_eval=times, rtol=1e-9)
    assert (found.y.shape, found.success.shape, found.success.all()) == ((3, 2, 3, 5), (3, 2), True)
    assert_array_equal(found.t, times)
    assert_array_equal(found["z"], found.y[:, :, 2])

    def lorenz(t: float, u: Any, rho: float) -> list[float]:
        return [10 * (u[1] - u[0]), u[0] * (rho - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]]

    for i, j in np.ndindex(3, 2):
        start, tight = [x0[j], 0, rho[i, 0] / 2], {"rtol": 1e-11, "atol": 1e-12, "method": "DOP853"}
        expected = scipy.integrate.solve_ivp(lorenz, (0, 1), start, args=(rho[i, 0],), t_eval=times, **tight)
        assert_allclose(found.y[i, j], expected.y, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_solution(form: str) -> None:
    def solve(k: Any, y0: Any) -> Any:
        return solve_ivp({"y": "-k * y"}, (0, 1), [y0], {"k": k}).y

    k, y0 = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([7.0, 8, 9])
    assert_array_equal(solve(FORMS[form](k), FORMS[form](y0)), solve(k, y0))


def test_equations_may_be_written_in_several_ways() -> None:
    s, w, x, v = sympy.symbols("s w x v")
    of_s, v_of_s = sympy.Function("x")(s), sympy.Function("v")(s)
    equalities = [sympy.Eq(of_s.diff(s), v_of_s), sympy.Eq(v_of_s.diff(s), s - w**2 * of_s)]
    t = sympy.Symbol("t")
    for equations, y0, parameters in [
        ({"x": "v", "v": "t - w**2 * x"}, {"v": 1, "x": 1}, pd.DataFrame({"w": [1]})),
        (["v", "t - w^2 * x"], {"x": 1, "v": 1}, {"w": [1]}),
        ({x: v, v: t - w**2 * x}, np.ones(2), {w: [1]}),
        (sympy.Matrix([v, t - w**2 * x]), {x: 1, v: sympy.Integer(1)}, {w: [1]}),
        (equalities, {of_s: 1, v_of_s: w}, {w: [1]}),
    ]:
        found = solve_ivp(equations, [0, sympy.pi], y0, parameters, rtol=1e-10, atol=[1e-12, 1e-12])
        assert_allclose(found.y, [[[np.pi - 1], [1]]], rtol=1e-8)
        assert_array_equal(found[of_s], found["x"])


def test_sympys_functions_keep_their_meaning() -> None:
    a, b = sympy.symbols("a b", real=True)
    expressions = [
        sympy.Piecewise((a, (a < 0) & ~sympy.Eq(b, 1)), (b, (a > 1) | (b >= 3)), (sympy.Rational(1, 3), True)),
        sympy.Max(a, b, 1) - sympy.Min(a, b) + sympy.Abs(a) * sympy.sign(a),
        sympy.Heaviside(a) + sympy.Mod(a, b) + sympy.ceiling(a) / sympy.floor(b + 1),
        -(a**2) + (-b) ** 3 + b ** sympy.Rational(-3, 2) + 1 / sympy.sqrt(b) + 2 ** (-a) - (a - b) / (2 * b),
        sympy.E * sympy.exp(a) + sympy.pi * sympy.log(b, 2) + 0.1234567890123456 * sympy.loggamma(b),
        sympy.sec(a) ** 2 / sympy.cot(b) + sympy.atan2(a, b) + sympy.erf(a),
    ]
    values = {a: np.array([-1.5, 0, 0.5, 2.5]), b: np.array([2, 3, 0.5, 1])}
    equations = {f"y{index}": expression for index, expression in enumerate(expressions)}
    found = solve_ivp(equations, (0, 1), [0] * len(expressions), values)
    for member in range(4):
        at = {symbol: column[member] for symbol, column in values.items()}
        assert_allclose(found.y[member, :, 0], [float(it.subs(at)) for it in expressions], rtol=1e-13, atol=1e-15)


def test_a_member_has_no_state_at_a_time_that_it_did_not_reach() -> None:
    with pytest.warns(RuntimeWarning, match="1 of 2 members failed"):
        found = solve_ivp({"y": "k * y^2"}, (0, 1), [1], {"k": [0.5, 2]})
    assert_allclose(found["y"], [[2], [np.nan]], rtol=1e-5)
    assert (found.success.tolist(), found.status[0]) == ([True, False], "ok")

    stopped = solve_ivp({"y": "-1"}, (0, 2), [1], events=[{"name": "empty", "when": "y", "stop": True}])
    assert (stopped.y.shape, stopped.success, np.isnan(stopped.y).all()) == ((1, 1), True, True)
    assert_allclose(stopped.result["empty_first"], [1])


@pytest.mark.parametrize(
    ("equations", "y0", "parameters", "message"),
    [
        (lambda t, y: -y, [1], None, "a Python function cannot run on a device"),
        (["-y"], [1], None, "the states have no names"),
        (["-y", "y"], {"y": 1}, None, "2 equations for 1 states"),
        ({"y": "-y"}, [1, 2], None, "2 values or rows for 1 states"),
        ({"y": "-k * y"}, [1], {"kk": [1, 2]}, "equations.y.*`k`"),
        ({"y": "-k * y"}, [[1, 2, 3]], {"k": [1, 2]}, r"`k` has \(2,\), `y` has \(3,\)"),
        ({"y": "-k * y"}, [1], {"k": ["a"]}, "parameters.k: expected real numbers"),
        ({"y": "-k * y"}, [1], (1, 2), "parameters: expected a dict"),
        ({"y": sympy.Symbol("k-1")}, [1], {"k": 1}, "equations.y: the symbol 'k-1'"),
        ({"y": sympy.I}, [1], {"I": 1}, "imaginary"),
        ({"y": sympy.besselj(0, sympy.Symbol("y"))}, [1], None, "besselj"),
    ],
)
def test_mistakes_are_named(equations: Any, y0: Any, parameters: Any, message: str) -> None:
    with pytest.raises(InputError, match=message):
        solve_ivp(equations, (0, 1), y0, parameters)
