//! The exponential and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::arithmetic::{Real, Whole, Word, flip_sign, format, polynomial};
use super::format::SIGN;

/// Beyond this, `e⁻ˣ` is lost beside `eˣ`.
const SATURATED: f64 = 20.0;

/// `eˣ` as `2ⁿ (1 + r + r² q)`.
struct Reduced<R: Real> {
    n: Whole<R>,
    r: R,
    q: R,
}

impl<R: Real> Reduced<R> {
    /// `x` must be NaN, or within the format's `out_of_range` powers of two.
    #[inline(always)]
    fn new(x: R) -> Self {
        let (coefficients, n) = (&format(x).coefficients, Whole::nearest(x, LOG2_E));
        let [high, low] = coefficients.ln_2;
        let r = n.real.fused(x.constant(-low), n.real.fused(x.constant(-high), x));
        Self { n, r, q: polynomial(coefficients.exp, r) }
    }

    /// For any `x`. One that is out of range is replaced by another that is only just so.
    #[inline(always)]
    fn clamped(x: R) -> Self {
        let limit = x.constant((format(x).out_of_range() * LN_2).floor());
        let (high, is_beyond) = (x.high_word(), limit.less(x.magnitude()));
        Self::new(x.with_high_word(high.unless(is_beyond, (high & x.word(SIGN)) | limit.high_word())))
    }

    /// `eˣ` times 2 to this `power`.
    #[inline(always)]
    fn scaled(&self, power: i32) -> R {
        let (r, format, [first, second]) = (self.r, format(self.r), self.n.exponent_halves());
        let (zero, one) = (r.constant(0.0), r.constant(1.0));
        self.q.fused(r, one).fused(r, one)
            * zero.with_high_word(first + r.word(format.power_of_two(power)))
            * zero.with_high_word(second + r.word(format.one()))
    }

    /// `eˣ − 1`, if `2ⁿ` is a normal number.
    #[inline(always)]
    fn minus_one(&self) -> R {
        let (r, format) = (self.r, format(self.r));
        let scale = r.constant(0.0).with_high_word((self.n.bits << format.shift) + r.word(format.one()));
        scale.fused((r * r).fused(self.q, r), scale - r.constant(1.0))
    }
}

#[inline(always)]
pub(crate) fn exp<R: Real>(x: R) -> R {
    Reduced::clamped(x).scaled(0)
}

#[inline(always)]
pub(crate) fn cosh<R: Real>(x: R) -> R {
    let half = Reduced::clamped(x.magnitude()).scaled(-1);
    half + x.constant(0.25) / half
}

#[inline(always)]
pub(crate) fn sinh<R: Real>(x: R) -> R {
    let reduced = Reduced::clamped(x.magnitude());
    let excess = reduced.minus_one();
    let moderate = (excess + excess / (excess + x.constant(1.0))) * x.constant(0.5);
    flip_sign(moderate.unless(x.constant(SATURATED).less(x.magnitude()), reduced.scaled(-1)), x.high_word())
}

#[inline(always)]
pub(crate) fn tanh<R: Real>(x: R) -> R {
    let limit = x.constant(SATURATED);
    let size = x.magnitude().unless(limit.less(x.magnitude()), limit);
    let excess = Reduced::new(size + size).minus_one();
    flip_sign(excess / (excess + x.constant(2.0)), x.high_word())
}
