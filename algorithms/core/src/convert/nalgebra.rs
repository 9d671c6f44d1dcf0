//! nalgebra. An owned `DMatrix` or `DVector` is not copied.

use nalgebra::{DMatrix, DVector, Dim, RawStorage, U1};

use super::{inputs, matrix, operands, outputs, uploads};
use crate::Real;
use crate::data::{Layout, Matrix, Vector};

inputs! {
    [] DVector<T> => Vector, VectorOperand, |vector| Vec::from(vector.data).into();
    [] DMatrix<T> => Matrix, MatrixOperand, |owned| matrix(owned.shape(), Layout::ColumnMajor, owned.data.into());
}

// Any other type of one column is both a vector and a matrix, so an upload could not tell which is meant.
uploads! {
    [] &DVector<T> => Vector;
    [] &DMatrix<T> => Matrix;
}

operands! {
    [R: Dim, S: RawStorage<T, R>] &nalgebra::Matrix<T, R, U1, S> => Vector, VectorOperand, |vector| {
        Vec::from_iter(vector.iter().copied()).into()
    };
    [R: Dim, C: Dim, S: RawStorage<T, R, C>] &nalgebra::Matrix<T, R, C, S> => Matrix, MatrixOperand, |any| {
        matrix(any.shape(), Layout::ColumnMajor, any.iter().copied().collect())
    };
}

outputs! {
    Vector => DVector<T>, |vector| Self::from_column_slice(vector);
    Matrix => DMatrix<T>, |matrix| {
        if matrix.layout() == Layout::RowMajor && !matrix.values().is_empty() {
            Self::from_row_slice(matrix.rows(), matrix.columns(), matrix.values())
        } else {
            Self::from_column_slice(matrix.rows(), matrix.columns(), matrix.values())
        }
    };
}
