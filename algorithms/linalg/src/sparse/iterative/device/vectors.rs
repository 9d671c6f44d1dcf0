//! Cycles on an OpenCL device.
//!
//! Iterations are enqueued in batches, and the host reads eight bytes after each batch to see
//! whether the cycle has ended. Between batches the solve can be cancelled, and others get a turn.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, Done, JobError};

use super::super::device::{self, OnDevice};
use super::cycles::{self, Cycle, End, Iteration};
use super::job::{Failure, SolveJob};
use super::{Method, Preconditioner, Settings, Solution};
use crate::PACK_BYTES;
use clotilla_core::data::Made;
use clotilla_core::{Precision, Real};

/// Room for a `State` at the start of a record.
const HEADER_BYTES: usize = 32;
/// Batches double between these sizes. The launches that are left when a cycle ends are wasted.
const FIRST_BATCH: u32 = 8;
const LARGEST_BATCH: u32 = 32;

const SHARED_KERNELS: [&str; 6] = ["apply", "invert_diagonal", "correct", "measure", "residual", "begin"];

impl Method {
    /// Its source, its kernels, and how many vectors it needs beside the residual and the correction.
    fn on_device(self) -> (&'static str, &'static [&'static str], usize) {
        match self {
            Self::Cg => (include_str!("cg.cl"), &["direction", "update"], 2),
            Self::BiCgStab => (include_str!("bicgstab.cl"), &["direction", "half_step", "update"], 5),
            Self::Gmres => {
                (include_str!("gmres.cl"), &["orthogonalise", "gather", "extend", "solve", "combine"], 1)
            }
        }
    }
}

pub(super) fn source(method: Method, precision: Precision, device: &Capabilities) -> Source {
    let header = format!("#define HEADER_BYTES {HEADER_BYTES}\n");
    device::source(precision, device, &[&header, include_str!("solver.cl"), method.on_device().0])
}

pub(super) async fn program(job: &SolveJob, session: &Session) -> Result<Program, JobError> {
    let (method, precision) = (job.settings.method, job.precision);
    session.program(job.key, move |device| source(method, precision, device)).await
}

pub(super) async fn run<T: Real>(job: Arc<SolveJob>, session: Session) -> Result<Done, Failure> {
    let mut vectors = Vectors::<T>::new(&job, &session).await?;
    let outcome = cycles::solve(&mut vectors, job.settings, job.guess.is_some()).await?;
    let x = vectors.x.clone();
    drop(vectors);
    Ok(job.done(Solution { x: Made::<T>::on_device(x, job.keep, &session).await?, outcome }))
}

struct Vectors<'a, T> {
    matrix: OnDevice<'a>,
    settings: Settings,
    /// The most iterations that are enqueued at once.
    batch: u32,
    target: f64,
    records: [Buffer; 2],
    /// Which record was written last.
    latest: Cell<usize>,
    // These four have exactly a value for each row.
    b: Buffer,
    guess: Buffer,
    x: Buffer,
    candidate: Buffer,
    // And these are padded to whole packs.
    inverse: Buffer,
    r: Buffer,
    d: Buffer,
    /// The method's own vectors, and then for GMRES its basis, small matrices and products.
    own: Vec<Buffer>,
    precision: PhantomData<T>,
}

impl<'a, T: Real> Vectors<'a, T> {
    async fn new(job: &SolveJob, session: &'a Session) -> Result<Self, JobError> {
        let Settings { method, restart, preconditioner, scale, .. } = job.settings;
        let (exact, (_, kernels, own)) = (job.b.size(), method.on_device());
        let (padded, jacobi) = (exact.next_multiple_of(PACK_BYTES), preconditioner == Preconditioner::Jacobi);
        let sums = OnDevice::most_groups(session.device()) * 2 * size_of::<T>();

        let mut sizes =
            vec![HEADER_BYTES + sums, HEADER_BYTES + sums, exact, exact, if jacobi { padded } else { 0 }];
        sizes.extend(std::iter::repeat_n(padded, 2 + own));
        if method == Method::Gmres {
            let small = (restart + 1) * (restart + 4) * size_of::<T>();
            sizes.extend([padded.saturating_mul(restart), small, restart.div_ceil(4) * 2 * sums]);
        }
        let given = [Need::Read(&job.b), job.guess.as_ref().map_or(Need::Fresh(0), Need::Read)];
        let needs: Vec<_> = given.into_iter().chain(sizes.into_iter().map(Need::Fresh)).collect();
        let (program, kernels) =
            (program(job, session).await?, SHARED_KERNELS.iter().chain(kernels).copied());
        let (matrix, mut buffers) = OnDevice::new(session, program, kernels, &job.matrix, &needs).await?;
        let [b, guess, first, second, x, candidate, inverse, r, d] =
            std::array::from_fn(|_| buffers.remove(0));

        for vector in [&r, &d].into_iter().chain(&buffers[..own]).chain(jacobi.then_some(&inverse)) {
            session.zero(vector, exact..padded)?;
        }
        session.zero(&x, 0..exact)?;
        session.copy(&b, &r)?;
        if jacobi {
            let (rows, scale) = (matrix.outline.rows as u32, T::nearest(scale));
            let rest = [Argument::value(&rows), Argument::value(&scale), Argument::Buffer(&inverse)];
            // SAFETY: Jacobi was allowed because every row has its diagonal, and `inverse` has a
            // value for each.
            unsafe { matrix.launch("invert_diagonal", &[&matrix.arguments(), &rest])? };
        }
        Ok(Self {
            batch: ((session.launch_work() / job.iteration().0) as u32).clamp(1, LARGEST_BATCH),
            settings: job.settings,
            target: 0.0,
            records: [first, second],
            latest: Cell::new(0),
            own: buffers,
            precision: PhantomData,
            matrix,
            b,
            guess,
            x,
            candidate,
            inverse,
            r,
            d,
        })
    }

    /// Launches a kernel whose parameters are `STEP`, `middle`, `vectors` and `scalars`.
    ///
    /// # Safety
    /// Those must be of the types and sizes that the kernel expects.
    unsafe fn step(
        &self,
        kernel: &str,
        middle: &[Argument<'_>],
        vectors: &[&Buffer],
        scalars: &[Argument<'_>],
    ) -> Result<(), JobError> {
        let before = self.latest.replace(1 - self.latest.get());
        let (rows, jacobi) = (self.matrix.outline.rows as u32, u32::from(self.is_preconditioned()));
        let (target, scale) = (T::nearest(self.target), T::nearest(self.settings.scale));
        let step = [
            Argument::Buffer(&self.records[before]),
            Argument::Buffer(&self.records[1 - before]),
            Argument::value(&rows),
            Argument::value(&target),
            Argument::value(&scale),
            Argument::value(&jacobi),
            Argument::Buffer(&self.inverse),
        ];
        let vectors: Vec<_> = vectors.iter().copied().map(Argument::Buffer).collect();
        // SAFETY: a record has a sum for each group, `inverse` is read only with Jacobi, and the
        // caller vouches for the rest.
        unsafe { self.matrix.launch(kernel, &[&step, middle, &vectors, scalars]) }
    }

    fn is_preconditioned(&self) -> bool {
        self.settings.preconditioner == Preconditioner::Jacobi
    }

    /// `y = A·x`, and its products with `with` and with itself.
    ///
    /// # Safety
    /// Each must have a value for each row, and `y` must not be one of the others.
    unsafe fn apply(&self, x: &Buffer, y: &Buffer, with: &Buffer) -> Result<(), JobError> {
        // SAFETY: passed on; the matrix is square.
        unsafe {
            self.matrix.before_product(x)?;
            self.step("apply", &self.matrix.arguments(), &[x, y, with], &[])
        }
    }

    /// # Safety
    /// `vector` must have a value for each row.
    async unsafe fn norm(&self, vector: &Buffer) -> Result<f64, JobError> {
        // SAFETY: passed on.
        unsafe { self.step("measure", &[], &[vector], &[])? };
        let sums = HEADER_BYTES..HEADER_BYTES + self.matrix.groups * 2 * size_of::<T>();
        let parts = self.matrix.session.download(&self.records[self.latest.get()], sums).await?;
        let norm = cycles::norm_of_parts(parts.as_slice::<[T; 2]>().iter().map(|part| part.map(Into::into)));
        Ok(T::nearest(norm).into())
    }

    /// Calls `iterate` with the number of each iteration, until the cycle ends or reaches `limit`.
    async fn batches(
        &self,
        limit: u32,
        iterate: impl Fn(u32) -> Result<(), JobError>,
    ) -> Result<(u32, End), JobError> {
        let (mut enqueued, mut batch) = (0, FIRST_BATCH.min(self.batch));
        loop {
            let end = limit.min(batch.saturating_add(enqueued));
            (enqueued..end).try_for_each(&iterate)?;
            (enqueued, batch) = (end, self.batch.min(2 * batch));
            let header = self.matrix.session.download(&self.records[self.latest.get()], 0..8).await?;
            let [iterations, end] = header.as_slice::<[u32; 2]>()[0];
            let end = [End::Reached, End::Breakdown].into_iter().find(|&known| known as u32 == end);
            if end.is_some() || enqueued == limit {
                return Ok((iterations.min(enqueued), end.unwrap_or(End::Limit)));
            }
        }
    }

    async fn cg(&self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let (r, d, p, q, norm) = (&self.r, &self.d, &self.own[0], &self.own[1], T::nearest(cycle.norm));
        // SAFETY: the arguments are as `cg.cl` has them, and every vector is of whole packs.
        unsafe {
            self.step("begin", &[], &[r, p, d], &[Argument::value(&norm)])?;
            self.step("direction", &[], &[r, p, d], &[])?;
            let iterate = |_| {
                self.apply(p, q, p)?;
                self.step("update", &[], &[r, q], &[])?;
                self.step("direction", &[], &[r, p, d], &[])
            };
            self.batches(cycle.limit, iterate).await
        }
    }

    async fn bicgstab(&self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let (r, d, [shadow, p, v, t, y]) = (&self.r, &self.d, std::array::from_fn(|at| &self.own[at]));
        let (norm, preconditioned) =
            (T::nearest(cycle.norm), |plain| if self.is_preconditioned() { y } else { plain });
        // SAFETY: the arguments are as `bicgstab.cl` has them, and every vector is of whole packs.
        unsafe {
            self.step(
                "begin",
                &[],
                &[r, shadow, p, v, d],
                &[Argument::value(&norm), Argument::value(&cycle.seed)],
            )?;
            self.step("direction", &[], &[r, v, p, y], &[])?;
            let iterate = |_| {
                self.apply(preconditioned(p), v, shadow)?;
                self.step("half_step", &[], &[r, v, y], &[])?;
                self.apply(preconditioned(r), t, r)?;
                self.step("update", &[], &[r, t, p, shadow, d], &[])?;
                self.step("direction", &[], &[r, v, p, y], &[])
            };
            self.batches(cycle.limit, iterate).await
        }
    }

    async fn gmres(&self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let (w, [z, basis, small, products]) = (&self.r, std::array::from_fn(|at| &self.own[at]));
        let (norm, restart) = (T::nearest(cycle.norm), self.settings.restart as u32);
        let basis = &[Argument::Buffer(basis), Argument::Buffer(small), Argument::value(&restart)];
        // SAFETY: the arguments are as `gmres.cl` has them, every vector is of whole packs, and the
        // other buffers have room for `restart` iterations, which no cycle exceeds.
        unsafe {
            self.step("begin", basis, &[w, z], &[Argument::value(&norm)])?;
            let step = |kernel, vectors: &[&Buffer], counts: &[u32]| {
                self.step(kernel, basis, vectors, &counts.iter().map(Argument::value).collect::<Vec<_>>())
            };
            let iterate = |j| {
                self.apply(z, w, z)?;
                for again in [0, 1] {
                    step("orthogonalise", &[w, products], &[again * (j + 1), j + 1])?;
                    step("gather", &[products], &[j, again])?;
                }
                step("orthogonalise", &[w, products], &[j + 1, 0])?;
                step("extend", &[w, z], &[j])
            };
            let (iterations, end) = self.batches(cycle.limit.min(restart), iterate).await?;
            step("solve", &[], &[iterations])?;
            step("combine", &[&self.d], &[iterations])?;
            Ok((iterations, end))
        }
    }
}

impl<T: Real> Iteration for Vectors<'_, T> {
    async fn norm_of_b(&mut self) -> Result<f64, JobError> {
        // SAFETY: the task checked its length.
        unsafe { self.norm(&self.b).await }
    }

    async fn guess(&mut self) -> Result<(), JobError> {
        self.matrix.session.copy(&self.guess, &self.candidate)
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        self.target = cycle.target;
        let ended = match self.settings.method {
            Method::Cg => self.cg(cycle).await?,
            Method::BiCgStab => self.bicgstab(cycle).await?,
            Method::Gmres => self.gmres(cycle).await?,
        };
        let (norm, owed) = (T::nearest(cycle.norm), u32::from(self.settings.method != Method::Cg));
        let scalars = [Argument::value(&norm), Argument::value(&owed)];
        // SAFETY: each has a value for each row.
        unsafe { self.step("correct", &[], &[&self.x, &self.d, &self.candidate], &scalars)? };
        Ok(ended)
    }

    async fn residual(&mut self) -> Result<f64, JobError> {
        let vectors = [&self.candidate, &self.b, &self.r].map(Argument::Buffer);
        // SAFETY: each has a value for each row of the matrix, which is square.
        unsafe {
            self.matrix.launch("residual", &[&self.matrix.arguments(), &vectors])?;
            self.norm(&self.r).await
        }
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}
