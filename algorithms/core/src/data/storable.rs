//! The types that can be uploaded to a device, and their conversion to and from plain arrays.

use std::fmt::Debug;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;

use super::{Dimensions, Element, Matrix, Vector};
use crate::Real;
use crate::task::Sealed;

/// What can be [`Resident`](super::Resident). It cannot be implemented outside this library.
pub trait Storable: Sealed + Sized + Send + 'static {
    /// Everything about a value other than its arrays, such as a matrix's shape.
    #[doc(hidden)]
    type Metadata: Clone + Debug + Send + Sync + Unpin;

    /// The size of one element of the first array, by which transfers are counted in elements.
    #[doc(hidden)]
    const VALUE_BYTES: usize;

    /// Takes the value apart into its metadata and its arrays, with no copy.
    #[doc(hidden)]
    fn to_parts(&self) -> (Self::Metadata, Vec<Bytes>);

    /// The inverse of `to_parts`. Gives `None` for the wrong number of arrays.
    #[doc(hidden)]
    fn from_parts(metadata: Self::Metadata, arrays: Vec<Bytes>) -> Option<Self>;
}

impl<T: Element> Sealed for Vector<T> {}

impl<T: Element> Storable for Vector<T> {
    type Metadata = ();
    const VALUE_BYTES: usize = size_of::<T>();

    fn to_parts(&self) -> ((), Vec<Bytes>) {
        ((), vec![self.0.clone()])
    }

    fn from_parts((): (), mut arrays: Vec<Bytes>) -> Option<Self> {
        arrays.pop().map(Self::from_bytes)
    }
}

impl<T: Real> Sealed for Matrix<T> {}

impl<T: Real> Storable for Matrix<T> {
    type Metadata = Dimensions;
    const VALUE_BYTES: usize = size_of::<T>();

    fn to_parts(&self) -> (Dimensions, Vec<Bytes>) {
        (self.dimensions, self.values.to_parts().1)
    }

    fn from_parts(dimensions: Dimensions, arrays: Vec<Bytes>) -> Option<Self> {
        Some(Self { dimensions, values: Vector::from_parts((), arrays)? })
    }
}

/// What can be uploaded: anything [`Storable`], a reference to such a value, or a plain list of values.
pub trait IntoStorable {
    /// The type that the [`Resident`](super::Resident) handle holds.
    type Stored: Storable;

    /// Converts it to the type that is stored.
    fn into_storable(self) -> Self::Stored;
}

impl<V: Storable> IntoStorable for V {
    type Stored = V;

    fn into_storable(self) -> V {
        self
    }
}

macro_rules! into_storable {
    ($([$($generics:tt)*] $from:ty => $to:ty;)*) => {$(
        impl<$($generics)*> IntoStorable for $from {
            type Stored = $to;

            fn into_storable(self) -> $to {
                self.into()
            }
        }
    )*};
}

into_storable! {
    [T: Element] Vec<T> => Vector<T>;
    [T: Element] Arc<[T]> => Vector<T>;
    [T: Element] &[T] => Vector<T>;
    [T: Element] &Vec<T> => Vector<T>;
    [T: Element, const N: usize] [T; N] => Vector<T>;
    [T: Element, const N: usize] &[T; N] => Vector<T>;
    [T: Element] &Vector<T> => Vector<T>;
    [T: Real] &Matrix<T> => Matrix<T>;
}
