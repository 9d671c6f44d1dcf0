//! Choosing a kernel of `gemv.cl`, and dividing the matrix among its work-items.

use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::JobError;
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Program, Session};

use crate::opencl::{PACK_BYTES, max_group_size, real_arguments};

/// A product is split by columns only into runs that are a multiple of this. Shorter runs would not pay for
/// the second launch, which adds them up.
const MIN_SPLIT_COLUMNS: usize = 4096;

/// `y = alpha·A·x + beta·y`, for `count` vectors.
#[derive(Clone, Copy)]
pub(super) struct GemvLaunch {
    pub(super) precision: Precision,
    pub(super) dimensions: Dimensions,
    pub(super) count: usize,
    pub(super) alpha: f64,
    pub(super) beta: f64,
}

struct KernelChoice {
    kernel: &'static str,
    request: Request,
    /// How many work-items share a row.
    lanes: u32,
}

impl GemvLaunch {
    /// Enqueues the products.
    ///
    /// # Safety
    /// The buffers must hold the matrix, `count` vectors `x` and `count` vectors `y`.
    pub(super) async unsafe fn enqueue(
        self,
        [a, x, y]: [&Buffer; 3],
        program: &Program,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows, columns, .. }, device) = (self.dimensions, session.device());
        let choice = self.choose_kernel(program, session)?;
        // A matrix of few rows leaves a GPU idle, unless its columns are split among work-groups too.
        let groups = if let Group::Exactly([group, ..]) = choice.request.group {
            choice.request.items[0] / group
        } else {
            0
        };
        let wanted = (2 * device.compute_units as usize).checked_div(groups).unwrap_or(0);
        let split_columns = columns.div_ceil(wanted.max(1)).max(1).next_multiple_of(MIN_SPLIT_COLUMNS);
        let splits = columns.div_ceil(split_columns);
        let sums = (self.count == 1 && splits > 1).then(|| session.buffer(splits * y.bytes()).ok()).flatten();
        let Some(sums) = sums else {
            // SAFETY: the caller upholds the contract, and the only split has all of the columns.
            return unsafe { self.run(choice, columns, [a, x, y], program, session) };
        };
        let ones = session.upload(&real_arguments(self.precision, [1.0; 2])[0].repeat(splits)).await?;
        let request =
            Request { items: [choice.request.items[0], 1, splits], dimensions: 3, ..choice.request };
        let add_splits =
            Self { dimensions: Dimensions { rows, columns: splits, layout: Layout::ColumnMajor }, ..self };
        // SAFETY: `sums` has a `y` for each split, so it is a matrix with a column for each of `ones`.
        unsafe {
            Self { alpha: 1.0, beta: 0.0, ..self }.run(
                KernelChoice { request, ..choice },
                split_columns,
                [a, x, &sums],
                program,
                session,
            )?;
            add_splits.run(
                add_splits.choose_kernel(program, session)?,
                splits,
                [&sums, &ones, y],
                program,
                session,
            )
        }
    }

    /// Launches one kernel.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), with a `y` for each split. `split_columns` must be all of the
    /// columns, or a whole number of packs.
    unsafe fn run(
        &self,
        choice: KernelChoice,
        split_columns: usize,
        buffers: [&Buffer; 3],
        program: &Program,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows, columns, .. }, [row_stride, column_stride]) =
            (self.dimensions, self.dimensions.strides());
        let sizes = [rows, columns, row_stride, column_stride, split_columns].map(|size| size as u64);
        let (count, scalars) = (self.count as u32, real_arguments(self.precision, [self.alpha, self.beta]));
        let arguments = [
            &buffers.map(Argument::Buffer)[..],
            &sizes.each_ref().map(Argument::value),
            &[&count, &choice.lanes].map(Argument::value),
            &scalars.each_ref().map(|bytes| Argument::Value(bytes)),
        ];
        // SAFETY: the kernels touch no more than the caller vouches for. No group is larger than their
        // local array, `lanes` is a power of two that divides it, and only whole packs are read as such.
        unsafe { session.launch(program, choice.kernel, &choice.request, &arguments.concat()) }
    }

    fn choose_kernel(&self, program: &Program, session: &Session) -> Result<KernelChoice, JobError> {
        let Dimensions { rows, columns, layout } = self.dimensions;
        if session.device().kind.is_cpu() {
            return Ok(KernelChoice {
                kernel: "gemv",
                request: Request::guarded(rows * self.count, 64),
                lanes: 1,
            });
        }
        let pack = PACK_BYTES / self.precision.bytes();
        // Each kernel of `gemv.cl`, with the rows and the vectors that one of its teams of work-items takes.
        let (kernel, rows_per_team, vectors) = match (layout, self.count) {
            (Layout::RowMajor, 1) if columns.is_multiple_of(pack) => ("gemv_rows_packed", 1, 1),
            (Layout::ColumnMajor, 1) if rows.is_multiple_of(pack) => ("gemv_columns_packed", pack, 1),
            (Layout::RowMajor, 1) => ("gemv_rows", 2, 1),
            (Layout::ColumnMajor, 1) => ("gemv_columns", 2, 1),
            (Layout::RowMajor, _) => ("gemv_rows_merged", 4, 8),
            (Layout::ColumnMajor, _) => ("gemv_columns_merged", 2, 8),
        };
        let (group, passes) = (max_group_size(session, program, kernel)?, self.count.div_ceil(vectors));
        // A team gets enough lanes to fill the device, but no more than can have a few columns each.
        let saturating_lanes =
            session.device().compute_units as usize * 1024 * rows_per_team / (rows * passes).max(1);
        let wanted = match layout {
            Layout::RowMajor if vectors == 1 => {
                saturating_lanes.max(256).min(columns / (16 * pack)).max(columns.min(256) / 8)
            }
            Layout::RowMajor => saturating_lanes.max(32).min(columns / 8),
            // A group keeps at least eight teams, so that together they load whole sectors of memory.
            Layout::ColumnMajor => {
                let saturating_lanes =
                    if kernel == "gemv_columns" { 2 * saturating_lanes } else { saturating_lanes };
                saturating_lanes.min(columns / 8).min(group / rows.div_ceil(rows_per_team).clamp(1, 8))
            }
        };
        let lanes = 1 << wanted.clamp(1, group).ilog2();
        let groups = rows.div_ceil(group / lanes * rows_per_team).min(1 << 20);
        let (items, group) = ([groups * group, passes, 1], Group::Exactly([group, 1, 1]));
        Ok(KernelChoice {
            kernel,
            request: Request { items, dimensions: 2, group, guards_tail: false },
            lanes: lanes as u32,
        })
    }
}
