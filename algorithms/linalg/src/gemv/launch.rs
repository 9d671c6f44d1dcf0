//! Choosing a kernel of `gemv.cl`, and sharing the matrix out among its work-items.

use clotilla_device_actors::JobError;
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Program, Session};

use crate::dense_host::with_real;
use crate::{PACK_BYTES, group_size, reals};
use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout};

/// The fewest columns that are worth a section, and the two launches that sections take.
const SHORTEST_SECTION: usize = 4096;

/// `y = alpha·A·x + beta·y`, for `count` vectors.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) precision: Precision,
    pub(super) dimensions: Dimensions,
    pub(super) count: usize,
    pub(super) alpha: f64,
    pub(super) beta: f64,
}

struct Plan {
    kernel: &'static str,
    request: Request,
    /// How many work-items share a row.
    lanes: u32,
}

impl Launch {
    /// # Safety
    /// The buffers must hold the matrix, and `count` of `x` and of `y`.
    pub(super) async unsafe fn enqueue(
        self,
        [a, x, y]: [&Buffer; 3],
        program: &Program,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows, columns, .. }, device) = (self.dimensions, session.device());
        let plan = self.plan(program, session)?;
        // A matrix of few rows leaves a GPU idle, unless its columns are shared out too.
        let groups = if let Group::Exactly([group, ..]) = plan.request.group {
            plan.request.items[0] / group
        } else {
            0
        };
        let wanted = (2 * device.compute_units as usize).checked_div(groups).unwrap_or(0);
        let section = columns.div_ceil(wanted.max(1)).max(1).next_multiple_of(SHORTEST_SECTION);
        let sections = columns.div_ceil(section);
        let sums =
            (self.count == 1 && sections > 1).then(|| session.buffer(sections * y.bytes()).ok()).flatten();
        let Some(sums) = sums else {
            // SAFETY: passed on.
            return unsafe { self.run(plan, columns, [a, x, y], program, session) };
        };
        let ones = session.upload(&reals(self.precision, [1.0; 2])[0].repeat(sections)).await?;
        let request = Request { items: [plan.request.items[0], 1, sections], dimensions: 3, ..plan.request };
        let adding =
            Self { dimensions: Dimensions { rows, columns: sections, layout: Layout::ColumnMajor }, ..self };
        // SAFETY: `sums` has a `y` for each section, which makes it the matrix that `ones` fits.
        unsafe {
            Self { alpha: 1.0, beta: 0.0, ..self }.run(
                Plan { request, ..plan },
                section,
                [a, x, &sums],
                program,
                session,
            )?;
            adding.run(adding.plan(program, session)?, sections, [&sums, &ones, y], program, session)
        }
    }

    /// # Safety
    /// As for [`enqueue`](Self::enqueue), with a `y` for each section. `section` must be all of the
    /// columns, or whole packs.
    unsafe fn run(
        &self,
        plan: Plan,
        section: usize,
        buffers: [&Buffer; 3],
        program: &Program,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows, columns, .. }, [row_stride, column_stride]) =
            (self.dimensions, self.dimensions.strides());
        let sizes = [rows, columns, row_stride, column_stride, section].map(|size| size as u64);
        let (count, factors) = (self.count as u32, reals(self.precision, [self.alpha, self.beta]));
        let arguments = [
            &buffers.map(Argument::Buffer)[..],
            &sizes.each_ref().map(Argument::value),
            &[&count, &plan.lanes].map(Argument::value),
            &factors.each_ref().map(|bytes| Argument::Value(bytes)),
        ];
        // SAFETY: the kernels touch no more than the caller vouches for. No group is larger than their
        // local array, `lanes` is a power of two that divides it, and only whole packs are read as such.
        unsafe { session.launch(program, plan.kernel, &plan.request, &arguments.concat()) }
    }

    fn plan(&self, program: &Program, session: &Session) -> Result<Plan, JobError> {
        let Dimensions { rows, columns, layout } = self.dimensions;
        if session.device().kind.is_cpu() {
            return Ok(Plan { kernel: "gemv", request: Request::guarded(rows * self.count, 64), lanes: 1 });
        }
        let pack = with_real!(self.precision, T => PACK_BYTES / size_of::<T>());
        // As `gemv.cl` has them.
        let (kernel, rows_per_team, vectors) = match (layout, self.count) {
            (Layout::RowMajor, 1) if columns.is_multiple_of(pack) => ("gemv_rows_packed", 1, 1),
            (Layout::ColumnMajor, 1) if rows.is_multiple_of(pack) => ("gemv_columns_packed", pack, 1),
            (Layout::RowMajor, 1) => ("gemv_rows", 2, 1),
            (Layout::ColumnMajor, 1) => ("gemv_columns", 2, 1),
            (Layout::RowMajor, _) => ("gemv_rows_merged", 4, 8),
            (Layout::ColumnMajor, _) => ("gemv_columns_merged", 2, 8),
        };
        let (group, passes) = (group_size(session, program, kernel)?, self.count.div_ceil(vectors));
        // Enough lanes to fill the device, but no more than have a few columns each.
        let filling = session.device().compute_units as usize * 1024 * rows_per_team / (rows * passes).max(1);
        let wanted = match layout {
            Layout::RowMajor if vectors == 1 => {
                filling.max(256).min(columns / (16 * pack)).max(columns.min(256) / 8)
            }
            Layout::RowMajor => filling.max(32).min(columns / 8),
            // At least eight teams, so that they load whole sectors of memory.
            Layout::ColumnMajor => {
                let filling = if kernel == "gemv_columns" { 2 * filling } else { filling };
                filling.min(columns / 8).min(group / rows.div_ceil(rows_per_team).clamp(1, 8))
            }
        };
        let lanes = 1 << wanted.clamp(1, group).ilog2();
        let groups = rows.div_ceil(group / lanes * rows_per_team).min(1 << 20);
        let (items, group) = ([groups * group, passes, 1], Group::Exactly([group, 1, 1]));
        Ok(Plan {
            kernel,
            request: Request { items, dimensions: 2, group, guards_tail: false },
            lanes: lanes as u32,
        })
    }
}
