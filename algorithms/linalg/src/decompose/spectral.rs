//! Eigenvalues and singular values, by faer. Each is one call that cannot yield.

use clotilla_device_actors::JobError;
use clotilla_input::InputErrorKind;
use faer::Par;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};

use super::scaled::{Failure, Scaled, norm};
use crate::background::in_background;
use crate::direct::input_error;

/// A decomposition of fewer multiplications than this is over before it would be worth yielding.
const BRIEF_WORK: f64 = 4e6;
/// The multiplications that are worth a thread. Most of them are in products of a matrix and a vector, between
/// which the threads wait for each other.
const WORK_PER_THREAD: f64 = 2e8;
/// The most passes of balancing. A few are nearly always enough, and more only improve the accuracy.
const MAX_BALANCING_PASSES: usize = 32;

/// About the multiplications that the eigenvalues or singular values of a matrix of this shape take.
pub(super) fn work(rows: usize, columns: usize) -> f64 {
    10.0 * rows as f64 * columns as f64 * rows.min(columns) as f64
}

/// The result of `decompose` for `matrix`, with up to this many threads. Unless it is brief, the caller's
/// thread is free meanwhile.
pub(super) async fn run<R: Send + 'static>(
    matrix: Scaled,
    threads: usize,
    decompose: impl FnOnce(Scaled, Par) -> Result<R, Failure> + Send + 'static,
) -> Result<R, Failure> {
    let work = work(matrix.rows, matrix.columns);
    if work < BRIEF_WORK {
        return decompose(matrix, Par::Seq);
    }
    let threads = ((work / WORK_PER_THREAD) as usize).clamp(1, threads);
    in_background(threads, move || {
        decompose(matrix, if threads > 1 { Par::rayon(threads) } else { Par::Seq })
    })
    .await?
}

fn scratch(size: StackReq) -> Result<MemBuffer, JobError> {
    MemBuffer::try_new(size).map_err(|_| JobError::OutOfMemory)
}

fn as_diagonal(column: &mut Scaled) -> DiagMut<'_, f64> {
    column.view_mut().col_mut(0).as_diagonal_mut()
}

fn not_converged(what: &str) -> Failure {
    input_error(InputErrorKind::Limit, format!("the {what} did not converge within the limit of iterations"))
        .into()
}

/// The eigenvalues, rising, of the symmetric matrix whose lower triangle is `a`. Then, if asked, the
/// eigenvectors.
pub(super) fn symmetric(a: Scaled, has_vectors: bool, par: Par) -> Result<Vec<Scaled>, Failure> {
    let (order, wanted) =
        (a.rows, if has_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No });
    let mut values = Scaled::zeros(order, 1, a.exponent)?;
    let mut vectors = has_vectors.then(|| Scaled::zeros(order, order, 0)).transpose()?;
    if order > 0 {
        let mut scratch =
            scratch(evd::self_adjoint_evd_scratch::<f64>(order, wanted, par, Default::default()))?;
        let (vectors, stack) = (vectors.as_mut().map(Scaled::view_mut), MemStack::new(&mut scratch));
        evd::self_adjoint_evd(a.view(), as_diagonal(&mut values), vectors, par, stack, Default::default())
            .map_err(|_| not_converged("eigenvalues"))?;
    }
    Ok([values].into_iter().chain(vectors).collect())
}

/// The real and the imaginary parts of the eigenvalues of `a`, by rising real and then imaginary part.
pub(super) fn general(mut a: Scaled, par: Par) -> Result<Vec<Scaled>, Failure> {
    balance(&mut a);
    let (order, none) = (a.rows, ComputeEigenvectors::No);
    let (mut real, mut imaginary) =
        (Scaled::zeros(order, 1, a.exponent)?, Scaled::zeros(order, 1, a.exponent)?);
    if order > 0 {
        let mut scratch = scratch(evd::evd_scratch::<f64>(order, none, none, par, Default::default()))?;
        let (real, imaginary, stack) =
            (as_diagonal(&mut real), as_diagonal(&mut imaginary), MemStack::new(&mut scratch));
        evd::evd_real(a.view(), real, imaginary, None, None, par, stack, Default::default())
            .map_err(|_| not_converged("eigenvalues"))?;
    }
    let mut pairs = Vec::from_iter(real.values.iter().copied().zip(imaginary.values.iter().copied()));
    // faer does not report an iteration that gave up. But the sum of the eigenvalues' squares is the trace of
    // A².
    let diagonal_of_square =
        (0..order).map(|at| (0..order).map(|by| a.column(by)[at] * a.column(at)[by]).sum::<f64>());
    let error = pairs.iter().map(|(re, im)| re * re - im * im).sum::<f64>() - diagonal_of_square.sum::<f64>();
    if error.is_nan() || error.abs() > f64::EPSILON.sqrt() * norm(&a.values).powi(2) {
        return Err(not_converged("eigenvalues"));
    }
    pairs.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    (real.values, imaginary.values) = pairs.into_iter().unzip();
    Ok(vec![real, imaginary])
}

/// Replaces `a` by `D⁻¹·A·D`, with powers of two in the diagonal `D` that bring each row's norm near its
/// column's. The eigenvalues are the same, and rounding then moves them less. This is the form of R. James,
/// J. Langou and B. Lowery, "On matrix balancing and eigenvector computation" (2014), whose norms include the
/// diagonal.
fn balance(a: &mut Scaled) {
    let (order, mut row) = (a.rows, Vec::new());
    for _ in 0..MAX_BALANCING_PASSES {
        let mut has_changed = false;
        for index in 0..order {
            row.clear();
            row.extend(a.values[index..].iter().step_by(order));
            let (of_column, of_row) = (norm(a.column(index)), norm(&row));
            let factor = ((of_row.log2() - of_column.log2()) / 2.0).round().exp2();
            if factor.is_normal() && of_column * factor + of_row / factor < 0.95 * (of_column + of_row) {
                a.column_mut(index).iter_mut().for_each(|value| *value *= factor);
                a.values[index..].iter_mut().step_by(order).for_each(|value| *value /= factor);
                a.column_mut(index)[index] = row[index];
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
    let exponent = libm::frexp(norm(&a.values)).1;
    a.values.iter_mut().for_each(|value| *value = libm::ldexp(*value, -exponent));
    a.exponent += exponent;
}

/// The thin `U`, the singular values, falling, and the thin `V` of `a`. Without vectors, `U` and `V` are empty.
pub(super) fn singular(a: Scaled, has_vectors: bool, par: Par) -> Result<[Scaled; 3], Failure> {
    let (count, wanted) =
        (a.rows.min(a.columns), if has_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No });
    let vectors = |rows| Scaled::zeros(rows, if has_vectors { count } else { 0 }, 0);
    let (mut u, mut values, mut v) =
        (vectors(a.rows)?, Scaled::zeros(count, 1, a.exponent)?, vectors(a.columns)?);
    if count > 0 {
        let mut scratch =
            scratch(svd::svd_scratch::<f64>(a.rows, a.columns, wanted, wanted, par, Default::default()))?;
        let ([u, v], stack) =
            ([&mut u, &mut v].map(|it| has_vectors.then(|| it.view_mut())), MemStack::new(&mut scratch));
        svd::svd(a.view(), as_diagonal(&mut values), u, v, par, stack, Default::default())
            .map_err(|_| not_converged("singular values"))?;
    }
    Ok([u, values, v])
}
