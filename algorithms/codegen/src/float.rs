//! The floating-point type of a program.

/// The type of a program's reals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// Single precision.
    F32,
    /// Double precision.
    F64,
}

impl Float {
    /// The size of one number.
    pub fn bytes(self) -> usize {
        if self == Self::F32 { size_of::<f32>() } else { size_of::<f64>() }
    }

    /// The type whose values have this size in bytes.
    pub fn of_size(bytes: usize) -> Self {
        if bytes == size_of::<f32>() { Self::F32 } else { Self::F64 }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        if self == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The smallest positive number that has every digit.
    pub fn least_normal(self) -> f64 {
        if self == Self::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// The nearest number of this type to `value`.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        if self == Self::F32 { (value as f32).into() } else { value }
    }
}
