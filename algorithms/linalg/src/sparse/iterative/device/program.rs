//! The OpenCL program of each iterative method.

use clotilla_core::Precision;
use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use crate::sparse::device;
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::{Method, Settings};

/// The room for the kernels' `State` struct at the start of a record, before the work-groups' sums.
pub(super) const HEADER_BYTES: usize = 32;

/// The kernels that every method launches.
pub(super) const COMMON_KERNELS: [&str; 9] = [
    "multiply_and_dot",
    "invert_diagonal",
    "add_correction",
    "find_row_maxima",
    "divide_rows",
    "measure_norms",
    "residual",
    "begin_cycle",
    "copy_strided",
];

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
                kernels: &["update_direction", "update_residual", "dot_preconditioned"],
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
    settings: Settings,
    precision: Precision,
    device: &Capabilities,
) -> Source {
    let measures_scaled = u8::from(settings.measures_scaled());
    let header = format!("#define HEADER_BYTES {HEADER_BYTES}\n#define MEASURES_SCALED {measures_scaled}\n");
    device::source(
        precision,
        device,
        &[
            &header,
            include_str!("../../residual.cl"),
            include_str!("../../columns.cl"),
            include_str!("solver.cl"),
            MethodCode::of(settings.method).source,
        ],
    )
}

/// Builds the program for `problem`, unless the device has it already.
pub(in crate::sparse::iterative) async fn program(
    problem: &Problem,
    session: &Session,
) -> Result<Program, JobError> {
    let (settings, precision) = (problem.settings, problem.precision);
    session.program(problem.key, move |device| source(settings, precision, device)).await
}
