//! Dividing a sparse matrix's rows among devices, and finding the values that its parts must exchange.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{Data, Operand};
use clotilla_input::InputError;

use super::job::Partition;
use super::ranges::Part;
use super::upload::{Partitionable, divide};
use crate::data::csr::row_blocks::RowBlocks;
use crate::data::csr::{CsrArrays, CsrMatrix, CsrPart, resident_csr};
use crate::data::transfer::upload_job;
use crate::data::{Resident, Storable, upload};
use crate::{Plan, Real, Task};

impl<T: Real> Resident<CsrMatrix<T>> {
    /// Its parts in order, each a range of rows, if it is partitioned over devices. Otherwise there are none.
    pub fn parts(&self) -> Vec<Part> {
        self.metadata.1.as_deref().map(|parts| Partition::of_rows(parts).0).unwrap_or_default()
    }
}

impl Partition {
    /// The partition of a sparse matrix's rows.
    pub fn of_rows(parts: &[CsrPart]) -> Self {
        Self(
            parts.iter().map(|part| Part { range: part.rows.clone(), device: part.device.clone() }).collect(),
        )
    }
}

impl<T: Real> Partitionable for CsrMatrix<T> {
    fn is_slow_to_divide(&self) -> bool {
        true
    }

    fn plan_parts(&self, weights: &[(Arc<str>, f64)]) -> Result<Plan<Resident<Self>>, InputError> {
        // Rows and columns are divided as vectors of their lengths would be, so that those fit the parts.
        let rows = divide(self.rows(), weights);
        if rows.is_empty() {
            return upload(self.clone()).plan();
        }
        let columns = column_ranges(&rows, &divide(self.columns(), weights), self.columns());
        let ghosts: Vec<_> = rows.iter().zip(&columns).map(|(part, own)| ghosts(self, part, own)).collect();
        let all_shared = sorted_set(ghosts.concat());
        let (parts, mut uploads): (Vec<_>, Vec<_>) = (rows.iter().zip(columns).zip(&ghosts))
            .map(|((part, own), ghosts)| split_off(self, part, own, ghosts, &all_shared))
            .unzip();

        // Tasks that know nothing of parts read the whole matrix, which the last upload keeps in host memory.
        let (((metadata, _), whole), last) = (self.to_parts(), uploads.len() - 1);
        uploads[last].extend(whole);
        let mut uploads = uploads.into_iter().enumerate();
        let job = Partition(rows).job(|_| {
            let (index, arrays) = uploads.next().unwrap_or_default();
            Ok(upload_job::<Self>(arrays, if index == last { 4 } else { 0 }))
        })?;
        Ok(Plan::joining_shared(job, move |mut uploaded: Vec<Vec<Data>>| {
            let whole = uploaded.last_mut()?.split_off(5).try_into().ok()?;
            let parts = parts.into_iter().zip(uploaded).map(|(part, arrays)| {
                let [values, indices, offsets, row_blocks, resident_shared] =
                    <[Data; 5]>::try_from(arrays).ok()?.map(Operand::Resident);
                let matrix = CsrArrays { arrays: [values, indices, offsets, row_blocks], ..part.matrix };
                Some(CsrPart { matrix, resident_shared, ..part })
            });
            let parts = parts.collect::<Option<Arc<[_]>>>()?;
            Some(resident_csr(metadata, whole, (parts.len() > 1).then_some(parts)))
        }))
    }
}

/// The columns of each part of `rows`: those of its device in `columns`, with any of a device that has no rows.
fn column_ranges(rows: &[Part], columns: &[Part], count: usize) -> Vec<Range<usize>> {
    let mut end = 0;
    let range = |(index, part): (usize, &Part)| {
        let (start, own) = (end, columns.iter().find(|other| other.device == part.device));
        end = if index + 1 == rows.len() { count } else { own.map_or(end, |own| own.range.end) };
        start..end
    };
    rows.iter().enumerate().map(range).collect()
}

fn entries<T: Real>(matrix: &CsrMatrix<T>, part: &Part) -> Range<usize> {
    matrix.row_offsets()[part.range.start] as usize..matrix.row_offsets()[part.range.end] as usize
}

fn sorted_set(mut columns: Vec<u32>) -> Vec<u32> {
    columns.sort_unstable();
    columns.dedup();
    columns
}

/// The columns that the rows of `part` use beside its `own`, in ascending order.
fn ghosts<T: Real>(matrix: &CsrMatrix<T>, part: &Part, own: &Range<usize>) -> Vec<u32> {
    let used = matrix.column_indices()[entries(matrix, part)].iter().copied();
    sorted_set(used.filter(|&column| !own.contains(&(column as usize))).collect())
}

/// One part of `matrix` in host memory, and the five arrays that are to be uploaded for it. `all_shared` has the
/// ghosts of all parts, in ascending order.
fn split_off<T: Real>(
    matrix: &CsrMatrix<T>,
    part: &Part,
    own: Range<usize>,
    ghosts: &[u32],
    all_shared: &[u32],
) -> (CsrPart, Vec<Bytes>) {
    let position = |sorted: &[u32], column: usize| sorted.partition_point(|&other| (other as usize) < column);
    let (entries, rows) = (entries(matrix, part), part.range.clone());
    let renumber = |&column: &u32| match column as usize {
        column if own.contains(&column) => (column - own.start) as u32,
        column => (own.len() + position(ghosts, column)) as u32,
    };
    let indices: Vec<_> = matrix.column_indices()[entries.clone()].iter().map(renumber).collect();
    let offsets: Vec<_> =
        matrix.row_offsets()[rows.start..=rows.end].iter().map(|end| end - entries.start as u32).collect();
    let row_blocks = RowBlocks::new(&offsets, &indices);
    let metadata = row_blocks.metadata(rows.len(), own.len() + ghosts.len(), entries.len());
    let values = matrix.to_parts().1[0].slice(entries.start * size_of::<T>()..entries.end * size_of::<T>());
    let arrays: [Bytes; 4] = [values, indices.into(), offsets.into(), row_blocks.words.into()];

    let shared = &all_shared[position(all_shared, own.start)..position(all_shared, own.end)];
    let shared = Bytes::from(Vec::from_iter(shared.iter().map(|column| column - own.start as u32)));
    let ghosts = Vec::from_iter(ghosts.iter().map(|&column| position(all_shared, column as usize) as u32));
    let uploads = arrays.iter().chain([&shared]).cloned().collect();
    let part = CsrPart {
        device: part.device.clone(),
        rows,
        columns: own,
        entries,
        matrix: CsrArrays { metadata, arrays: arrays.map(Operand::Host) },
        resident_shared: Operand::Host(shared.clone()),
        shared,
        ghosts: ghosts.into(),
    };
    (part, uploads)
}
