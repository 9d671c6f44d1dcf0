//! The results of consecutive members. They stay in the devices' chunks until Python asks for a column.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use clotilla::{AnySweep, Chunk, ColumnKind, Report, Schema, Status, Values};
use clotilla_files::in_memory;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::array::{Array, Element, Float};
use crate::error::{Raise, to_json};
use crate::pending::Pending;
use crate::statistics::Statistics;
use crate::sweep::Sweep;
use crate::table::Table;

/// About how many rows are copied at a time: few enough to stay in a core's cache.
const PIECE_ROWS: u64 = 1 << 13;
/// The fewest rows that are worth another thread.
const ROWS_PER_THREAD: usize = 1 << 18;

/// Chunks of either precision.
trait AnyChunks: Send + Sync {
    fn column(&self, schema: &Schema, index: usize, threads: usize) -> Option<Array>;
    fn statistics(&self) -> PyResult<Statistics>;
    /// The log, if the sweep has one, and how many firings it lacks.
    fn events(&self, schema: &Schema) -> PyResult<Option<(Table, u64)>>;
}

#[pyclass(frozen, module = "clotilla._native")]
pub struct Rows {
    schema: Schema,
    chunks: Arc<dyn AnyChunks>,
    #[pyo3(get)]
    member_count: usize,
    /// The most threads that copy a column.
    threads: usize,
    report: Option<Report>,
}

impl Rows {
    pub fn new<T: Float>(
        schema: Schema,
        chunks: Vec<Chunk<T>>,
        threads: usize,
        report: Option<Report>,
    ) -> Self {
        let member_count = chunks.iter().map(Chunk::len).sum();
        Self { schema, chunks: Arc::new(chunks), member_count, threads, report }
    }
}

#[pymethods]
impl Rows {
    #[staticmethod]
    fn empty(sweep: &Sweep) -> PyResult<Self> {
        Ok(match sweep.any {
            AnySweep::F32(_) => Self::new::<f32>(sweep.schema()?, Vec::new(), 1, None),
            AnySweep::F64(_) => Self::new::<f64>(sweep.schema()?, Vec::new(), 1, None),
        })
    }

    /// A copy of a column. Statuses and labels come as places in their lists.
    fn column(&self, py: Python<'_>, index: usize) -> PyResult<Array> {
        py.detach(|| self.chunks.column(&self.schema, index, self.threads))
            .ok_or_else(|| PyIndexError::new_err(index))
    }

    fn statistics(&self) -> Pending {
        let chunks = self.chunks.clone();
        Pending::on_thread(move || chunks.statistics())
    }

    fn events(&self) -> Pending {
        let (chunks, schema) = (self.chunks.clone(), self.schema.clone());
        Pending::on_thread(move || chunks.events(&schema))
    }

    fn report_json(&self) -> PyResult<String> {
        to_json(&self.report)
    }
}

impl<T: Float> AnyChunks for Vec<Chunk<T>> {
    fn column(&self, schema: &Schema, index: usize, threads: usize) -> Option<Array> {
        let rows_per_member = schema.rows_per_member();
        let gather = Gather { chunks: self, index, rows_per_member, threads };
        Some(match schema.columns().get(index)?.kind() {
            ColumnKind::Real => gather.run(|values, rows| {
                if let Values::Real(values) = values {
                    rows.copy_from_slice(&values);
                }
            }),
            ColumnKind::Integer => gather.run(|values, rows: &mut [i64]| {
                if let Values::Integer(values) = values {
                    rows.iter_mut().zip(values).for_each(|(row, value)| *row = value.cast_signed());
                }
            }),
            ColumnKind::Status => gather.run(|values, rows: &mut [u8]| {
                let place = |status| Status::ALL.iter().take_while(|&&other| other != status).count() as u8;
                if let Values::Status(values) = values {
                    rows.iter_mut().zip(values).for_each(|(row, status)| *row = place(status));
                }
            }),
        })
    }

    fn statistics(&self) -> PyResult<Statistics> {
        let mut statistics = clotilla::Statistics::default();
        self.iter().try_for_each(|chunk| statistics.merge(&chunk.statistics())).map_err(Raise::raise)?;
        Ok(statistics.into())
    }

    fn events(&self, schema: &Schema) -> PyResult<Option<(Table, u64)>> {
        let log = in_memory::events(schema, self).map_err(Raise::raise)?;
        let left_out = || self.iter().flatten().map(|member| member.firings_left_out()).sum();
        Ok(log.map(|columns| (Table(columns), left_out())))
    }
}

/// Joins one column of all chunks.
struct Gather<'a, T> {
    chunks: &'a [Chunk<T>],
    index: usize,
    rows_per_member: u64,
    threads: usize,
}

impl<T: Float> Gather<'_, T> {
    /// Threads share the work, because most of it is the first touch of the array's pages. They are started
    /// for each call, since a pool would not survive a fork.
    fn run<V: Element>(self, store: fn(Values<T>, &mut [V])) -> Array {
        let rows_of = |chunk: &Chunk<T>| chunk.len() * self.rows_per_member as usize;
        let mut column = vec![V::default(); self.chunks.iter().map(rows_of).sum()];
        let threads = self.threads.min(column.len() / ROWS_PER_THREAD);
        let step = PIECE_ROWS.div_ceil(self.rows_per_member);
        let pieces = self.chunks.iter().flat_map(|chunk| {
            let (all, end) = (chunk.members(), chunk.members().end);
            all.step_by(step as usize).filter_map(move |first| chunk.slice(first..end.min(first + step)))
        });
        let mut rest = &mut column[..];
        let pieces =
            Mutex::new(pieces.filter_map(move |piece| Some((rest.split_off_mut(..rows_of(&piece))?, piece))));
        let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            while let Some((rows, piece)) = next() {
                piece.column(self.index).into_iter().for_each(|values| store(values, rows));
            }
        };
        thread::scope(|scope| {
            // The others do the share of a thread that does not start.
            (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
        column.into()
    }
}
