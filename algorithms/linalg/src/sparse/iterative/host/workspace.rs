//! Cycles on the host device.

mod bicgstab;
mod cg;
mod gmres;
mod ilu;

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{Done, Host, JobError, yield_now};
use ilu::Ilu;
use rayon::prelude::*;

use super::super::host::{OnHost, Sums, VALUES_PER_THREAD, dot, each, sum_over};
use super::cycles::{self, Cycle, End, Iteration};

use super::job::{Failure, SolveJob};
use super::{Method, Preconditioner, Settings, Solution};
use crate::dense_host::zeros;
use clotilla_core::Real;
use clotilla_core::data::Made;

pub(super) async fn run<T: Real>(job: Arc<SolveJob>, host: Host) -> Result<Done, Failure> {
    let (settings, rows) = (job.settings, job.matrix.outline.rows);
    let (matrix, b) = (OnHost::<T>::new(&job.matrix, &host).await?, host.read(&job.b).await?);
    let guess = match &job.guess {
        Some(guess) => Some(host.read(guess).await?),
        None => None,
    };
    let (scale, mut pace) = (T::nearest(settings.scale), Pace::new(&host));
    let inverse = match settings.preconditioner {
        Preconditioner::None => Inverse::Identity,
        Preconditioner::Jacobi => Inverse::Diagonal(invert_diagonal(&matrix, scale)?),
        Preconditioner::Ilu0 => Inverse::Factors(Ilu::new(&matrix, scale, &mut pace).await?),
    };
    let mut r = zeros(rows)?;
    r.copy_from_slice(b.as_slice());
    let system = System { matrix, inverse, scale, settings, rows, work: job.iteration().0 };
    let mut vectors =
        Vectors { system, pace, b, guess, x: zeros(rows)?, candidate: zeros(rows)?, r, spare: Vec::new() };
    let outcome = cycles::solve(&mut vectors, settings, job.guess.is_some()).await?;
    Ok(job.done(Solution { x: Made::on_host(vectors.x, job.keep, &host), outcome }))
}

fn invert_diagonal<T: Real>(matrix: &OnHost<T>, scale: T) -> Result<Vec<T>, JobError> {
    let mut inverse = zeros(matrix.offsets().len() - 1)?;
    matrix.each_row(0, &mut inverse, &|rows, inverse| {
        for ((row, (columns, values)), inverse) in rows.clone().zip(matrix.rows(rows)).zip(inverse) {
            *inverse =
                T::nearest(1.0) / (scale * values[columns.partition_point(|&column| column < row as u32)]);
        }
        [0.0; 2]
    });
    Ok(inverse)
}

/// The preconditioner.
enum Inverse<T> {
    Identity,
    Diagonal(Vec<T>),
    Factors(Ilu<T>),
}

/// The scaled matrix and its preconditioner.
struct System<T> {
    matrix: OnHost<T>,
    inverse: Inverse<T>,
    scale: T,
    settings: Settings,
    rows: usize,
    /// Of an iteration.
    work: f64,
}

impl<T: Real> System<T> {
    /// Sets `y = A·x`, and returns its products with `with` and with itself.
    fn apply(&self, x: &[T], y: &mut [T], with: &[T]) -> Sums {
        self.matrix.multiply(self.scale, x, T::default(), y, |rows, y| [dot(y, &with[rows]), dot(y, y)])
    }

    /// `vector` after the preconditioner, which if there is one leaves it in `room`.
    fn preconditioned<'a>(&self, vector: &'a [T], room: &'a mut [T]) -> &'a [T] {
        match &self.inverse {
            Inverse::Identity => return vector,
            Inverse::Diagonal(inverse) => self.fill(room, |rows, room| {
                let factors = vector[rows.clone()].iter().zip(&inverse[rows]);
                room.iter_mut().zip(factors).for_each(|(to, (&value, &inverse))| *to = inverse * value);
            }),
            Inverse::Factors(factors) => factors.solve(&self.matrix, vector, room),
        }
        room
    }

    /// Gives `pass` each stretch of `vector`, with its place.
    fn fill(&self, vector: &mut [T], pass: impl Fn(Range<usize>, &mut [T]) + Sync) {
        each(0..self.rows, [vector], &|rows, [part]| {
            pass(rows, part);
            [0.0; 2]
        });
    }

    fn divide(&self, vector: &mut [T], divisor: f64) {
        let divisor = T::nearest(divisor);
        self.fill(vector, |_, part| part.iter_mut().for_each(|value| *value = *value / divisor));
    }

    /// How a residual of this squared norm ends its cycle, if it does.
    fn verdict(&self, squared: f64, cycle: &Cycle) -> Option<End> {
        if squared <= cycle.target.powi(2) {
            return Some(End::Reached);
        }
        (squared.is_nan() || squared >= self.settings.epsilon.powi(-2)).then_some(End::Breakdown)
    }
}

/// Whether `value` is finite in `T` too.
fn fits<T: Real>(value: f64) -> bool {
    T::nearest(value).into().is_finite()
}

struct Vectors<T> {
    system: System<T>,
    pace: Pace,
    b: Bytes,
    guess: Option<Bytes>,
    x: Vec<T>,
    /// During a cycle, the correction.
    candidate: Vec<T>,
    r: Vec<T>,
    /// The method's own vectors, kept from one cycle to the next.
    spare: Vec<Vec<T>>,
}

/// The first `N` of `spare`, which are made if need be.
fn own<T: Real, const N: usize>(spare: &mut Vec<Vec<T>>, rows: usize) -> Result<[&mut [T]; N], JobError> {
    while spare.len() < N {
        spare.push(zeros(rows)?);
    }
    let mut vectors = spare.iter_mut().map(Vec::as_mut_slice);
    Ok(std::array::from_fn(|_| vectors.next().unwrap_or_default()))
}

fn norm<T: Real>(vector: &[T]) -> f64 {
    let measure = |part: &[T]| {
        let largest = part.iter().fold(f64::MIN_POSITIVE, |largest, &value| value.into().abs().max(largest));
        [largest, sum_over(part, part, |value, _| (value / largest) * (value / largest))]
    };
    let parts: Vec<_> = vector.par_chunks(VALUES_PER_THREAD).map(measure).collect();
    T::nearest(cycles::norm_of_parts(parts.into_iter())).into()
}

/// `b − row·x` as if in twice the precision of f64: Dot2, as in `solver.cl`.
#[inline]
fn exact_difference<T: Real>(b: T, (columns, values): (&[u32], &[T]), x: &[T]) -> f64 {
    let (mut sum, mut errors) = (b.into(), 0.0);
    for (&column, &value) in columns.iter().zip(values) {
        let (a, factor) = (-value.into(), x[column as usize].into());
        let product = a * factor;
        let next = sum + product;
        let of_product = next - sum;
        errors += (sum - (next - of_product)) + (product - of_product) + f64::mul_add(a, factor, -product);
        sum = next;
    }
    sum + errors
}

impl<T: Real> Iteration for Vectors<T> {
    async fn norm_of_b(&mut self) -> Result<f64, JobError> {
        Ok(norm(self.b.as_slice::<T>()))
    }

    async fn guess(&mut self) -> Result<(), JobError> {
        self.guess.iter().for_each(|guess| self.candidate.copy_from_slice(guess.as_slice()));
        Ok(())
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        self.system.divide(&mut self.r, cycle.norm);
        self.system.fill(&mut self.candidate, |_, part| part.fill(T::default()));
        let method = self.system.settings.method;
        let ended = match method {
            Method::Cg => self.cg(cycle).await?,
            Method::BiCgStab => self.bicgstab(cycle).await?,
            Method::Gmres => self.gmres(cycle).await?,
        };
        let Self { system, x, candidate, r, .. } = self;
        // The others precondition on the right, so their correction still owes that.
        if method != Method::Cg && !matches!(system.inverse, Inverse::Identity) {
            system.preconditioned(candidate, r);
            std::mem::swap(candidate, r);
        }
        let norm = T::nearest(cycle.norm);
        system.fill(candidate, |rows, part| {
            part.iter_mut().zip(&x[rows]).for_each(|(step, &x)| *step = x + *step * norm * system.scale);
        });
        Ok(ended)
    }

    async fn residual(&mut self) -> Result<f64, JobError> {
        let (matrix, b, x) = (&self.system.matrix, self.b.as_slice::<T>(), &self.candidate);
        matrix.each_row(0, &mut self.r, &|rows, r| {
            for ((row, entries), r) in rows.clone().zip(matrix.rows(rows)).zip(r) {
                // An empty column must not hide a value of x that is not finite.
                *r = T::nearest(exact_difference(b[row], entries, x) + 0.0 * x[row].into());
            }
            [0.0; 2]
        });
        self.pace.after(self.system.work).await;
        Ok(norm(&self.r))
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}

/// Yields the host device often enough for cancellation and urgent tasks, and no more often.
struct Pace {
    slice: f64,
    done: f64,
}

impl Pace {
    fn new(host: &Host) -> Self {
        Self { slice: host.slice_work(), done: 0.0 }
    }

    async fn after(&mut self, work: f64) {
        self.done += work;
        if self.done >= self.slice {
            self.done = 0.0;
            yield_now().await;
        }
    }
}
