//! Dense operands in host memory.

use std::ops::Deref;
use std::sync::Arc;

use clotilla_policies::input::{InputError, InputErrorKind, Key};

use crate::Real;

/// Values in host memory. Making one of a `Vec` or an `Arc<[T]>` copies nothing, nor does cloning.
#[derive(Clone, Debug)]
pub struct Vector<T>(Storage<T>);

#[derive(Clone, Debug)]
enum Storage<T> {
    Vec(Arc<Vec<T>>),
    Slice(Arc<[T]>),
}

impl<T> Deref for Vector<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Vec(values) => values,
            Storage::Slice(values) => values,
        }
    }
}

impl<T: Real> From<Vec<T>> for Vector<T> {
    fn from(values: Vec<T>) -> Self {
        Self(Storage::Vec(Arc::new(values)))
    }
}

impl<T: Real> From<Arc<[T]>> for Vector<T> {
    fn from(values: Arc<[T]>) -> Self {
        Self(Storage::Slice(values))
    }
}

impl<T: Real> From<&[T]> for Vector<T> {
    fn from(values: &[T]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Real, const N: usize> From<[T; N]> for Vector<T> {
    fn from(values: [T; N]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Real> From<&Self> for Vector<T> {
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

/// A dense matrix in host memory. Cloning it copies nothing.
#[derive(Clone, Debug)]
pub struct Matrix<T> {
    rows: usize,
    columns: usize,
    layout: Layout,
    values: Vector<T>,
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
        Self::new(rows, columns, Layout::RowMajor, values.into())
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
        Self::new(rows, columns, Layout::ColumnMajor, values.into())
    }

    fn new(rows: usize, columns: usize, layout: Layout, values: Vector<T>) -> Result<Self, InputError> {
        if rows.checked_mul(columns) != Some(values.len()) {
            let message = format!("a {rows} × {columns} matrix cannot be made of {} values", values.len());
            return Err(Key::default().error(InputErrorKind::Shape, message));
        }
        Ok(Self { rows, columns, layout, values })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The order of its [`values`](Self::values).
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// All of its values.
    pub fn values(&self) -> &[T] {
        &self.values
    }
}

impl<T: Real> From<&Self> for Matrix<T> {
    fn from(matrix: &Self) -> Self {
        matrix.clone()
    }
}
