//! The locally optimal block preconditioned conjugate gradient method (Knyazev, 2001).
//!
//! It finds the smallest eigenpairs of an *operator*: the scaled matrix, its negative, or `−Aᵀ·A`. Each iteration
//! takes the best vectors from a basis of the current vectors, their last steps, and their preconditioned
//! residuals. The basis is kept orthonormal, after Duersch, Shao, Yang and Gu (2018), so that it stays sound as the
//! residuals vanish. The products with the operator are only updated, so convergence is decided after a *refresh*,
//! which computes them anew.

use clotilla_core::PrecisionExt;
use clotilla_device_actors::JobError;
use clotilla_input::Key;
use faer::Mat;

use super::blocks::{Blocks, Columns, Factor, LEFT_RESULT, MIDDLE, RESULT};
use super::problem::{Problem, Wanted};
use super::results::Spectrum;
use crate::sparse::error::RunError;
use crate::sparse::iterative::StopReason;

const ITERATIONS_BETWEEN_REFRESHES: u32 = 25;
/// The search stops after this many refreshes in a row that found no lower eigenvalues and no lower residual.
const MAX_REFRESHES_WITHOUT_PROGRESS: u32 = 20;
/// A quantity within this many units of rounding of its terms counts as zero.
const NOISE_UNITS: f64 = 50.0;
/// Unit vectors whose matrix of dot products has no eigenvalue below this can be made orthonormal in one pass.
const INDEPENDENT: f64 = 0.05;
const MAX_PASSES: usize = 4;

struct Search<'a, B> {
    blocks: &'a mut B,
    problem: &'a Problem,
    /// The relative size of rounding errors.
    noise: f64,
    /// The number of current vectors.
    width: usize,
    /// The block that has the current vectors and then their steps.
    basis: usize,
    /// The block that has the basis times the operator.
    products: usize,
    spare: usize,
    /// The operator's projection on the current vectors and their steps. It begins with their eigenvalues.
    projected: Mat<f64>,
}

/// Searches for the pairs of `problem`, and leaves their vectors in the result blocks.
pub(super) async fn search(blocks: &mut impl Blocks, problem: &Problem) -> Result<Spectrum, RunError> {
    let (noise, width, count) = (NOISE_UNITS * problem.precision.epsilon(), problem.width(), problem.count);
    let projected = Mat::zeros(width, width);
    let mut search = Search { blocks, problem, noise, width, basis: 0, products: 1, spare: 2, projected };
    search.start().await?;
    let (mut iterations, mut best, mut refreshes_without_progress, mut has_broken_down) =
        (0, [f64::INFINITY; 2], 0, false);
    loop {
        let floors = search.refresh().await?;
        let mut residuals = search.residuals().await?;
        let goal =
            |search: &Search<'_, _>, pair: usize| (problem.rtol * search.value(pair).abs()).max(floors[pair]);
        let unconverged = |search: &Search<'_, _>, residuals: &[f64]| {
            Vec::from_iter(
                (0..width).filter(|&pair| residuals[pair] > goal(search, pair) || residuals[pair].is_nan()),
            )
        };
        let mut active = unconverged(&search, &residuals);
        let is_done = |active: &[usize]| active.first().is_none_or(|&pair| pair >= count);

        let trace: f64 = (0..count).map(|pair| search.value(pair)).sum();
        let worst = (0..count).map(|pair| residuals[pair] / goal(&search, pair)).fold(0.0, f64::max);
        let has_progressed = trace + noise * trace.abs() < best[0] || worst < 0.99 * best[1];
        refreshes_without_progress = if has_progressed { 0 } else { refreshes_without_progress + 1 };
        best = [best[0].min(trace), best[1].min(worst)];
        let stops = [
            (is_done(&active), StopReason::Converged),
            (has_broken_down, StopReason::Breakdown),
            (iterations == problem.max_iterations, StopReason::IterationLimit),
            (refreshes_without_progress == MAX_REFRESHES_WITHOUT_PROGRESS, StopReason::Stagnation),
        ];
        if let Some((_, stop_reason)) = stops.into_iter().find(|&(holds, _)| holds) {
            return Ok(search.finish(residuals, iterations, stop_reason).await?);
        }

        for _ in 0..ITERATIONS_BETWEEN_REFRESHES {
            has_broken_down = !search.iterate(&active).await?;
            iterations += 1;
            residuals = search.residuals().await?;
            active = unconverged(&search, &residuals);
            if has_broken_down || is_done(&active) || iterations == problem.max_iterations {
                break;
            }
        }
    }
}

impl<B: Blocks> Search<'_, B> {
    fn value(&self, pair: usize) -> f64 {
        self.projected[(pair, pair)]
    }

    /// The number of current vectors and steps.
    fn kept(&self) -> usize {
        self.projected.nrows()
    }

    /// Multiplies by the operator, or with `is_absolute` by its magnitudes.
    async fn apply(&mut self, from: Columns, to: Columns, is_absolute: bool) -> Result<(), JobError> {
        let Problem { scale, wanted, .. } = *self.problem;
        let last = Factor {
            alpha: if wanted == Wanted::Smallest { scale } else { -scale },
            is_transposed: false,
            is_absolute,
        };
        if wanted != Wanted::Singular {
            return self.blocks.multiply(last, from, to).await;
        }
        let middle = Columns::new(MIDDLE, 0..from.count);
        self.blocks.multiply(Factor { alpha: scale, ..last }, from, middle).await?;
        self.blocks.multiply(Factor { is_transposed: true, ..last }, middle, to).await
    }

    async fn norms(&mut self, vectors: Columns) -> Result<Vec<f64>, JobError> {
        let dots = self.blocks.dots(vectors, vectors).await?;
        Ok((0..vectors.count).map(|index| dots[(index, index)].sqrt()).collect())
    }

    /// Makes random vectors the current ones, and refuses a matrix that they show not to be symmetric.
    async fn start(&mut self) -> Result<(), RunError> {
        let [vectors, products] = [self.basis, self.products].map(|block| Columns::new(block, 0..self.width));
        self.blocks.randomise(vectors).await?;
        if self.orthonormalise(0, self.width).await? != Some(self.width) {
            return Err(JobError::Refused("its random vectors were not independent".into()).into());
        }
        self.apply(vectors, products, true).await?;
        let size = self.norms(products).await?.into_iter().fold(0.0, f64::max);
        self.apply(vectors, products, false).await?;
        let projected = self.blocks.dots(vectors, products).await?;
        // Of an unsymmetric part, random unit vectors see about one over the root of their length.
        let allowed =
            size * self.noise.max((self.noise / self.problem.matrix.metadata.columns as f64).sqrt() / 10.0);
        let differs = |row: usize| {
            (0..row).any(|column| (projected[(row, column)] - projected[(column, row)]).abs() > allowed)
        };
        if self.problem.wanted != Wanted::Singular && (0..self.width).any(differs) {
            return Err(Key::default()
                .invalid("eigenpairs need a symmetric matrix, and this is not symmetric")
                .into());
        }
        Ok(())
    }

    /// Clears the rounding errors of earlier iterations from the basis and its products. Returns the residual of
    /// each current vector that rounding alone could cause.
    async fn refresh(&mut self) -> Result<Vec<f64>, JobError> {
        let kept = self.kept();
        let all = |block| Columns::new(block, 0..kept);
        let dots = self.blocks.dots(all(self.basis), all(self.basis)).await?;
        // The dot products are within rounding of the identity, so one term gives their inverse root.
        let weights = Mat::from_fn(
            kept,
            kept,
            |row, column| if row == column { 1.5 } else { 0.0 } - 0.5 * dots[(row, column)],
        );
        self.blocks.combine(all(self.basis), &weights, all(self.spare)).await?;
        std::mem::swap(&mut self.basis, &mut self.spare);
        self.apply(all(self.basis), all(self.products), false).await?;
        let projected = self.blocks.dots(all(self.basis), all(self.products)).await?;
        let symmetric = Mat::from_fn(kept, kept, |row, column| projected[(row.max(column), row.min(column))]);
        let (values, vectors) = self.blocks.eigen(symmetric).await?;
        self.rotate(&vectors).await?;
        self.projected =
            Mat::from_fn(kept, kept, |row, column| if row == column { values[row] } else { 0.0 });

        let [current, bounds] = [self.basis, self.spare].map(|block| Columns::new(block, 0..self.width));
        self.apply(current, bounds, true).await?;
        let largest =
            values[..self.problem.count].iter().fold(0.0, |largest, value| value.abs().max(largest));
        Ok(self.norms(bounds).await?.into_iter().map(|bound| self.noise * bound.max(largest)).collect())
    }

    /// Multiplies the basis and its products by `weights`.
    async fn rotate(&mut self, weights: &Mat<f64>) -> Result<(), JobError> {
        for block in [&mut self.basis, &mut self.products] {
            let (from, to) =
                (Columns::new(*block, 0..weights.nrows()), Columns::new(self.spare, 0..weights.ncols()));
            self.blocks.combine(from, weights, to).await?;
            std::mem::swap(block, &mut self.spare);
        }
        Ok(())
    }

    /// Puts the current vectors' residuals in the spare block, and returns their norms.
    async fn residuals(&mut self) -> Result<Vec<f64>, JobError> {
        for pair in 0..self.width {
            let [product, vector, residual] =
                [self.products, self.basis, self.spare].map(|block| Columns::one(block, pair));
            self.blocks.subtract(product, self.projected[(pair, pair)], vector, residual).await?;
        }
        self.norms(Columns::new(self.spare, 0..self.width)).await
    }

    async fn copy(&mut self, from: Columns, to: Columns) -> Result<(), JobError> {
        for index in 0..from.count {
            let [from, to] = [from, to].map(|all| Columns::one(all.block, all.first + index));
            self.blocks.subtract(from, 0.0, from, to).await?;
        }
        Ok(())
    }

    /// Makes the `count` vectors that follow the first `kept` of the basis orthonormal, and orthogonal to those, by
    /// the SVQB of Stathopoulos and Wu (2002). Returns how many are independent, or `None` if one is not finite.
    async fn orthonormalise(&mut self, kept: usize, mut count: usize) -> Result<Option<usize>, JobError> {
        for pass in 1..=MAX_PASSES {
            let (all, new) =
                (Columns::new(self.basis, 0..kept + count), Columns::new(self.basis, kept..kept + count));
            let dots = self.blocks.dots(all, new).await?;
            if !dots.is_all_finite() {
                return Ok(None);
            }
            let to_unit = Vec::from_iter(
                (0..count)
                    .map(|at| dots[(kept + at, at)])
                    .map(|square| if square > 0.0 { 1.0 / square.sqrt() } else { 0.0 }),
            );
            let overlaps = Mat::from_fn(kept, count, |row, column| dots[(row, column)] * to_unit[column]);
            let remainders = Mat::from_fn(count, count, |row, column| {
                let (row, column) = (row.max(column), row.min(column));
                let common: f64 = (0..kept).map(|at| overlaps[(at, row)] * overlaps[(at, column)]).sum();
                dots[(kept + row, column)] * to_unit[row] * to_unit[column] - common
            });
            let (values, vectors) = self.blocks.eigen(remainders).await?;
            // What the first pass sees as rounding error may be a true direction, which the second then shows.
            let least = match pass {
                1 => f64::NEG_INFINITY,
                MAX_PASSES => INDEPENDENT,
                _ => self.noise,
            };
            let dropped = values.partition_point(|&value| value < least);
            let own = Mat::from_fn(count, count - dropped, |row, column| {
                vectors[(row, dropped + column)] / values[dropped + column].max(self.noise).sqrt()
            });
            let weights =
                Mat::from_fn(kept + count, own.ncols(), |row, column| match row.checked_sub(kept) {
                    Some(row) => to_unit[row] * own[(row, column)],
                    None => -(0..count).map(|at| overlaps[(row, at)] * own[(at, column)]).sum::<f64>(),
                });
            count -= dropped;
            self.blocks.combine(all, &weights, Columns::new(self.spare, 0..count)).await?;
            self.copy(Columns::new(self.spare, 0..count), new).await?;
            if values.get(dropped).is_none_or(|&least| least >= INDEPENDENT) {
                break;
            }
        }
        Ok(Some(count))
    }

    /// Improves the `active` vectors, whose residuals are in the spare block. Returns `false` if it broke down,
    /// which leaves the vectors as they were.
    async fn iterate(&mut self, active: &[usize]) -> Result<bool, JobError> {
        let (kept, width) = (self.kept(), self.width);
        for (index, &pair) in active.iter().enumerate() {
            let (residual, to, shift) = (
                Columns::one(self.spare, pair),
                Columns::one(self.basis, kept + index),
                self.value(pair).abs(),
            );
            match self.problem.wanted {
                Wanted::Singular => self.copy(residual, to).await?,
                _ => self.blocks.precondition(residual, shift, to).await?,
            }
        }
        let Some(added) = self.orthonormalise(kept, active.len()).await? else { return Ok(false) };
        let size = kept + added;
        let [new, new_products] = [self.basis, self.products].map(|block| Columns::new(block, kept..size));
        self.apply(new, new_products, false).await?;
        let dots = self.blocks.dots(Columns::new(self.basis, 0..size), new_products).await?;
        if !dots.is_all_finite() {
            return Ok(false);
        }
        let projected = Mat::from_fn(size, size, |row, column| {
            let (row, column) = (row.min(column), row.max(column));
            if column < kept { self.projected[(row, column)] } else { dots[(row, column - kept)] }
        });
        let (values, vectors) = self.blocks.eigen(projected).await?;

        // A step is the part of an old vector that lies along the eigenvectors that are not taken.
        let steps = orthonormal(
            active.iter().map(|&pair| (width..size).map(|other| vectors[(pair, other)]).collect()),
        );
        let weights =
            Mat::from_fn(size, width + steps.len(), |row, column| match column.checked_sub(width) {
                Some(step) => {
                    (width..).zip(&steps[step]).map(|(other, weight)| vectors[(row, other)] * weight).sum()
                }
                None => vectors[(row, column)],
            });
        self.rotate(&weights).await?;
        self.projected =
            Mat::from_fn(weights.ncols(), weights.ncols(), |row, column| match row.min(column) {
                first if first < width => {
                    if row == column {
                        values[row]
                    } else {
                        0.0
                    }
                }
                _ => {
                    let weights = steps[row - width].iter().zip(&steps[column - width]);
                    weights.zip(&values[width..]).map(|((left, right), value)| left * right * value).sum()
                }
            });
        Ok(true)
    }

    /// Fills the result blocks, and undoes the scaling of the values and the `residuals`.
    async fn finish(
        mut self,
        residuals: Vec<f64>,
        iterations: u64,
        stop_reason: StopReason,
    ) -> Result<Spectrum, JobError> {
        let Problem { count, scale, wanted, .. } = *self.problem;
        let [vectors, middle, left] =
            [self.basis, MIDDLE, LEFT_RESULT].map(|block| Columns::new(block, 0..count));
        let sign = if wanted == Wanted::Largest { -1.0 } else { 1.0 };
        let mut pairs = Vec::from_iter((0..count).map(|pair| [sign * self.value(pair), residuals[pair]]));
        let mut order = Vec::from_iter(0..count);
        if wanted == Wanted::Singular {
            // The norm of `A·v` is a more accurate singular value than the root of an eigenvalue.
            let factor = Factor { alpha: scale, is_transposed: false, is_absolute: false };
            self.blocks.multiply(factor, vectors, middle).await?;
            let norms = self.norms(middle).await?;
            order.sort_by(|&a, &b| norms[b].total_cmp(&norms[a]));
            let floor = self.noise * norms[order[0]];
            let inverse = |pair: usize| if norms[pair] > floor { 1.0 / norms[pair] } else { 0.0 };
            let weights = Mat::from_fn(
                count,
                count,
                |row, column| if row == order[column] { inverse(row) } else { 0.0 },
            );
            self.blocks.combine(middle, &weights, left).await?;
            pairs = order.iter().map(|&pair| [norms[pair], residuals[pair] * inverse(pair)]).collect();
        }
        for (column, pair) in order.into_iter().enumerate() {
            self.copy(Columns::one(vectors.block, pair), Columns::one(RESULT, column)).await?;
        }
        let [values, residuals] = [0, 1].map(|which| pairs.iter().map(|pair| pair[which] / scale).collect());
        Ok(Spectrum { values, residuals, iterations, stop_reason })
    }
}

/// An orthonormal basis for some short `vectors`, by Gram and Schmidt's method twice over.
fn orthonormal(vectors: impl Iterator<Item = Vec<f64>>) -> Vec<Vec<f64>> {
    let norm = |vector: &[f64]| vector.iter().copied().fold(0.0, f64::hypot);
    let mut basis = Vec::<Vec<f64>>::new();
    for mut vector in vectors {
        let before = norm(&vector);
        for known in basis.iter().chain(&basis) {
            let overlap: f64 = known.iter().zip(&vector).map(|(a, b)| a * b).sum();
            vector.iter_mut().zip(known).for_each(|(value, known)| *value -= overlap * known);
        }
        let after = norm(&vector);
        if after > (f64::EPSILON.sqrt() * before).max(f64::MIN_POSITIVE / f64::EPSILON) {
            basis.push(vector.iter().map(|value| value / after).collect());
        }
    }
    basis
}
