//! What the OpenCL programs of this crate share: their prelude, their work-group size and their scalars.

use std::fmt::Write;

use clotilla_core::data::Plain;
use clotilla_core::{Precision, PrecisionExt, with_real};
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

/// The largest work-group that is launched. Kernels size their local arrays by it.
pub(crate) const MAX_GROUP_SIZE: usize = 256;
/// The size of a `pack`: the vector type that a GPU loads or stores in one instruction.
pub(crate) const PACK_BYTES: usize = 16;

/// A program of `kernels`, after `prelude.cl` and the definitions that it lists.
pub(crate) fn program_source(precision: Precision, device: &Capabilities, kernels: &str) -> Source {
    let gpu = if device.kind.is_cpu() { "" } else { "#define GPU\n" };
    let (real, pack) = (with_real!(precision, T => T::C_TYPE), PACK_BYTES / precision.bytes());
    let macros =
        format!("#define REAL {real}\n#define PACK {pack}\n#define MAX_GROUP_SIZE {MAX_GROUP_SIZE}\n");
    let text = [precision.preamble(), gpu, &macros, include_str!("prelude.cl"), kernels].concat();
    Source { text, ..Source::default() }
}

/// Each of `values` as the bytes of a kernel argument of type `real`.
pub(crate) fn real_arguments(precision: Precision, values: [f64; 2]) -> [Vec<u8>; 2] {
    with_real!(precision, T => values.map(|value| (value as T).to_ne_bytes().to_vec()))
}

/// The largest work-group size for `kernel` that is a power of two, and at most [`MAX_GROUP_SIZE`].
pub(crate) fn max_group_size(session: &Session, program: &Program, kernel: &str) -> Result<usize, JobError> {
    Ok(1 << session.group_limit(program, kernel)?.clamp(1, MAX_GROUP_SIZE).ilog2())
}

/// Appends a definition of each macro to `text`.
pub(crate) fn define(
    text: &mut String,
    macros: impl IntoIterator<Item = (&'static str, impl std::fmt::Display)>,
) {
    for (name, value) in macros {
        let _ = writeln!(text, "#undef {name}\n#define {name} {value}");
    }
}

/// The largest work-group that `device` allows.
pub(crate) fn device_group_limit(device: &Capabilities) -> usize {
    device.max_group_size.unwrap_or(1).min(device.max_group_sizes[0]).max(1)
}

/// A launch of `count` work-groups of exactly this size.
pub(crate) fn whole_groups(count: usize, size: usize) -> Request {
    Request {
        items: [count * size, 1, 1],
        dimensions: 1,
        group: Group::Exactly([size, 1, 1]),
        guards_tail: false,
    }
}
