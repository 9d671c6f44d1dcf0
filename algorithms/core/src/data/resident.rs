//! Handles to values that stay on devices.

use std::fmt::{self, Debug};
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{Data, Operand};

use super::{Dimensions, Element, Layout, Matrix, Vector};
use crate::Real;
use crate::task::Sealed;

/// What can be [`Resident`]. It cannot be implemented outside this library.
pub trait Storable: Sealed + Sized + Send + 'static {
    /// All but its arrays.
    #[doc(hidden)]
    type Outline: Clone + Debug + Send + Sync + Unpin;

    /// The size of a value in its first array.
    #[doc(hidden)]
    const VALUE_BYTES: usize;

    #[doc(hidden)]
    fn split(&self) -> (Self::Outline, Vec<Bytes>);

    #[doc(hidden)]
    fn join(outline: Self::Outline, arrays: Vec<Bytes>) -> Option<Self>;
}

impl<T: Element> Sealed for Vector<T> {}

impl<T: Element> Storable for Vector<T> {
    type Outline = ();
    const VALUE_BYTES: usize = size_of::<T>();

    fn split(&self) -> ((), Vec<Bytes>) {
        ((), vec![self.0.clone()])
    }

    fn join((): (), mut arrays: Vec<Bytes>) -> Option<Self> {
        arrays.pop().map(Self::from_bytes)
    }
}

impl<T: Real> Sealed for Matrix<T> {}

impl<T: Real> Storable for Matrix<T> {
    type Outline = Dimensions;
    const VALUE_BYTES: usize = size_of::<T>();

    fn split(&self) -> (Dimensions, Vec<Bytes>) {
        (self.dimensions, self.values.split().1)
    }

    fn join(dimensions: Dimensions, arrays: Vec<Bytes>) -> Option<Self> {
        Some(Self { dimensions, values: Vector::join((), arrays)? })
    }
}

/// What can be uploaded: anything [`Storable`], a reference to that, or a plain list of values.
pub trait IntoStorable {
    /// What it is on the device.
    type Stored: Storable;

    /// Converts it.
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

/// A vector or matrix that stays on a scheduler's devices between tasks.
///
/// It is immutable, cheap to clone, and freed with its last clone. It is copied to a device when a
/// task first needs it there, and makes way when memory is short, so a program need not know where
/// it is. Only the scheduler that made it accepts it.
///
/// ```
/// # use clotilla::{Scale, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let x = scheduler.upload(vec![1.0, 2.0]).await?;
/// let doubled = scheduler.submit(Scale::new(2.0, &x).keep()).await?;
/// assert_eq!(scheduler.download(&doubled).await?, [2.0, 4.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
pub struct Resident<V: Storable> {
    #[doc(hidden)]
    pub outline: V::Outline,
    #[doc(hidden)]
    pub arrays: Vec<Data>,
}

impl<V: Storable> Resident<V> {
    #[doc(hidden)]
    pub fn new(outline: V::Outline, array: Data) -> Self {
        Self { outline, arrays: vec![array] }
    }

    #[doc(hidden)]
    pub fn operand(&self, array: usize) -> Operand {
        Operand::Resident(self.arrays[array].clone())
    }

    #[doc(hidden)]
    pub fn operands(&self) -> Vec<Operand> {
        self.arrays.iter().cloned().map(Operand::Resident).collect()
    }
}

impl<T: Element> Resident<Vector<T>> {
    /// How many values it has.
    pub fn len(&self) -> usize {
        self.arrays[0].size() / size_of::<T>()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Real> Resident<Matrix<T>> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.outline.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.outline.columns
    }

    /// The order of its [`values`](Self::values).
    pub fn layout(&self) -> Layout {
        self.outline.layout
    }

    /// All of its values, as another handle to the same memory.
    pub fn values(&self) -> Resident<Vector<T>> {
        Resident { outline: (), arrays: self.arrays.clone() }
    }

    /// Its transpose, as another handle to the same memory.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self { outline: self.outline.transposed(), arrays: self.arrays.clone() }
    }
}

impl<V: Storable> Clone for Resident<V> {
    fn clone(&self) -> Self {
        Self { outline: self.outline.clone(), arrays: self.arrays.clone() }
    }
}

impl<V: Storable> Debug for Resident<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: usize = self.arrays.iter().map(Data::size).sum();
        f.debug_struct("Resident").field("bytes", &bytes).finish_non_exhaustive()
    }
}
