//! Blocked LU and Cholesky in an OpenCL device's buffers. Nearly all of the work goes to the matrix product
//! kernels.
//!
//! Panels are factorised in blocks, and after a block one large product updates the rest of the matrix.
//! Within a block, LU updates a panel's columns and its rows of U only when their turn comes, as in Crout's
//! method, since only then are those rows known. Cholesky follows the recursion by halves, whose products are
//! shorter.

use std::ops::Range;

use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError, Operand};

use super::problem::FactorProblem;
use crate::gemm::{GemmCall, GemmKernels, MatrixView};
use crate::opencl::{define, device_group_limit, program_source, whole_groups};

/// The panels in a block: enough for the product that updates the rest to run near full speed.
const PANELS_PER_LU_BLOCK: usize = 16;
const PANELS_PER_CHOLESKY_BLOCK: usize = 32;
/// The smallest work-group. A panel is half as wide, and a row of it is at least one `pack`.
const MIN_GROUP: usize = 8;

/// The sizes that `panels.cl` is built for, which describes them.
#[derive(Clone, Copy)]
pub(super) struct PanelSizes {
    width: usize,
    group: usize,
}

impl PanelSizes {
    /// The sizes for `device`, or why it has none.
    pub(super) fn of(device: &Capabilities) -> Result<Self, String> {
        // Larger groups need fewer rounds of pivoting, but few GPUs other than NVIDIA's have the registers.
        let (width, group) =
            if device.kind.is_cpu() { (16, 64) } else { (32, if device.ptx { 512 } else { 128 }) };
        let group = group.min(1 << device_group_limit(device).ilog2());
        if group < MIN_GROUP {
            return Err(format!("its work-groups have fewer than {MIN_GROUP} work-items"));
        }
        Ok(Self { width: width.min(group / 2), group })
    }

    pub(super) fn source(self, device: &Capabilities, precision: Precision) -> Source {
        let mut text = String::new();
        define(&mut text, [("WIDTH", self.width), ("GROUP", self.group)]);
        text.extend([include_str!("../../pivots.cl"), include_str!("panels.cl")]);
        program_source(precision, device, &text)
    }

    /// The work-groups of a round of pivoting among `count` rows, and the rows that they pass to the next.
    fn round(self, count: usize) -> (usize, usize) {
        (count.div_ceil(self.group), count / self.group * self.width + self.width.min(count % self.group))
    }
}

/// The buffers of one factorisation. `panels.cl` describes their contents.
pub(super) struct Buffers {
    pub(super) matrix: Buffer,
    pub(super) square: Buffer,
    /// Empty for Cholesky.
    pub(super) pivots: Buffer,
    pub(super) sizes: Buffer,
    /// LU's `block`, or Cholesky's `blocks`.
    block: Buffer,
    moves: Buffer,
    /// The candidate rows and their numbers, twice: each round of pivoting reads what the last one wrote.
    candidates: [[Buffer; 2]; 2],
}

pub(super) struct PanelKernels<'a> {
    session: &'a Session,
    problem: FactorProblem,
    sizes: PanelSizes,
    program: Program,
    gemm: GemmKernels<'a>,
}

impl<'a> PanelKernels<'a> {
    /// The kernels for `problem`, built if this is their first use.
    pub(super) async fn new(problem: FactorProblem, session: &'a Session) -> Result<Self, JobError> {
        let (sizes, precision) =
            (PanelSizes::of(session.device()).map_err(JobError::Refused)?, problem.precision);
        let generate = move |device: &Capabilities| sizes.source(device, precision);
        let program = session.program(key_of(("panels", precision)), generate).await?;
        let left = if problem.is_lu() { Layout::RowMajor } else { Layout::ColumnMajor };
        let gemm = GemmKernels::new(session, precision, [left, Layout::RowMajor]).await?;
        Ok(Self { session, problem, sizes, program, gemm })
    }

    fn order(&self) -> usize {
        self.problem.dimensions.rows
    }

    pub(super) async fn reserve(&self, matrix: &Operand) -> Result<Buffers, JobError> {
        let (order, width) = (self.order(), self.sizes.width);
        let pivoted = if self.problem.is_lu() { order } else { 0 };
        let reals = |len: usize| Need::Fresh(len * self.problem.precision.bytes());
        let indices = |len: usize| Need::Fresh(len * size_of::<u32>());
        let candidates = self.sizes.round(pivoted).1;
        let needs = [
            Need::Read(matrix),
            reals(order * order),
            indices(pivoted),
            reals(2 * order),
            reals(width * if self.problem.is_lu() { width } else { order }),
            indices(2 * width),
            reals(candidates * width),
            indices(candidates),
            reals(candidates * width),
            indices(candidates),
        ];
        let [matrix, square, pivots, sizes, block, moves, a, b, c, d] = self.session.reserve(needs).await?;
        Ok(Buffers { matrix, square, pivots, sizes, block, moves, candidates: [[a, b], [c, d]] })
    }

    /// Launches `kernel` with `groups` work-groups of the size `group`. Its parameters are `buffers` and then
    /// `numbers`, as `uint`s.
    ///
    /// # Safety
    /// As for [`Session::launch`].
    unsafe fn launch(
        &self,
        kernel: &str,
        [groups, group]: [usize; 2],
        buffers: &[&Buffer],
        numbers: &[usize],
    ) -> Result<(), JobError> {
        let numbers = Vec::from_iter(numbers.iter().map(|&number| number as u32));
        let buffers = buffers.iter().map(|buffer| Argument::Buffer(buffer));
        let arguments = Vec::from_iter(buffers.chain(numbers.iter().map(Argument::value)));
        // SAFETY: the caller upholds the same contract.
        unsafe { self.session.launch(&self.program, kernel, &whole_groups(groups, group), &arguments) }
    }

    /// Enqueues the copying of the matrix into `square`, and the numbering of `pivots`.
    pub(super) fn load(&self, Buffers { matrix, square, pivots, .. }: &Buffers) -> Result<(), JobError> {
        let (tiles, by_rows) =
            (self.order().div_ceil(self.sizes.width), self.problem.dimensions.layout == Layout::RowMajor);
        let numbers = [self.order(), by_rows.into(), (!self.problem.is_lu()).into()];
        // SAFETY: both matrices have `order²` values, and `pivots` is written only for LU, where it has
        // `order`.
        unsafe {
            self.launch("load_square", [tiles * tiles, self.sizes.group], &[matrix, square, pivots], &numbers)
        }
    }

    /// Enqueues the factorisation of `square` in place, and the measuring of its pivots into `sizes`. It waits
    /// now and then, so that it can be cancelled and other work gets its turn.
    pub(super) async fn factorise(&self, buffers: &Buffers) -> Result<(), JobError> {
        let (order, PanelSizes { width, group }, is_lu) = (self.order(), self.sizes, self.problem.is_lu());
        let block_width = width * if is_lu { PANELS_PER_LU_BLOCK } else { PANELS_PER_CHOLESKY_BLOCK };
        let (Buffers { matrix, square, sizes, block, .. }, mut queued_work) = (buffers, 0.0);
        for start in (0..order).step_by(block_width) {
            let end = order.min(start + block_width);
            for first in (start..end).step_by(width) {
                if is_lu {
                    self.lu_panel(buffers, start, first).await?;
                } else {
                    self.cholesky_panel(buffers, start, first).await?;
                }
                queued_work += (2 * (order - first) * width * (first + width - start)) as f64;
                // Waiting before the large product lets the next block be enqueued while that product runs.
                if queued_work > self.session.launch_work() || (first + width == end && end < order) {
                    self.session.finish().await;
                    queued_work = 0.0;
                }
            }
            self.update(square, end..order, end..order, start..end).await?;
        }
        let (buffers, numbers) = ([square, matrix, block, sizes], [order, (!is_lu).into()]);
        // SAFETY: a group takes one column of each matrix and of Cholesky's blocks, and has two values in
        // `sizes`.
        unsafe { self.launch("measure_pivots", [order, group], &buffers, &numbers) }
    }

    /// Enqueues LU's panel from column `first`, which is in the matrix, of the block from column `start`.
    async fn lu_panel(&self, buffers: &Buffers, start: usize, first: usize) -> Result<(), JobError> {
        let (order, PanelSizes { width, group }) = (self.order(), self.sizes);
        let Buffers { square, block, moves, .. } = buffers;
        let (panel, row_groups) = (first..order.min(first + width), (order - first).div_ceil(width));
        self.update(square, first..order, panel.clone(), start..first).await?;
        self.choose_pivots(buffers, &panel)?;
        let groups = (order * width).div_ceil(group);
        // SAFETY: the kernel keeps to `order` columns, and `choose_pivots` moves only the panel's own rows.
        unsafe { self.launch("move_rows", [groups, group], &[square, moves], &[order, first])? };
        self.update(square, panel.clone(), panel.end..order, start..first).await?;
        let groups = 2 * row_groups - 1;
        // SAFETY: the kernel keeps to `order` rows and columns, and `block` has `width²` values.
        unsafe { self.launch("solve_panel", [groups, width], &[square, block], &[order, first, row_groups]) }
    }

    /// Enqueues Cholesky's panel from column `first`, which is in the matrix, of the block from column `start`.
    async fn cholesky_panel(&self, buffers: &Buffers, start: usize, first: usize) -> Result<(), JobError> {
        let (order, width, Buffers { square, block, .. }) = (self.order(), self.sizes.width, buffers);
        // The largest power of two that divides the columns done: the last so many update the next so many.
        let span = if first == start { 0 } else { 1 << (first - start).trailing_zeros() };
        self.update(square, first..order, first..order.min(first + span), first - span..first).await?;
        let groups = ((order - first).div_ceil(width) - 1).max(1);
        // SAFETY: the kernel keeps to `order` rows and columns, and `block` has `width` values for each column.
        unsafe { self.launch("factor_panel", [groups, 2 * width], &[square, block], &[order, first]) }
    }

    /// Enqueues the rounds that choose the pivots of `panel`, which must lie within the matrix.
    fn choose_pivots(&self, buffers: &Buffers, panel: &Range<usize>) -> Result<(), JobError> {
        let Buffers { square, pivots, block, moves, candidates, .. } = buffers;
        let [mut from, mut to] = candidates.each_ref();
        let (mut count, mut is_first) = (self.order() - panel.start, true);
        loop {
            let (groups, next_count) = self.sizes.round(count);
            let rows =
                [if is_first { square } else { &from[0] }, &from[1], &to[0], &to[1], block, moves, pivots];
            let numbers = [self.order(), count, next_count, panel.start, panel.len(), is_first.into()];
            // SAFETY: a round reads the panel or what the last round wrote, and writes no more candidates than
            // the first round of the first panel, for which the buffers were sized.
            unsafe { self.launch("choose_pivots", [groups, self.sizes.group], &rows, &numbers)? };
            if groups == 1 {
                return Ok(());
            }
            (from, to, count, is_first) = (to, from, next_count, false);
        }
    }

    /// Subtracts from these `rows` and `columns` of `square` the product of the factors over `inner`. Of a
    /// Cholesky factor, what is above the diagonal may be left out.
    async fn update(
        &self,
        square: &Buffer,
        rows: Range<usize>,
        columns: Range<usize>,
        inner: Range<usize>,
    ) -> Result<(), JobError> {
        assert!(inner.end <= rows.start.min(columns.start) && rows.end.max(columns.end) <= self.order());
        if rows.is_empty() || columns.is_empty() || inner.is_empty() {
            return Ok(());
        }
        // Products are row-major, so this computes the transpose: `Uᵀ·Lᵀ`, where Cholesky's `Uᵀ` is `L`.
        let [plain, transposed] = [Layout::ColumnMajor, Layout::RowMajor]
            .map(|layout| MatrixView::new(square, Dimensions { layout, ..self.problem.dimensions }));
        let call = GemmCall {
            a: if self.problem.is_lu() { transposed } else { plain }.offset(0, columns.start, inner.start),
            b: transposed.offset(0, inner.start, rows.start),
            c: transposed.offset(0, columns.start, rows.start),
            count: 1,
            sizes: [columns.len(), rows.len(), inner.len()],
            alpha: -1.0,
            beta: 1.0,
            first_diagonal: (!self.problem.is_lu()).then_some(columns.start as i32 - rows.start as i32),
        };
        // SAFETY: the ranges are within the matrix, and `inner` ends before the rows and columns that are
        // written.
        unsafe { self.gemm.multiply(call).await }
    }
}
