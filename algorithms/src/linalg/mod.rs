//! Linear algebra.

pub(crate) mod dense_host;
mod gemv;

use std::borrow::Cow;
use std::ops::Range;

use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError, Operand};
pub use gemv::Gemv;

use crate::Real;
use crate::data::{Dimensions, Layout};

/// The kernels' local arrays have room for groups of this size.
const MOST_IN_GROUP: usize = 256;

/// Kernels, after the definitions that they expect: `real`, and `GPU` unless the device is a CPU.
fn source<T: Real>(device: &Capabilities, kernels: &str) -> Source {
    let gpu = if device.kind.is_cpu() { "" } else { "#define GPU\n" };
    Source { text: [T::PRECISION.preamble(), gpu, kernels].concat(), ..Source::default() }
}

/// The largest power of two that a group of `kernel` may be.
fn group_size(session: &Session, program: &Program, kernel: &str) -> Result<usize, JobError> {
    Ok(1 << session.group_limit(program, kernel)?.clamp(1, MOST_IN_GROUP).ilog2())
}

/// These rows of a matrix as one of their own, in the same layout. Only host data is ever divided.
fn panel<'a, T: Real>(values: &'a Operand, whole: Dimensions, rows: &Range<usize>) -> Cow<'a, Operand> {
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
