//! What the elementary functions need to know of a floating-point type.

/// The sign's bit in a high word.
pub(super) const SIGN: u32 = 1 << 31;

/// Polynomials from their constant term up, and constants as sums of ever smaller parts.
pub(super) struct Coefficients {
    /// `(eʳ − 1 − r) / r²`, for `|r| ≤ ln 2 / 2`.
    pub(super) exp: &'static [f64],
    /// `(2ʳ − 1) / r`, for `|r| ≤ ½`.
    pub(super) exp2: &'static [f64],
    /// Twice `atanh`, to the precision of the type alone.
    pub(super) log: &'static [f64],
    /// `(atanh s − s) / s³` in powers of `s²`, for `|s| ≤ 3 − √8`.
    pub(super) atanh: &'static [f64],
    /// `(sin r − r) / r³` in powers of `r²`, for `|r| ≤ π/4`.
    pub(super) sin: &'static [f64],
    /// `(cos r − 1) / r²` in powers of `r²`, for `|r| ≤ π/4`.
    pub(super) cos: &'static [f64],
    pub(super) ln_2: [f64; 2],
    pub(super) log10_2: [f64; 2],
    pub(super) two_over_ln_2: [f64; 2],
    pub(super) two_over_ln_10: [f64; 2],
    pub(super) half_pi: [f64; 3],
}

/// A type's layout. A number's high word has its sign, its exponent and the start of its fraction.
pub(super) struct Format {
    /// The fraction's bits in the high word.
    pub(super) shift: u32,
    /// The stored exponent of 1.
    pub(super) bias: i32,
    /// Adding this rounds a number to a whole one, and leaves that in the sum's low word.
    pub(super) rounder: f64,
    pub(super) coefficients: Coefficients,
}

impl Format {
    /// The high word of 2 to this power.
    #[inline(always)]
    pub(super) const fn power_of_two(&self, exponent: i32) -> u32 {
        ((self.bias + exponent) as u32) << self.shift
    }

    /// The high word of 1.
    #[inline(always)]
    pub(super) const fn one(&self) -> u32 {
        self.power_of_two(0)
    }

    /// The high word of infinity.
    #[inline(always)]
    pub(super) const fn infinity(&self) -> u32 {
        self.power_of_two(self.bias + 1)
    }

    /// The fraction's bits in a high word.
    #[inline(always)]
    pub(super) const fn fraction(&self) -> u32 {
        (1 << self.shift) - 1
    }

    /// The high word of a NaN.
    #[inline(always)]
    pub(super) const fn nan(&self) -> u32 {
        self.infinity() | self.fraction()
    }

    /// A power of two this far from 0 overflows or underflows, and half as far does not.
    #[inline(always)]
    pub(super) const fn out_of_range(&self) -> f64 {
        1.5 * (self.bias + 1) as f64
    }
}
