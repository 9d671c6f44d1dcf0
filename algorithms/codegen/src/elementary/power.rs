//! Powers, with the special cases of C's `pow`.

use super::arithmetic::{Mask, Real, Whole, Word, format, polynomial};
use super::format::SIGN;
use super::logarithm::Reduced;

/// An exponent beyond 2 to this power takes every base but ±1 out of range, and one below its reciprocal
/// takes every ordinary base to 1.
#[inline(always)]
fn exponent_limit(of: impl Real) -> i32 {
    if format(of).bias > 127 { 80 } else { 40 }
}

/// `y`, or a moderate exponent that gives the same powers. For NaN it is the greatest.
#[inline(always)]
fn moderate<R: Real>(y: R) -> R {
    let (format, limit, high) = (format(y), exponent_limit(y), y.high_word());
    let (least, greatest) = (y.word(format.power_of_two(-limit)), y.word(format.power_of_two(limit)));
    let size = high & y.word(!SIGN);
    let size = size.unless(greatest.below(size), greatest);
    y.with_high_word(
        size.unless(size.below(least) & !y.equals(y.constant(0.0)), least) | (high & y.word(SIGN)),
    )
}

/// `2ⁿ⁺ʳ` as a positive number, and the high word of a factor for it. `estimate` is about `n + r`. Where
/// that is out of range, `n` and `r` are ignored, and the factor is NaN if `is_nan` holds.
#[inline(always)]
fn exp2<R: Real>(estimate: R, n: Whole<R>, r: R, is_nan: Mask<R>) -> (R, R::Word) {
    let (format, [first, second], high) = (format(r), n.exponent_halves(), estimate.high_word());
    let (one, power) =
        (r.word(format.one()), polynomial(format.coefficients.exp2, r).fused(r, r.constant(1.0)));
    let is_beyond = (r.constant(format.out_of_range()).high_word() << 1).below(high << 1);
    let extreme = r.word(format.infinity()).unless(r.word(!SIGN).below(high), r.word(0));
    (
        power.with_high_word((power.high_word() + first).unless(is_beyond, one)),
        (second + one).unless(is_beyond, extreme.unless(is_nan, r.word(format.nan()))),
    )
}

/// `2` to the power of `y · (high + low)`, where `high` is not zero and `low` is far smaller.
#[inline(always)]
pub(crate) fn exp2_of_product<R: Real>(y: R, high: R, low: R) -> R {
    let estimate = y * high;
    let n = Whole::nearest(estimate, 1.0);
    let (power, factor) = exp2(estimate, n, y.fused(low, y.fused(high, -n.real)), !y.equals(y));
    power * y.constant(0.0).with_high_word(factor)
}

#[inline(always)]
pub(crate) fn pow<R: Real>(x: R, exponent: R) -> R {
    let (format, zero) = (format(x), x.constant(0.0));

    // This depends only on the exponent, so a compiler can often move it out of a loop.
    let (y, is_number) = (moderate(exponent), exponent.equals(exponent));
    let parity = (y.magnitude() * x.constant(0.5)).round_down().fused(x.constant(-2.0), y.magnitude());
    let is_odd = parity.equals(x.constant(1.0));
    let (is_whole, sign) =
        (is_odd | (parity.equals(zero) & is_number), x.word(0).unless(is_odd, x.word(SIGN)));
    let [factor, factor_low] = format.coefficients.two_over_ln_2;
    let scaled = y * x.constant(factor);
    let scaled_low = y.fused(x.constant(factor_low), y.fused(x.constant(factor), -scaled));

    // The logarithm of zero, infinity or NaN counts as so large that any exponent but 0 goes out of range.
    let base = Reduced::new(x);
    let huge =
        ((base.class - x.word(1)) & x.word(SIGN)) | x.word(format.power_of_two(exponent_limit(x) + 12));
    let k = base.k.with_high_word(huge.unless(base.is_ordinary(), base.k.high_word()));
    let [high, low] = base.atanh_in_parts();

    // The first difference is exact if |y| ≥ 1, and the others are small.
    let estimate = y.fused(k, scaled * high);
    let n = Whole::nearest(estimate, 1.0);
    let r = scaled_low.fused(high, scaled.fused(low, scaled.fused(high, y.fused(k, -n.real))));
    let (power, factor) = exp2(estimate, n, r, x.word(format.infinity()).below(base.class) | !is_number);

    let is_complex = x.word(!SIGN).below(x.high_word()) & base.is_ordinary() & !is_whole;
    power * zero.with_high_word((factor | (x.high_word() & sign)).unless(is_complex, x.word(format.nan())))
}
