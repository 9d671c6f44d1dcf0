//! GMRES (Saad and Schultz, 1986), preconditioned on the right.
//!
//! The host uses modified Gram-Schmidt, which reads the basis half as often as the two passes of classical
//! Gram-Schmidt that the OpenCL kernels make.

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;

use super::system::{CycleContext, scratch_vectors};
use crate::sparse::host::{axpby, dot, parallel_pass, update};
use crate::sparse::iterative::cycles::{Cycle, CycleEnd};

/// Runs one cycle. Returns the number of iterations, and why they ended.
pub(super) async fn run_cycle<T: Real>(
    context: CycleContext<'_, T>,
    cycle: &Cycle,
) -> Result<(u32, CycleEnd), JobError> {
    let CycleContext { system, preconditioner, yielder, d, r, scratch: basis } = context;
    // The residual becomes the first basis vector, and `r` then holds each preconditioned basis vector in
    // turn.
    let [first] = scratch_vectors(basis, system.rows)?;
    first.copy_from_slice(r);
    // The least-squares problem: the columns of its triangular factor, its Givens rotations, and its right
    // side.
    let (mut columns, mut rotations) = (Vec::<Vec<f64>>::new(), Vec::<(f64, f64)>::new());
    let (mut right_side, mut end) = (vec![1.0], CycleEnd::IterationLimit);
    for j in 0..cycle.limit as usize {
        if basis.len() == j + 1 {
            basis.push(zeros(system.rows)?);
        }
        let (known, rest) = basis.split_at_mut(j + 1);
        let w = &mut rest[0][..];
        let z = preconditioner.apply(&known[j], r, yielder).await;
        let mut column = vec![system.multiply_and_dot(z, w, &known[0])[0]];
        for (i, vector) in known.iter().enumerate() {
            let (weight, next) = (column[i], known.get(i + 1));
            let subtract = |rows: std::ops::Range<usize>, [w]: [&mut [T]; 1]| {
                axpby(-weight, &vector[rows.clone()], 1.0, w);
                [dot(w, next.map_or(w, |next| &next[rows])), 0.0]
            };
            column.push(parallel_pass(0..system.rows, [&mut *w], &subtract)[0]);
        }
        let norm = column[j + 1].sqrt();

        for (i, &(cosine, sine)) in rotations.iter().enumerate() {
            let (above, below) = (column[i], column[i + 1]);
            (column[i], column[i + 1]) = (cosine * above + sine * below, cosine * below - sine * above);
        }
        let (diagonal, largest) =
            (column[j].hypot(norm), column[..j].iter().fold(0.0, |largest, h| h.abs().max(largest)));
        if !diagonal.is_finite() || diagonal <= system.settings.epsilon * largest {
            end = CycleEnd::Breakdown;
            break;
        }
        let (cosine, sine) = (column[j] / diagonal, norm / diagonal);
        column[j] = diagonal;
        columns.push(column);
        rotations.push((cosine, sine));
        right_side.push(-sine * right_side[j]);
        right_side[j] *= cosine;
        if right_side[j + 1].abs() <= cycle.target {
            end = CycleEnd::TargetReached;
            break;
        }
        system.divide(w, norm);
        yielder.record_work(system.iteration_work).await;
    }

    // Back substitution turns the right side into the weights of the basis vectors.
    for (j, column) in columns.iter().enumerate().rev() {
        right_side[j] /= column[j];
        (0..j).for_each(|i| right_side[i] -= right_side[j] * column[i]);
    }
    let weights = &right_side[..columns.len()];
    update(d, |rows, d| {
        weights
            .iter()
            .zip(&*basis)
            .for_each(|(&weight, vector)| axpby(weight, &vector[rows.clone()], 1.0, d));
    });
    Ok((columns.len() as u32, end))
}
