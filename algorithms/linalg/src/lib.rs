//! Implementation detail of `clotilla`: dense and sparse linear algebra.

mod assemble;
mod dense_host;
mod direct;
mod gemm;
#[path = "gemv/job.rs"]
mod gemv;
pub mod sparse;
#[path = "vector/inputs.rs"]
mod vector;

use clotilla_core::PrecisionExt;
use std::borrow::Cow;
use std::ops::Range;

use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError, Operand};
pub use direct::{Cholesky, DirectSolve, DirectSolveMany, Factors, Lu, Triangular};
pub use gemm::{Batch, Gemm, GemmBatch};
pub use gemv::Gemv;
pub use vector::{Axpy, Dot, Max, Min, Norm, Scale, Sum};

use clotilla_core::data::{Dimensions, Layout, Plain};
use clotilla_core::{Precision, Real};

/// The names by which a policy's rules refer to this crate's tasks.
pub const TASK_NAMES: &[&str] = &[
    "axpy",
    "scale",
    "dot",
    "norm",
    "sum",
    "min",
    "max",
    "gemv",
    "gemm",
    "gemm_batch",
    "lu",
    "cholesky",
    "triangular",
    "direct_solve",
    "spmv",
    "cg",
    "bicgstab",
    "gmres",
];

/// The kernels' local arrays have room for groups of this size.
const MOST_IN_GROUP: usize = 256;
/// As `prelude.cl` has it.
const PACK_BYTES: usize = 16;

/// Kernels, after the definitions that they expect: `real`, and `GPU` unless the device is a CPU.
fn source<T: Real>(device: &Capabilities, kernels: &str) -> Source {
    let gpu = if device.kind.is_cpu() { "" } else { "#define GPU\n" };
    Source { text: [T::PRECISION.preamble(), gpu, kernels].concat(), ..Source::default() }
}

/// As [`source`], and after `prelude.cl`.
fn source_in(precision: Precision, device: &Capabilities, kernels: &str) -> Source {
    dense_host::with_real!(precision, T => {
        let macros = format!("#define REAL {}\n#define PACK {}\n", T::C_TYPE, PACK_BYTES / size_of::<T>());
        source::<T>(device, &[&macros, include_str!("prelude.cl"), kernels].concat())
    })
}

/// Each as the bytes of a kernel's `real`.
fn reals(precision: Precision, values: [f64; 2]) -> [Vec<u8>; 2] {
    dense_host::with_real!(precision, T => values.map(|value| (value as T).to_ne_bytes().to_vec()))
}

/// These values of an operand, in host memory.
async fn part_of<T>(operand: &Operand, values: Range<usize>, session: &Session) -> Result<Operand, JobError> {
    let bytes = match operand {
        Operand::Host(bytes) => bytes.clone(),
        Operand::Resident(data) => session.on_host(data).await?,
        Operand::Shared(_) => return Err(JobError::Refused("a shared buffer cannot be divided".into())),
    };
    Ok(Operand::Host(bytes.slice(values.start * size_of::<T>()..values.end * size_of::<T>())))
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
