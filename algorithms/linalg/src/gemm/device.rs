//! Matrix products on an OpenCL device: choosing which parts of the operands a chunk needs there.

use std::sync::OnceLock;

use clotilla_core::data::{Dimensions, Layout, ResultArray};
use clotilla_device_actors::opencl::{Buffer, Need, Session};
use clotilla_device_actors::{JobError, Operand};

use super::block::OutputBlock;
use super::problem::{Division, GemmProblem, Multiplicand};
use super::{GemmCall, GemmKernels, MatrixView};
use crate::dense_host::FaerReal;
use crate::slicing::{host_slice, row_panel};

/// The view of a buffer that holds the matrices of `multiplicand`.
fn view<'a>(multiplicand: &Multiplicand, buffer: &'a Buffer) -> MatrixView<'a> {
    let view = MatrixView::new(buffer, multiplicand.dimensions);
    if multiplicand.is_repeated { view.repeated() } else { view }
}

/// Runs the chunks of one job on OpenCL devices.
pub(super) struct DeviceRun<'a> {
    pub(super) problem: &'a GemmProblem,
    pub(super) division: Division,
    /// Resident copies of `A` and `B`, each made when the first chunk needs all of a host operand. Later
    /// chunks use the copy, so that the operand is uploaded only once.
    pub(super) resident_copies: &'a [OnceLock<Operand>; 2],
}

impl DeviceRun<'_> {
    /// Whether a chunk may have all of `operand` on the device: it is there already, or it takes no more
    /// than `1 / divisor` of the device's memory.
    fn fits_whole(&self, operand: &Operand, divisor: usize, session: &Session) -> bool {
        let is_on_device = matches!(operand, Operand::Resident(data) if data.is_on(&session.device().id));
        self.division == Division::Whole || is_on_device || session.could_hold(divisor, operand.size())
    }

    /// A resident copy of all of `A` (`index` 0) or `B` (1). `None` if the job's own operand will do, because
    /// it is not in host memory or this is the only chunk.
    fn resident_copy(
        &self,
        index: usize,
        multiplicand: &Multiplicand,
        block: &OutputBlock,
        session: &Session,
    ) -> Option<Operand> {
        let bytes =
            multiplicand.values.as_host().filter(|_| block.outputs() < self.problem.whole().outputs())?;
        Some(
            self.resident_copies[index]
                .get_or_init(|| Operand::Resident(session.cache_host(bytes.clone())))
                .clone(),
        )
    }

    /// The matrices of `A` (`index` 0) or `B` (1) that `block` needs, or `None` to use the job's own operand.
    /// Also returns the number of the block's first matrix within that operand.
    async fn matrices_for<T: FaerReal>(
        &self,
        index: usize,
        multiplicand: &Multiplicand,
        block: &OutputBlock,
        session: &Session,
    ) -> Result<(Option<Operand>, usize), JobError> {
        if multiplicand.is_repeated {
            return Ok((self.resident_copy(index, multiplicand, block, session), 0));
        } else if multiplicand.values.as_host().is_none() && self.fits_whole(&multiplicand.values, 4, session)
        {
            return Ok((None, block.products.start));
        }
        let values =
            block.products.start * multiplicand.matrix_len()..block.products.end * multiplicand.matrix_len();
        Ok((Some(host_slice::<T>(&multiplicand.values, values, session).await?), 0))
    }

    /// Computes the outputs in `block`. With `keep`, they stay on the device.
    pub(super) async fn run<T: FaerReal>(
        &self,
        block: &OutputBlock,
        keep: bool,
        session: &Session,
    ) -> Result<ResultArray<T>, JobError> {
        let GemmProblem { precision, a, b, alpha, addend, .. } = self.problem;
        let kernels = GemmKernels::new(session, *precision, self.problem.layouts()).await?;
        let ([m, n, k], outputs) =
            ([block.rows.len(), block.columns.len(), self.problem.inner()], self.problem.output_range(block));
        let on_host = async |multiplicand: &Multiplicand| {
            host_slice::<T>(&multiplicand.values, 0..multiplicand.matrix_len(), session).await
        };

        let (mut a_dimensions, mut first_row) = (a.dimensions, block.rows.start);
        let (a_part, first_a) = if self.division != Division::ByRows {
            self.matrices_for::<T>(0, a, block, session).await?
        } else if a.values.as_host().is_none() && self.fits_whole(&a.values, 4, session) {
            (None, 0)
        } else {
            (a_dimensions.rows, first_row) = (m, 0);
            (Some(row_panel::<T>(&on_host(a).await?, a.dimensions, &block.rows).into_owned()), 0)
        };
        // A `B` that is too large for the device is streamed through one buffer, a panel of rows at a time.
        let streamed_b = if self.division == Division::ByRows && !self.fits_whole(&b.values, 2, session) {
            Some(on_host(b).await?)
        } else {
            None
        };
        let (b_part, first_b) = if streamed_b.is_none() {
            self.matrices_for::<T>(1, b, block, session).await?
        } else {
            (None, 0)
        };
        let mut b_panel_rows = k;
        while streamed_b.is_some()
            && b_panel_rows > 1
            && !session.could_hold(8, b_panel_rows * n * size_of::<T>())
        {
            b_panel_rows = b_panel_rows.div_ceil(2);
        }
        let c_part = match addend {
            Some((_, c)) if outputs.len() * size_of::<T>() < c.size() => {
                Some(host_slice::<T>(c, outputs.clone(), session).await?)
            }
            _ => None,
        };
        let needs = [
            Need::Read(a_part.as_ref().unwrap_or(&a.values)),
            if streamed_b.is_some() {
                Need::Fresh(b_panel_rows * n * size_of::<T>())
            } else {
                Need::Read(b_part.as_ref().unwrap_or(&b.values))
            },
            c_part
                .as_ref()
                .or(addend.as_ref().map(|(_, c)| c))
                .map_or(Need::Fresh(outputs.len() * size_of::<T>()), Need::Update),
        ];
        let [a_buffer, b_buffer, c_buffer] = session.reserve(needs).await?;
        if outputs.is_empty() {
            return ResultArray::on_device(c_buffer, keep, session).await;
        }

        let a_view = if self.division == Division::ByRows {
            MatrixView::new(&a_buffer, a_dimensions)
        } else {
            view(a, &a_buffer)
        };
        let mut call = GemmCall {
            a: a_view.offset(first_a, first_row, 0),
            b: view(b, &b_buffer).offset(first_b, 0, 0),
            c: MatrixView::new(&c_buffer, Dimensions { rows: m, columns: n, layout: Layout::RowMajor }),
            count: block.products.len(),
            sizes: [m, n, k],
            alpha: *alpha,
            beta: addend.as_ref().map_or(0.0, |(beta, _)| *beta),
            first_diagonal: None,
        };
        for first in (0..k.max(1)).step_by(b_panel_rows.max(1)) {
            if let Some(values) = &streamed_b {
                let rows = first..k.min(first + b_panel_rows);
                let part = row_panel::<T>(values, b.dimensions, &rows);
                session.finish().await;
                session.write(&b_buffer, part.as_host().map(|bytes| bytes.as_slice()).as_slice()).await?;
                call.a = a_view.offset(0, first_row, first);
                call.b = MatrixView::new(&b_buffer, Dimensions { rows: rows.len(), ..b.dimensions });
                call.sizes[2] = rows.len();
            }
            // SAFETY: each buffer holds either just the block's matrices, or all of them, and then its view
            // is offset to the block's. The shapes were checked against each other. No other task can read C.
            unsafe { kernels.multiply(call).await? };
            call.beta = 1.0;
        }
        ResultArray::on_device(c_buffer, keep, session).await
    }
}
