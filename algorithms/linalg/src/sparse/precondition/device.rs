//! Applying a preconditioner on an OpenCL device.

use std::marker::PhantomData;

use clotilla_core::task::key_of;
use clotilla_core::{Precision, Real};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use super::inverse::{INPUT, Inverse, OUTPUT, Step, Triangle};
use crate::sparse::device::{self, DeviceCsr};

const KERNELS: [&str; 4] = ["scale_vector", "multiply_add", "relax", "substitute"];
/// One work-group solves a level of at most this many rows sooner than a launch would start: on a GPU, and on a CPU.
const NARROW_LEVEL_ROWS: [u32; 2] = [512, 4096];
/// The most narrow levels in one launch, which keeps it brief.
const MAX_LEVELS_IN_LAUNCH: usize = 1024;

pub(in crate::sparse) fn source(precision: Precision, device: &Capabilities) -> Source {
    device::source(precision, device, &[include_str!("steps.cl")])
}

pub(in crate::sparse) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    session.program(key_of(("preconditioner", precision)), move |device| source(precision, device)).await
}

pub(in crate::sparse) struct DeviceInverse<'a, T> {
    inverse: &'a Inverse,
    matrices: Vec<DeviceCsr<'a>>,
    /// A matrix with no buffers, through which kernels over vectors are launched.
    launcher: DeviceCsr<'a>,
    arrays: Vec<Buffer>,
    /// The vectors after the input and the output.
    scratch: Vec<Buffer>,
    precision: PhantomData<T>,
}

impl<'a, T: Real> DeviceInverse<'a, T> {
    /// The buffers that `inverse` needs.
    pub(in crate::sparse) fn needs(inverse: &Inverse) -> impl Iterator<Item = Need<'_>> {
        let scratch = inverse.vectors[OUTPUT + 1..].iter().map(|len| Need::Fresh(len * size_of::<T>()));
        inverse
            .matrices
            .iter()
            .flat_map(DeviceCsr::needs)
            .chain(inverse.arrays.iter().map(Need::Read))
            .chain(scratch)
    }

    /// `buffers` are those of [`needs`](Self::needs), `program` is [`program`]'s, and `system` is the matrix that
    /// is being preconditioned.
    pub(in crate::sparse) fn new(
        inverse: &'a Inverse,
        program: &Program,
        system: &DeviceCsr<'a>,
        mut buffers: Vec<Buffer>,
    ) -> Result<Self, JobError> {
        let matrix = |metadata, buffers| {
            DeviceCsr::from_buffers(system.session, program.clone(), KERNELS, metadata, buffers)
        };
        let matrices = inverse.matrices.iter().map(|it| matrix(it.metadata, buffers.drain(..5).collect()));
        let (matrices, launcher) =
            (matrices.collect::<Result<_, _>>()?, matrix(system.metadata, Vec::new())?);
        let scratch = buffers.split_off(inverse.arrays.len());
        Ok(Self { inverse, matrices, launcher, arrays: buffers, scratch, precision: PhantomData })
    }

    /// Enqueues `to = factor·weights∘from`.
    ///
    /// # Safety
    /// Each vector must have `rows` values, and `to` must not be one of the others.
    pub(in crate::sparse) unsafe fn scale(
        &self,
        rows: usize,
        factor: f64,
        vectors: [&Buffer; 3],
    ) -> Result<(), JobError> {
        let (len, factor) = (rows as u32, T::nearest(factor));
        let arguments =
            [&[Argument::value(&len), Argument::value(&factor)][..], &vectors.map(Argument::Buffer)];
        // SAFETY: the caller upholds the contract.
        unsafe { self.launcher.launch_groups(self.launcher.groups_for(rows), "scale_vector", &arguments) }
    }

    /// Enqueues the preconditioner's steps.
    ///
    /// # Safety
    /// `input` and `output` must differ, and have a value for each row.
    pub(in crate::sparse) unsafe fn apply(&self, input: &Buffer, output: &Buffer) -> Result<(), JobError> {
        let vector = |number| match number {
            INPUT => input,
            OUTPUT => output,
            _ => &self.scratch[number - OUTPUT - 1],
        };
        // SAFETY: each step was built with vectors and arrays that fit its matrix, and writes none that it reads.
        self.inverse.steps.iter().try_for_each(|step| unsafe {
            match *step {
                Step::Scale { factor, weights, from, to } => self.scale(
                    self.inverse.vectors[to],
                    factor,
                    [&self.arrays[weights], vector(from), vector(to)],
                ),
                Step::Multiply { alpha, matrix, x, addend, to } => {
                    let (beta, vectors) =
                        (addend.map_or(0.0, |_| 1.0), [x, addend.unwrap_or(x), to].map(vector));
                    self.multiply("multiply_add", matrix, [alpha, beta], &vectors)
                }
                Step::Relax { factor, weights, alpha, matrix, b, x, to } => {
                    let vectors = [vector(x), vector(b), vector(to), &self.arrays[weights]];
                    self.multiply("relax", matrix, [-factor * alpha, factor], &vectors)
                }
                Step::Substitute(ref triangle) => self.substitute(triangle, input, output),
            }
        })
    }

    /// # Safety
    /// `vectors` must be those of `kernel`, of which the matrix multiplies the first.
    unsafe fn multiply(
        &self,
        kernel: &str,
        matrix: usize,
        scalars: [f64; 2],
        vectors: &[&Buffer],
    ) -> Result<(), JobError> {
        let (matrix, scalars) = (&self.matrices[matrix], scalars.map(T::nearest));
        let buffers: Vec<_> = vectors.iter().copied().map(Argument::Buffer).collect();
        // SAFETY: the caller upholds the contract.
        unsafe {
            matrix.sum_long_rows(vectors[0])?;
            matrix.launch(kernel, &[&matrix.arguments(), &scalars.each_ref().map(Argument::value), &buffers])
        }
    }

    /// Enqueues a launch for each wide level of `triangle`, and one for each run of narrow ones.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    unsafe fn substitute(
        &self,
        triangle: &Triangle,
        input: &Buffer,
        output: &Buffer,
    ) -> Result<(), JobError> {
        let (factors, starts) = (&self.matrices[0], triangle.host_starts.as_slice::<u32>());
        let [diagonals, order, levels] =
            [triangle.diagonals, triangle.order, triangle.starts].map(|at| &self.arrays[at]);
        let buffers =
            [factors.arguments(), [diagonals, order, levels, input, output].map(Argument::Buffer).into()]
                .concat();
        let (is_upper, mut first) = (u32::from(triangle.is_upper), 0);
        let narrow_rows = NARROW_LEVEL_ROWS[usize::from(factors.session.device().kind.is_cpu())];
        while first + 1 < starts.len() {
            let sizes = starts[first..].windows(2).map(|ends| ends[1] - ends[0]).take(MAX_LEVELS_IN_LAUNCH);
            let narrow = sizes.take_while(|&rows| rows <= narrow_rows).count();
            let groups =
                if narrow > 0 { 1 } else { factors.groups_for((starts[first + 1] - starts[first]) as usize) };
            let levels = [first as u32, (first + narrow.max(1)) as u32];
            // SAFETY: the levels exist, their rows are the matrix's, and several levels get only one work-group.
            unsafe {
                factors.launch_groups(
                    groups,
                    "substitute",
                    &[&buffers, &[Argument::value(&levels), Argument::value(&is_upper)]],
                )?;
            }
            first = levels[1] as usize;
        }
        Ok(())
    }
}
