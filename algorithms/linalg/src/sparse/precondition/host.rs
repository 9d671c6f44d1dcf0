//! Applying a preconditioner on the host device.

use clotilla_core::Real;
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{Host, JobError};

use super::inverse::{INPUT, Inverse, OUTPUT, Step, Triangle};
use crate::sparse::host::{HostCsr, row_dot, update};
use crate::sparse::yielder::Yielder;

pub(in crate::sparse) struct HostInverse<T> {
    /// Each step, with its work.
    steps: Vec<(Step, f64)>,
    matrices: Vec<HostCsr<T>>,
    arrays: Vec<Bytes>,
    /// The vectors after the input and the output.
    scratch: Vec<Vec<T>>,
}

impl<T: Real> HostInverse<T> {
    pub(in crate::sparse) async fn new(inverse: &Inverse, host: &Host) -> Result<Self, JobError> {
        let (mut matrices, mut arrays) = (Vec::new(), Vec::new());
        for matrix in &inverse.matrices {
            matrices.push(HostCsr::new(matrix, host).await?);
        }
        for array in &inverse.arrays {
            arrays.push(host.read(array).await?);
        }
        let scratch =
            inverse.vectors[OUTPUT + 1..].iter().map(|&len| zeros(len)).collect::<Result<_, _>>()?;
        let steps = inverse.steps.iter().map(|step| (step.clone(), inverse.step_work(step))).collect();
        Ok(Self { steps, matrices, arrays, scratch })
    }

    pub(in crate::sparse) async fn apply(&mut self, input: &[T], output: &mut [T], yielder: &mut Yielder) {
        let Self { steps, matrices, arrays, scratch } = self;
        let mut vectors: Vec<&mut [T]> = vec![&mut [], output];
        vectors.extend(scratch.iter_mut().map(Vec::as_mut_slice));
        for (step, work) in &*steps {
            let written = match *step {
                Step::Scale { to, .. } | Step::Multiply { to, .. } | Step::Relax { to, .. } => to,
                Step::Substitute(_) => OUTPUT,
            };
            let to = std::mem::take(&mut vectors[written]);
            run(step, matrices, arrays, |vector| if vector == INPUT { input } else { &*vectors[vector] }, to);
            vectors[written] = to;
            yielder.record_work(*work).await;
        }
    }
}

/// Runs one step, which reads the `vector`s of its numbers and writes `to`.
fn run<'a, T: Real>(
    step: &Step,
    matrices: &[HostCsr<T>],
    arrays: &[Bytes],
    vector: impl Fn(usize) -> &'a [T],
    to: &mut [T],
) {
    match *step {
        Step::Scale { factor, weights, from, .. } => {
            scale(factor, arrays[weights].as_slice(), vector(from), to);
        }
        Step::Multiply { alpha, matrix, x, addend, .. } => {
            let (alpha, addend) = (T::nearest(alpha), addend.map(&vector));
            for_products(&matrices[matrix], vector(x), to, |row, product| {
                addend.map_or(alpha * product, |addend| alpha * product + addend[row])
            });
        }
        Step::Relax { factor, weights, alpha, matrix, b, x, .. } => {
            let ([factor, alpha], weights) =
                ([factor, alpha].map(T::nearest), arrays[weights].as_slice::<T>());
            let (b, x) = (vector(b), vector(x));
            for_products(&matrices[matrix], x, to, |row, product| {
                x[row] + weights[row] * (factor * (b[row] - alpha * product))
            });
        }
        Step::Substitute(Triangle { is_upper, diagonals, .. }) => {
            substitute(&matrices[0], arrays[diagonals].as_slice(), is_upper, vector(INPUT), to);
        }
    }
}

/// `to = factor·weights∘from`.
pub(in crate::sparse) fn scale<T: Real>(factor: f64, weights: &[T], from: &[T], to: &mut [T]) {
    let factor = T::nearest(factor);
    update(to, |rows, to| {
        let terms = weights[rows.clone()].iter().zip(&from[rows]);
        to.iter_mut().zip(terms).for_each(|(to, (&weight, &value))| *to = factor * weight * value);
    });
}

/// Sets each value of `to` to the `result` of its row and that row's product with `x`.
fn for_products<T: Real>(matrix: &HostCsr<T>, x: &[T], to: &mut [T], result: impl Fn(usize, T) -> T + Sync) {
    matrix.parallel_row_pass(0, to, &|rows, to| {
        for ((row, (columns, values)), to) in rows.clone().zip(matrix.rows(rows)).zip(to) {
            *to = result(row, row_dot(columns, values, x));
        }
        [0.0; 2]
    });
}

/// The rows are taken in their own order and on one thread, which keeps to the cache better than levels do.
fn substitute<T: Real>(factors: &HostCsr<T>, diagonals: &[u32], is_upper: bool, b: &[T], z: &mut [T]) {
    let (offsets, indices, values) = (factors.offsets(), factors.indices(), factors.values());
    if is_upper {
        for (row, &diagonal) in diagonals.iter().enumerate().rev() {
            let upper = diagonal as usize + 1..offsets[row + 1] as usize;
            z[row] =
                (z[row] - row_dot(&indices[upper.clone()], &values[upper], z)) * values[diagonal as usize];
        }
    } else {
        for (row, &diagonal) in diagonals.iter().enumerate() {
            let lower = offsets[row] as usize..diagonal as usize;
            z[row] = b[row] - row_dot(&indices[lower.clone()], &values[lower], z);
        }
    }
}
