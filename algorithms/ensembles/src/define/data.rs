//! Measurements that a sweep compares its members with.

use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key};
use clotilla_models::{Formula, formula_text};

/// The name of the summary that data add.
pub(crate) const LOSS: &str = "loss";
/// The heading of the column that tells whose rows they are.
pub(crate) const ID: &str = "ID";

/// A table of measurements, which gives a [`Sweep`](crate::Sweep::data) the summary `loss`: the sum of
/// ((model − measured) / sigma)².
///
/// Each column has a value for each time, and NaN where nothing was measured. Times may repeat, in any order.
#[derive(Clone, Debug)]
#[must_use]
pub struct Data {
    pub(crate) times: Arc<[f64]>,
    /// The heading of the times.
    pub(crate) time_name: String,
    pub(crate) ids: Option<Arc<[String]>>,
    pub(crate) columns: Vec<DataColumn>,
    /// Columns' names, each with its sigma. A name's last entry counts.
    pub(crate) sigmas: Vec<(String, Sigma)>,
    /// The name of the file that it was read from, and the line of each row.
    pub(crate) origin: Option<(String, Arc<[u32]>)>,
    /// The headings of the table's columns that have no use.
    pub(crate) ignored: Vec<String>,
}

/// Measured values, and the expression that they are values of.
#[derive(Clone, Debug)]
pub(crate) struct DataColumn {
    pub(crate) name: String,
    pub(crate) expression: String,
    pub(crate) values: Arc<[f64]>,
}

/// The standard deviation of a column's measurements.
#[derive(Clone, Debug)]
pub(crate) enum Sigma {
    Shared(f64),
    /// One for each row, and the heading of the column that they are from, if any.
    Each(Arc<[f64]>, Option<String>),
}

impl Data {
    /// A row for each of these times, with no measurements yet.
    pub fn new(times: impl Into<Arc<[f64]>>) -> Self {
        let (ids, columns, sigmas, origin, ignored) = Default::default();
        Self { times: times.into(), time_name: "t".into(), ids, columns, sigmas, origin, ignored }
    }

    /// Adds measurements of the state or the [value](crate::Sweep::output_value) with this name.
    pub fn column(self, name: impl Into<String>, values: impl Into<Arc<[f64]>>) -> Self {
        let name = name.into();
        self.observe(&name, name.as_str(), values)
    }

    /// Adds measurements of an expression, in a column with any name.
    pub fn observe(
        mut self,
        name: impl Into<String>,
        expression: impl Into<Formula>,
        values: impl Into<Arc<[f64]>>,
    ) -> Self {
        let (name, expression, values) = (name.into(), formula_text(expression), values.into());
        self.columns.push(DataColumn { name, expression, values });
        self
    }

    /// The standard deviation of a column's measurements, by default 1.
    pub fn sigma(mut self, column: impl Into<String>, sigma: f64) -> Self {
        self.sigmas.push((column.into(), Sigma::Shared(sigma)));
        self
    }

    /// As [`sigma`](Self::sigma), with one for each row.
    pub fn sigmas(mut self, column: impl Into<String>, sigmas: impl Into<Arc<[f64]>>) -> Self {
        self.sigmas.push((column.into(), Sigma::Each(sigmas.into(), None)));
        self
    }

    /// Gives each row to the listed members that have this [label](crate::Sweep::label) `ID`. Otherwise every
    /// member is compared with every row.
    pub fn ids(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: Some(ids.into_iter().map(Into::into).collect()), ..self }
    }

    /// The sigma of the column with this name, if it is given.
    pub(crate) fn sigma_of(&self, column: &str) -> Option<&Sigma> {
        self.sigmas.iter().rev().find(|(name, _)| name == column).map(|(_, sigma)| sigma)
    }

    /// An error about one cell, at its place in a file or in `[data.columns]`.
    pub(crate) fn cell_error(
        &self,
        kind: InputErrorKind,
        (heading, row): (&str, usize),
        message: &str,
    ) -> InputError {
        match &self.origin {
            Some((file, lines)) => Key::of(&["data", "file"])
                .error(kind, format!("{file}:{}: column `{heading}`: {message}", lines[row])),
            None => Key::of(&["data", "columns", heading]).item(row).error(kind, message),
        }
    }
}

impl Sigma {
    pub(crate) fn at(&self, row: usize) -> f64 {
        match self {
            Self::Shared(sigma) => *sigma,
            Self::Each(sigmas, _) => sigmas[row],
        }
    }
}
