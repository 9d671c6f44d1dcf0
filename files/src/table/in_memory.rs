//! The tables of events, statistics and a fit's starts as columns in memory, for the Python package. Outside
//! the promise of compatibility.

use std::sync::Arc;

use clotilla::fit::Fitted;
use clotilla::{Chunk, Real, Schema, Statistics};

use super::batch::{ABSENT, Array, Batch};
use super::metadata::{ColumnType, Metadata};
use crate::error::{Error, Result};

/// The rows of one column. NaN stands for an absent real.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant is named for its type")]
pub enum Column {
    Integer(Vec<i64>),
    OptionalInteger(Vec<Option<i64>>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Text(Vec<Arc<str>>),
}

/// The log of the members of `chunks`, or `None` if the sweep has none.
///
/// # Errors
/// If the chunks are of another sweep.
pub fn events<T: Real>(schema: &Schema, chunks: &[Chunk<T>]) -> Result<Option<Vec<(String, Column)>>> {
    let Some(metadata) = Metadata::of_log(schema) else { return Ok(None) };
    let mut batch = Batch::empty(&metadata);
    chunks.iter().try_for_each(|chunk| batch.append_firings(&metadata, chunk))?;
    Ok(Some(named_columns(metadata, batch)))
}

/// The table that [`write_statistics`](crate::ResultsWriter::write_statistics) writes.
///
/// # Errors
/// If the statistics are of another sweep.
pub fn statistics(schema: &Schema, statistics: Arc<Statistics>) -> Result<Vec<(String, Column)>> {
    let (metadata, batch) = super::statistics::whole(schema, statistics).ok_or(Error::ColumnMismatch)?;
    Ok(named_columns(metadata, batch))
}

/// The table that [`write_starts`](crate::ResultsWriter::write_starts) writes.
pub fn starts(fitted: &Fitted) -> Vec<(String, Column)> {
    let (metadata, batch) = super::starts::table(fitted);
    named_columns(metadata, batch)
}

fn named_columns(metadata: Metadata, batch: Batch) -> Vec<(String, Column)> {
    let convert = |column_type, array| match array {
        Array::Integer(values) if column_type == ColumnType::OptionalInteger => {
            Column::OptionalInteger(values.into_iter().map(|it| (it != ABSENT).then_some(it)).collect())
        }
        Array::Integer(values) => Column::Integer(values),
        Array::F32(values) => Column::F32(values),
        Array::F64(values) => Column::F64(values),
        Array::Status(values) => Column::Text(values.iter().map(|status| status.as_str().into()).collect()),
        Array::Text(texts) => Column::Text((0..texts.len()).map(|row| texts.get(row).clone()).collect()),
    };
    let columns = metadata.columns.into_iter().zip(batch.columns);
    columns.map(|(column, array)| (column.name, convert(column.column_type, array))).collect()
}
