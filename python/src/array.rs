//! Vectors that become NumPy arrays without a copy.

use std::any::Any;

use clotilla::{Layout, Matrix, Real, Vector};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

/// A type that NumPy has too.
pub trait Element: Copy + Default + Send + Sync + 'static {
    /// Its name in NumPy's array interface.
    const TYPE: &str;
}

macro_rules! elements {
    ($($type:ty: $name:literal),*) => {$(
        impl Element for $type {
            const TYPE: &str = $name;
        }
    )*};
}

elements!(f32: "=f4", f64: "=f8", i64: "=i8", u32: "=u4", u8: "|u1");

/// `f32` or `f64`.
pub trait Float: Real + Element + pyo3::buffer::Element {
    fn from_f64(value: f64) -> Self;
}

impl Float for f32 {
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// Values that reach Python as a writable NumPy array.
pub struct Array(Memory);

/// The base object of such an array. Rust never touches the values again, other than to free them.
#[pyclass(frozen, module = "clotilla._native")]
struct Memory {
    _values: Box<dyn Any + Send + Sync>,
    address: usize,
    element_type: &'static str,
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<usize>,
}

#[pymethods]
impl Memory {
    #[getter(__array_interface__)]
    fn interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, tuple) = (PyDict::new(py), |sizes| pyo3::types::PyTuple::new(py, sizes));
        interface.set_item("version", 3)?;
        interface.set_item("typestr", self.element_type)?;
        interface.set_item("shape", tuple(&self.shape)?)?;
        interface.set_item("strides", tuple(&self.strides)?)?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(mut values: Vec<T>) -> Self {
        Self(Memory {
            address: values.as_mut_ptr().expose_provenance(),
            element_type: T::TYPE,
            shape: vec![values.len()],
            strides: vec![size_of::<T>()],
            _values: Box::new(values),
        })
    }
}

impl<T: Float> From<Vector<T>> for Array {
    /// It copies, since a vector may share its values with a resident one, or lie in a driver's memory.
    fn from(vector: Vector<T>) -> Self {
        vector.to_vec().into()
    }
}

impl<T: Float> From<Matrix<T>> for Array {
    fn from(matrix: Matrix<T>) -> Self {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        let steps = if matrix.layout() == Layout::RowMajor { [columns, 1] } else { [1, rows] };
        let strides = steps.map(|step| step * size_of::<T>()).into();
        Self(Memory { shape: vec![rows, columns], strides, ..Self::from(matrix.into_values()).0 })
    }
}

impl<'py> IntoPyObject<'py> for Array {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        AS_ARRAY.import(py, "numpy", "asarray")?.call1((self.0,))
    }
}
