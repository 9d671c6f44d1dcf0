//! Helpers for dense tasks on the host device: views for faer, which does the arithmetic, and the division
//! of work among threads and between yields.

use std::ops::Range;

use clotilla_core::Real;
use clotilla_core::data::{Dimensions, Element, Layout};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError};
use faer::{Accum, MatMut, MatRef, Par};

/// The speed of large matrix products, as a multiple of the host's guessed rate.
pub(super) const EFFICIENCY: f64 = 3.0;
/// The cost of moving one value through memory, in multiplications of a large product.
pub(super) const WORK_PER_VALUE: f64 = 16.0;
/// Fewer multiplications than this take less time than waking another thread.
const WORK_PER_THREAD: f64 = (1 << 20) as f64;
/// The number of partial results that a loop keeps apart, so that it can use vector registers.
const LANES: usize = 16;

/// A [`Real`] that faer computes with.
pub(super) trait FaerReal: Real + faer::traits::RealField {
    const EPSILON: f64;

    /// The absolute value.
    fn magnitude(self) -> Self;

    /// The largest absolute value of `values`, or NaN if any of them is NaN.
    fn largest_magnitude(values: &[Self]) -> f64 {
        fold_in_lanes(values, values, Self::default(), |value, _| value.magnitude(), max_or_nan).into()
    }
}

impl FaerReal for f32 {
    const EPSILON: f64 = Self::EPSILON as f64;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

impl FaerReal for f64 {
    const EPSILON: f64 = Self::EPSILON;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

/// The larger of `a` and `b`, or NaN if either is NaN.
#[inline(always)]
pub(super) fn max_or_nan<T: Real>(a: T, b: T) -> T {
    if (b > a) | b.partial_cmp(&b).is_none() { b } else { a }
}

/// Reduces `term(x[i], y[i])` over all `i` with `combine`, in an order that can be vectorised.
#[inline(always)]
pub(super) fn fold_in_lanes<T: Real>(
    x: &[T],
    y: &[T],
    identity: T,
    term: impl Fn(T, T) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut lanes = [identity; LANES];
    for (x, y) in x.iter().zip(y) {
        (0..LANES).for_each(|lane| lanes[lane] = combine(lanes[lane], term(x[lane], y[lane])));
    }
    let rest = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y));
    lanes.into_iter().chain(rest).fold(identity, combine)
}

/// Copies `values` on all threads. Gives an error where `to_vec` would abort for lack of memory.
pub(super) fn parallel_copy<T: Element>(values: &[T]) -> Result<Vec<T>, JobError> {
    use rayon::prelude::*;
    const VALUES_PER_THREAD: usize = 1 << 17;
    let mut copy = zeros(values.len())?;
    copy.par_chunks_mut(VALUES_PER_THREAD)
        .zip(values.par_chunks(VALUES_PER_THREAD))
        .for_each(|(to, from)| to.copy_from_slice(from));
    Ok(copy)
}

/// `values` as a matrix that faer can read.
pub(crate) fn view<T>(values: &[T], Dimensions { rows, columns, layout }: Dimensions) -> MatRef<'_, T> {
    match layout {
        Layout::RowMajor => MatRef::from_row_major_slice(values, rows, columns),
        Layout::ColumnMajor => MatRef::from_column_major_slice(values, rows, columns),
    }
}

/// `values` as a matrix that faer can write.
pub(super) fn view_mut<T>(
    values: &mut [T],
    Dimensions { rows, columns, layout }: Dimensions,
) -> MatMut<'_, T> {
    match layout {
        Layout::RowMajor => MatMut::from_column_major_slice_mut(values, columns, rows).transpose_mut(),
        Layout::ColumnMajor => MatMut::from_column_major_slice_mut(values, rows, columns),
    }
}

/// The threads to use for `work` multiplications: as many as can each have enough to do.
pub(super) fn parallelism_for(work: f64, host: &Host) -> Par {
    let threads = ((work / WORK_PER_THREAD) as usize).min(host.threads());
    if threads > 1 { Par::rayon(threads) } else { Par::Seq }
}

/// The multiplications to do between two yields to the scheduler. With fewer, threads would spend their time
/// waiting for each other.
pub(super) fn work_between_yields(host: &Host) -> f64 {
    host.slice_work().max((1_u64 << 31) as f64) * host.threads() as f64
}

/// Divides `0..len` into the ranges to compute between yields. Each but the last is a multiple of `multiple`.
pub(super) fn yield_ranges(
    len: usize,
    work_per_index: f64,
    multiple: usize,
    host: &Host,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let step = ((work_between_yields(host) / work_per_index) as usize)
        .clamp(1, len.max(1))
        .next_multiple_of(multiple);
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

/// Sets `c = alpha·a·b`, or with `Accum::Add` adds that product to `c`.
pub(super) fn multiply<T: FaerReal>(
    c: MatMut<'_, T>,
    accumulate: Accum,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
    parallelism: Par,
) {
    faer::linalg::matmul::matmul(c, accumulate, a, b, alpha, parallelism);
}
