//! What dense code on the host shares. The arithmetic is faer's.

use std::ops::Range;

pub(crate) use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError};
use faer::{Accum, MatMut, MatRef, Par};

use clotilla_core::Real;
use clotilla_core::data::{Dimensions, Element, Layout};
pub(crate) use clotilla_core::with_real;

/// The speed of large products, as a factor of the host's guessed rate.
pub(super) const EFFICIENCY: f64 = 3.0;
/// The multiplications of a large product that take as long as a value's trip through memory.
pub(super) const WORK_PER_VALUE: f64 = 16.0;
/// Fewer multiplications than this take less time than waking another thread.
const WORK_PER_THREAD: f64 = (1 << 20) as f64;
/// Partial results that a loop keeps apart, so that it can use vector registers.
const LANES: usize = 16;

/// A [`Real`] that faer computes with.
pub(super) trait Dense: Real + faer::traits::RealField {
    const EPSILON: f64;

    fn magnitude(self) -> Self;

    /// NaN if any value is.
    fn largest_magnitude(values: &[Self]) -> f64 {
        fold(values, values, Self::default(), |value, _| value.magnitude(), larger).into()
    }
}

impl Dense for f32 {
    const EPSILON: f64 = Self::EPSILON as f64;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

impl Dense for f64 {
    const EPSILON: f64 = Self::EPSILON;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

/// NaN if either is.
#[inline(always)]
pub(super) fn larger<T: Real>(a: T, b: T) -> T {
    if (b > a) | b.partial_cmp(&b).is_none() { b } else { a }
}

/// Joins the terms of each pair of values, in no particular order.
#[inline(always)]
pub(super) fn fold<T: Real>(
    x: &[T],
    y: &[T],
    nothing: T,
    term: impl Fn(T, T) -> T,
    join: impl Fn(T, T) -> T,
) -> T {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut lanes = [nothing; LANES];
    for (x, y) in x.iter().zip(y) {
        (0..LANES).for_each(|lane| lanes[lane] = join(lanes[lane], term(x[lane], y[lane])));
    }
    let rest = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y));
    lanes.into_iter().chain(rest).fold(nothing, join)
}

/// A copy that every thread helps with, or an error where `to_vec` would abort.
pub(super) fn copy<T: Element>(values: &[T]) -> Result<Vec<T>, JobError> {
    use rayon::prelude::*;
    const PIECE: usize = 1 << 17;
    let mut copy = zeros(values.len())?;
    copy.par_chunks_mut(PIECE).zip(values.par_chunks(PIECE)).for_each(|(to, from)| to.copy_from_slice(from));
    Ok(copy)
}

pub(crate) fn view<T>(values: &[T], Dimensions { rows, columns, layout }: Dimensions) -> MatRef<'_, T> {
    match layout {
        Layout::RowMajor => MatRef::from_row_major_slice(values, rows, columns),
        Layout::ColumnMajor => MatRef::from_column_major_slice(values, rows, columns),
    }
}

pub(super) fn view_mut<T>(
    values: &mut [T],
    Dimensions { rows, columns, layout }: Dimensions,
) -> MatMut<'_, T> {
    match layout {
        Layout::RowMajor => MatMut::from_column_major_slice_mut(values, columns, rows).transpose_mut(),
        Layout::ColumnMajor => MatMut::from_column_major_slice_mut(values, rows, columns),
    }
}

/// As many threads as this many multiplications are worth.
pub(super) fn parallelism_for(work: f64, host: &Host) -> Par {
    let threads = ((work / WORK_PER_THREAD) as usize).min(host.threads());
    if threads > 1 { Par::rayon(threads) } else { Par::Seq }
}

/// The multiplications to do between two yields. Fewer would leave threads waiting for each other.
pub(super) fn slice_work(host: &Host) -> f64 {
    host.slice_work().max((1_u64 << 31) as f64) * host.threads() as f64
}

/// Divides `0..len` into the ranges to do between yields, each a multiple of `grain`.
pub(super) fn slices(
    len: usize,
    work_each: f64,
    grain: usize,
    host: &Host,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let step = ((slice_work(host) / work_each) as usize).clamp(1, len.max(1)).next_multiple_of(grain);
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

/// `c = alpha·a·b`, or that added to `c`.
pub(super) fn multiply<T: Dense>(
    c: MatMut<'_, T>,
    how: Accum,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
    parallelism: Par,
) {
    faer::linalg::matmul::matmul(c, how, a, b, alpha, parallelism);
}
