//! Dividing each row of a system by the matrix's largest magnitude in that row, on the host.

use clotilla_core::Real;
use clotilla_core::data::csr::row_ranges;
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;
use rayon::prelude::*;

use crate::sparse::host::{HostCsr, VALUES_PER_THREAD, sum_over};
use crate::sparse::iterative::cycles::{self, Norms};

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
    T::nearest(cycles::combine_norms(parts.into_iter())).into()
}
