//! Filling a known pattern with the values of a transpose or a product.

use clotilla_core::Real;
use clotilla_core::data::csr::{CsrArrays, CsrMetadata};
use clotilla_core::task::misshapen;
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::opencl::{Argument, Need, Program, Session};
use clotilla_device_actors::{Data, Host, yield_now};
use rayon::prelude::*;

use crate::sparse::device::DeviceCsr;
use crate::sparse::error::RunError;
use crate::sparse::host::{HostCsr, VALUES_PER_THREAD};

/// The cost of finding an entry in its row, in values touched.
const SEARCH_WORK: f64 = 4.0;

/// Its shapes have been checked against the pattern's.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a task has one")]
pub(super) enum Fill {
    Transpose(CsrArrays),
    Product(Box<[CsrArrays; 2]>),
}

pub(super) fn misfit(row: usize) -> RunError {
    misshapen(format!("the new values have another pattern: row {row} has other columns")).into()
}

impl Fill {
    pub(super) fn sources(&self) -> &[CsrArrays] {
        match self {
            Self::Transpose(a) => std::slice::from_ref(a),
            Self::Product(factors) => &**factors,
        }
    }

    /// An estimate of the values touched in filling `pattern`.
    pub(super) fn work(&self, pattern: &CsrMetadata) -> f64 {
        let terms = if let [a, b] = self.sources() { a.metadata.product_terms(&b.metadata) } else { 0.0 };
        SEARCH_WORK * (pattern.product_work() + terms)
    }

    /// The number of rows of `pattern` that take about this much `work`.
    fn rows_for(&self, pattern: &CsrMetadata, work: f64) -> usize {
        ((pattern.rows as f64 * (work / self.work(pattern)).min(1.0)) as usize).max(1)
    }

    pub(super) async fn on_host<T: Real>(&self, pattern: &CsrArrays, host: &Host) -> Result<Data, RunError> {
        let (indices, offsets) = (host.read(&pattern.arrays[1]).await?, host.read(&pattern.arrays[2]).await?);
        let (indices, offsets, mut sources) =
            (indices.as_slice::<u32>(), offsets.as_slice::<u32>(), Vec::new());
        for source in self.sources() {
            sources.push(HostCsr::<T>::new(source, host).await?);
        }
        let (rows, chunk) =
            (pattern.metadata.rows, self.rows_for(&pattern.metadata, VALUES_PER_THREAD as f64));
        let mut values = zeros::<T>(indices.len())?;
        let (mut free, mut pieces) = (&mut values[..], Vec::new());
        for first in (0..rows).step_by(chunk) {
            let end = rows.min(first + chunk);
            pieces.push((
                first..end,
                free.split_off_mut(..(offsets[end] - offsets[first]) as usize).unwrap_or_default(),
            ));
        }
        for batch in pieces.chunks_mut(16 * host.threads()) {
            let first_misfit = batch.par_iter_mut().find_map_first(|(rows, values)| {
                let start = offsets[rows.start] as usize;
                rows.clone().find(|&row| {
                    let entries = offsets[row] as usize..offsets[row + 1] as usize;
                    let values = &mut values[entries.start - start..entries.end - start];
                    fill_row(&sources, row, &indices[entries], values).is_none()
                })
            });
            if let Some(row) = first_misfit {
                return Err(misfit(row));
            }
            yield_now().await;
        }
        Ok(host.keep(values.into()))
    }

    pub(super) async fn on_device<T: Real>(
        &self,
        pattern: &CsrArrays,
        program: Program,
        session: &Session,
    ) -> Result<Data, RunError> {
        let metadata = pattern.metadata;
        let own = [
            Need::Fresh(metadata.entries * size_of::<T>()),
            Need::Read(&pattern.arrays[1]),
            Need::Read(&pattern.arrays[2]),
            Need::Fresh(size_of::<u32>()),
        ];
        let sources = self.sources().iter().flat_map(|source| source.arrays[..3].iter().map(Need::Read));
        let buffers = session.reserve_all(&Vec::from_iter(own.into_iter().chain(sources))).await?;
        let kernel = if let Self::Transpose(_) = self { "fill_transpose" } else { "fill_product" };
        let launcher = DeviceCsr::from_buffers(session, program, [kernel], metadata, Vec::new())?;
        let (arguments, step) = (
            Vec::from_iter(buffers.iter().map(Argument::Buffer)),
            self.rows_for(&metadata, session.launch_work()),
        );
        session.zero(&buffers[3], 0..size_of::<u32>())?;
        for first in (0..metadata.rows).step_by(step) {
            let rows = [first as u32, metadata.rows.min(first + step) as u32];
            // SAFETY: the task checked the shapes, so each index of one matrix is a row of the next. A search stays
            // within its row.
            unsafe {
                launcher.launch_groups(
                    launcher.groups_for(step),
                    kernel,
                    &[&arguments[..4], &[Argument::value(&rows)], &arguments[4..]],
                )?
            };
            let complement = session.download(&buffers[3], 0..size_of::<u32>()).await?.as_slice::<u32>()[0];
            if complement != 0 {
                return Err(misfit(!complement as usize));
            }
        }
        Ok(session.keep(buffers[0].clone()).await)
    }
}

/// Sets the `values`, which start as zeros, of a `row` with these `columns`. `None` if it does not fit.
fn fill_row<T: Real>(sources: &[HostCsr<T>], row: usize, columns: &[u32], values: &mut [T]) -> Option<()> {
    let a = &sources[0];
    let Some(b) = sources.get(1) else {
        for (&column, value) in columns.iter().zip(values) {
            let entries = a.row_range(column as usize);
            *value = a.values()[entries.start + a.indices()[entries].binary_search(&(row as u32)).ok()?];
        }
        return Some(());
    };
    for (middle, factor) in a.row(row) {
        for (column, value) in b.row(middle) {
            let sum = &mut values[columns.binary_search(&(column as u32)).ok()?];
            *sum = *sum + factor * value;
        }
    }
    Some(())
}
