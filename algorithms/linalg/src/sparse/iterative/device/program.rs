//! The OpenCL program of each iterative method.

use clotilla_core::Precision;
use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use crate::sparse::device;
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::Method;

/// The room for the kernels' `State` struct at the start of a record, before the work-groups' sums.
pub(super) const HEADER_BYTES: usize = 32;

/// The kernels that every method launches.
pub(super) const COMMON_KERNELS: [&str; 6] =
    ["multiply_and_dot", "invert_diagonal", "add_correction", "scaled_norm", "residual", "begin_cycle"];

/// What one method adds to the common program.
pub(super) struct MethodCode {
    source: &'static str,
    /// The kernels that it launches beside [`COMMON_KERNELS`].
    pub(super) kernels: &'static [&'static str],
    /// The number of vectors that it needs beside the residual and the correction.
    pub(super) scratch_vectors: usize,
}

impl MethodCode {
    pub(super) fn of(method: Method) -> Self {
        match method {
            Method::Cg => Self {
                source: include_str!("cg.cl"),
                kernels: &["update_direction", "update_residual"],
                scratch_vectors: 2,
            },
            Method::BiCgStab => Self {
                source: include_str!("bicgstab.cl"),
                kernels: &["update_direction", "half_step", "update_residual"],
                scratch_vectors: 5,
            },
            Method::Gmres => Self {
                source: include_str!("gmres.cl"),
                kernels: &[
                    "orthogonalise",
                    "sum_projections",
                    "extend_basis",
                    "back_substitute",
                    "combine_basis",
                ],
                scratch_vectors: 1,
            },
        }
    }
}

pub(in crate::sparse::iterative) fn source(
    method: Method,
    precision: Precision,
    device: &Capabilities,
) -> Source {
    let header = format!("#define HEADER_BYTES {HEADER_BYTES}\n");
    device::source(precision, device, &[&header, include_str!("solver.cl"), MethodCode::of(method).source])
}

/// Builds the program for `problem`, unless the device has it already.
pub(in crate::sparse::iterative) async fn program(
    problem: &Problem,
    session: &Session,
) -> Result<Program, JobError> {
    let (method, precision) = (problem.settings.method, problem.precision);
    session.program(problem.key, move |device| source(method, precision, device)).await
}
