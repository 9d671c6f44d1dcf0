//! Reading and describing a sweep of either precision.

use std::path::PathBuf;
use std::sync::Arc;

use clotilla::sbml::Import;
use clotilla::{AnySweep, ColumnKind, Schema};
use clotilla_files::{DosesFile, MembersFile};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::array::Array;
use crate::error::{Raise, invalid, to_json};
use crate::keys::Keys;
use crate::pending::Pending;

/// Evaluates `$body` with `$sweep` as the sweep inside an [`AnySweep`].
macro_rules! with_sweep {
    ($any:expr, $sweep:ident => $body:expr) => {
        match $any {
            clotilla::AnySweep::F32($sweep) => $body,
            clotilla::AnySweep::F64($sweep) => $body,
        }
    };
}

pub(crate) use with_sweep;

/// As [`with_sweep`], where `$body` gives another sweep of the same precision.
macro_rules! map_sweep {
    ($any:expr, $sweep:ident => $body:expr) => {
        match $any {
            AnySweep::F32($sweep) => AnySweep::F32($body),
            AnySweep::F64($sweep) => AnySweep::F64($body),
        }
    };
}

#[pyclass(frozen, module = "clotilla._native")]
pub struct Sweep {
    pub any: AnySweep,
    /// The same with all of its members but `listed`. Those are kept apart so that they pickle as arrays,
    /// outside serde's limit of size.
    unlisted: AnySweep,
    listed: Vec<(String, Arc<[f64]>)>,
}

impl From<AnySweep> for Sweep {
    fn from(any: AnySweep) -> Self {
        Self { unlisted: any.clone(), any, listed: Vec::new() }
    }
}

impl Sweep {
    pub fn schema(&self) -> PyResult<Schema> {
        with_sweep!(&self.any, sweep => sweep.schema()).map_err(Raise::raise)
    }
}

/// A CSV file.
#[derive(FromPyObject)]
enum File {
    Contents(PyBackedBytes),
    Path(PathBuf),
}

/// What Python needs of a [`Schema`].
#[derive(IntoPyObject)]
struct Description {
    /// Each column's name, and `number`, `status` or `label`.
    columns: Vec<(String, &'static str)>,
    member_count: u64,
    time: (f64, f64),
    saved_times: Array,
    states: Vec<String>,
    values: Vec<String>,
    warnings: Vec<String>,
}

#[pymethods]
impl Sweep {
    #[staticmethod]
    fn from_path(path: PathBuf) -> Pending {
        Pending::on_thread(|| AnySweep::from_path(path).map(Self::from).map_err(Raise::raise))
    }

    /// Raises what `clotilla import` would say of an SBML file.
    #[staticmethod]
    fn check_sbml(path: PathBuf) -> Pending {
        Pending::on_thread(|| Import::from_path(path).map(drop).map_err(Raise::raise))
    }

    #[staticmethod]
    fn from_toml(text: String) -> Pending {
        Pending::on_thread(move || AnySweep::from_toml(&text).map(Self::from).map_err(Raise::raise))
    }

    #[staticmethod]
    fn from_json(text: String) -> Pending {
        Pending::on_thread(move || serde_json::from_str::<AnySweep>(&text).map(Self::from).map_err(invalid))
    }

    #[staticmethod]
    fn from_keys(keys: &Bound<'_, PyAny>, simplify: &Bound<'_, PyAny>) -> PyResult<Pending> {
        let keys = Keys::copy(keys, simplify)?;
        Ok(Pending::on_thread(move || keys.read::<AnySweep>().map(Self::from)))
    }

    fn with_members(&self, file: File) -> Pending {
        let any = self.any.clone();
        Pending::on_thread(move || {
            let file = match file {
                File::Contents(bytes) => MembersFile::from_bytes(bytes),
                File::Path(path) => MembersFile::from_path(path).map_err(Raise::raise)?,
            };
            Ok(Self::from(map_sweep!(any, sweep => file.apply_to(sweep).map_err(Raise::raise)?)))
        })
    }

    fn with_doses(&self, file: File) -> Pending {
        let any = self.any.clone();
        Pending::on_thread(move || {
            let file = match file {
                File::Contents(bytes) => DosesFile::from_bytes(bytes),
                File::Path(path) => DosesFile::from_path(path).map_err(Raise::raise)?,
            };
            Ok(Self::from(map_sweep!(any, sweep => file.apply_to(sweep).map_err(Raise::raise)?)))
        })
    }

    /// Lists each member's values of some `inputs`.
    fn with_listed(&self, py: Python<'_>, columns: Vec<(String, PyBuffer<f64>)>) -> PyResult<Pending> {
        let copy = |(name, values): (String, PyBuffer<f64>)| {
            let mut copied = Arc::from_iter(std::iter::repeat_n(0.0, values.item_count()));
            values.copy_to_slice(py, Arc::make_mut(&mut copied)).map(|()| (name, copied))
        };
        let listed: Vec<(_, Arc<[f64]>)> = columns.into_iter().map(copy).collect::<PyResult<_>>()?;
        let unlisted = self.any.clone();
        Ok(Pending::on_thread(move || {
            let any = map_sweep!(unlisted.clone(), sweep => {
                listed.iter().fold(sweep, |sweep, (name, values)| sweep.list(name, values.clone()))
            });
            let sweep = Self { any, unlisted, listed };
            sweep.schema().map(|_| sweep)
        }))
    }

    fn with_range(&self, start: u64, stop: u64) -> Self {
        let any = map_sweep!(self.any.clone(), sweep => sweep.range(start..stop));
        Self { any, unlisted: self.unlisted.clone(), listed: self.listed.clone() }
    }

    /// The whole sweep as JSON, but for the columns of `with_listed`, which follow.
    fn serialize(&self) -> Pending {
        let (unlisted, listed) = (self.unlisted.clone(), self.listed.clone());
        Pending::on_thread(move || {
            let arrays = listed.into_iter().map(|(name, values)| (name, Array::from(values.to_vec())));
            Ok((to_json(&unlisted)?, Vec::from_iter(arrays)))
        })
    }

    /// The names that members can differ in.
    fn inputs(&self) -> Vec<String> {
        let model = with_sweep!(&self.any, sweep => sweep.model());
        [model.parameters(), model.states(), model.discrete()].concat()
    }

    fn describe(&self) -> PyResult<Description> {
        let schema = self.schema()?;
        let kind = |column: &clotilla::Column| match column.kind() {
            _ if column.labels().is_some() => "label",
            ColumnKind::Status => "status",
            ColumnKind::Integer | ColumnKind::Real => "number",
        };
        Ok(Description {
            columns: schema.columns().iter().map(|column| (column.name().into(), kind(column))).collect(),
            member_count: schema.member_count(),
            time: (schema.time().start, schema.time().end),
            saved_times: schema.saved_times().to_vec().into(),
            states: schema.states().into(),
            values: schema.values().into(),
            warnings: schema.warnings().into(),
        })
    }

    /// The text of each listed member, in the column with this index. The results hold places in this list.
    fn labels(&self, column: usize) -> PyResult<Vec<String>> {
        Ok(self.schema()?.columns().get(column).and_then(|it| it.labels()).unwrap_or_default().into())
    }
}
