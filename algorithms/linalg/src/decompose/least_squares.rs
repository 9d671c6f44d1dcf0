//! The least-squares solution of least norm, by a complete orthogonal decomposition.

use clotilla_device_actors::{Host, JobError, yield_now};
use faer::{MatMut, MatRef};

use super::householder::Householder;
use super::scaled::{Scaled, norm};
use crate::dense_host::{parallelism_for, yield_ranges};
use crate::direct::Triangle;
use crate::outputs::{Output, Remaining};

/// The rank that a least-squares solve found, and how well its solutions fit.
#[derive(Clone, Debug, PartialEq)]
pub struct LeastSquaresReport {
    rank: usize,
    residual_norms: Vec<f64>,
}

impl LeastSquaresReport {
    /// The numerical rank of `A`. If it is below the number of columns, other solutions fit equally well, and
    /// the one given has the least norm.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// `‖b − A·x‖₂` for each right side, as the factors give it.
    pub fn residual_norms(&self) -> &[f64] {
        &self.residual_norms
    }
}

impl Output for LeastSquaresReport {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.report()
    }
}

pub(super) async fn solve(
    a: Scaled,
    mut b: Scaled,
    rank_tolerance: f64,
    host: &Host,
) -> Result<(Scaled, LeastSquaresReport), JobError> {
    let (unknowns, mut x) = (a.columns, Scaled::zeros(a.columns, b.columns, b.exponent - a.exponent)?);
    let qr = Householder::new(a, true, host).await?;
    let rank = qr.rank(rank_tolerance);
    qr.apply(&mut b, true, host).await?;
    x.view_mut().get_mut(..rank, ..).copy_from(b.view().get(..rank, ..));
    if rank == unknowns {
        substitute(Triangle::UPPER, qr.packed.view().get(..rank, ..), x.view_mut(), host).await;
    } else {
        // The first `rank` rows of R are `Sᵀ·Zᵀ`, so the shortest solution is `Z·S⁻ᵀ` times the right side.
        let mut transposed = Scaled::zeros(unknowns, rank, 0)?;
        transposed.view_mut().copy_from(qr.packed.view().get(..rank, ..).transpose());
        (0..rank).for_each(|row| transposed.column_mut(row)[..row].fill(0.0));
        let rows = Householder::new(transposed, false, host).await?;
        let (s, top) = (rows.packed.view().get(..rank, ..), x.view_mut().get_mut(..rank, ..));
        substitute(Triangle::LOWER, s.transpose(), top, host).await;
        rows.apply(&mut x, false, host).await?;
    }
    for solution in x.values.chunks_mut(unknowns.max(1)) {
        let pivoted = solution.to_vec();
        qr.columns.iter().zip(pivoted).for_each(|(&column, value)| solution[column] = value);
    }
    let residual_norms = (0..b.columns).map(|side| libm::ldexp(norm(&b.column(side)[rank..]), b.exponent));
    Ok((x, LeastSquaresReport { rank, residual_norms: residual_norms.collect() }))
}

/// Replaces `x` by the inverse of this `triangle` of `square` times `x`.
async fn substitute(triangle: Triangle, square: MatRef<'_, f64>, mut x: MatMut<'_, f64>, host: &Host) {
    let work_per_column = (square.nrows() as f64).powi(2) / 2.0;
    for columns in yield_ranges(x.ncols(), work_per_column, 256, host) {
        let parallelism = parallelism_for(work_per_column * columns.len() as f64, host);
        triangle.solve(square, x.as_mut().get_mut(.., columns), parallelism);
        yield_now().await;
    }
}
