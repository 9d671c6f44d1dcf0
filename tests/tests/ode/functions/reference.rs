//! The functions from their Taylor series, in sums of two `f64`, which have about 100 bits.

use std::f64::consts::{FRAC_PI_2, LN_2};
use std::ops::{Add, Div, Mul, Neg};

use clotilla_codegen::Float;

/// A high part, and a low one that rounding to `f64` would lose.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

const ONE: Wide = Wide(1.0, 0.0);
const WIDE_LN_2: Wide = Wide(LN_2, 2.319_046_813_846_299_6e-17);
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

fn wide(x: f64) -> Wide {
    Wide(x, 0.0)
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let (sum, of_b) = (a + b, (a + b) - a);
    Wide(sum, (a - (sum - of_b)) + (b - of_b))
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (high, low) = (exact_sum(self.0, other.0), exact_sum(self.1, other.1));
        let sum = exact_sum(high.0, high.1 + low.0);
        exact_sum(sum.0, sum.1 + low.1)
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        exact_sum(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let high = self.0 / other.0;
        exact_sum(high, (self + other * wide(-high)).0 / other.0)
    }
}

/// `x · 2ⁿ`, for any `n` whose half is a normal exponent.
fn scale(x: f64, n: i32) -> f64 {
    x * 2f64.powi(n / 2) * 2f64.powi(n - n / 2)
}

/// A value times 2 to an exponent, so that it keeps its bits beyond the range of `f64`.
#[derive(Clone, Copy)]
pub struct Exact(Wide, i32);

impl Exact {
    /// How far `found` is from it, in units in the last place of `float`.
    pub fn units_from(self, found: f64, float: Float) -> f64 {
        let Self(value, exponent) = self;
        let binade = f64::from_bits(value.0.to_bits() & f64::INFINITY.to_bits());
        let unit = binade.max(scale(float.least_normal(), -exponent));
        ((scale(found, -exponent) - value.0) - value.1).abs() / unit / float.epsilon()
    }
}

fn wide_exp(x: Wide) -> Exact {
    let x = if x.0 < -1300.0 { wide(-1300.0) } else { x };
    let n = (x.0 / LN_2).round();
    let r = x + WIDE_LN_2 * wide(-n);
    Exact((1..20).rev().fold(ONE, |sum, i| ONE + sum * r / wide(i.into())), n as i32)
}

fn wide_log(x: f64) -> Wide {
    let k = x.log2().round();
    let m = wide(scale(x, -k as i32));
    let s = (m + -ONE) / (m + ONE);
    let series = (0..18).rev().fold(wide(0.0), |sum, i| ONE / wide(f64::from(2 * i + 1)) + sum * s * s);
    WIDE_LN_2 * wide(k) + wide(2.0) * s * series
}

pub fn divide(x: f64, y: f64) -> Exact {
    let [m, n] = [x, y].map(|value| value.abs().log2() as i32);
    Exact(wide(scale(x, -m)) / wide(scale(y, -n)), (m - n).max(-1900))
}

pub fn exp(x: f64) -> Exact {
    wide_exp(wide(x))
}

pub fn log(x: f64) -> Exact {
    Exact(wide_log(x), 0)
}

pub fn log10(x: f64) -> Exact {
    Exact(wide_log(x) / wide_log(10.0), 0)
}

pub fn pow(x: f64, y: f64) -> Exact {
    let Exact(size, exponent) = wide_exp(wide_log(x.abs()) * wide(y.clamp(-1e100, 1e100)));
    Exact(if x < 0.0 && y % 2.0 != 0.0 { -size } else { size }, exponent)
}

/// `(eˣ + sign · e⁻ˣ) / 2`, for a positive `x`.
fn half_sum(x: f64, sign: f64) -> Exact {
    let Exact(value, n) = exp(x);
    Exact(value + wide(scale(sign, -2 * n.min(100))) / value, n - 1)
}

pub fn cosh(x: f64) -> Exact {
    half_sum(x.abs(), 1.0)
}

pub fn sinh(x: f64) -> Exact {
    let Exact(size, n) = if x.abs() < 1e-11 { Exact(wide(x.abs()), 0) } else { half_sum(x.abs(), -1.0) };
    Exact(size * wide(x.signum()), n)
}

pub fn tanh(x: f64) -> Exact {
    let [Exact(above, m), Exact(below, n)] = [sinh, cosh].map(|function| function(x.clamp(-50.0, 50.0)));
    Exact(above / (below * wide(scale(1.0, n - m))), 0)
}

/// The sine after this many more quarter turns. Huge angles have the standard library's `answer`.
pub fn sine(x: f64, quarters: i64, answer: f64) -> Exact {
    if x.abs() > 1e12 {
        return Exact(wide(answer), 0);
    }
    let n = (x / FRAC_PI_2).round();
    let r = HALF_PI.into_iter().fold(wide(x), |r, part| r + wide(-n) * wide(part));
    let quadrant = (n as i64 + quarters).rem_euclid(4) as i32;
    let term =
        |sum: Wide, i: i32| ONE + -(sum * r * r) / wide(f64::from(2 * i * (2 * i + 1 - quadrant % 2 * 2)));
    let series = (1..13).rev().fold(ONE, term) * if quadrant % 2 == 0 { r } else { ONE };
    Exact(if quadrant < 2 { series } else { -series }, 0)
}
