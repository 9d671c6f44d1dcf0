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
use crate::sparse::iterative::cycles::CycleEnd;
use crate::sparse::iterative::problem::{Preconditioning, Problem, column_positions};
use crate::sparse::iterative::settings::{Method, Settings};
use crate::sparse::precondition::{self, DeviceInverse};
use crate::sparse::residual::Norms;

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
    pub(super) problem: &'a Problem,
    /// The number of the right side that is being solved for.
    pub(super) column: usize,
    /// All right sides.
    sides: Buffer,
    /// All initial guesses. Empty if there are none.
    pub(super) guesses: Buffer,
    /// All solutions. Empty if there is only one, which is `x`.
    pub(super) solutions: Buffer,
    /// The preconditioner, if it has steps of its own.
    steps: Option<DeviceInverse<'a, T>>,
    /// If the input of `steps` must be multiplied by the row maxima, a further factor, and room for the product.
    weighted: Option<(f64, Buffer)>,
    // `b`, `x` and `candidate` have exactly one value for each row.
    pub(super) b: Buffer,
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
    /// Reserves the buffers, and sets up what all right sides share.
    pub(super) async fn new(
        problem: &'a Problem,
        preconditioning: Option<&'a Preconditioning>,
        session: &'a Session,
    ) -> Result<Self, JobError> {
        let Settings { method, restart, scale, .. } = problem.settings;
        let (exact_bytes, MethodCode { kernels, scratch_vectors, .. }) =
            (problem.sides.rows * size_of::<T>(), MethodCode::of(method));
        let (padded_bytes, jacobi) = (exact_bytes.next_multiple_of(PACK_BYTES), problem.fuses_jacobi());
        let is_single = problem.sides.columns == 1;
        let weight = preconditioning.filter(|it| it.undoes_division).map(|it| it.inverse.scale);
        let sums = DeviceCsr::max_groups(session.device()) * 2 * size_of::<T>();

        // `measure_norms` writes two pairs of sums for each group, and the other kernels one.
        let (record, divides_rows) = (HEADER_BYTES + 2 * sums, problem.settings.divides_rows());
        let mut sizes = vec![
            record,
            record,
            exact_bytes,
            exact_bytes,
            if is_single { 0 } else { exact_bytes },
            if is_single { 0 } else { problem.b.size() },
            if weight.is_some() { exact_bytes } else { 0 },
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
        let given =
            [Some(&problem.b), problem.guess.as_ref().map(|(guess, _)| guess), problem.given_jacobi()];
        let given = given.into_iter().map(|operand| operand.map_or(Need::Fresh(0), Need::Read));
        let mut needs: Vec<_> = given.chain(sizes.into_iter().map(Need::Fresh)).collect();
        let own_needs = needs.len();
        let steps = match preconditioning {
            Some(Preconditioning { inverse, .. }) => {
                needs.extend(DeviceInverse::<T>::needs(inverse));
                Some((inverse, precondition::program(T::PRECISION, session).await?))
            }
            None => None,
        };
        let (program, kernels) =
            (program(problem, session).await?, COMMON_KERNELS.iter().chain(kernels).copied());
        let (matrix, mut buffers) =
            DeviceCsr::new(session, program, kernels, &problem.matrix, &needs).await?;
        let steps = steps.map(|(inverse, program)| {
            DeviceInverse::new(inverse, &program, &matrix, buffers.split_off(own_needs))
        });
        let steps = steps.transpose()?;
        let [sides, guesses, given_jacobi, first, second, x, candidate, b, solutions, weighted] =
            std::array::from_fn(|_| buffers.remove(0));
        let [inverse_diagonal, divided_values, row_maxima, r, d] = std::array::from_fn(|_| buffers.remove(0));

        for vector in
            [&r, &d].into_iter().chain(&buffers[..scratch_vectors]).chain(jacobi.then_some(&inverse_diagonal))
        {
            session.zero(vector, exact_bytes..padded_bytes)?;
        }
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
        if problem.given_jacobi().is_some() {
            session.copy(&given_jacobi, &inverse_diagonal)?;
        } else if jacobi {
            let scale = T::nearest(scale);
            let rest = [Argument::value(&rows), Argument::value(&scale), Argument::Buffer(&inverse_diagonal)];
            // SAFETY: Jacobi is allowed only if every row has a diagonal entry, and `inverse_diagonal` has a
            // value for each row.
            unsafe { matrix.launch("invert_diagonal", &[&cycle_matrix.arguments(), &rest])? };
        }
        // A preconditioner's steps go on when a cycle has ended, and cost far more than a poll.
        let most = if steps.is_some() { 1 } else { MAX_POLL_INTERVAL };
        Ok(Self {
            max_poll_interval: ((session.launch_work() / problem.iteration_work()) as u32).clamp(1, most),
            weighted: weight.map(|factor| (factor, weighted)),
            b: if is_single { sides.clone() } else { b },
            column: 0,
            problem,
            sides,
            guesses,
            solutions,
            steps,
            settings: problem.settings,
            target: 0.0,
            records: [first, second],
            latest: Cell::new(0),
            scratch: buffers,
            precision: PhantomData,
            matrix,
            cycle_matrix,
            x,
            candidate,
            inverse_diagonal,
            row_maxima,
            r,
            d,
        })
    }

    /// Turns to the right side in this `column`: sets `x` to zeros, and the residual to `b`.
    pub(super) fn begin_column(&mut self, column: usize) -> Result<(), JobError> {
        let (sides, session) = (self.problem.sides, self.matrix.session);
        if sides.columns > 1 {
            let source = (&self.sides, column_positions(sides, column));
            // SAFETY: the column is one of the right sides', and `b` is a buffer of its own with a value for each row.
            unsafe { self.matrix.copy_strided(sides.rows, source, (&self.b, [0, 1]))? };
        }
        self.column = column;
        session.zero(&self.x, 0..self.x.bytes())?;
        session.copy(&self.b, &self.r)
    }

    /// Enqueues the preconditioner's own steps from `vector` to `buffer`, and returns `buffer`. If it has none,
    /// returns `vector`.
    ///
    /// # Safety
    /// The two must differ, and have a value for each row.
    pub(super) unsafe fn apply_steps<'b>(
        &self,
        vector: &'b Buffer,
        buffer: &'b Buffer,
    ) -> Result<&'b Buffer, JobError> {
        let Some(steps) = &self.steps else { return Ok(vector) };
        // SAFETY: the caller upholds the contract, and the task checked the preconditioner's size.
        unsafe {
            if let Some((factor, weighted)) = &self.weighted {
                steps.scale(self.problem.sides.rows, *factor, [&self.row_maxima, vector, weighted])?;
            }
            steps.apply(self.weighted.as_ref().map_or(vector, |(_, weighted)| weighted), buffer)?;
        }
        Ok(buffer)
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
        let (rows, jacobi) = (self.matrix.metadata.rows as u32, u32::from(self.problem.fuses_jacobi()));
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
        let (rows, sums) = (self.matrix.metadata.rows as u32, &self.records[0]);
        let buffers = [vector, &self.row_maxima, sums].map(Argument::Buffer);
        // SAFETY: the caller upholds the contract. Between cycles a record is free, and it has room for the sums.
        unsafe { self.matrix.launch("measure_norms", &[&[Argument::value(&rows)], &buffers])? };
        let groups = self.matrix.session.download(sums, 0..self.matrix.groups * 4 * size_of::<T>()).await?;
        Ok(Norms::of_groups::<T>(groups.as_slice()))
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
