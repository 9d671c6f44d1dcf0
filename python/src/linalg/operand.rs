//! The operands of linear algebra: copies of Python's arrays, resident handles and factors.

use std::any::Any;

use clotilla::sparse::ResidentPreconditioner;
use clotilla::{
    Batch, CsrMatrix, CsrOperand, Factors, Layout, Matrix, MatrixOperand, Resident, Vector, VectorOperand,
};
use pyo3::buffer::{PyBuffer, PyUntypedBuffer};
use pyo3::prelude::*;

use crate::array::{Array, Float};
use crate::error::{Raise, invalid};

pub enum Value<T: Float> {
    Vector(Vector<T>),
    Matrix(Matrix<T>),
    Sparse(CsrMatrix<T>),
    ResidentVector(Resident<Vector<T>>),
    ResidentMatrix(Resident<Matrix<T>>),
    ResidentSparse(Resident<CsrMatrix<T>>),
    Factors(Factors<T>),
    Preconditioner(ResidentPreconditioner<T>),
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

/// Submits a task whose result is a vector or a matrix, which it may keep on its device.
macro_rules! submit {
    ($scheduler:expr, $task:expr, $keep:expr) => {{
        let task = $task;
        if $keep {
            $scheduler.pending(task.keep(), Operand::from)
        } else {
            $scheduler.pending(task, Array::from)
        }
    }};
}

pub(super) use {submit, with_precision};

impl<T: Float> From<Resident<Vector<T>>> for Operand {
    fn from(vector: Resident<Vector<T>>) -> Self {
        Self::new(Value::ResidentVector(vector))
    }
}

impl<T: Float> From<Resident<Matrix<T>>> for Operand {
    fn from(matrix: Resident<Matrix<T>>) -> Self {
        Self::new(Value::ResidentMatrix(matrix))
    }
}

impl<T: Float> From<Resident<CsrMatrix<T>>> for Operand {
    fn from(matrix: Resident<CsrMatrix<T>>) -> Self {
        Self::new(Value::ResidentSparse(matrix))
    }
}

/// A sparse matrix's values, indices and offsets, as SciPy takes them.
#[derive(IntoPyObject)]
pub struct SparseArrays(Array, Array, Array);

impl<T: Float> From<CsrMatrix<T>> for SparseArrays {
    fn from(matrix: CsrMatrix<T>) -> Self {
        Self(
            matrix.values().to_vec().into(),
            matrix.column_indices().to_vec().into(),
            matrix.row_offsets().to_vec().into(),
        )
    }
}

/// The values of a stack of matrices or one matrix to repeat, and the stack's count, rows and columns.
#[derive(FromPyObject)]
pub struct Stack<'py>(PyRef<'py, Operand>, [usize; 3]);

impl Stack<'_> {
    pub fn is_f32(&self) -> bool {
        self.0.is_f32()
    }

    pub fn batch<T: Float>(&self) -> PyResult<Batch<T>> {
        let Self(operand, [count, rows, columns]) = self;
        operand.as_matrix().map(Batch::repeat).or_else(|_| {
            Batch::new(*count, *rows, *columns, Layout::RowMajor, operand.as_vector()?).map_err(Raise::raise)
        })
    }
}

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

    pub fn as_preconditioner<T: Float>(&self) -> PyResult<&ResidentPreconditioner<T>> {
        match self.value()? {
            Value::Preconditioner(preconditioner) => Ok(preconditioner),
            _ => Err(invalid("expected a preconditioner")),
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
            _ => Err(invalid("expected a dense matrix")),
        })
    }
}
