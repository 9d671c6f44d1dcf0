//! The sine and cosine of all but huge angles, which callers pass to a library.

use std::f64::consts::FRAC_2_PI;

use super::arithmetic::{Mask, Real, Whole, Word, flip_sign, format, polynomial};

/// Whether three parts of π/2 are too few to reduce `x`.
#[inline(always)]
pub(crate) fn is_large_angle<R: Real>(x: R) -> Mask<R> {
    x.constant(if format(x).bias > 127 { 1e9 } else { 3e4 }).less(x.magnitude())
}

/// The sine of `|x|` and this many more quarter turns.
#[inline(always)]
fn turned<R: Real>(x: R, quarters: u32) -> R {
    let (coefficients, n) = (&format(x).coefficients, Whole::nearest(x.magnitude(), FRAC_2_PI));
    let mut r = x.magnitude();
    for part in coefficients.half_pi {
        r = n.real.fused(x.constant(-part), r);
    }
    let (square, quadrant) = (r * r, n.bits + x.word(quarters));
    let sine = (r * square).fused(polynomial(coefficients.sin, square), r);
    let cosine = square.fused(polynomial(coefficients.cos, square), x.constant(1.0));
    flip_sign(sine.unless(x.word(0).below(quadrant & x.word(1)), cosine), quadrant << 30)
}

#[inline(always)]
pub(crate) fn sin<R: Real>(x: R) -> R {
    flip_sign(turned(x, 0), x.high_word())
}

#[inline(always)]
pub(crate) fn cos<R: Real>(x: R) -> R {
    turned(x, 1)
}
