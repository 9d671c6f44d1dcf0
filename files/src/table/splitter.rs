//! Solved members of either precision, on their way to becoming rows.

use clotilla::{Chunk, Real, Statistics};

use crate::failure::{Failure, Result};
use crate::table::{Batch, Values};

pub enum Piece {
    F32(Chunk<f32>),
    F64(Chunk<f64>),
}

impl From<Chunk<f32>> for Piece {
    fn from(chunk: Chunk<f32>) -> Self {
        Self::F32(chunk)
    }
}

impl From<Chunk<f64>> for Piece {
    fn from(chunk: Chunk<f64>) -> Self {
        Self::F64(chunk)
    }
}

impl Piece {
    pub fn members(&self) -> u64 {
        match self {
            Self::F32(chunk) => chunk.len() as u64,
            Self::F64(chunk) => chunk.len() as u64,
        }
    }

    /// Keeps the first `members`, and gives the rest if there are any.
    pub fn split_off(&mut self, members: u64) -> Option<Self> {
        match self {
            Self::F32(chunk) => split_off(chunk, members).map(Self::F32),
            Self::F64(chunk) => split_off(chunk, members).map(Self::F64),
        }
    }

    /// Adds its rows to `batch`, and its members to `statistics`.
    pub fn append_to(self, batch: &mut Batch, statistics: &mut Statistics) -> Result<()> {
        let (appended, own) = match &self {
            Self::F32(chunk) => (append(chunk, batch, Values::F32), chunk.statistics()),
            Self::F64(chunk) => (append(chunk, batch, Values::F64), chunk.statistics()),
        };
        appended.ok_or_else(|| {
            Failure::Running("the results do not have the columns that were expected".into())
        })?;
        Ok(statistics.merge(&own)?)
    }
}

fn split_off<T: Real>(chunk: &mut Chunk<T>, members: u64) -> Option<Chunk<T>> {
    let all = chunk.members();
    let middle = Some(all.start + members).filter(|&middle| middle < all.end)?;
    let rest = chunk.slice(middle..all.end)?;
    *chunk = chunk.slice(all.start..middle)?;
    Some(rest)
}

fn append<T: Real>(chunk: &Chunk<T>, batch: &mut Batch, reals: fn(Vec<T>) -> Values) -> Option<()> {
    batch.0.iter_mut().enumerate().try_for_each(|(index, values)| {
        values.append(match chunk.column(index)? {
            clotilla::Values::Integer(more) => {
                Values::Integer(more.into_iter().map(u64::cast_signed).collect())
            }
            clotilla::Values::Real(more) => reals(more),
            clotilla::Values::Status(more) => Values::Status(more),
        })
    })
}
