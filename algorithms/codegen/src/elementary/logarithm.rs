//! Logarithms, from `ln m = 2 atanh s` with `s = (m − 1) / (m + 1)`.

use std::f64::consts::FRAC_1_SQRT_2;

use super::arithmetic::{Mask, Real, Word, format, polynomial};
use super::format::SIGN;

/// `|x|` as `2ᵏ m`, with `m` between √½ and √2.
#[derive(Clone, Copy)]
pub(super) struct Reduced<R: Real> {
    pub(super) k: R,
    /// The high word of a multiple of `|x|` that is not subnormal. It is 0 only if `x` is, and above that
    /// of infinity only for NaN.
    pub(super) class: R::Word,
    /// `m − 1`, exactly.
    f: R,
    /// `1 / (m + 1)`
    reciprocal: R,
    s: R,
}

impl<R: Real> Reduced<R> {
    #[inline(always)]
    pub(super) fn new(x: R) -> Self {
        let (format, one) = (format(x), x.constant(1.0));
        // The exponent's highest bit chooses a power of two that moves `x` half of the range towards 1.
        let scale = (x.high_word() & x.word(SIGN >> 1)) ^ x.word(format.power_of_two((format.bias + 1) / 2));
        let normal = x.magnitude() * x.constant(0.0).with_high_word(scale);
        let (class, least) = (normal.high_word(), x.constant(FRAC_1_SQRT_2).high_word());
        let above_least = class - scale + (x.word(format.one()) - least);
        let m = normal.with_high_word((above_least & x.word(format.fraction())) + least);
        let (f, reciprocal) = (m - one, (m + one).reciprocal());
        Self { k: R::of_signed(above_least, format.shift), class, f, reciprocal, s: f * reciprocal }
    }

    /// Whether `x` is finite and not zero. Otherwise `k` and `m` mean nothing, but they are finite.
    #[inline(always)]
    pub(super) fn is_ordinary(&self) -> Mask<R> {
        (self.class - self.k.word(1)).below(self.k.word(format(self.k).infinity() - 1))
    }

    /// `atanh s` as a sum of two parts, with about nine more bits than one number has.
    #[inline(always)]
    pub(super) fn atanh_in_parts(&self) -> [R; 2] {
        let Self { f, reciprocal, s, .. } = *self;
        let square = s * s;
        let (cube, tail) = (s * square, polynomial(format(s).coefficients.atanh, square));
        let high = cube.fused(tail, s);
        // What the sum, the cube and the quotient lost to rounding. The slope of `atanh` is about 1 + s².
        let of_sum = cube.fused(tail, s - high);
        let of_cube = s.fused(s.fused(s, -square), s.fused(square, -cube));
        let remainder = (-s).fused(f, s.fused(s.constant(-2.0), f));
        [high, remainder.fused(reciprocal.fused(square, reciprocal), of_cube.fused(tail, of_sum))]
    }

    /// The `logarithm` of `x` if that is ordinary and positive, and otherwise an infinity or NaN.
    #[inline(always)]
    fn or_special(&self, x: R, logarithm: R) -> R {
        let (format, is_zero) = (format(x), self.class.below(x.word(1)));
        let is_negative = x.word(!SIGN).below(x.high_word());
        let special = self.class.unless(is_negative, x.word(format.nan()));
        let special = special.unless(is_zero, x.word(SIGN | format.infinity()));
        logarithm.unless(is_negative | !self.is_ordinary(), x.constant(0.0).with_high_word(special))
    }
}

#[inline(always)]
pub(crate) fn log<R: Real>(x: R) -> R {
    let (reduced, coefficients) = (Reduced::new(x), &format(x).coefficients);
    let (Reduced { k, f, s, .. }, [high, low]) = (reduced, coefficients.ln_2);
    // Since 2s = f − s·f, the error of `s` is in a small term only.
    let square = s * s;
    let of_m = s.fused(square.fused(polynomial(coefficients.log, square), -f), f);
    reduced.or_special(x, k.fused(x.constant(high), k.fused(x.constant(low), of_m)))
}

/// It has the extra bits that make it exact at powers of ten.
#[inline(always)]
pub(crate) fn log10<R: Real>(x: R) -> R {
    let (reduced, coefficients) = (Reduced::new(x), &format(x).coefficients);
    let ([high, low], [of_two, of_two_low]) = (reduced.atanh_in_parts(), coefficients.log10_2);
    let [factor, factor_low] = coefficients.two_over_ln_10;
    let small = high.fused(x.constant(factor_low), reduced.k * x.constant(of_two_low));
    let of_m = high.fused(x.constant(factor), low.fused(x.constant(factor), small));
    reduced.or_special(x, reduced.k.fused(x.constant(of_two), of_m))
}

/// `log₂ x` of a positive, finite `x`, as a sum of three ever smaller parts. The first is whole.
#[inline(always)]
pub(crate) fn log2_in_parts<R: Real>(x: R) -> [R; 3] {
    let (reduced, [factor, factor_low]) = (Reduced::new(x), format(x).coefficients.two_over_ln_2);
    let ([high, low], factor) = (reduced.atanh_in_parts(), x.constant(factor));
    let product = high * factor;
    let small = high.fused(x.constant(factor_low), high.fused(factor, -product));
    [reduced.k, product, low.fused(factor, small)]
}
