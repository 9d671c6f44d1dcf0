//! How each matrix of a batch fared.

use std::fmt;

use clotilla_core::data::Vector;
use clotilla_input::{InputError, InputErrorKind};

use crate::direct::input_error;
use crate::outputs::{Output, Remaining};

/// How one matrix of a batch fared.
// Kernels store these numbers, and of several faults keep the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixStatus {
    /// Its results are valid.
    Ok,
    /// Its factors or its results are too large for the precision.
    Overflow,
    /// A pivot of LU is 0, or within its own rounding error.
    Singular,
    /// A pivot of Cholesky is negative, 0, or no larger than its own rounding error.
    NotPositiveDefinite,
    /// The matrix or its right side holds a NaN or an infinity.
    NotFinite,
}

impl MatrixStatus {
    const ALL: [Self; 5] =
        [Self::Ok, Self::Overflow, Self::Singular, Self::NotPositiveDefinite, Self::NotFinite];

    fn of(code: u32) -> Self {
        Self::ALL.get(code as usize).copied().unwrap_or(Self::NotFinite)
    }
}

impl fmt::Display for MatrixStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Overflow => "overflow",
            Self::Singular => "singular",
            Self::NotPositiveDefinite => "not positive definite",
            Self::NotFinite => "not finite",
        })
    }
}

/// The status of each matrix of a batch, in host memory.
#[derive(Clone)]
#[must_use = "some matrices may have failed"]
pub struct Statuses {
    len: usize,
    /// The number of each status. It may be empty if all are `Ok`.
    codes: Vector<u32>,
}

impl Statuses {
    /// The number of matrices.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the batch has no matrices.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The status of the matrix with this index, or `None` past the last.
    pub fn get(&self, index: usize) -> Option<MatrixStatus> {
        (index < self.len).then(|| self.at(index))
    }

    fn at(&self, index: usize) -> MatrixStatus {
        self.codes.get(index).map_or(MatrixStatus::Ok, |&code| MatrixStatus::of(code))
    }

    /// Each matrix's status, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = MatrixStatus> {
        (0..self.len).map(|index| self.at(index))
    }

    /// The index and the status of each matrix that failed.
    pub fn failures(&self) -> impl Iterator<Item = (usize, MatrixStatus)> {
        self.iter().take(self.codes.len()).enumerate().filter(|&(_, status)| status != MatrixStatus::Ok)
    }

    /// Checks that no matrix failed.
    ///
    /// # Errors
    /// One that names the first matrix that failed, of the kind that `Lu` or `Cholesky` would give for it.
    pub fn check(&self) -> Result<(), InputError> {
        let Some((index, status)) = self.failures().next() else { return Ok(()) };
        let (kind, cause) = match status {
            MatrixStatus::Singular => (InputErrorKind::Singular, "is singular"),
            MatrixStatus::NotPositiveDefinite => {
                (InputErrorKind::NotPositiveDefinite, "is not positive definite")
            }
            MatrixStatus::Overflow => (InputErrorKind::NotFinite, "has results that overflow"),
            _ => (InputErrorKind::NotFinite, "or its right side is not finite"),
        };
        let (failed, all) = (self.failures().count(), self.len());
        Err(input_error(kind, format!("matrix {index} of the batch {cause} ({failed} of {all} failed)")))
    }
}

impl fmt::Debug for Statuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Statuses")
            .field("len", &self.len())
            .field("failures", &Vec::from_iter(self.failures()))
            .finish()
    }
}

impl Output for Statuses {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        let (codes, shape) = remaining.array()?;
        Some(Self { len: shape.rows, codes: codes.into_vector()? })
    }
}
