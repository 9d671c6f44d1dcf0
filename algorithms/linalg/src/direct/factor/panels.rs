//! Blocked LU and Cholesky in an OpenCL device's buffers. Nearly all of the work goes to the matrix product
//! kernels.
//!
//! Panels are factorised in blocks. Within a block, a panel's columns and its rows of U are updated only when
//! their turn comes, as in Crout's method. After a block, one large product updates the rest of the matrix.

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
const PANELS_PER_BLOCK: usize = 16;
/// The narrowest panel. A row of it is at least one `pack`.
const MIN_WIDTH: usize = 4;

/// The sizes that `panels.cl` is built for, which describes them.
#[derive(Clone, Copy)]
pub(super) struct PanelSizes {
    width: usize,
    group: usize,
    rows: usize,
}

impl PanelSizes {
    /// The sizes for `device`, or why it has none.
    pub(super) fn of(device: &Capabilities) -> Result<Self, String> {
        // Few GPUs but NVIDIA's have the registers for large groups that hold two rows in each work-item.
        let (width, group) =
            if device.kind.is_cpu() { (16, 64) } else { (32, if device.ptx { 256 } else { 128 }) };
        let group = group.min(1 << device_group_limit(device).ilog2());
        if group < MIN_WIDTH {
            return Err(format!("its work-groups have fewer than {MIN_WIDTH} work-items"));
        }
        Ok(Self { width: width.min(group), group, rows: if device.ptx || group <= width { 2 } else { 1 } })
    }

    pub(super) fn source(self, device: &Capabilities, precision: Precision) -> Source {
        let mut text = String::new();
        define(&mut text, [("WIDTH", self.width), ("GROUP", self.group), ("ROWS", self.rows)]);
        text.extend([include_str!("../../pivot_key.cl"), include_str!("panels.cl")]);
        program_source(precision, device, &text)
    }

    /// The work-groups of a round of pivoting among `count` rows, and the rows that they pass to the next.
    fn round(self, count: usize) -> (usize, usize) {
        let slots = self.group * self.rows;
        (count.div_ceil(slots), count / slots * self.width + self.width.min(count % slots))
    }
}

/// The buffers of one factorisation. `panels.cl` describes their contents.
pub(super) struct Buffers {
    pub(super) matrix: Buffer,
    pub(super) square: Buffer,
    /// Empty for Cholesky.
    pub(super) pivots: Buffer,
    pub(super) sizes: Buffer,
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
            reals(width * width),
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
        // SAFETY: both matrices have `order²` values, and `pivots` is written only for LU, where it has `order`.
        unsafe {
            self.launch("load_square", [tiles * tiles, self.sizes.group], &[matrix, square, pivots], &numbers)
        }
    }

    /// Enqueues the factorisation of `square` in place, and the measuring of its pivots into `sizes`. It waits
    /// now and then, so that it can be cancelled and other work gets its turn.
    pub(super) async fn factorise(&self, buffers: &Buffers) -> Result<(), JobError> {
        let (order, PanelSizes { width, group, .. }, is_lu) =
            (self.order(), self.sizes, self.problem.is_lu());
        let (Buffers { matrix, square, sizes, block, moves, .. }, mut queued_work) = (buffers, 0.0);
        for start in (0..order).step_by(width * PANELS_PER_BLOCK) {
            let end = order.min(start + width * PANELS_PER_BLOCK);
            for first in (start..end).step_by(width) {
                let (panel, row_groups) = (first..order.min(first + width), (order - first).div_ceil(width));
                self.update(square, first..order, panel.clone(), start..first).await?;
                // SAFETY: the panel lies within `square`, and each kernel keeps to its `order` rows and columns.
                // `block` and `moves` have the kernels' sizes, and the moves are of the panel's own rows.
                unsafe {
                    if is_lu {
                        self.choose_pivots(buffers, &panel)?;
                        let groups = (order * width).div_ceil(group);
                        self.launch("move_rows", [groups, group], &[square, moves], &[order, first])?;
                        self.update(square, panel.clone(), panel.end..order, start..first).await?;
                    } else {
                        self.launch(
                            "factor_block",
                            [1, width],
                            &[square, block],
                            &[order, first, panel.len()],
                        )?;
                    }
                    let groups = if is_lu { 2 * row_groups - 1 } else { row_groups };
                    let numbers = [order, first, row_groups, (!is_lu).into()];
                    self.launch("solve_panel", [groups, width], &[square, block], &numbers)?;
                }
                queued_work += (2 * (order - first) * width * (panel.end - start)) as f64;
                // Waiting before the large product lets the next block be enqueued while that product runs.
                if queued_work > self.session.launch_work() || (panel.end == end && end < order) {
                    self.session.finish().await;
                    queued_work = 0.0;
                }
            }
            self.update(square, end..order, end..order, start..end).await?;
        }
        // SAFETY: a group reads one column of each matrix, and `sizes` has two values for each.
        unsafe {
            self.launch("measure_pivots", [order, group], &[square, matrix, sizes], &[order, (!is_lu).into()])
        }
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
        // SAFETY: the ranges are within the matrix, and `inner` ends before the rows and columns that are written.
        unsafe { self.gemm.multiply(call).await }
    }
}
