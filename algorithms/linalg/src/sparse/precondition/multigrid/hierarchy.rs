//! Building the levels, and the steps of the cycle over them.

use std::f64::consts::PI;

use clotilla_core::data::csr::CsrArrays;
use clotilla_core::{PrecisionExt, Real};

use super::aggregates::Aggregates;
use super::coarsest;
use super::level::Level;
use super::prolongation::prolongation;
use crate::sparse::construct::{map_rows, multiply, transpose};
use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;
use crate::sparse::precondition::inverse::{INPUT, Inverse, OUTPUT, Step};

/// A level of at most this many rows is inverted.
const COARSEST_ROWS: usize = 256;
/// The number of Jacobi steps before a level's coarse correction, and after it.
const SMOOTHING_STEPS: usize = 2;
/// Coarsening ends if the next level would keep more than this fraction of the rows.
const SLOWEST_COARSENING: f64 = 0.8;
/// A coarse level with more than this many times the entries of the one before is made again with no smoothing of
/// its prolongation. That happens on graphs in which all nodes are a few steps apart.
const MAX_GROWTH: f64 = 1.5;
/// A value within this many units of rounding of its mass counts as zero.
const NOISE_UNITS: f64 = 2.0;

/// The next coarser level's matrix, and the matrices that take vectors from and to it.
struct Coarsening {
    prolongation: HostCsr<f64>,
    restriction: HostCsr<f64>,
    matrix: HostCsr<f64>,
}

impl Coarsening {
    async fn new(level: &Level, aggregates: &Aggregates, damping: f64) -> Result<Self, RunError> {
        let prolongation = prolongation(level, aggregates, damping).await?;
        let restriction = transpose(&prolongation).await?;
        let matrix = multiply(&restriction, &multiply(&level.matrix, &prolongation).await?).await?;
        Ok(Self { prolongation, restriction, matrix })
    }
}

/// Makes `inverse` a V-cycle for `matrix`, which is `inverse.scale` times the user's `given` one.
pub(in crate::sparse) async fn build<T: Real>(
    inverse: &mut Inverse,
    matrix: HostCsr<f64>,
    given: CsrArrays,
) -> Result<(), RunError> {
    let noise = NOISE_UNITS * T::PRECISION.epsilon();
    let masses = map_rows(&matrix, |row| matrix.diagonal(row).abs()).await;
    let (mut level, mut given) = (Level::new(matrix, masses, noise, true).await, Some(given));
    // The vectors of this level's right side and solution, and the steps of the cycle's way up, last first.
    let (mut b, mut x, mut upwards) = (INPUT, OUTPUT, Vec::new());
    loop {
        let rows = level.matrix.row_count();
        if rows <= COARSEST_ROWS {
            let matrix = inverse.add_matrix::<T>(&coarsest::inverse(&level, noise)).await?;
            inverse.steps.push(Step::Multiply { alpha: 1.0, matrix, x: b, addend: None, to: x });
            break;
        }
        // The finest level shares the user's arrays.
        let alpha = if given.is_some() { inverse.scale } else { 1.0 };
        match given.take() {
            Some(given) => inverse.matrices.push(given),
            None => _ = inverse.add_matrix::<T>(&level.matrix).await?,
        }
        let (matrix, weights) = (inverse.matrices.len() - 1, inverse.add_values::<T>(&level.weights).await?);
        let (radius, aggregates) = (level.spectral_radius().await, Aggregates::new(&level).await);

        // Steps write `x` and a second vector in turn. There is an odd number, so the last writes `x`.
        let targets = [x, inverse.add_vector(rows)];
        let relax = |step: usize, root| {
            let (factor, x, to) = (damping(root, radius), targets[(step + 1) % 2], targets[step % 2]);
            Step::Relax { factor, weights, alpha, matrix, b, x, to }
        };
        inverse.steps.push(Step::Scale { factor: damping(0, radius), weights, from: b, to: x });
        inverse.steps.extend((1..SMOOTHING_STEPS).map(|step| relax(step, step)));
        upwards.extend((0..SMOOTHING_STEPS).map(|root| relax(2 * SMOOTHING_STEPS - root, root)));
        let (smoothed, free) = (targets[(SMOOTHING_STEPS + 1) % 2], targets[SMOOTHING_STEPS % 2]);
        if aggregates.count == 0 || aggregates.count as f64 > SLOWEST_COARSENING * rows as f64 {
            // One more Jacobi step stands in for the coarse correction.
            inverse.steps.push(relax(SMOOTHING_STEPS, SMOOTHING_STEPS - 1));
            break;
        }

        let mut coarse = Coarsening::new(&level, &aggregates, 4.0 / 3.0 / radius).await?;
        if coarse.matrix.values().len() as f64 > MAX_GROWTH * level.matrix.values().len() as f64 {
            coarse = Coarsening::new(&level, &aggregates, 0.0).await?;
        }
        let restriction = inverse.add_matrix::<T>(&coarse.restriction).await?;
        let prolongation = inverse.add_matrix::<T>(&coarse.prolongation).await?;
        inverse.steps.push(Step::Multiply { alpha: -alpha, matrix, x: smoothed, addend: Some(b), to: free });
        (b, x) = (inverse.add_vector(aggregates.count), inverse.add_vector(aggregates.count));
        inverse.steps.push(Step::Multiply { alpha: 1.0, matrix: restriction, x: free, addend: None, to: b });
        upwards.push(Step::Multiply {
            alpha: 1.0,
            matrix: prolongation,
            x,
            addend: Some(smoothed),
            to: free,
        });
        level = Level::new(coarse.matrix, aggregates.sums(&level.masses), noise, false).await;
    }
    inverse.steps.extend(upwards.into_iter().rev());
    Ok(())
}

/// The damping of one of the Jacobi steps that together are a Chebyshev polynomial of the fourth kind (Lottes,
/// 2023), which needs no bound on the eigenvalues but the largest, `radius`.
fn damping(root: usize, radius: f64) -> f64 {
    1.0 / (radius * ((root + 1) as f64 * PI / (2 * SMOOTHING_STEPS + 1) as f64).sin().powi(2))
}
