//! The macros that implement conversions for another library's vector and matrix types.

use crate::Real;
use crate::data::{Dimensions, Layout, Matrix};

/// Implements `From` each foreign type for a `Vector` or `Matrix`, and for the matching operand.
macro_rules! impl_operands {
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
pub(super) use impl_operands;

/// Implements `IntoStorable` for each foreign type, so that it can be uploaded.
macro_rules! impl_uploads {
    ($([$($generics:tt)*] $from:ty => $to:ident;)*) => {$(
        impl<T: Real, $($generics)*> $crate::data::IntoStorable for $from {
            type Stored = $to<T>;

            fn into_storable(self) -> $to<T> {
                self.into()
            }
        }
    )*};
}
pub(super) use impl_uploads;

/// Applies both `impl_operands` and `impl_uploads` to each foreign type.
macro_rules! impl_operands_and_uploads {
    ($($generics:tt $from:ty => $to:ident, $operand:ident, |$value:ident| $convert:expr;)*) => {
        super::macros::impl_operands! { $($generics $from => $to, $operand, |$value| $convert;)* }
        super::macros::impl_uploads! { $($generics $from => $to;)* }
    };
}
pub(super) use impl_operands_and_uploads;

/// Implements `From` a `Vector` or `Matrix`, and from a reference to one, for each foreign type.
macro_rules! impl_conversions_back {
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
pub(super) use impl_conversions_back;

/// A matrix of `values`, of which there must be `rows × columns`.
pub(super) fn matrix<T: Real>((rows, columns): (usize, usize), layout: Layout, values: Vec<T>) -> Matrix<T> {
    assert_eq!(rows * columns, values.len());
    Matrix { dimensions: Dimensions { rows, columns, layout }, values: values.into() }
}
