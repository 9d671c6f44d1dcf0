"""Prints algorithms/codegen/src/elementary/coefficients.rs. It needs mpmath, and `cargo fmt` afterwards."""

from collections.abc import Callable
from typing import Any

from mpmath import mp

mp.prec = 300
NODES = 64
Curve = Callable[[Any], Any]


def rounded(value: Any, bits: int) -> Any:
    with mp.workprec(bits):
        return +value


def parts(value: Any, count: int, bits: int) -> list[Any]:
    """Numbers of this many bits, each of which is what those before it miss the value by."""
    first = rounded(value, bits)
    return [first, *parts(value - first, count - 1, bits)] if count > 1 else [first]


def fit(curve: Curve, weight: Curve, low: Any, high: Any, count: int, bits: int) -> list[Any]:
    """Weighted least squares at Chebyshev's nodes. Later coefficients make up for rounding earlier ones."""
    nodes = [(low + high + (high - low) * mp.cospi((i + 0.5) / NODES)) / 2 for i in range(NODES)]
    found: list[Any] = []
    for first in range(count):
        powers = mp.matrix([[weight(x) * x**power for power in range(first, count)] for x in nodes])
        rest = mp.matrix([weight(x) * (curve(x) - mp.polyval(found[::-1], x)) for x in nodes])
        found.append(rounded(mp.qr_solve(powers, rest)[0][0], bits))
    return found


def odd_tail(function: Curve) -> Curve:
    """P, where the function of x is x + x³ P(x²)."""
    return lambda z: (function(mp.sqrt(z)) - mp.sqrt(z)) / mp.sqrt(z) ** 3


print("//! The constants of the elementary functions, as `scripts/fit_coefficients.py` prints them.")
print('#![expect(clippy::approx_constant, reason = "each is rounded for its own type")]')
print("\nuse super::format::Coefficients;")
for name, bits, counts in [("F32", 24, [5, 6, 3, 4, 4, 4]), ("F64", 53, [10, 11, 7, 8, 6, 7])]:
    half, ratio, angle = mp.mpf(0.5001), (3 - mp.sqrt(8)) ** 2 * 1.0001, (mp.pi / 4) ** 2 * 1.01
    curves: dict[str, tuple[Curve, Curve, Any, Any]] = {
        "exp": (lambda r: (mp.exp(r) - 1 - r) / r**2, abs, -half * mp.ln(2), half * mp.ln(2)),
        "exp2": (lambda r: (mp.power(2, r) - 1) / r, lambda r: abs(r) / mp.power(2, r), -half, half),
        "log": (lambda z: 2 * odd_tail(mp.atanh)(z), abs, 0, ratio),
        "atanh": (odd_tail(mp.atanh), abs, 0, ratio),
        "sin": (odd_tail(mp.sin), abs, 0, angle),
        "cos": (lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, abs, 0, angle),
    }
    print(f"\npub(super) const {name}: Coefficients = Coefficients {{")
    for (field, curve), count in zip(curves.items(), counts):
        print(f"    {field}: &{[float(c) for c in fit(*curve, count, bits)]},")
    for field, value, count in [
        ("ln_2", mp.ln(2), 2),
        ("log10_2", mp.ln(2) / mp.ln(10), 2),
        ("two_over_ln_2", 2 / mp.ln(2), 2),
        ("two_over_ln_10", 2 / mp.ln(10), 2),
        ("half_pi", mp.pi / 2, 3),
    ]:
        print(f"    {field}: {[float(part) for part in parts(value, count, bits)]},")
    print("};")
