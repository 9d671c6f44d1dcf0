//! The tables of events, statistics and a fit's starts, on their way to Python.

use std::collections::HashMap;

use clotilla_files::in_memory::Column;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::Array;

/// Reaches Python as a dict of columns. A column of text is a list, and any other an array.
pub struct Table(pub Vec<(String, Column)>);

impl<'py> IntoPyObject<'py> for Table {
    type Target = PyDict;
    type Output = Bound<'py, PyDict>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let table = PyDict::new(py);
        for (name, column) in self.0 {
            let values = match column {
                Column::Integer(values) => Array::from(values).into_pyobject(py),
                Column::F32(values) => Array::from(values).into_pyobject(py),
                Column::F64(values) => Array::from(values).into_pyobject(py),
                Column::OptionalInteger(values) => {
                    let reals = values.into_iter().map(|value| value.map_or(f64::NAN, |value| value as f64));
                    Array::from(Vec::from_iter(reals)).into_pyobject(py)
                }
                Column::Text(texts) => {
                    let mut strings = HashMap::new();
                    let shared =
                        |text| strings.entry(text).or_insert_with(|| PyString::new(py, text)).clone();
                    Vec::from_iter(texts.iter().map(|text| &**text).map(shared)).into_bound_py_any(py)
                }
            };
            table.set_item(name, values?)?;
        }
        Ok(table)
    }
}
