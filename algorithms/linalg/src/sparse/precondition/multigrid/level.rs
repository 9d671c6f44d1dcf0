//! One level's matrix, and what the other parts of multigrid need to know of it.

use clotilla_device_actors::yield_now;
use faer::Mat;

use crate::sparse::construct::map_rows;
use crate::sparse::host::{HostCsr, dot, noise, parallel_pass, update};
use crate::sparse::jacobi_eigen::eigen;

/// A coupling is strong if it is at least this fraction of its row's largest, on the finest level and on the
/// others. Coarse rows have many small couplings, and a high threshold would coarsen them too slowly.
const STRENGTH: [f64; 2] = [0.3, 0.1];
/// A row whose couplings add up to less than this fraction of its diagonal is left to the smoother. Entries of the
/// diagonal's sign do not count: such a row would pin any aggregate that it joined.
const DOMINANCE: f64 = 0.2;
const LANCZOS_STEPS: usize = 10;
/// Lanczos's estimate of the largest eigenvalue is from below, so it is raised by this factor.
const SAFETY: f64 = 1.05;

pub(super) struct Level {
    pub(super) matrix: HostCsr<f64>,
    /// For each unknown, the sum of the magnitudes of the finest level's diagonal over all that it stands for.
    /// Rounding errors in its row are in proportion to this.
    pub(super) masses: Vec<f64>,
    /// The inverse of the diagonal.
    pub(super) weights: Vec<f64>,
    /// For each row, the least coupling that is strong. It is infinite in a row that is left to the smoother.
    pub(super) thresholds: Vec<f64>,
}

impl Level {
    /// `noise` is the fraction of its mass below which a diagonal entry is only rounding error. That happens
    /// where one unknown stands for the whole of a singular part of the matrix.
    pub(super) async fn new(matrix: HostCsr<f64>, masses: Vec<f64>, noise: f64, is_finest: bool) -> Self {
        let weights = map_rows(&matrix, |row| {
            let diagonal = matrix.diagonal(row);
            1.0 / if diagonal.abs() > noise * masses[row] { diagonal } else { masses[row] }
        })
        .await;
        let strength = STRENGTH[usize::from(!is_finest)];
        let thresholds = map_rows(&matrix, |row| {
            let couplings = matrix.row(row).map(|(_, value)| (-value * weights[row].signum()).max(0.0));
            let (largest, total) =
                couplings.fold((0.0, 0.0), |(largest, total), it| (it.max(largest), total + it));
            if total * weights[row].abs() >= DOMINANCE { strength * largest } else { f64::INFINITY }
        })
        .await;
        Self { matrix, masses, weights, thresholds }
    }

    /// The coupling that an entry of this row stands for, which is positive if its sign is not the diagonal's.
    #[inline]
    pub(super) fn coupling(&self, row: usize, value: f64) -> f64 {
        if self.weights[row] < 0.0 { value } else { -value }
    }

    /// A close estimate of the largest eigenvalue of the matrix with its rows divided by the diagonal.
    pub(super) async fn spectral_radius(&self) -> f64 {
        let Self { matrix, weights, .. } = self;
        let row_sum = |row| matrix.row(row).map(|(_, value)| (value * weights[row]).abs()).sum::<f64>();
        let gershgorin = map_rows(matrix, row_sum).await.into_iter().fold(1.0, f64::max);

        // Lanczos's method on the symmetrically scaled matrix, whose vectors are kept multiplied by `roots`.
        let roots = map_rows(matrix, |row| weights[row].abs().sqrt()).await;
        let mut next = map_rows(matrix, |row| noise(row, 1)).await;
        let [mut previous, mut current, mut scaled] = [(); 3].map(|()| vec![0.0; roots.len()]);
        let (mut norm, mut steps) = (dot(&next, &next).sqrt(), Vec::new());
        while steps.len() < LANCZOS_STEPS && norm > f64::EPSILON.sqrt() && norm.is_finite() {
            std::mem::swap(&mut previous, &mut current);
            parallel_pass(0..roots.len(), [&mut current, &mut scaled], &|rows, [current, scaled]| {
                for (index, row) in rows.enumerate() {
                    current[index] = next[row] / norm;
                    scaled[index] = current[index] * roots[row];
                }
                [0.0; 2]
            });
            matrix.multiply(1.0, &scaled, 0.0, &mut next, |_, _| [0.0; 2]);
            let [diagonal, _] = parallel_pass(0..roots.len(), [&mut next], &|rows, [next]| {
                for (next, row) in next.iter_mut().zip(rows.clone()) {
                    *next = *next * roots[row].copysign(weights[row]) - norm * previous[row];
                }
                [dot(next, &current[rows]), 0.0]
            });
            update(&mut next, |rows, next| {
                next.iter_mut().zip(&current[rows]).for_each(|(next, current)| *next -= diagonal * current)
            });
            steps.push([diagonal, norm]);
            norm = dot(&next, &next).sqrt();
            yield_now().await;
        }
        let tridiagonal = Mat::from_fn(steps.len(), steps.len(), |row, column| {
            steps[row.max(column)].get(row.abs_diff(column)).copied().unwrap_or(0.0)
        });
        eigen(tridiagonal)
            .await
            .0
            .last()
            .map_or(gershgorin, |largest| (SAFETY * largest).min(gershgorin).max(1.0))
    }
}
