//! Statistics over a sweep's members.

use std::sync::Arc;

use clotilla::Status;
use clotilla_files::in_memory;
use pyo3::prelude::*;

use crate::error::{Raise, invalid, to_json};
use crate::pending::Pending;
use crate::sweep::Sweep;
use crate::table::Table;

#[pyclass(frozen, module = "clotilla._native")]
pub struct Statistics(Arc<clotilla::Statistics>);

impl From<clotilla::Statistics> for Statistics {
    fn from(statistics: clotilla::Statistics) -> Self {
        Self(statistics.into())
    }
}

#[pymethods]
impl Statistics {
    /// Reads what `__getnewargs__` gave, which is how it pickles.
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        py.detach(|| serde_json::from_str::<clotilla::Statistics>(json)).map(Self::from).map_err(invalid)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(String,)> {
        py.detach(|| Ok((to_json(&self.0)?,)))
    }

    #[staticmethod]
    fn merge(parts: Vec<PyRef<'_, Self>>) -> Pending {
        let parts = Vec::from_iter(parts.iter().map(|part| part.0.clone()));
        Pending::on_thread(move || {
            let mut all = clotilla::Statistics::default();
            parts.iter().try_for_each(|part| all.merge(part)).map_err(Raise::raise)?;
            Ok(Self::from(all))
        })
    }

    /// How many members ended with each of the `statuses`.
    fn counts(&self) -> Vec<u64> {
        Status::ALL.iter().map(|&status| self.0.count(status)).collect()
    }

    /// What the command prints under `statistics` with `--json`.
    fn summary_json(&self, sweep: &Sweep) -> PyResult<Pending> {
        let (statistics, schema) = (self.0.clone(), sweep.schema()?);
        Ok(Pending::on_thread(move || to_json(&clotilla_cli::statistics_json(&statistics, &schema))))
    }

    /// What the command writes with `--statistics`.
    fn table(&self, sweep: &Sweep) -> PyResult<Pending> {
        let (statistics, schema) = (self.0.clone(), sweep.schema()?);
        Ok(Pending::on_thread(move || {
            in_memory::statistics(&schema, statistics).map(Table).map_err(Raise::raise)
        }))
    }
}
