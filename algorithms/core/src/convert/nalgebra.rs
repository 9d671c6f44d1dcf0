//! Conversions from and to nalgebra's types. An owned `DMatrix` or `DVector` is not copied.

use nalgebra::{DMatrix, DVector, Dim, RawStorage, U1};

use super::macros::{impl_conversions_back, impl_operands, impl_operands_and_uploads, impl_uploads, matrix};
use crate::Real;
use crate::data::{Layout, Matrix, Vector};

impl_operands_and_uploads! {
    [] DVector<T> => Vector, VectorOperand, |vector| Vec::from(vector.data).into();
    [] DMatrix<T> => Matrix, MatrixOperand, |owned| {
        matrix(owned.shape(), Layout::ColumnMajor, owned.data.into())
    };
}

// Only the dynamic types can be uploaded by reference. A view or fixed-size type of one column is both a
// vector and a matrix, so an upload could not tell which is meant.
impl_uploads! {
    [] &DVector<T> => Vector;
    [] &DMatrix<T> => Matrix;
}

impl_operands! {
    [R: Dim, S: RawStorage<T, R>] &nalgebra::Matrix<T, R, U1, S> => Vector, VectorOperand, |vector| {
        Vec::from_iter(vector.iter().copied()).into()
    };
    [R: Dim, C: Dim, S: RawStorage<T, R, C>] &nalgebra::Matrix<T, R, C, S> => Matrix, MatrixOperand, |view| {
        matrix(view.shape(), Layout::ColumnMajor, view.iter().copied().collect())
    };
}

impl_conversions_back! {
    Vector => DVector<T>, |vector| Self::from_column_slice(vector);
    Matrix => DMatrix<T>, |matrix| {
        if matrix.layout() == Layout::RowMajor && !matrix.values().is_empty() {
            Self::from_row_slice(matrix.rows(), matrix.columns(), matrix.values())
        } else {
            Self::from_column_slice(matrix.rows(), matrix.columns(), matrix.values())
        }
    };
}
