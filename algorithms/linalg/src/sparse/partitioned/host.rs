//! One part's step on the host device.

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError};

use super::step::{Made, PartStep, Step};
use crate::sparse::host::{HostCsr, dot, parallel_pass, sum_over, update};
use crate::sparse::residual::{Norms, norms, residual, row_maxima};

pub(super) async fn run<T: Real>(job: &PartStep, host: &Host) -> Result<Made<T>, JobError> {
    let (matrix, mut read) = (HostCsr::<T>::new(&job.part.matrix, host).await?, Vec::new());
    for operand in &job.inputs {
        read.push(host.read(operand).await?);
    }
    let (inputs, ghosts) =
        (Vec::from_iter(read.iter().map(|bytes| bytes.as_slice::<T>())), host.read(&job.ghosts).await?);
    let mut outputs =
        (0..job.step.outputs()).map(|_| zeros(matrix.row_count())).collect::<Result<Vec<_>, _>>()?;
    let sums = compute(job.step, &matrix, &inputs, ghosts.as_slice(), &mut outputs)?;
    let positions = if job.step.shares() { job.part.shared.as_slice::<u32>() } else { &[] };
    let vector = outputs.first().map_or_else(|| inputs[0], Vec::as_slice);
    let shared = Vec::from_iter(positions.iter().map(|&position| vector[position as usize])).into();
    let vectors = outputs.into_iter().map(|values| ResultArray::on_host(values, job.keep, host)).collect();
    Ok(Made { vectors, sums, shared })
}

/// Fills `outputs`, which start as zeros, and returns the step's sums.
fn compute<T: Real>(
    step: Step,
    matrix: &HostCsr<T>,
    inputs: &[&[T]],
    ghosts: &[T],
    outputs: &mut [Vec<T>],
) -> Result<[f64; 2], JobError> {
    let with_ghosts = |own: &[T]| [own, ghosts].concat();
    Ok(match (step, inputs, outputs) {
        (Step::Multiply { alpha, beta }, [x, addend @ ..], [y]) => {
            addend.iter().for_each(|addend| y.copy_from_slice(addend));
            matrix.multiply(T::nearest(alpha), &with_ghosts(x), T::nearest(beta), y, |_, _| [0.0; 2])
        }
        (Step::Prepare { scale, jacobi }, [], [maxima, weights, _]) => {
            let weight =
                |row| T::nearest(if jacobi { 1.0 / (scale * matrix.diagonal(row).into()) } else { 1.0 });
            update(weights, |rows, weights| rows.zip(weights).for_each(|(row, to)| *to = weight(row)));
            *maxima = row_maxima(matrix)?;
            [0.0; 2]
        }
        (Step::Residual, [x, b, maxima], [r]) => {
            residual(matrix, &with_ghosts(x), b, r);
            // A device pads the maxima.
            let Norms { plain, scaled } = norms(r, &maxima[..r.len()]);
            [plain, scaled]
        }
        (Step::Correct { norm, scale }, [x, d], [corrected]) => {
            let [norm, scale] = [norm, scale].map(T::nearest);
            update(corrected, |rows, to| {
                rows.zip(to).for_each(|(row, to)| *to = x[row] + d[row] * norm * scale)
            });
            [0.0; 2]
        }
        (Step::Direct { beta, scale }, [z, old], [p, q]) => {
            update(p, |rows, p| rows.zip(p).for_each(|(row, p)| *p = z[row] + T::nearest(beta) * old[row]));
            matrix.multiply(T::nearest(scale), &with_ghosts(p), T::default(), q, |rows, q| {
                [dot(q, &p[rows]), 0.0]
            })
        }
        (
            Step::Advance { alpha, norm, plain_per_scaled },
            [r, d, p, q, weights, maxima],
            [z, next_r, next_d],
        ) => {
            let [alpha, norm] = [alpha, norm].map(T::nearest);
            parallel_pass(0..z.len(), [z, next_r, next_d], &|rows, [z, next_r, next_d]| {
                for (index, row) in rows.clone().enumerate() {
                    (next_r[index], next_d[index]) =
                        (r[row] / norm - alpha * q[row], d[row] + alpha * p[row]);
                    z[index] = weights[row] * next_r[index];
                }
                let scaled_square = |r: f64, maximum: f64| (r * plain_per_scaled / maximum).powi(2);
                let squares = if plain_per_scaled == 0.0 {
                    dot(next_r, next_r)
                } else {
                    sum_over(next_r, &maxima[rows], scaled_square)
                };
                [dot(next_r, z), squares]
            })
        }
        // `Share` makes no vector.
        _ => [0.0; 2],
    })
}
