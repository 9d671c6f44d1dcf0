//! The buffers of an iterative solve on an OpenCL device, and the launches that all methods share.
//!
//! Each kernel reads one record and writes the other. A record holds the method's state, and each
//! work-group's partial sums, so that the method's scalars never leave the device.

use std::cell::Cell;
use std::marker::PhantomData;

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Session};

use super::program::{COMMON_KERNELS, HEADER_BYTES, MethodCode, program};
use crate::opencl::PACK_BYTES;
use crate::sparse::device::DeviceCsr;
use crate::sparse::iterative::cycles::{self, CycleEnd, Norms};
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::{Method, Preconditioner, Settings};

/// The number of iterations between two polls doubles from this up to [`MAX_POLL_INTERVAL`]. The launches
/// that are already enqueued when a cycle ends are wasted.
const FIRST_POLL_INTERVAL: u32 = 8;
const MAX_POLL_INTERVAL: u32 = 32;

pub(super) struct DeviceVectors<'a, T> {
    /// The user's matrix, with which the true residual is computed.
    pub(super) matrix: DeviceCsr<'a>,
    /// The matrix that cycles multiply by: the user's, or a copy with divided rows if
    /// [`Settings::divides_rows`].
    cycle_matrix: DeviceCsr<'a>,
    pub(super) settings: Settings,
    /// The largest number of iterations that are enqueued between two polls.
    max_poll_interval: u32,
    /// The norm, relative to its start, at which the current cycle's residual ends it.
    pub(super) target: f64,
    records: [Buffer; 2],
    /// The index of the record that was written last.
    latest: Cell<usize>,
    // `b`, `guess`, `x` and `candidate` have exactly one value for each row.
    pub(super) b: Buffer,
    pub(super) guess: Buffer,
    pub(super) x: Buffer,
    pub(super) candidate: Buffer,
    // The remaining vectors are padded with zeros to a multiple of `PACK_BYTES`.
    /// The Jacobi preconditioner. Empty if it is not used.
    inverse_diagonal: Buffer,
    /// The largest magnitude in each row of the matrix. Its padding is ones.
    pub(super) row_maxima: Buffer,
    /// The residual.
    pub(super) r: Buffer,
    /// The correction to `x` that the current cycle has found.
    pub(super) d: Buffer,
    /// The method's own vectors. For GMRES they are followed by its basis, its least-squares problem, and the
    /// work-groups' projections.
    pub(super) scratch: Vec<Buffer>,
    precision: PhantomData<T>,
}

impl<'a, T: Real> DeviceVectors<'a, T> {
    /// Reserves the buffers, and sets `x` to zeros and the residual to `b`.
    pub(super) async fn new(problem: &Problem, session: &'a Session) -> Result<Self, JobError> {
        let Settings { method, restart, preconditioner, scale, .. } = problem.settings;
        let (exact_bytes, MethodCode { kernels, scratch_vectors, .. }) =
            (problem.b.size(), MethodCode::of(method));
        let (padded_bytes, jacobi) =
            (exact_bytes.next_multiple_of(PACK_BYTES), preconditioner == Preconditioner::Jacobi);
        let sums = DeviceCsr::max_groups(session.device()) * 2 * size_of::<T>();

        // `measure_norms` writes two pairs of sums for each group, and the other kernels one.
        let (record, divides_rows) = (HEADER_BYTES + 2 * sums, problem.settings.divides_rows());
        let mut sizes = vec![
            record,
            record,
            exact_bytes,
            exact_bytes,
            if jacobi { padded_bytes } else { 0 },
            if divides_rows { problem.matrix.metadata.entries * size_of::<T>() } else { 0 },
        ];
        sizes.extend(std::iter::repeat_n(padded_bytes, 3 + scratch_vectors));
        if method == Method::Gmres {
            let least_squares = (restart + 1) * (restart + 4) * size_of::<T>();
            sizes.extend([
                padded_bytes.saturating_mul(restart),
                least_squares,
                restart.div_ceil(4) * 2 * sums,
            ]);
        }
        let given = [Need::Read(&problem.b), problem.guess.as_ref().map_or(Need::Fresh(0), Need::Read)];
        let needs: Vec<_> = given.into_iter().chain(sizes.into_iter().map(Need::Fresh)).collect();
        let (program, kernels) =
            (program(problem, session).await?, COMMON_KERNELS.iter().chain(kernels).copied());
        let (matrix, mut buffers) =
            DeviceCsr::new(session, program, kernels, &problem.matrix, &needs).await?;
        let [b, guess, first, second, x, candidate, inverse_diagonal, divided_values, row_maxima, r, d] =
            std::array::from_fn(|_| buffers.remove(0));

        for vector in
            [&r, &d].into_iter().chain(&buffers[..scratch_vectors]).chain(jacobi.then_some(&inverse_diagonal))
        {
            session.zero(vector, exact_bytes..padded_bytes)?;
        }
        session.zero(&x, 0..exact_bytes)?;
        session.copy(&b, &r)?;
        let (rows, divides) = (matrix.metadata.rows as u32, u32::from(divides_rows));
        let rest = [
            Argument::value(&rows),
            Argument::Buffer(&row_maxima),
            Argument::value(&divides),
            Argument::Buffer(&divided_values),
        ];
        // SAFETY: `row_maxima` has a value for each row and is padded to whole packs. `divided_values` is
        // written only if rows are divided, and then has a value for each entry.
        unsafe { matrix.launch("find_row_maxima", &[&matrix.arguments(), &rest])? };
        let cycle_matrix = if divides_rows { matrix.with_values(divided_values) } else { matrix.clone() };
        if jacobi {
            let scale = T::nearest(scale);
            let rest = [Argument::value(&rows), Argument::value(&scale), Argument::Buffer(&inverse_diagonal)];
            // SAFETY: Jacobi is allowed only if every row has a diagonal entry, and `inverse_diagonal` has a
            // value for each row.
            unsafe { matrix.launch("invert_diagonal", &[&cycle_matrix.arguments(), &rest])? };
        }
        Ok(Self {
            max_poll_interval: ((session.launch_work() / problem.iteration_work()) as u32)
                .clamp(1, MAX_POLL_INTERVAL),
            settings: problem.settings,
            target: 0.0,
            records: [first, second],
            latest: Cell::new(0),
            scratch: buffers,
            precision: PhantomData,
            matrix,
            cycle_matrix,
            b,
            guess,
            x,
            candidate,
            inverse_diagonal,
            row_maxima,
            r,
            d,
        })
    }

    /// Launches a kernel whose parameters are `COMMON_PARAMETERS` of `solver.cl`, and then `middle`,
    /// `vectors` and `scalars`. It reads the latest record and writes the other.
    ///
    /// # Safety
    /// The arguments must be of the types and sizes that the kernel expects.
    pub(super) unsafe fn launch(
        &self,
        kernel: &str,
        middle: &[Argument<'_>],
        vectors: &[&Buffer],
        scalars: &[Argument<'_>],
    ) -> Result<(), JobError> {
        let previous = self.latest.replace(1 - self.latest.get());
        let (rows, jacobi) = (self.matrix.metadata.rows as u32, u32::from(self.is_preconditioned()));
        let (target, scale) = (T::nearest(self.target), T::nearest(self.settings.scale));
        let common = [
            Argument::Buffer(&self.records[previous]),
            Argument::Buffer(&self.records[1 - previous]),
            Argument::value(&rows),
            Argument::value(&target),
            Argument::value(&scale),
            Argument::value(&jacobi),
            Argument::Buffer(&self.inverse_diagonal),
        ];
        let vectors: Vec<_> = vectors.iter().copied().map(Argument::Buffer).collect();
        // SAFETY: a record has a sum for each group, `inverse_diagonal` is read only with Jacobi, and the
        // caller vouches for the rest.
        unsafe { self.matrix.launch(kernel, &[&common, middle, &vectors, scalars]) }
    }

    pub(super) fn is_preconditioned(&self) -> bool {
        self.settings.preconditioner == Preconditioner::Jacobi
    }

    /// Enqueues `y = A·x` with the matrix of the cycles, and the sums `y·w` and `y·y`.
    ///
    /// # Safety
    /// Each vector must have a value for each row, and `y` must not be one of the others.
    pub(super) unsafe fn multiply_and_dot(&self, x: &Buffer, y: &Buffer, w: &Buffer) -> Result<(), JobError> {
        // SAFETY: the caller upholds the contract, and the matrix has as many columns as rows.
        unsafe {
            self.cycle_matrix.sum_long_rows(x)?;
            self.launch("multiply_and_dot", &self.cycle_matrix.arguments(), &[x, y, w], &[])
        }
    }

    /// The plain and the scaled norm of `vector`.
    ///
    /// # Safety
    /// `vector` must have a value for each row.
    pub(super) async unsafe fn norms(&self, vector: &Buffer) -> Result<Norms, JobError> {
        // SAFETY: the caller upholds the contract.
        unsafe { self.launch("measure_norms", &[], &[vector, &self.row_maxima], &[])? };
        let sums = HEADER_BYTES..HEADER_BYTES + self.matrix.groups * 4 * size_of::<T>();
        let parts = self.matrix.session.download(&self.records[self.latest.get()], sums).await?;
        let norm = |which: usize| {
            let parts =
                parts.as_slice::<[[T; 2]; 2]>().iter().map(|pairs| pairs.map(|pair| pair[which].into()));
            T::nearest(cycles::combine_norms(parts)).into()
        };
        Ok(Norms { plain: norm(0), scaled: norm(1) })
    }

    /// Calls `iterate` to enqueue each iteration, with its number, until a poll shows that the cycle has
    /// ended or `limit` is reached. Returns the number of iterations that were done, and why they ended.
    pub(super) async fn iterate_until_end(
        &self,
        limit: u32,
        iterate: impl Fn(u32) -> Result<(), JobError>,
    ) -> Result<(u32, CycleEnd), JobError> {
        let (mut enqueued, mut interval) = (0, FIRST_POLL_INTERVAL.min(self.max_poll_interval));
        loop {
            let end = limit.min(interval.saturating_add(enqueued));
            (enqueued..end).try_for_each(&iterate)?;
            (enqueued, interval) = (end, self.max_poll_interval.min(2 * interval));
            let header = self.matrix.session.download(&self.records[self.latest.get()], 0..8).await?;
            let [iterations, end] = header.as_slice::<[u32; 2]>()[0];
            let end =
                [CycleEnd::TargetReached, CycleEnd::Breakdown].into_iter().find(|&known| known as u32 == end);
            if end.is_some() || enqueued == limit {
                return Ok((iterations.min(enqueued), end.unwrap_or(CycleEnd::IterationLimit)));
            }
        }
    }
}
