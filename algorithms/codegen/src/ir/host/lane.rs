//! One lane of a register. Ints and masks are kept in the bits of a real, so all registers are alike.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Shl, Shr, Sub};

use crate::ir::{EXP_BITS, LOG_BITS};

/// Subtracting the bits of an `f32` from these gives its reciprocal to 5%.
pub(in crate::ir) const RECIPROCAL_SEED_F32: u32 = 0x7EF3_11C7;
/// Subtracting the bits of an `f64` from these gives its reciprocal to 5%.
pub(in crate::ir) const RECIPROCAL_SEED_F64: u64 = 0x7FDE_6238 << 32;

/// `f32` or `f64`, as one lane of a register.
pub trait Lane:
    Copy
    + Default
    + PartialOrd
    + Into<f64>
    + Send
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// A signed integer of its size, whose arithmetic wraps: inactive lanes may hold anything.
    type Int: Copy
        + Ord
        + Add<Output = Self::Int>
        + Sub<Output = Self::Int>
        + Mul<Output = Self::Int>
        + BitAnd<Output = Self::Int>
        + BitOr<Output = Self::Int>
        + Not<Output = Self::Int>
        + Shl<usize, Output = Self::Int>
        + Shr<usize, Output = Self::Int>;

    /// The stored bits of the significand.
    const FRACTION_BITS: usize;
    /// The stored exponent of 1.
    const EXPONENT_BIAS: i32;
    /// Subtracting a number's bits from these gives its reciprocal to 5%.
    const RECIPROCAL_SEED: Self::Int;

    /// The nearest number to `value`.
    fn from_f64(value: f64) -> Self;
    /// `value` as an integer of the lane's size.
    fn int(value: i32) -> Self::Int;
    /// Its bits as an integer.
    fn bits(self) -> Self::Int;
    /// The lane with these bits.
    fn of_bits(bits: Self::Int) -> Self;
    /// The int that its bits hold.
    fn to_i32(self) -> i32;
    /// Its upper 32 bits.
    fn high_word(self) -> u32;
    /// The lane with these upper 32 bits.
    fn with_high_word(self, word: u32) -> Self;
    /// `self · factor + term`, rounded once.
    fn fused(self, factor: Self, term: Self) -> Self;
    /// Its absolute value.
    fn magnitude(self) -> Self;
    /// Its square root.
    fn root(self) -> Self;
    /// The largest whole number that is not above it.
    fn round_down(self) -> Self;

    /// The lane whose bits hold this int.
    #[inline(always)]
    fn of_i32(value: i32) -> Self {
        Self::of_bits(Self::int(value))
    }

    /// The lane whose bits hold this mask.
    #[inline(always)]
    fn of_bool(value: bool) -> Self {
        Self::of_i32(-i32::from(value))
    }

    /// The lane whose bits hold this unsigned integer.
    #[inline(always)]
    fn of_u32(value: u32) -> Self {
        Self::of_i32(value as i32)
    }

    /// The unsigned integer that its bits hold.
    #[inline(always)]
    fn to_u32(self) -> u32 {
        self.to_i32() as u32
    }

    /// Whether it is NaN.
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// Whether the mask in its bits is true.
    #[inline(always)]
    fn holds(self) -> bool {
        self.bits() < Self::int(0)
    }

    /// As [`Op::Log2`](crate::ir::Op::Log2).
    #[inline(always)]
    fn log2(self) -> Self {
        let shifted = self.magnitude().bits() >> (Self::FRACTION_BITS - LOG_BITS as usize);
        Self::of_bits(shifted - Self::int(Self::EXPONENT_BIAS << LOG_BITS))
    }

    /// As [`Op::Exp2`](crate::ir::Op::Exp2).
    #[inline(always)]
    fn exp2(self) -> Self {
        let (int, point) = (Self::int, EXP_BITS as usize);
        let fraction = (self.bits() >> (point - 10)) & int(1023);
        let bent = self.bits() - ((fraction * (int(1024) - fraction) * int(351)) >> (30 - point));
        Self::of_bits((bent + int(Self::EXPONENT_BIAS << point)) << (Self::FRACTION_BITS - point))
    }
}

macro_rules! lane {
    ($real:ty, $int:ty, $seed:expr) => {
        impl Lane for $real {
            type Int = std::num::Wrapping<$int>;

            const FRACTION_BITS: usize = <$real>::MANTISSA_DIGITS as usize - 1;
            const EXPONENT_BIAS: i32 = <$real>::MAX_EXP - 1;
            const RECIPROCAL_SEED: Self::Int = std::num::Wrapping($seed as $int);

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $real
            }

            #[inline(always)]
            fn int(value: i32) -> Self::Int {
                std::num::Wrapping(value as $int)
            }

            #[inline(always)]
            fn bits(self) -> Self::Int {
                std::num::Wrapping(self.to_bits() as $int)
            }

            #[inline(always)]
            fn of_bits(bits: Self::Int) -> Self {
                Self::from_bits(bits.0 as _)
            }

            #[inline(always)]
            fn to_i32(self) -> i32 {
                self.to_bits() as i32
            }

            #[inline(always)]
            fn high_word(self) -> u32 {
                (self.to_bits() >> (<$int>::BITS - 32)) as u32
            }

            #[inline(always)]
            fn with_high_word(self, word: u32) -> Self {
                let low = self.to_bits() as $int & ((1 << (<$int>::BITS - 32)) - 1);
                Self::from_bits((low | (word as $int) << (<$int>::BITS - 32)) as _)
            }

            #[inline(always)]
            fn fused(self, factor: Self, term: Self) -> Self {
                self.mul_add(factor, term)
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn round_down(self) -> Self {
                self.floor()
            }
        }
    };
}

lane!(f32, i32, RECIPROCAL_SEED_F32);
lane!(f64, i64, RECIPROCAL_SEED_F64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_point_logarithm_and_power_are_as_accurate_as_they_claim() {
        for step in -4000..4000 {
            let exact = f64::from(step) * 0.0173;
            let (value, fixed) = (exact.exp2(), (exact * f64::from(1 << EXP_BITS)) as i32);
            for logarithm in [Lane::log2(value).to_i32(), Lane::log2(value as f32).to_i32()] {
                assert!((-1e-6..0.09).contains(&(exact - f64::from(logarithm) / f64::from(1 << LOG_BITS))));
            }
            for power in [Lane::exp2(f64::of_i32(fixed)), Lane::exp2(f32::of_i32(fixed)).into()] {
                assert!((power / value - 1.0).abs() < 0.004, "{power} for {value}");
            }
        }
    }
}
