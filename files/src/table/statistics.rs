//! Statistics as a table, with a row for each point, time and quantity.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use clotilla::{Precision, Quantity, Schema, Statistics};
use futures::{StreamExt, TryFutureExt, stream};

use super::batch::{Array, Batch};
use super::metadata::{Column, ColumnType, Metadata};
use super::writer::{BatchJob, ResultsWriter};
use crate::error::{Error, Result};

/// About how many values a batch has.
const BATCH_VALUES: usize = 1 << 18;

impl ResultsWriter {
    /// Writes the `statistics` of the sweep that has this `schema`, and gives the number of rows.
    ///
    /// The columns are the [point's](Schema::point_columns), `t`, `quantity`, `count`, `mean`, `variance`,
    /// `min`, `max`, and one such as `q0.05` for each quantile. The quantities at the end have the end of the
    /// span as their time, and are left out if they have a row at that saved time.
    ///
    /// # Errors
    /// [`Error::ColumnMismatch`] if the statistics have points or quantiles that `schema` lacks, and
    /// [`Error::Write`]. Any older file is then as it was.
    pub fn write_statistics<S: Into<Arc<Statistics>>>(
        self,
        schema: &Schema,
        statistics: S,
    ) -> impl Future<Output = Result<u64>> + Send + use<S> {
        let (schema, statistics) = (schema.clone(), statistics.into());
        let table = Arc::new(Table { metadata: metadata(&schema), schema, statistics });
        let rows = table.statistics.at_saved().map(|(_, saved)| saved.len()).sum::<usize>()
            + table.statistics.at_end().len();
        let batch_points = (BATCH_VALUES / (rows * table.metadata.columns.len()).max(1)).max(1);
        let (firsts, shared) =
            ((0..table.statistics.points().count().max(1)).step_by(batch_points), table.clone());
        let job = move |first| -> Result<BatchJob> {
            let table = shared.clone();
            Ok(Box::new(move || table.batch(first..first + batch_points).ok_or(Error::ColumnMismatch)))
        };
        self.write_batches(&table.metadata, stream::iter(firsts.map(job)).boxed())
            .map_ok(|totals| totals.rows)
    }
}

/// The whole table as one batch, unless the statistics have points or quantiles that `schema` lacks.
pub(super) fn whole(schema: &Schema, statistics: Arc<Statistics>) -> Option<(Metadata, Batch)> {
    let table = Table { metadata: metadata(schema), schema: schema.clone(), statistics };
    table.batch(0..usize::MAX).map(|batch| (table.metadata, batch))
}

fn metadata(schema: &Schema) -> Metadata {
    let real = if schema.precision() == Precision::F32 { ColumnType::F32 } else { ColumnType::F64 };
    let fixed = [("t", real), ("quantity", ColumnType::Text), ("count", ColumnType::Integer)].into_iter();
    let fixed = fixed.chain(["mean", "variance", "min", "max"].map(|name| (name, ColumnType::F64)));
    let own = Vec::from_iter(
        (fixed.map(|(name, column_type)| (name.to_owned(), column_type)))
            .chain(schema.quantiles().iter().map(|level| (format!("q{level}"), ColumnType::F64))),
    );
    let mut taken: HashSet<_> = schema.point_columns().map(|column| column.name().to_owned()).collect();
    let of_point = |column: &clotilla::Column| {
        let mut name = column.name().to_owned();
        // A parameter may be called `mean`.
        if own.iter().any(|(own, _)| *own == name) {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
        (name, if column.labels().is_some() { ColumnType::Text } else { real })
    };
    let columns = schema.point_columns().map(of_point).chain(own.iter().cloned());
    Metadata {
        columns: columns.map(|(name, column_type)| Column { name, column_type }).collect(),
        ..Metadata::new(schema)
    }
}

struct Table {
    schema: Schema,
    statistics: Arc<Statistics>,
    metadata: Metadata,
}

/// One cell of a row.
#[derive(Clone, Copy)]
enum Cell<'a> {
    Number(Option<f64>),
    Text(&'a str),
}

impl Table {
    /// The rows of the points at these places, or those of all members if there are no points.
    fn batch(&self, places: Range<usize>) -> Option<Batch> {
        let (mut batch, Self { schema, statistics, .. }) = (Batch::empty(&self.metadata), self);
        if schema.point_count().is_none() {
            self.add_rows(&mut batch, &[], statistics.at_saved(), statistics.at_end())?;
        }
        let columns = Vec::from_iter(schema.point_columns());
        for point in statistics.points().skip(places.start).take(places.len()) {
            schema.point_count().filter(|&count| point.number() < count)?;
            let cells =
                Vec::from_iter(columns.iter().map(
                    |column| match schema.point_label(column, point.number()) {
                        Some(label) => Cell::Text(label),
                        None => Cell::Number(schema.point_value(column, point.number())),
                    },
                ));
            self.add_rows(&mut batch, &cells, point.at_saved(), &point.at_end())?;
        }
        Some(batch)
    }

    /// Adds the rows of one point, each of which starts with the cells `of_point`.
    fn add_rows(
        &self,
        batch: &mut Batch,
        of_point: &[Cell<'_>],
        saved: impl Iterator<Item = (f64, impl AsRef<[Quantity]>)>,
        at_end: &[Quantity],
    ) -> Option<()> {
        let (end, mut saved_at_end) = (self.schema.time().end, 0);
        for (time, quantities) in saved {
            saved_at_end = if time == end { quantities.as_ref().len() } else { 0 };
            quantities
                .as_ref()
                .iter()
                .try_for_each(|quantity| self.add_row(batch, of_point, time, quantity))?;
        }
        at_end.iter().skip(saved_at_end).try_for_each(|quantity| self.add_row(batch, of_point, end, quantity))
    }

    fn add_row(
        &self,
        batch: &mut Batch,
        of_point: &[Cell<'_>],
        time: f64,
        quantity: &Quantity,
    ) -> Option<()> {
        let levels = self.schema.quantiles().len();
        let quantiles = quantity.quantiles().unwrap_or_else(|| vec![f64::NAN; levels]);
        let [min, max] = [quantity.min(), quantity.max()].map(|extreme| Some(extreme?.value()));
        let numbers = [Some(quantity.count() as f64), quantity.mean(), quantity.variance(), min, max];
        let cells = (of_point.iter().copied())
            .chain([Cell::Number(Some(time)), Cell::Text(quantity.name())])
            .chain(numbers.into_iter().chain(quantiles.iter().copied().map(Some)).map(Cell::Number));
        for (array, cell) in batch.columns.iter_mut().zip(cells) {
            match (array, cell) {
                (Array::Text(texts), Cell::Text(text)) => texts.push(text),
                (Array::Integer(values), Cell::Number(count)) => values.push(count? as i64),
                (Array::F32(values), Cell::Number(value)) => values.push(value? as f32),
                (Array::F64(values), Cell::Number(value)) => values.push(value.unwrap_or(f64::NAN)),
                _ => return None,
            }
        }
        (quantiles.len() == levels).then_some(())
    }
}
