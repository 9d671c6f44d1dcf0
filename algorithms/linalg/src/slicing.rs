//! Taking part of an operand, for a job that runs in chunks.

use std::borrow::Cow;
use std::ops::Range;

use clotilla_core::Real;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{JobError, Operand};

/// This range of an operand's values, in host memory. A resident operand is downloaded if need be.
pub(crate) async fn host_slice<T>(
    operand: &Operand,
    values: Range<usize>,
    session: &Session,
) -> Result<Operand, JobError> {
    let bytes = match operand {
        Operand::Host(bytes) => bytes.clone(),
        Operand::Resident(data) => session.on_host(data).await?,
        Operand::Shared(_) => return Err(JobError::Refused("a shared buffer cannot be divided".into())),
    };
    Ok(Operand::Host(bytes.slice(values.start * size_of::<T>()..values.end * size_of::<T>())))
}

/// These rows of a matrix of dimensions `whole`, as a matrix in the same layout.
///
/// Only a matrix in host memory is divided: any other is returned whole.
pub(crate) fn row_panel<'a, T: Real>(
    values: &'a Operand,
    whole: Dimensions,
    rows: &Range<usize>,
) -> Cow<'a, Operand> {
    let Some(bytes) = values.as_host().filter(|_| rows.len() < whole.rows) else {
        return Cow::Borrowed(values);
    };
    let row_bytes = whole.columns * size_of::<T>();
    Cow::Owned(Operand::Host(match whole.layout {
        Layout::RowMajor => bytes.slice(rows.start * row_bytes..rows.end * row_bytes),
        Layout::ColumnMajor => {
            let columns = bytes.as_slice::<T>().chunks(whole.rows);
            columns.map(|column| &column[rows.clone()]).collect::<Vec<_>>().concat().into()
        }
    }))
}
