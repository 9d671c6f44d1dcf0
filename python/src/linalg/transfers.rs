//! Uploads and downloads.

use futures::TryFutureExt;
use pyo3::prelude::*;

use super::operand::{Operand, SparseArrays, Value, with_precision};
use crate::array::Array;
use crate::error::{Raise, invalid};
use crate::pending::Pending;
use crate::scheduler::{Scheduler, with_settings};

/// As [`Scheduler::pending`], for a future that the scheduler makes itself.
macro_rules! transfer {
    ($scheduler:expr, $future:expr, $convert:expr) => {
        Pending::new(with_settings!($scheduler, $future).map_ok($convert).map_err(Raise::raise))
    };
}

#[pyfunction]
pub fn upload(scheduler: &Scheduler, operand: &Operand) -> PyResult<Pending> {
    let inner = &scheduler.inner;
    with_precision!(operand.is_f32(), T => Ok(match operand.value::<T>()? {
        Value::Vector(vector) => transfer!(scheduler, inner.upload(vector), Operand::from),
        Value::Matrix(matrix) => transfer!(scheduler, inner.upload(matrix), Operand::from),
        Value::Sparse(matrix) => {
            transfer!(scheduler, inner.upload(matrix), Operand::from)
        }
        _ => return Err(invalid("the array is resident already")),
    }))
}

/// An array, or a sparse matrix's values, indices and offsets.
#[pyfunction]
pub fn download(scheduler: &Scheduler, operand: &Operand) -> PyResult<Pending> {
    let inner = &scheduler.inner;
    with_precision!(operand.is_f32(), T => Ok(match operand.value::<T>()? {
        Value::ResidentVector(vector) => transfer!(scheduler, inner.download(vector), Array::from),
        Value::ResidentMatrix(matrix) => transfer!(scheduler, inner.download(matrix), Array::from),
        Value::ResidentSparse(matrix) => transfer!(scheduler, inner.download(matrix), SparseArrays::from),
        _ => return Err(invalid("only a resident array can be downloaded")),
    }))
}
