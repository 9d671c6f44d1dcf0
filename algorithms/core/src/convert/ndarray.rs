//! Conversions from and to ndarray's types. An owned array that is contiguous, by rows or by columns, is
//! not copied.

use ndarray::{Array1, Array2, ArrayBase, ArrayView1, ArrayView2, Data, Ix1, Ix2, ShapeBuilder};

use super::macros::{impl_conversions_back, impl_operands_and_uploads, matrix};
use crate::Real;
use crate::data::{Layout, Matrix, Vector};

impl_operands_and_uploads! {
    [] Array1<T> => Vector, VectorOperand, |array| into_values(array).into();
    [] ArrayView1<'_, T> => Vector, VectorOperand, |view| view.to_vec().into();
    [S: Data<Elem = T>] &ArrayBase<S, Ix1> => Vector, VectorOperand, |array| array.view().into();
    [] Array2<T> => Matrix, MatrixOperand, |array| {
        if !array.is_standard_layout() && array.t().is_standard_layout() {
            matrix(array.dim(), Layout::ColumnMajor, into_values(array.reversed_axes()))
        } else {
            matrix(array.dim(), Layout::RowMajor, into_values(array))
        }
    };
    [] ArrayView2<'_, T> => Matrix, MatrixOperand, |view| view.to_owned().into();
    [S: Data<Elem = T>] &ArrayBase<S, Ix2> => Matrix, MatrixOperand, |array| array.view().into();
}

impl_conversions_back! {
    Vector => Array1<T>, |vector| vector.to_vec().into();
    Matrix => Array2<T>, |matrix| ArrayView2::from(matrix).to_owned();
}

impl<'a, T: Real> From<&'a Matrix<T>> for ArrayView2<'a, T> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        let shape = (matrix.rows(), matrix.columns()).set_f(matrix.layout() == Layout::ColumnMajor);
        Self::from_shape(shape, matrix.values()).expect("a matrix has rows × columns values")
    }
}

/// The values of `array` in row-major order, without a copy if they already lie that way.
fn into_values<T: Real, D: ndarray::Dimension>(array: ndarray::Array<T, D>) -> Vec<T> {
    if !array.is_standard_layout() {
        return array.iter().copied().collect();
    }
    // The allocation of an array that was sliced in place still holds the values outside the slice.
    let (len, (mut values, first)) = (array.len(), array.into_raw_vec_and_offset());
    values.drain(..first.unwrap_or(0));
    values.truncate(len);
    values
}
