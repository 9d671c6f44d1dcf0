//! Rows of results, and the files that hold them.

pub mod csv;
mod output;
pub mod parquet;

use std::path::Path;

use clotilla::Status;
pub use output::Output;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Integer,
    F32,
    F64,
    Status,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
}

/// What a file of results says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    /// The release that began the run.
    pub version: String,
    pub columns: Vec<Column>,
    /// The text of the sweep file.
    pub sweep: String,
}

/// Part of one column. NaN stands for an absent value.
#[derive(Clone, Debug)]
pub enum Values {
    Integer(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Status(Vec<Status>),
}

impl Values {
    fn empty(kind: Kind) -> Self {
        match kind {
            Kind::Integer => Self::Integer(Vec::new()),
            Kind::F32 => Self::F32(Vec::new()),
            Kind::F64 => Self::F64(Vec::new()),
            Kind::Status => Self::Status(Vec::new()),
        }
    }

    /// Gives nothing if `more` is of another kind.
    pub fn append(&mut self, more: Self) -> Option<()> {
        fn join<T: Copy>(values: &mut Vec<T>, more: Vec<T>) {
            if values.is_empty() { *values = more } else { values.extend_from_slice(&more) }
        }
        match (self, more) {
            (Self::Integer(values), Self::Integer(more)) => join(values, more),
            (Self::F32(values), Self::F32(more)) => join(values, more),
            (Self::F64(values), Self::F64(more)) => join(values, more),
            (Self::Status(values), Self::Status(more)) => join(values, more),
            _ => return None,
        }
        Some(())
    }

    fn len(&self) -> usize {
        match self {
            Self::Integer(values) => values.len(),
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Status(values) => values.len(),
        }
    }

    /// A status counts as 1 if it is a failure, and otherwise as 0.
    pub fn number(&self, row: usize) -> f64 {
        match self {
            Self::Integer(values) => values[row] as f64,
            Self::F32(values) => values[row].into(),
            Self::F64(values) => values[row],
            Self::Status(values) => values[row].is_failure().into(),
        }
    }
}

/// Some rows, by column.
#[derive(Clone, Debug)]
pub struct Batch(pub Vec<Values>);

impl Batch {
    pub fn empty(columns: &[Column]) -> Self {
        Self(columns.iter().map(|column| Values::empty(column.kind)).collect())
    }

    pub fn rows(&self) -> usize {
        self.0.first().map_or(0, Values::len)
    }
}
