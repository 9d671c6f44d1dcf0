//! Conversions from and to faer's types. faer pads its columns, so its matrices are copied.

use faer::{Col, ColRef, Mat, MatRef};

use super::macros::{impl_conversions_back, impl_operands_and_uploads, matrix};
use crate::Real;
use crate::data::{Layout, Matrix, Vector};

impl_operands_and_uploads! {
    [] ColRef<'_, T> => Vector, VectorOperand, |column| Vec::from_iter(column.iter().copied()).into();
    [] &Col<T> => Vector, VectorOperand, |column| column.as_ref().into();
    [] Col<T> => Vector, VectorOperand, |column| column.as_ref().into();
    [] MatRef<'_, T> => Matrix, MatrixOperand, |view| {
        let by_rows = view.col_stride() == 1 && view.row_stride() != 1;
        let mut values = Vec::with_capacity(view.nrows() * view.ncols());
        for line in if by_rows { view.transpose() } else { view }.col_iter() {
            values.extend(line.iter().copied());
        }
        matrix(view.shape(), if by_rows { Layout::RowMajor } else { Layout::ColumnMajor }, values)
    };
    [] &Mat<T> => Matrix, MatrixOperand, |owned| owned.as_ref().into();
    [] Mat<T> => Matrix, MatrixOperand, |owned| owned.as_ref().into();
}

impl_conversions_back! {
    Vector => Col<T>, |vector| Self::from_fn(vector.len(), |row| vector[row]);
    Matrix => Mat<T>, |matrix| MatRef::from(matrix).cloned();
}

impl<'a, T: Real> From<&'a Matrix<T>> for MatRef<'a, T> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        let (values, rows, columns) = (matrix.values(), matrix.rows(), matrix.columns());
        match matrix.layout() {
            Layout::RowMajor => Self::from_row_major_slice(values, rows, columns),
            Layout::ColumnMajor => Self::from_column_major_slice(values, rows, columns),
        }
    }
}
