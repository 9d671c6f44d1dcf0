//! The true residual of a system on the host, and its norms: as it is, and with each row divided by the matrix's
//! largest magnitude in that row.

use clotilla_core::Real;
use clotilla_core::data::csr::row_ranges;
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;
use rayon::prelude::*;

use super::host::{HostCsr, VALUES_PER_THREAD, sum_over};

/// The Euclidean norms of a residual or a right side.
#[derive(Clone, Copy)]
pub(super) struct Norms {
    /// The norm of the vector as it is.
    pub(super) plain: f64,
    /// The norm once each value is divided by the largest magnitude in its row of the matrix.
    pub(super) scaled: f64,
}

impl Norms {
    /// The norms from what `measure_norms` in `residual.cl` wrote for each work-group.
    pub(super) fn of_groups<T: Real>(groups: &[[[T; 2]; 2]]) -> Self {
        let norm = |which: usize| {
            let parts = groups.iter().map(|pairs| pairs.map(|pair| pair[which].into()));
            T::nearest(combine_norms(parts)).into()
        };
        Self { plain: norm(0), scaled: norm(1) }
    }
}

/// The largest magnitude in each row of `matrix`, or 1 for a row of zeros.
pub(super) fn row_maxima<T: Real>(matrix: &HostCsr<T>) -> Result<Vec<T>, JobError> {
    let mut maxima = zeros(matrix.offsets().len() - 1)?;
    matrix.parallel_row_pass(0, &mut maxima, &|rows, maxima| {
        for ((_, values), maximum) in matrix.rows(rows).zip(maxima) {
            let largest = values.iter().fold(0.0, |largest, &value| value.into().abs().max(largest));
            *maximum = T::nearest(if largest > 0.0 { largest } else { 1.0 });
        }
        [0.0; 2]
    });
    Ok(maxima)
}

/// A copy of `matrix` with each row divided by its entry of `row_maxima`.
pub(super) fn divide_rows<T: Real>(matrix: &HostCsr<T>, row_maxima: &[T]) -> Result<HostCsr<T>, JobError> {
    let (values, mut divided) = (matrix.values(), zeros(matrix.values().len())?);
    for (entries, &maximum) in row_ranges(matrix.offsets()).zip(row_maxima) {
        entries.for_each(|entry| divided[entry] = values[entry] / maximum);
    }
    Ok(matrix.with_values(divided))
}

/// The Euclidean norms of `vector`, as it is and divided by `row_maxima`, without overflow.
pub(super) fn norms<T: Real>(vector: &[T], row_maxima: &[T]) -> Norms {
    Norms {
        plain: norm_of_terms(vector, row_maxima, |value, _| value),
        scaled: norm_of_terms(vector, row_maxima, |value, maximum| value / maximum),
    }
}

/// The Euclidean norm of the values `term(a[i], b[i])`, without overflow.
fn norm_of_terms<T: Real>(a: &[T], b: &[T], term: impl Fn(f64, f64) -> f64 + Sync) -> f64 {
    let measure = |(a, b): (&[T], &[T])| {
        let magnitudes = a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into()).abs());
        let largest = magnitudes.fold(f64::MIN_POSITIVE, f64::max);
        [largest, sum_over(a, b, |a, b| (term(a, b) / largest).powi(2))]
    };
    let parts: Vec<_> =
        a.par_chunks(VALUES_PER_THREAD).zip(b.par_chunks(VALUES_PER_THREAD)).map(measure).collect();
    T::nearest(combine_norms(parts.into_iter())).into()
}

/// The norm of a vector, without overflow. Each of its `parts` gives its largest magnitude, and its sum of
/// squares divided by the square of that.
pub(super) fn combine_norms(parts: impl Iterator<Item = [f64; 2]>) -> f64 {
    let norms: Vec<_> = parts.map(|[largest, squares]| largest * squares.sqrt()).collect();
    let largest = norms.iter().fold(f64::MIN_POSITIVE, |largest, &norm| norm.max(largest));
    largest * norms.iter().map(|norm| (norm / largest).powi(2)).sum::<f64>().sqrt()
}

/// Sets `r = b − A·x`, as if in twice the precision. It is NaN where `x` is not finite.
pub(super) fn residual<T: Real>(matrix: &HostCsr<T>, x: &[T], b: &[T], r: &mut [T]) {
    matrix.parallel_row_pass(0, r, &|rows, r| {
        for ((row, entries), r) in rows.clone().zip(matrix.rows(rows)).zip(r) {
            // Adding `0·x` makes the residual NaN where `x` is not finite, even if its column is empty.
            *r = T::nearest(compensated_residual(b[row], entries, x) + 0.0 * x[row].into());
        }
        [0.0; 2]
    });
}

/// `b − row·x` as if in twice the precision of f64: Dot2 of Ogita, Rump and Oishi, "Accurate sum and dot
/// product" (2005).
#[inline]
fn compensated_residual<T: Real>(b: T, (columns, values): (&[u32], &[T]), x: &[T]) -> f64 {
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
