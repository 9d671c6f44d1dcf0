//! The arithmetic that the elementary functions are written in.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Sub};

use super::coefficients;
use super::format::{Format, SIGN};
use crate::Float;

/// A 32-bit unsigned integer, whose arithmetic wraps.
pub(crate) trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
{
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    fn below(self, other: Self) -> Self::Mask;
    /// `other` where `mask` holds, and otherwise this.
    fn unless(self, mask: Self::Mask, other: Self) -> Self;
}

/// The result of comparing two `R`s or two of their words.
pub(super) type Mask<R> = <<R as Real>::Word as Word>::Mask;

/// A floating-point number. Each operation rounds once.
pub(crate) trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Word: Word;

    fn float(self) -> Float;
    /// A constant of this one's type.
    fn constant(self, value: f64) -> Self;
    /// A constant word.
    fn word(self, value: u32) -> Self::Word;
    /// `self · factor + term`
    fn fused(self, factor: Self, term: Self) -> Self;
    fn magnitude(self) -> Self;
    fn round_down(self) -> Self;
    /// `1 / self` to a rounding or two, if both are normal numbers.
    fn reciprocal(self) -> Self;
    fn less(self, other: Self) -> Mask<Self>;
    fn equals(self, other: Self) -> Mask<Self>;
    /// `other` where `mask` holds, and otherwise this.
    fn unless(self, mask: Mask<Self>, other: Self) -> Self;
    /// Its upper 32 bits.
    fn high_word(self) -> Self::Word;
    /// Its lower 32 bits, which in an `f32` are the same.
    fn low_word(self) -> Self::Word;
    fn with_high_word(self, word: Self::Word) -> Self;
    /// `word` as a signed integer, shifted right by this many bits.
    fn of_signed(word: Self::Word, shift: u32) -> Self;
}

#[inline(always)]
pub(super) fn format(of: impl Real) -> &'static Format {
    const F32: Format =
        Format { shift: 23, bias: 127, rounder: (3 << 22) as f64, coefficients: coefficients::F32 };
    const F64: Format =
        Format { shift: 20, bias: 1023, rounder: (3u64 << 51) as f64, coefficients: coefficients::F64 };
    if matches!(of.float(), Float::F32) { &F32 } else { &F64 }
}

/// Horner's rule, with the constant term first.
#[inline(always)]
pub(super) fn polynomial<R: Real>(coefficients: &[f64], x: R) -> R {
    let mut sum = x.constant(coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients[..coefficients.len() - 1].iter().rev() {
        sum = sum.fused(x, x.constant(coefficient));
    }
    sum
}

/// A whole number, as a real and as the low bits of a word.
#[derive(Clone, Copy)]
pub(super) struct Whole<R: Real> {
    pub(super) real: R,
    pub(super) bits: R::Word,
}

impl<R: Real> Whole<R> {
    /// The nearest to `x · factor`, which must be far smaller than the format's `rounder`.
    #[inline(always)]
    pub(super) fn nearest(x: R, factor: f64) -> Self {
        let rounder = x.constant(format(x).rounder);
        let sum = x.fused(x.constant(factor), rounder);
        Self { real: sum - rounder, bits: sum.low_word() }
    }

    /// Two halves of it, to add to high words. Scaling by one and then the other rounds only once, even
    /// where the result is subnormal.
    #[inline(always)]
    pub(super) fn exponent_halves(self) -> [R::Word; 2] {
        let format = format(self.real);
        let half = (self.bits << (format.shift - 1)) & self.real.word(!format.fraction());
        [half, (self.bits << format.shift) - half]
    }
}

/// `x`, negated if `sign` has its highest bit set.
#[inline(always)]
pub(super) fn flip_sign<R: Real>(x: R, sign: R::Word) -> R {
    x.with_high_word(x.high_word() ^ (sign & x.word(SIGN)))
}
