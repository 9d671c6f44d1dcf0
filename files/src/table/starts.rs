//! A fit as a table, with a row for each start.

use std::collections::HashSet;

use clotilla::Statistics;
use clotilla::fit::{Fitted, Start};
use futures::{StreamExt, TryFutureExt, stream};

use super::batch::{Array, Batch};
use super::metadata::{Column, ColumnType, Metadata};
use super::text::TextArray;
use super::writer::{BatchJob, ResultsWriter};
use crate::error::Result;

impl ResultsWriter {
    /// Writes a row for each start of a fit, and gives the number of rows.
    ///
    /// The columns are `start`, each fitted name, `loss`, `outcome`, `iterations`, and the first value of each
    /// name, such as `k_start`. A column whose name a fitted one has gains a `_`.
    ///
    /// # Errors
    /// [`Error::Write`](crate::Error::Write). Any older file is then as it was.
    pub fn write_starts(self, fitted: &Fitted) -> impl Future<Output = Result<u64>> + Send + use<> {
        let (metadata, batch) = table(fitted);
        let job: BatchJob = Box::new(|| Ok(batch));
        self.write_batches(&metadata, stream::iter([Ok(job)]).boxed()).map_ok(|totals| totals.rows)
    }
}

pub(super) fn table(fitted: &Fitted) -> (Metadata, Batch) {
    let (starts, names) = (fitted.starts(), fitted.parameters().iter().map(|parameter| parameter.name()));
    let mut taken: HashSet<_> = names.clone().map(String::from).collect();
    let mut unique = |mut name: String| {
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    let reals =
        |value: &dyn Fn(&Start) -> f64| (ColumnType::F64, Array::F64(starts.iter().map(value).collect()));
    let integers = |values: Vec<i64>| (ColumnType::Integer, Array::Integer(values));
    let mut outcomes = TextArray::default();
    outcomes.extend(starts.iter().map(|start| start.status().as_str()));

    let mut columns = vec![(unique("start".into()), integers((0..starts.len() as i64).collect()))];
    columns.extend(names.clone().zip(0..).map(|(name, at)| (name.into(), reals(&|it| it.values()[at]))));
    columns.extend([
        (unique("loss".into()), reals(&|start| start.loss().unwrap_or(f64::NAN))),
        (unique("outcome".into()), (ColumnType::Text, Array::Text(outcomes))),
        (unique("iterations".into()), integers(starts.iter().map(|it| it.iterations() as i64).collect())),
    ]);
    columns.extend(
        names.zip(0..).map(|(name, at)| (unique(format!("{name}_start")), reals(&|it| it.initial()[at]))),
    );

    let (columns, arrays) =
        columns.into_iter().map(|(name, (column_type, array))| (Column { name, column_type }, array)).unzip();
    let metadata = Metadata { version: env!("CARGO_PKG_VERSION").into(), columns, sweep: String::new() };
    (metadata, Batch { columns: arrays, statistics: Statistics::default() })
}
