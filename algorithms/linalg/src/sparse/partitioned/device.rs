//! One part's step on an OpenCL device.

use clotilla_core::data::ResultArray;
use clotilla_core::task::key_of;
use clotilla_core::{Precision, Real};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use super::step::{Made, PartStep, Step};
use crate::opencl::PACK_BYTES;
use crate::sparse::device::{DeviceCsr, source_with};
use crate::sparse::residual::Norms;

pub(super) fn source(precision: Precision, device: &Capabilities) -> Source {
    source_with(
        "#define PARTITIONED\n",
        precision,
        device,
        &[include_str!("../residual.cl"), include_str!("steps.cl")],
    )
}

pub(super) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    session.program(key_of(("partitioned", precision)), move |device| source(precision, device)).await
}

fn kernels(step: Step) -> &'static [&'static str] {
    match step {
        Step::Share => &["share"],
        Step::Multiply { .. } => &["spmv"],
        Step::Prepare { .. } => &["find_row_maxima", "prepare"],
        Step::Residual => &["residual", "measure_norms"],
        Step::Correct { .. } => &["correct", "share"],
        Step::Direct { .. } => &["direct", "multiply_and_dot"],
        Step::Advance { .. } => &["advance", "share"],
    }
}

pub(super) async fn run<T: Real>(job: &PartStep, session: &Session) -> Result<Made<T>, JobError> {
    let PartStep { step, ref part, ref inputs, .. } = *job;
    // One buffer takes all that goes to the host: each group's sums, and then the shared values.
    let sums_per_group = match step {
        Step::Residual => 4,
        Step::Direct { .. } | Step::Advance { .. } => 2,
        _ => 0,
    };
    let shared_count = if step.shares() { part.shared.size() / size_of::<u32>() } else { 0 };
    let report_len = sums_per_group * DeviceCsr::max_groups(session.device()) + shared_count;
    let mut needs = vec![
        Need::Read(&job.ghosts),
        Need::Read(&part.resident_shared),
        Need::Fresh(report_len * size_of::<T>()),
    ];
    needs.extend(inputs.iter().map(Need::Read));
    needs.extend(std::iter::repeat_n(Need::Fresh(part.rows.len() * size_of::<T>()), step.outputs()));
    match (step, &inputs[..]) {
        (Step::Multiply { .. }, [_, y]) => needs[5] = Need::Update(y),
        // `find_row_maxima` pads its result.
        (Step::Prepare { .. }, _) => {
            needs[3] = Need::Fresh((part.rows.len() * size_of::<T>()).next_multiple_of(PACK_BYTES))
        }
        _ => {}
    }
    let program = program(T::PRECISION, session).await?;
    let (matrix, buffers) =
        DeviceCsr::new(session, program, kernels(step).iter().copied(), &part.matrix, &needs).await?;
    let matrix = matrix.with_ghosts(buffers[0].clone(), part.columns.len());
    let (report, vectors, sums_len) = (&buffers[2], &buffers[3..], sums_per_group * matrix.groups);
    let outputs = &vectors[inputs.len()..];
    // SAFETY: the vectors are those that the step lists, each with the part's rows or own columns, and a step that
    // multiplies has all of its ghosts. The shared positions are among the own columns.
    unsafe {
        launch::<T>(step, &matrix, vectors, report)?;
        if shared_count > 0 {
            let counts = [shared_count as u32, sums_len as u32];
            let buffers = [&buffers[1], outputs.first().unwrap_or(&vectors[0]), report].map(Argument::Buffer);
            matrix.launch("share", &[&counts.each_ref().map(Argument::value), &buffers])?;
        }
    }
    let report = Bytes::from(session.download(report, 0..(sums_len + shared_count) * size_of::<T>()).await?);
    let groups = &report.as_slice::<T>()[..sums_len];
    let sums = if let Step::Residual = step {
        let Norms { plain, scaled } = Norms::of_groups::<T>(bytemuck::cast_slice(groups));
        [plain, scaled]
    } else {
        [0, 1].map(|which| groups.iter().skip(which).step_by(2).map(|&sum| sum.into()).sum())
    };
    let mut vectors = Vec::new();
    for output in outputs {
        vectors.push(ResultArray::on_device(output.clone(), job.keep, session).await?);
    }
    Ok(Made { vectors, sums, shared: report.slice(sums_len * size_of::<T>()..report.size()) })
}

/// Enqueues the kernels of `step`, but for the one that shares.
///
/// # Safety
/// `vectors` must be the step's inputs and then its outputs, and `sums` must have room for each group's.
unsafe fn launch<T: Real>(
    step: Step,
    matrix: &DeviceCsr<'_>,
    vectors: &[Buffer],
    sums: &Buffer,
) -> Result<(), JobError> {
    let (row_count, own) = (matrix.metadata.rows as u32, matrix.arguments());
    let (rows, sums, all) = (
        Argument::value(&row_count),
        Argument::Buffer(sums),
        Vec::from_iter(vectors.iter().map(Argument::Buffer)),
    );
    let scalars = match step {
        Step::Share | Step::Residual => vec![],
        Step::Prepare { scale, .. } => vec![scale],
        Step::Multiply { alpha, beta } => vec![alpha, beta],
        Step::Correct { norm, scale } => vec![norm, scale],
        Step::Direct { beta, scale } => vec![beta, scale],
        Step::Advance { alpha, norm, plain_per_scaled } => vec![alpha, norm, plain_per_scaled],
    };
    let scalars = Vec::from_iter(scalars.into_iter().map(T::nearest));
    let scalars = Vec::from_iter(scalars.iter().map(Argument::value));
    // SAFETY: the caller upholds the contract, and the arguments are those of `steps.cl` and `residual.cl`.
    unsafe {
        match step {
            Step::Share => Ok(()),
            Step::Multiply { .. } => {
                matrix.sum_long_rows(&vectors[0])?;
                matrix.launch("spmv", &[&own, &[all[0], all[all.len() - 1]], &scalars])
            }
            Step::Prepare { jacobi, .. } => {
                // It divides no rows, so it does not write its last buffer.
                matrix.launch("find_row_maxima", &[&own, &[rows, all[0], Argument::value(&0u32), all[1]]])?;
                matrix.launch(
                    "prepare",
                    &[&own, &[rows, scalars[0], Argument::value(&u32::from(jacobi))], &all[1..]],
                )
            }
            Step::Residual => {
                matrix.launch("residual", &[&own, &[all[0], all[1], all[3]]])?;
                matrix.launch("measure_norms", &[&[rows, all[3], all[2], sums]])
            }
            Step::Correct { .. } => matrix.launch("correct", &[&[rows], &scalars, &all]),
            Step::Direct { .. } => {
                matrix.launch("direct", &[&[rows, scalars[0]], &all[..3]])?;
                matrix.sum_long_rows(&vectors[2])?;
                matrix.launch("multiply_and_dot", &[&own, &[scalars[1], all[2], all[3], sums]])
            }
            Step::Advance { .. } => matrix.launch("advance", &[&[rows], &scalars, &all, &[sums]]),
        }
    }
}
