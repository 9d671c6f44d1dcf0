//! Dense values in host memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_input::InputError;

use super::Element;
use crate::Real;
use crate::task::misshapen;

/// Values in host memory, which read as a slice.
///
/// Making one of a `Vec` or an `Arc<[T]>` copies nothing, nor does cloning. Borrowed values are copied.
#[derive(Clone)]
pub struct Vector<T>(#[doc(hidden)] pub Bytes, PhantomData<T>);

impl<T> Vector<T> {
    #[doc(hidden)]
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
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

macro_rules! copied {
    ($([$($generics:tt)*] $from:ty;)*) => {$(
        impl<T: Element, $($generics)*> From<$from> for Vector<T> {
            fn from(values: $from) -> Self {
                values.to_vec().into()
            }
        }
    )*};
}

copied! {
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

/// The order of a matrix's values in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Each row is contiguous.
    RowMajor,
    /// Each column is contiguous.
    ColumnMajor,
}

/// All of a dense matrix but its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimensions {
    #[doc(hidden)]
    pub rows: usize,
    #[doc(hidden)]
    pub columns: usize,
    #[doc(hidden)]
    pub layout: Layout,
}

impl Dimensions {
    #[doc(hidden)]
    pub fn new(rows: usize, columns: usize, layout: Layout, values: usize) -> Result<Self, InputError> {
        let dimensions = Self { rows, columns, layout };
        if rows.checked_mul(columns) != Some(values) {
            return Err(misshapen(format!("a {dimensions} matrix cannot be made of {values} values")));
        } else if rows.max(columns) > isize::MAX as usize {
            // Only an empty matrix can be so long, and other libraries cannot take it.
            return Err(misshapen(format!("a {dimensions} matrix has more than isize::MAX lines")));
        }
        Ok(dimensions)
    }

    #[doc(hidden)]
    pub fn transposed(self) -> Self {
        let layout = match self.layout {
            Layout::RowMajor => Layout::ColumnMajor,
            Layout::ColumnMajor => Layout::RowMajor,
        };
        Self { rows: self.columns, columns: self.rows, layout }
    }

    /// The distances in memory from one row to the next, and from one column to the next.
    #[doc(hidden)]
    pub fn strides(self) -> [usize; 2] {
        match self.layout {
            Layout::RowMajor => [self.columns, 1],
            Layout::ColumnMajor => [1, self.rows],
        }
    }
}

impl fmt::Display for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.rows, self.columns)
    }
}

/// A dense matrix in host memory. Cloning it copies nothing.
///
/// Matrices with the same value in each row and column are equal, whatever their layouts.
///
/// ```
/// # use clotilla::Matrix;
/// let matrix = Matrix::from_row_major(2, 3, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!(matrix.get(1, 0), Some(4.0));
/// assert_eq!(matrix.transposed(), Matrix::from_row_major(3, 2, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0])?);
/// # Ok::<(), clotilla::InputError>(())
/// ```
#[derive(Clone)]
pub struct Matrix<T> {
    #[doc(hidden)]
    pub dimensions: Dimensions,
    #[doc(hidden)]
    pub values: Vector<T>,
}

impl<T: Real> Matrix<T> {
    /// A matrix whose rows are contiguous in `values`.
    ///
    /// # Errors
    /// If there are not `rows × columns` values.
    pub fn from_row_major(
        rows: usize,
        columns: usize,
        values: impl Into<Vector<T>>,
    ) -> Result<Self, InputError> {
        Self::new(rows, columns, Layout::RowMajor, values)
    }

    /// A matrix whose columns are contiguous in `values`.
    ///
    /// # Errors
    /// If there are not `rows × columns` values.
    pub fn from_column_major(
        rows: usize,
        columns: usize,
        values: impl Into<Vector<T>>,
    ) -> Result<Self, InputError> {
        Self::new(rows, columns, Layout::ColumnMajor, values)
    }

    /// A matrix whose `values` are in this layout.
    ///
    /// # Errors
    /// If there are not `rows × columns` values.
    pub fn new(
        rows: usize,
        columns: usize,
        layout: Layout,
        values: impl Into<Vector<T>>,
    ) -> Result<Self, InputError> {
        let values = values.into();
        Ok(Self { dimensions: Dimensions::new(rows, columns, layout, values.len())?, values })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.dimensions.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.dimensions.columns
    }

    /// The order of its [`values`](Self::values).
    pub fn layout(&self) -> Layout {
        self.dimensions.layout
    }

    /// All of its values.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All of its values, with no copy.
    pub fn into_values(self) -> Vector<T> {
        self.values
    }

    /// The value in this row and column, if it has them.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        let [down, across] = self.dimensions.strides();
        (row < self.rows() && column < self.columns()).then(|| self.values[row * down + column * across])
    }

    /// Its transpose: the same values, read in the other layout.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self { dimensions: self.dimensions.transposed(), values: self.values.clone() }
    }
}

impl<T: Real> PartialEq for Matrix<T> {
    fn eq(&self, other: &Self) -> bool {
        let mut places = (0..self.values.len()).map(|at| (at / self.columns(), at % self.columns()));
        (self.rows(), self.columns()) == (other.rows(), other.columns())
            && places.all(|(row, column)| self.get(row, column) == other.get(row, column))
    }
}

impl<T: Real> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("rows", &self.rows())
            .field("columns", &self.columns())
            .field("layout", &self.layout())
            .field("values", &self.values)
            .finish()
    }
}

impl<T: Real> From<&Self> for Matrix<T> {
    fn from(matrix: &Self) -> Self {
        matrix.clone()
    }
}
