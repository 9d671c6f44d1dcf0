//! A vector in host memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;

use super::Element;

/// Values in host memory. It dereferences to a slice.
///
/// Converting a `Vec` or an `Arc<[T]>` to it copies nothing, nor does cloning. Borrowed values are copied.
#[derive(Clone)]
pub struct Vector<T>(pub(crate) Bytes, PhantomData<T>);

impl<T> Vector<T> {
    pub(crate) fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        Self(bytes.into(), PhantomData)
    }
}

impl<T: Element> Deref for Vector<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.as_slice()
    }
}

impl<T: Element> AsRef<[T]> for Vector<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Element, Other: AsRef<[T]>> PartialEq<Other> for Vector<T> {
    fn eq(&self, other: &Other) -> bool {
        **self == *other.as_ref()
    }
}

impl<T: Element> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Element> From<Vec<T>> for Vector<T> {
    fn from(values: Vec<T>) -> Self {
        Self::from_bytes(values)
    }
}

impl<T: Element> From<Arc<[T]>> for Vector<T> {
    fn from(values: Arc<[T]>) -> Self {
        Self::from_bytes(values)
    }
}

macro_rules! impl_from_by_copying {
    ($([$($generics:tt)*] $from:ty;)*) => {$(
        impl<T: Element, $($generics)*> From<$from> for Vector<T> {
            fn from(values: $from) -> Self {
                values.to_vec().into()
            }
        }
    )*};
}

impl_from_by_copying! {
    [] &[T];
    [] &Vec<T>;
    [const N: usize] [T; N];
    [const N: usize] &[T; N];
}

impl<T: Element> FromIterator<T> for Vector<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Element> Default for Vector<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<'a, T: Element> IntoIterator for &'a Vector<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Element> From<&Self> for Vector<T> {
    fn from(vector: &Self) -> Self {
        vector.clone()
    }
}
