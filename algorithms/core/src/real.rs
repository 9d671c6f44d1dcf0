//! The trait of the two floating-point types, `f32` and `f64`.

use std::fmt::Display;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::Precision;
use crate::data::Element;
use crate::task::Sealed;

/// `f32` or `f64`. It cannot be implemented for other types.
pub trait Real:
    Element
    + Scalar
    + Display
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The precision of this type, as a value.
    const PRECISION: Precision;
}

/// What the algorithms need of a [`Real`]. It is a separate trait so that it stays out of the public API.
pub trait Scalar: bytemuck::Pod {
    /// `value`, rounded to the nearest number of this type.
    #[doc(hidden)]
    fn nearest(value: f64) -> Self;
}

macro_rules! real {
    ($type:ty, $precision:ident) => {
        impl Sealed for $type {}

        impl Real for $type {
            const PRECISION: Precision = Precision::$precision;
        }

        impl Scalar for $type {
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $type
            }
        }
    };
}

real!(f32, F32);
real!(f64, F64);
