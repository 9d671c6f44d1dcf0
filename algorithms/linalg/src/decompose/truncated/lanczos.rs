//! Restarted block Lanczos bidiagonalisation, with every block made orthogonal to all before it.
//!
//! An iteration builds orthonormal bases `V` and `U`, a block at a time, from products with `A` and `Aᵀ`. The
//! SVD of the small `Uᵀ·A·V` then gives the best singular vectors in them, from which the next iteration
//! starts. Everything of the matrix's height or width is a matrix product in the workspace, so only matrices
//! of the bases' width reach the host.

use std::marker::PhantomData;

use clotilla_core::PrecisionExt;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_input::InputErrorKind;

use super::workspace::{Block, Workspace};
use crate::background::in_background;
use crate::decompose::scaled::{Failure, Scaled};
use crate::decompose::spectral;
use crate::dense_host::FaerReal;
use crate::direct::{check_finite, input_error};
use crate::outputs::{Output, Remaining};

/// The vectors of a block beyond those that are wanted. They speed up convergence, as at the edge of a cluster.
const EXTRA_VECTORS: usize = 8;
/// The most blocks in a basis, and the columns past which it has fewer, since its SVD is the host's work.
const MAX_BLOCKS: usize = 8;
const PREFERRED_BASIS: usize = 192;
const MIN_BLOCKS: usize = 3;
/// The most passes that make a block orthonormal. One that has lost its rank takes four or five.
const MAX_PASSES: usize = 12;
/// Random blocks start at this many different places in the array of random values.
const RANDOM_OFFSETS: usize = 4093;

// The workspace's arrays, whose lengths `Problem::lengths` gives.
const MATRIX: usize = 0;
/// The results: the left vectors of the tall one of `A` and `Aᵀ`, the values, and its right vectors.
const LEFT: usize = 1;
const VALUES: usize = 2;
const RIGHT: usize = 3;
const U: usize = 4;
const V: usize = 5;
const A_TIMES_V: usize = 6;
/// The block that becomes the next one of `V`.
const NEXT: usize = 7;
const SCRATCH: [usize; 2] = [8, 9];
const RANDOM: usize = 10;
/// A small matrix that the host wrote, and one that the workspace computed.
const GIVEN: usize = 11;
const SMALL: usize = 12;

/// How far a [`TruncatedSvd`](super::TruncatedSvd) converged.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "the singular values may not have converged"]
pub struct SvdConvergence {
    converged: bool,
    iterations: u64,
    residuals: Vec<f64>,
}

impl SvdConvergence {
    /// Whether every residual is within the tolerance. If not, the results are the best that it reached.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// How many iterations it took. Each multiplies the matrix by a block of vectors up to 16 times.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// For each singular value `σ`, the larger of `‖A·v − σ·u‖₂` and `‖Aᵀ·u − σ·v‖₂`, divided by the largest
    /// singular value. One of the two is only rounding, and the other is computed from the results.
    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }
}

impl Output for SvdConvergence {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.report()
    }
}

/// What is asked of a matrix, and the sizes that follow from it.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub(super) dimensions: Dimensions,
    /// The number of singular values, which is at most the lesser of the rows and columns.
    pub(super) count: usize,
    pub(super) rtol: f64,
    pub(super) max_iterations: u64,
}

impl Problem {
    fn is_wide(self) -> bool {
        self.dimensions.rows < self.dimensions.columns
    }

    /// The one of `A` and `Aᵀ` that has no more columns than rows.
    fn tall(self) -> Block {
        let matrix = Block { array: MATRIX, first: 0, dimensions: self.dimensions };
        if self.is_wide() { matrix.transposed() } else { matrix }
    }

    /// The columns of a block, and of a basis. A narrow matrix gets one block that spans its rows.
    fn widths(self) -> (usize, usize) {
        let (columns, block) =
            (self.tall().dimensions.columns, (self.count + EXTRA_VECTORS).next_multiple_of(8));
        let basis = block * (PREFERRED_BASIS / block).clamp(MIN_BLOCKS, MAX_BLOCKS);
        if self.count == 0 {
            (0, 0)
        } else if basis < columns {
            (block, basis)
        } else {
            (columns, columns)
        }
    }

    /// The lengths of the workspace's arrays after the matrix.
    pub(super) fn lengths(self) -> [usize; 12] {
        let (Dimensions { rows: m, columns: n, .. }, (block, basis), k) =
            (self.tall().dimensions, self.widths(), self.count);
        let (tall_block, small) = (m * block, basis * basis);
        [
            m * k,
            k,
            n * k,
            m * basis,
            n * basis,
            m * basis,
            n * block,
            tall_block,
            tall_block,
            tall_block + RANDOM_OFFSETS,
            small,
            small,
        ]
    }

    /// The arrays of `U`, the singular values and `V`.
    pub(super) fn result_arrays(self) -> [usize; 3] {
        if self.is_wide() { [RIGHT, VALUES, LEFT] } else { [LEFT, VALUES, RIGHT] }
    }

    /// The multiplications of one iteration.
    pub(super) fn work_per_iteration(self) -> f64 {
        let (Dimensions { rows, columns, .. }, basis) = (self.dimensions, self.widths().1 as f64);
        (2.0 * (rows * columns) as f64 * basis + 4.0 * (rows + columns) as f64 * basis * basis).max(1.0)
    }

    /// Computes the results in their arrays of `workspace`.
    pub(super) async fn solve<T: FaerReal>(
        self,
        workspace: &mut impl Workspace<T>,
    ) -> Result<SvdConvergence, Failure> {
        if self.count == 0 {
            return Ok(SvdConvergence { converged: true, iterations: 0, residuals: Vec::new() });
        }
        let mut run = Run { problem: self, workspace, random_offset: 0, scale: 1.0, number: PhantomData };
        run.start().await?;
        let ((block, basis), mut iterations) = (self.widths(), 0);
        loop {
            let (values, residuals) = run.iterate().await?;
            iterations += 1;
            let converged = residuals.iter().all(|&residual| residual <= self.rtol);
            // A basis of one block is complete, so iterating would not improve it.
            if converged || iterations >= self.max_iterations || block == basis {
                let values = Scaled {
                    rows: self.count,
                    columns: 1,
                    values,
                    exponent: -run.scale.log2().round() as i32,
                };
                run.workspace.write(VALUES, &values.store(Layout::ColumnMajor)?).await?;
                return Ok(SvdConvergence { converged, iterations, residuals });
            }
        }
    }
}

struct Run<'a, T, W> {
    problem: Problem,
    workspace: &'a mut W,
    random_offset: usize,
    /// The power of two by which the matrix is multiplied, so that no square overflows or underflows.
    scale: f64,
    number: PhantomData<T>,
}

impl<T: FaerReal, W: Workspace<T>> Run<'_, T, W> {
    /// Puts a random block in `NEXT`, checks that the matrix is finite, and chooses its scale.
    async fn start(&mut self) -> Result<(), Failure> {
        let (a, block) = (self.problem.tall(), self.problem.widths().0);
        let Dimensions { rows, columns, .. } = a.dimensions;
        // A column of `rows` such values has a norm below 1. The generator has Knuth's constants.
        let (size, mut state) = ((rows as f64).sqrt().recip() / i64::MAX as f64, 1_u64);
        let random = (0..rows * block + RANDOM_OFFSETS).map(|_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            T::nearest(state as i64 as f64 * size)
        });
        let random = Vec::from_iter(random);
        self.workspace.write(RANDOM, &random).await?;
        self.workspace.write(NEXT, &random[..columns * block]).await?;
        let sample = Block::new(SCRATCH[0], rows, 1);
        self.workspace.multiply(sample, 1.0, a, Block::new(NEXT, columns, 1), 0.0).await?;
        let largest = T::largest_magnitude(self.workspace.read(sample).await?.as_slice());
        if !largest.is_finite() {
            let (values, dimensions) = (self.workspace.read(a).await?, self.problem.dimensions);
            in_background(1, move || check_finite("matrix", values.as_slice::<T>(), dimensions, None))
                .await??;
            return Err(input_error(
                InputErrorKind::NotFinite,
                format!("the result overflows {}", T::PRECISION),
            )
            .into());
        }
        let least = T::PRECISION.least_normal();
        self.scale = libm::ldexp(1.0, -libm::frexp(largest).1).clamp(least, least.recip());
        Ok(())
    }

    /// One iteration from the block in `NEXT`, where it leaves the next one's. It puts the wanted vectors in
    /// their arrays, and returns their scaled values and their residuals.
    async fn iterate(&mut self) -> Result<(Vec<f64>, Vec<f64>), Failure> {
        let (a, (block, basis), count) = (self.problem.tall(), self.problem.widths(), self.problem.count);
        let Dimensions { rows, columns, .. } = a.dimensions;
        let (u, v, av) =
            (Block::new(U, rows, basis), Block::new(V, columns, basis), Block::new(A_TIMES_V, rows, basis));
        let next = Block::new(NEXT, columns, block);
        for first in (0..basis).step_by(block) {
            let [u_new, v_new, av_new] = [u, v, av].map(|all| all.columns(first..first + block));
            self.orthonormalise(next, v.columns(0..first), v_new).await?;
            self.workspace.multiply(av_new, self.scale, a, v_new, 0.0).await?;
            self.orthonormalise(av_new, u.columns(0..first), u_new).await?;
            if first + block < basis {
                self.workspace.multiply(next, self.scale, a.transposed(), u_new, 0.0).await?;
            }
        }
        let projected = self.inner_products(u, av).await?;
        let [p, values, q] =
            spectral::run(projected, self.workspace.threads(), |b, par| spectral::singular(b, true, par))
                .await?;
        let values =
            Vec::from_iter(values.values[..count].iter().map(|&it| libm::ldexp(it, values.exponent)));

        let (left, right) = (Block::new(LEFT, rows, count), Block::new(RIGHT, columns, count));
        self.combine(left, u, |row, column| p.column(column)[row], 0.0).await?;
        self.combine(right, v, |row, column| q.column(column)[row], 0.0).await?;
        self.combine(next, v, |row, column| q.column(column)[row], 0.0).await?;
        let residual = Block::new(SCRATCH[0], columns, count);
        self.workspace.multiply(residual, self.scale, a.transposed(), left, 0.0).await?;
        self.combine(residual, right, |row, column| if row == column { -values[row] } else { 0.0 }, 1.0)
            .await?;
        let squares = self.inner_products(residual, residual).await?;
        let norm = |index: usize| libm::ldexp(squares.column(index)[index], squares.exponent).sqrt();
        let residuals = (0..count).map(|index| norm(index) / values[0].max(f64::MIN_POSITIVE)).collect();
        Ok((values, residuals))
    }

    /// Sets `to = from·M + beta·to`, for the small matrix `M` of each `entry`.
    async fn combine(
        &mut self,
        to: Block,
        from: Block,
        entry: impl Fn(usize, usize) -> f64,
        beta: f64,
    ) -> Result<(), Failure> {
        let (rows, columns) = (from.dimensions.columns, to.dimensions.columns);
        let values = Vec::from_iter((0..rows * columns).map(|at| T::nearest(entry(at % rows, at / rows))));
        self.workspace.write(GIVEN, &values).await?;
        Ok(self.workspace.multiply(to, 1.0, from, Block::new(GIVEN, rows, columns), beta).await?)
    }

    /// `xᵀ·y`, on the host.
    async fn inner_products(&mut self, x: Block, y: Block) -> Result<Scaled, Failure> {
        let products = Block::new(SMALL, x.dimensions.columns, y.dimensions.columns);
        self.workspace.multiply(products, 1.0, x.transposed(), y, 0.0).await?;
        let values = self.workspace.read(products).await?;
        Scaled::load::<T>("", values.as_slice(), products.dimensions, false).map_err(
            |failure| match failure {
                Failure::Input(_) => {
                    input_error(InputErrorKind::NotFinite, format!("the result overflows {}", T::PRECISION))
                        .into()
                }
                other => other,
            },
        )
    }

    /// Writes to `target` orthonormal columns that are orthogonal to `basis`, and with it span `source`.
    ///
    /// Each pass removes what lies in the basis, and then scales along the eigenvectors of the Gram matrix,
    /// as in A. Stathopoulos and K. Wu, "A block orthogonalization procedure with constant synchronization
    /// requirements", SIAM J. Sci. Comput. 23 (2002).
    async fn orthonormalise(&mut self, source: Block, basis: Block, target: Block) -> Result<(), Failure> {
        let Dimensions { rows, columns, .. } = source.dimensions;
        let [mut x, mut other] = SCRATCH.map(|array| Block::new(array, rows, columns));
        let overlaps = Block::new(SMALL, basis.dimensions.columns, columns);
        self.combine(x, source, |row, column| (row == column).into(), 0.0).await?;
        for pass in 0..MAX_PASSES {
            if basis.dimensions.columns > 0 {
                self.workspace.multiply(overlaps, 1.0, basis.transposed(), x, 0.0).await?;
                self.workspace.multiply(x, -1.0, basis, overlaps, 1.0).await?;
            }
            let gram = self.inner_products(x, x).await?;
            let found = spectral::run(gram, 1, |gram, par| spectral::symmetric(gram, true, par)).await?;
            let (values, vectors) = (&found[0], &found[1]);
            let squares = Vec::from_iter(values.values.iter().map(|&it| libm::ldexp(it, values.exponent)));
            // A direction whose square is below this is lost in the Gram matrix's rounding. Past the first pass
            // the columns had norms of about 1, so a block that lay within the basis is all such directions.
            let least_scale = if pass == 0 { T::EPSILON.powi(2) } else { 1.0 };
            let floor = 4.0 * T::EPSILON * squares[columns - 1].max(least_scale);
            let is_last = pass > 0 && squares[0] > 0.5 && squares[columns - 1] < 2.0;
            let to = if is_last { target } else { other };
            self.combine(
                to,
                x,
                |row, column| vectors.column(column)[row] / squares[column].max(floor).sqrt(),
                0.0,
            )
            .await?;
            if is_last {
                return Ok(());
            } else if squares[0] < floor {
                // Such a direction may be exactly zero, so it gets random values, as large as its rounding
                // errors.
                self.random_offset = (self.random_offset + 1571) % RANDOM_OFFSETS;
                let random = Block { first: self.random_offset, ..Block::new(RANDOM, rows, columns) };
                let size = (T::EPSILON * self.problem.tall().dimensions.rows as f64 / rows as f64).sqrt();
                let noise = |row, column| if row == column && squares[row] < floor { size } else { 0.0 };
                self.combine(to, random, noise, 1.0).await?;
            }
            (x, other) = (other, x);
        }
        let message =
            format!("the singular vectors did not become orthogonal within the limit of {MAX_PASSES} passes");
        Err(input_error(InputErrorKind::Limit, message).into())
    }
}
