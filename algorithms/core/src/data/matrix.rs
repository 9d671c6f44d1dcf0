//! A dense matrix in host memory.

use std::fmt;

use clotilla_input::InputError;

use super::{Dimensions, Layout, Vector};
use crate::Real;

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
    pub(crate) dimensions: Dimensions,
    pub(crate) values: Vector<T>,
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

    /// The value in this row and column, or `None` outside the matrix.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        let [row_stride, column_stride] = self.dimensions.strides();
        (row < self.rows() && column < self.columns())
            .then(|| self.values[row * row_stride + column * column_stride])
    }

    /// Its transpose: the same values, read in the other layout.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self { dimensions: self.dimensions.transposed(), values: self.values.clone() }
    }
}

impl<T: Real> PartialEq for Matrix<T> {
    fn eq(&self, other: &Self) -> bool {
        let mut positions =
            (0..self.values.len()).map(|index| (index / self.columns(), index % self.columns()));
        (self.rows(), self.columns()) == (other.rows(), other.columns())
            && positions.all(|(row, column)| self.get(row, column) == other.get(row, column))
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
