"""SymPy's expressions in the expression language. Only a program that uses SymPy imports this."""

from collections.abc import Iterable
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.printing.str import StrPrinter

from ._native import InputError

FUNCTION_NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "Mod": "mod", "ceiling": "ceil", "loggamma": "lgamma"}
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}


class Printer(StrPrinter):
    """What this leaves in SymPy's own spelling is either the same in the language, or refused there by name."""

    # Some classes print themselves through this method's name, unless it differs from StrPrinter's.
    printmethod = "_clotilla"

    def _call(self, name: str, arguments: Iterable[Any]) -> str:
        return f"{name}({', '.join(map(self._print, arguments))})"

    def _join(self, operator: str, operands: Iterable[Any]) -> str:
        return "(" + f" {operator} ".join(f"({self._print(operand)})" for operand in operands) + ")"

    def _print_Symbol(self, symbol: Any) -> str:
        if not symbol.name.isidentifier():
            raise InputError(f"the symbol {symbol.name!r} needs a name of letters, digits and `_`")
        return str(symbol.name)

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_NumberSymbol(self, number: Any) -> str:
        return repr(float(number))

    _print_Exp1 = _print_EulerGamma = _print_GoldenRatio = _print_Catalan = _print_NumberSymbol

    def _print_Infinity(self, _: Any) -> str:
        return "(1/0)"

    def _print_NegativeInfinity(self, _: Any) -> str:
        return "(-1/0)"

    def _print_NaN(self, _: Any) -> str:
        return "(0/0)"

    def _print_ImaginaryUnit(self, _: Any) -> str:
        raise InputError("equations must be real, and this has SymPy's imaginary unit `I`")

    def _print_BooleanTrue(self, _: Any) -> str:
        return "1"

    def _print_BooleanFalse(self, _: Any) -> str:
        return "0"

    def _print_Function(self, call: Any) -> str:
        name = call.func.__name__
        if name in RECIPROCALS:
            return f"(1/{self._call(RECIPROCALS[name], call.args)})"
        return self._call(FUNCTION_NAMES.get(name, name), call.args)

    _print_Max = _print_Min = _print_Function

    def _print_Heaviside(self, step: Any) -> str:
        x, at_zero = map(self._print, step.args)
        return f"if({x} > 0, 1, if({x} < 0, 0, {at_zero}))"

    def _print_Piecewise(self, pieces: Any) -> str:
        text = "(0/0)"
        for value, condition in reversed(pieces.args):
            chosen = self._print(value)
            text = chosen if condition is sympy.true else f"if({self._print(condition)}, {chosen}, {text})"
        return text

    def _print_ITE(self, choice: Any) -> str:
        return self._call("if", choice.args)

    def _print_Relational(self, relation: Any) -> str:
        return self._join(relation.rel_op, relation.args)

    def _print_And(self, conditions: Any) -> str:
        return self._join("&&", conditions.args)

    def _print_Or(self, conditions: Any) -> str:
        return self._join("||", conditions.args)

    def _print_Not(self, negation: Any) -> str:
        return f"(!({self._print(negation.args[0])}))"


def simplify_sympy(value: Any, key: str) -> object:
    """A number as a number, a matrix as lists, and anything else as text."""
    if isinstance(value, sympy.MatrixBase):
        return value.tolist()
    if isinstance(value, sympy.Expr) and value.is_number and value.is_extended_real:
        return int(value) if value.is_Integer else float(value)
    try:
        return Printer().doprint(value)
    except InputError as error:
        raise InputError(f"{key}{key and ': '}{error}") from None


def derivative_of(equation: Any) -> tuple[Any, Any]:
    """The state and the right side of `Eq(x(t).diff(t), right)`."""
    if isinstance(equation.lhs, sympy.Derivative) and equation.lhs.derivative_count == 1:
        return equation.lhs.expr, equation.rhs
    raise InputError(f"the left side of an equation must be a first derivative, and not {equation.lhs}")


def symbols_for_states(states: Iterable[Any]) -> dict[Any, Any]:
    """The replacements that turn each state such as `x(s)` into the symbol `x`, and its argument into `t`."""
    functions = [state for state in states if isinstance(state, AppliedUndef) and len(state.args) == 1]
    times = {state.args[0]: sympy.Symbol("t") for state in functions if state.args[0].is_Symbol}
    return {state: sympy.Symbol(state.name) for state in functions} | times
