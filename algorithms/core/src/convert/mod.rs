//! Conversions from and to other libraries' types, each behind a feature that names its version.

#[cfg(feature = "faer-0_24")]
mod faer;
#[cfg(feature = "nalgebra-0_35")]
mod nalgebra;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;

use crate::Real;
use crate::data::{Dimensions, Layout, Matrix};

/// Makes each type convert to a `Vector` or `Matrix`, and serve as an operand.
macro_rules! operands {
    ($([$($generics:tt)*] $from:ty => $to:ident, $operand:ident, |$value:ident| $convert:expr;)*) => {$(
        impl<T: Real, $($generics)*> From<$from> for $to<T> {
            fn from($value: $from) -> Self {
                $convert
            }
        }

        impl<T: Real, $($generics)*> From<$from> for $crate::data::$operand<T> {
            fn from(value: $from) -> Self {
                $to::from(value).into()
            }
        }
    )*};
}
use operands;

/// Lets each type be uploaded.
macro_rules! uploads {
    ($([$($generics:tt)*] $from:ty => $to:ident;)*) => {$(
        impl<T: Real, $($generics)*> $crate::data::IntoStorable for $from {
            type Stored = $to<T>;

            fn into_storable(self) -> $to<T> {
                self.into()
            }
        }
    )*};
}
use uploads;

/// Both `operands` and `uploads`.
macro_rules! inputs {
    ($($generics:tt $from:ty => $to:ident, $operand:ident, |$value:ident| $convert:expr;)*) => {
        super::operands! { $($generics $from => $to, $operand, |$value| $convert;)* }
        super::uploads! { $($generics $from => $to;)* }
    };
}
use inputs;

/// Makes a `Vector` or `Matrix`, or a reference to one, convert to each type.
macro_rules! outputs {
    ($($from:ident => $to:ty, |$value:ident| $convert:expr;)*) => {$(
        impl<T: Real> From<&$from<T>> for $to {
            fn from($value: &$from<T>) -> Self {
                $convert
            }
        }

        impl<T: Real> From<$from<T>> for $to {
            fn from(value: $from<T>) -> Self {
                Self::from(&value)
            }
        }
    )*};
}
use outputs;

/// There must be `rows × columns` values.
fn matrix<T: Real>((rows, columns): (usize, usize), layout: Layout, values: Vec<T>) -> Matrix<T> {
    assert_eq!(rows * columns, values.len());
    Matrix { dimensions: Dimensions { rows, columns, layout }, values: values.into() }
}
