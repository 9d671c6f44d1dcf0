//! The operands of linear algebra: copies of Python's arrays, resident handles and factors.

use std::any::Any;

use clotilla::{
    CsrMatrix, CsrOperand, Factors, Layout, Matrix, MatrixOperand, Resident, Vector, VectorOperand,
};
use pyo3::buffer::{PyBuffer, PyUntypedBuffer};
use pyo3::prelude::*;

use crate::array::Float;
use crate::error::{Raise, invalid};

pub enum Value<T: Float> {
    Vector(Vector<T>),
    Matrix(Matrix<T>),
    Sparse(CsrMatrix<T>),
    ResidentVector(Resident<Vector<T>>),
    ResidentMatrix(Resident<Matrix<T>>),
    ResidentSparse(Resident<CsrMatrix<T>>),
    Factors(Factors<T>),
}

/// A [`Value`] of either precision.
#[pyclass(frozen, module = "clotilla._native")]
pub struct Operand(Box<dyn Any + Send + Sync>);

/// Evaluates `$body` with the type `$T` as `f32` or `f64`.
macro_rules! with_precision {
    ($is_f32:expr, $T:ident => $body:expr) => {
        if $is_f32 {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}

pub(crate) use with_precision;

impl Operand {
    pub fn new<T: Float>(value: Value<T>) -> Self {
        Self(Box::new(value))
    }

    pub fn is_f32(&self) -> bool {
        self.0.is::<Value<f32>>()
    }

    pub fn value<T: Float>(&self) -> PyResult<&Value<T>> {
        self.0.downcast_ref().ok_or_else(|| invalid("resident operands must be all float32 or all float64"))
    }

    pub fn as_vector<T: Float>(&self) -> PyResult<VectorOperand<T>> {
        match self.value()? {
            Value::Vector(vector) => Ok(vector.into()),
            Value::ResidentVector(vector) => Ok(vector.into()),
            _ => Err(invalid("expected a vector")),
        }
    }

    pub fn as_matrix<T: Float>(&self) -> PyResult<MatrixOperand<T>> {
        match self.value()? {
            Value::Matrix(matrix) => Ok(matrix.into()),
            Value::ResidentMatrix(matrix) => Ok(matrix.into()),
            _ => Err(invalid("expected a dense matrix")),
        }
    }

    pub fn as_sparse<T: Float>(&self) -> PyResult<CsrOperand<T>> {
        match self.value()? {
            Value::Sparse(matrix) => Ok(matrix.into()),
            Value::ResidentSparse(matrix) => Ok(matrix.into()),
            _ => Err(invalid("expected a sparse matrix, such as SciPy's `csr_array`")),
        }
    }

    pub fn as_factors<T: Float>(&self) -> PyResult<&Factors<T>> {
        match self.value()? {
            Value::Factors(factors) => Ok(factors),
            _ => Err(invalid("expected factors")),
        }
    }
}

#[pymethods]
impl Operand {
    /// Copies a matrix in its own layout. An array of any other shape becomes the vector of its values.
    #[staticmethod]
    fn dense(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, buffer) = (array.py(), PyUntypedBuffer::get(array)?);
        with_precision!(buffer.item_size() == size_of::<f32>(), T => {
            let buffer = buffer.as_typed::<T>()?;
            let &[rows, columns] = buffer.shape() else {
                return Ok(Self::new(Value::Vector(buffer.to_vec(py)?.into())));
            };
            let matrix = if buffer.is_c_contiguous() {
                Matrix::new(rows, columns, Layout::RowMajor, buffer.to_vec(py)?)
            } else {
                Matrix::new(rows, columns, Layout::ColumnMajor, buffer.to_fortran_vec(py)?)
            };
            Ok(Self::new(Value::Matrix(matrix.map_err(Raise::raise)?)))
        })
    }

    /// Copies the three arrays of a CSR matrix.
    #[staticmethod]
    fn sparse(
        shape: (usize, usize),
        offsets: PyBuffer<u32>,
        indices: PyBuffer<u32>,
        values: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (py, values) = (values.py(), PyUntypedBuffer::get(values)?);
        let (offsets, indices) = (offsets.to_vec(py)?, indices.to_vec(py)?);
        with_precision!(values.item_size() == size_of::<f32>(), T => {
            let values = values.as_typed::<T>()?.to_vec(py)?;
            let matrix = py.detach(|| CsrMatrix::from_arrays(shape.0, shape.1, offsets, indices, values));
            Ok(Self::new(Value::Sparse(matrix.map_err(Raise::raise)?)))
        })
    }

    /// The same memory, read the other way.
    fn transposed(&self) -> PyResult<Self> {
        with_precision!(self.is_f32(), T => match self.value::<T>()? {
            Value::Matrix(matrix) => Ok(Self::new(Value::Matrix(matrix.transposed()))),
            Value::ResidentMatrix(matrix) => Ok(Self::new(Value::ResidentMatrix(matrix.transposed()))),
            Value::Factors(factors) => Ok(Self::new(Value::Factors(factors.transposed()))),
            _ => Err(invalid("only a dense matrix can be transposed in place; upload the transpose instead")),
        })
    }
}
