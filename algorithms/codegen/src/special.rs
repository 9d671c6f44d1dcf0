//! The functions that no mathematical library has, written once for numbers and for generated code.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A number, or a value in generated code.
pub(crate) trait Real:
    Copy + Neg<Output = Self> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// A constant that can be combined with this value.
    fn number(self, value: f64) -> Self;
    /// `below` where this is less than `limit`, and `otherwise` elsewhere and where it is NaN.
    fn if_below(self, limit: f64, below: Self, otherwise: Self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn exp(self) -> Self;
    fn exp_m1(self) -> Self;
    fn ln(self) -> Self;
    fn tan(self) -> Self;
}

macro_rules! as_for_f64 {
    ($($method:ident)*) => {$(
        fn $method(self) -> Self {
            f64::$method(self)
        }
    )*};
}

impl Real for f64 {
    fn number(self, value: f64) -> Self {
        value
    }

    fn if_below(self, limit: f64, below: Self, otherwise: Self) -> Self {
        if self < limit { below } else { otherwise }
    }

    as_for_f64!(abs floor exp exp_m1 ln tan);
}

/// The polynomial with these coefficients, the constant term first.
fn polynomial<T: Real>(x: T, coefficients: &[f64]) -> T {
    let terms = coefficients.iter().rev().map(|&coefficient| x.number(coefficient));
    terms.reduce(|sum, coefficient| sum * x + coefficient).unwrap_or(x)
}

/// `(eˣ − 1) / x`. The numerator is `h (h + 2)` with `h = e^(x/2) − 1`, so nothing overflows before the result.
pub(crate) fn exprel<T: Real>(x: T) -> T {
    let half = (x * x.number(0.5)).exp_m1();
    let value = half / x * (half + x.number(2.0));
    x.abs().if_below(1e-20, x.number(1.0), (-x).if_below(-1e4, x.number(f64::INFINITY), value))
}

/// The derivative of [`exprel`]. Its closed form cancels near zero, so there it is `Σ (k + 1) xᵏ / (k + 2)!`.
pub(crate) fn exprel_slope<T: Real>(x: T) -> T {
    let mut factorial = 1.0;
    let series: [f64; 15] = std::array::from_fn(|k| {
        factorial *= (k + 2) as f64;
        (k + 1) as f64 / factorial
    });
    let one = x.number(1.0);
    x.abs().if_below(0.5, polynomial(x, &series), (x.exp() * (one - one / x) + one / x) / x)
}

/// The derivative of `ln |Γ(x)|`, by reflection, recurrence and the asymptotic series. See Abramowitz and
/// Stegun, "Handbook of Mathematical Functions", 6.3.7, 6.3.5 and 6.3.18.
pub(crate) fn digamma<T: Real>(x: T) -> T {
    const SHIFT: u8 = 10;
    const SERIES: [f64; 8] =
        [0.0, 1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0];
    let (one, half, pi) = (x.number(1.0), x.number(0.5), x.number(PI));
    let positive = x.if_below(0.0, one - x, x);
    let large = positive + x.number(SHIFT.into());
    let asymptotic = large.ln() - half / large - polynomial(one / (large * large), &SERIES);
    let value = (0..SHIFT).rev().fold(asymptotic, |sum, k| sum - one / (positive + x.number(k.into())));
    x.if_below(0.0, value - pi / (pi * (x - (x + half).floor())).tan(), value)
}
