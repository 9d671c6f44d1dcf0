//! Launching the matrix product kernels on operands that are already in an OpenCL device's buffers.

use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Program, Session};
use clotilla_device_actors::{Capabilities, JobError};

use super::block::OutputBlock;
use super::call::{GemmCall, MatrixView};
use super::tiling::{self, Instruction, PLAIN_GROUP_SIZE, Tiling};
use crate::opencl::real_arguments;

/// The longest part of the inner dimension that one launch covers.
const MAX_INNER_PER_LAUNCH: usize = 1 << 16;
/// The shortest part of the inner dimension that is worth a work-group of its own.
const MIN_INNER_PER_GROUP: usize = 256;

/// The matrix product kernels of one device, for one precision and one pair of layouts.
pub(crate) struct GemmKernels<'a> {
    pub(super) session: &'a Session,
    program: Program,
    precision: Precision,
    /// The layouts of `A` and `B`.
    pub(super) layouts: [Layout; 2],
    /// The tiled kernels whose work-groups fit the device.
    pub(super) tilings: Vec<Tiling>,
}

impl<'a> GemmKernels<'a> {
    /// Builds the kernels that multiply with `instruction`, without testing them.
    pub(super) async fn build(
        session: &'a Session,
        precision: Precision,
        layouts: [Layout; 2],
        instruction: Instruction,
    ) -> Result<Self, JobError> {
        let generate = move |device: &Capabilities| tiling::source(device, precision, layouts, instruction);
        let program = session.program(key_of(("gemm", precision, layouts, instruction)), generate).await?;
        let mut tilings = Tiling::all(session.device(), precision, instruction);
        // NVIDIA's driver reports a limit of 256 even for a kernel that it has built for larger groups.
        let fits = |tiling: &Tiling| {
            session.group_limit(&program, tiling.kernel).is_ok_and(|limit| tiling.group_size() <= limit)
        };
        tilings.retain(|tiling| session.device().ptx || fits(tiling));
        Ok(Self { session, program, precision, layouts, tilings })
    }

    /// Enqueues the products, in launches that are short enough to let other work in between.
    ///
    /// # Safety
    /// Every matrix must lie within its buffer, A and B in the layouts that these kernels are for,
    /// and C must overlap neither of them.
    pub(crate) async unsafe fn multiply(&self, call: GemmCall<'_>) -> Result<(), JobError> {
        let ([m, n, k], device) = (call.sizes, self.session.device());
        // SAFETY: the caller upholds the same contract.
        if unsafe { self.try_split_k(&call)? } {
            return Ok(());
        }
        let saturating_outputs =
            if device.kind.is_cpu() { 0.0 } else { f64::from(device.compute_units) * 4.0 * 128.0 * 128.0 };
        let outputs =
            (self.session.launch_work() / k.clamp(1, MAX_INNER_PER_LAUNCH) as f64).max(saturating_outputs);
        let mut is_first = true;
        for OutputBlock { products, rows, columns } in
            (OutputBlock { products: 0..call.count, rows: 0..m, columns: 0..n }).parts(outputs)
        {
            for inner in (0..k.max(1)).step_by(MAX_INNER_PER_LAUNCH) {
                if !std::mem::take(&mut is_first) {
                    self.session.finish().await;
                }
                let part = GemmCall {
                    a: call.a.offset(products.start, rows.start, inner),
                    b: call.b.offset(products.start, inner, columns.start),
                    c: call.c.offset(products.start, rows.start, columns.start),
                    count: products.len(),
                    sizes: [rows.len(), columns.len(), MAX_INNER_PER_LAUNCH.min(k - inner)],
                    beta: if inner == 0 { call.beta } else { 1.0 },
                    first_diagonal: call
                        .first_diagonal
                        .map(|it| it + rows.start as i32 - columns.start as i32),
                    ..call
                };
                // SAFETY: `part` lies within what the caller vouches for, and has few enough outputs.
                unsafe { self.launch(&part, part.count * part.sizes[2])? };
            }
        }
        Ok(())
    }

    /// Split-K: if a product has too few tiles to fill a GPU, divides its inner dimension among several
    /// products and adds them up. Returns whether it did so.
    ///
    /// # Safety
    /// As for [`multiply`](Self::multiply).
    unsafe fn try_split_k(&self, call: &GemmCall<'_>) -> Result<bool, JobError> {
        let ([m, n, k], device) = (call.sizes, self.session.device());
        let tiles = m.div_ceil(32).saturating_mul(n.div_ceil(32)).max(1);
        let splits = (8 * device.compute_units as usize / tiles).min(k / MIN_INNER_PER_GROUP);
        if device.kind.is_cpu() || call.count != 1 || splits < 2 || k / splits > MAX_INNER_PER_LAUNCH {
            return Ok(false);
        }
        let inner = k.div_ceil(splits).next_multiple_of(16);
        let count = k.div_ceil(inner);
        let Ok(sums) = self.session.buffer(count * m * n * self.precision.bytes()) else {
            return Ok(false);
        };
        let sums = MatrixView::new(&sums, Dimensions { rows: m, columns: n, layout: Layout::RowMajor });
        let (a, b) = (call.a.stepping_by(0, inner), call.b.stepping_by(inner, 0));
        let parts = GemmCall {
            a,
            b,
            c: sums,
            count,
            sizes: [m, n, inner],
            alpha: 1.0,
            beta: 0.0,
            first_diagonal: None,
        };
        // SAFETY: together the parts read the `k` that the caller vouches for. `sums` has room for all their
        // results, which is what `gemm_add_splits` reads, and that kernel ignores surplus work-items.
        unsafe {
            self.launch(&parts, k)?;
            self.enqueue(
                "gemm_add_splits",
                Request::guarded(m * n, PLAIN_GROUP_SIZE),
                &GemmCall { a: sums, count, ..*call },
                k,
            )?;
        }
        Ok(true)
    }

    /// Launches `call` with the tiling that suits its shape. Together its products cover `total_k` of the
    /// inner dimension.
    ///
    /// # Safety
    /// As for [`multiply`](Self::multiply), and the call must be no larger than a part of an [`OutputBlock`].
    unsafe fn launch(&self, call: &GemmCall<'_>, total_k: usize) -> Result<(), JobError> {
        let ([m, n, _], compute_units) = (call.sizes, self.session.device().compute_units.max(1) as usize);
        // SAFETY: the caller upholds the contract, and `Tiling::best` gives only a tiling that fits the
        // outputs.
        unsafe {
            self.launch_with(Tiling::best(&self.tilings, call.count, m, n, compute_units), call, total_k)
        }
    }

    /// Launches `call` with this tiling, or with `None` the untiled kernel `gemm_plain`.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and a tiling without bounds checks needs a whole tile of outputs.
    pub(super) unsafe fn launch_with(
        &self,
        tiling: Option<Tiling>,
        call: &GemmCall<'_>,
        total_k: usize,
    ) -> Result<(), JobError> {
        let ([m, n, _], device) = (call.sizes, self.session.device());
        let (kernel, request) = if let Some(tiling) = tiling {
            let (items, group) = (
                call.count * tiling.tiles(m, n) * tiling.group_size(),
                Group::Exactly([tiling.group_size(), 1, 1]),
            );
            (tiling.kernel, Request { items: [items, 1, 1], dimensions: 1, group, guards_tail: false })
        } else {
            let [rows, columns] = tiling::plain_block(device, self.precision);
            let group = if device.kind.is_cpu() { 8 } else { PLAIN_GROUP_SIZE };
            ("gemm_plain", Request::guarded(call.count * m.div_ceil(rows) * n.div_ceil(columns), group))
        };
        // SAFETY: a tiled kernel has a group for each tile. `gemm_plain` has a work-item for each block of
        // outputs, and ignores surplus ones.
        unsafe { self.enqueue(kernel, request, call, total_k) }
    }

    /// # Safety
    /// As for [`Session::launch`].
    unsafe fn enqueue(
        &self,
        kernel: &str,
        request: Request,
        call: &GemmCall<'_>,
        total_k: usize,
    ) -> Result<(), JobError> {
        let GemmCall { a, b, c, count, sizes: [m, n, k], alpha, beta, first_diagonal } = *call;
        let first_diagonal = first_diagonal.unwrap_or(i32::MIN);
        let views = [a, b, c].map(|view| [view.first, view.pitch, view.batch_stride].map(|size| size as u64));
        let (inner, outer) = ([k as u64, total_k as u64], [m as u32, n as u32, count as u32]);
        let scalars = real_arguments(self.precision, [alpha, beta]);
        let arguments: Vec<_> = [a, b, c]
            .iter()
            .map(|view| Argument::Buffer(view.buffer))
            .chain(views.as_flattened().iter().chain(&inner).map(Argument::value))
            .chain(outer.iter().map(Argument::value))
            .chain([Argument::value(&first_diagonal)])
            .chain(scalars.iter().map(|bytes| Argument::Value(bytes)))
            .collect();
        // SAFETY: the arguments match `PARAMETERS` in `common.cl`, and the caller vouches for the bounds.
        unsafe { self.session.launch(&self.program, kernel, &request, &arguments) }
    }
}
