//! Blocked triangular solves on an OpenCL device. Nearly all of the work goes to the matrix product kernels.

use std::ops::Range;

use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout, ResultArray};
use clotilla_core::task::key_of;
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use super::problem::SolveProblem;
use crate::dense_host::FaerReal;
use crate::direct::factorisation::Factorisation;
use crate::direct::triangle::Triangle;
use crate::gemm::{GemmCall, GemmKernels, MatrixView};
use crate::opencl::{max_group_size, program_source};

/// The largest number of rows in a block on the diagonal, which one work-group solves with.
const MAX_BLOCK_ROWS: usize = 64;

pub(super) fn source(device: &Capabilities, precision: Precision) -> Source {
    let kernels = format!("#define MAX_BLOCK_ROWS {MAX_BLOCK_ROWS}\n{}", include_str!("solve.cl"));
    program_source(precision, device, &kernels)
}

impl SolveProblem {
    /// Builds the program of `solve.cl`, and the matrix product kernels for each triangle's layout.
    pub(super) async fn kernels<'a>(
        &self,
        session: &'a Session,
    ) -> Result<(Program, Vec<GemmKernels<'a>>), JobError> {
        let (precision, mut gemm) = (self.precision, Vec::new());
        let program =
            session.program(key_of(("solve", precision)), move |device| source(device, precision)).await?;
        for &triangle in &self.factors.substitutions.triangles {
            gemm.push(
                GemmKernels::new(
                    session,
                    precision,
                    [self.dimensions_for(triangle).layout, Layout::RowMajor],
                )
                .await?,
            );
        }
        Ok((program, gemm))
    }

    pub(super) async fn run_on_device<T: FaerReal>(
        &self,
        session: &Session,
    ) -> Result<ResultArray<T>, JobError> {
        let (Factorisation { values, pivots, substitutions, .. }, (program, gemm)) =
            (&self.factors, self.kernels(session).await?);
        let (solutions, pivots_need) =
            (Need::Fresh(self.b.size()), pivots.as_ref().map_or(Need::Fresh(0), Need::Read));
        let [square, pivots_buffer, b, x] =
            session.reserve([Need::Read(values), pivots_need, Need::Update(&self.b), solutions]).await?;
        if b.bytes() == 0 {
            return ResultArray::on_device(b, self.keep, session).await;
        }
        let (argument, row_major) =
            (self.dimensions, Dimensions { layout: Layout::RowMajor, ..self.dimensions });
        let permute_rows = |buffers: [&Buffer; 2], [from, to]: [Dimensions; 2], permutation: i32| {
            let sizes = [[argument.rows, argument.columns], from.strides(), to.strides()]
                .map(|pair| pair.map(|size| size as u64));
            let permutation = if pivots.is_some() { permutation } else { 0 };
            let mut arguments = [buffers[0], buffers[1], &pivots_buffer].map(Argument::Buffer).to_vec();
            arguments.push(Argument::value(&permutation));
            arguments.extend(sizes.as_flattened().iter().map(Argument::value));
            let request = Request::guarded((argument.rows * argument.columns).min(1 << 24), 128);
            // SAFETY: both buffers have `rows × columns` values. The pivots are read only if there are
            // any, and they are a permutation of the rows.
            unsafe { session.launch(&program, "permute_rows", &request, &arguments) }
        };
        permute_rows([&b, &x], [argument, row_major], i32::from(!substitutions.pivots_last))?;
        for (&triangle, gemm) in substitutions.triangles.iter().zip(&gemm) {
            self.substitute(triangle, [&square, &x], &program, gemm, session).await?;
        }
        permute_rows([&x, &b], [row_major, argument], -i32::from(substitutions.pivots_last))?;
        ResultArray::on_device(b, self.keep, session).await
    }

    /// Replaces the row-major `x` by its solution with `triangle` of `square`.
    ///
    /// It goes along the diagonal a block at a time: downwards for a lower triangle, and upwards for an upper
    /// one. After block number `i`, let `2ᶻ` be the largest power of two that divides `i`. One matrix product
    /// then subtracts the last `2ᶻ` blocks' contribution from the next `2ᶻ` blocks. That is the order of the
    /// recursion by halves, in which nearly all the work is in large products.
    async fn substitute(
        &self,
        triangle: Triangle,
        [square, x]: [&Buffer; 2],
        program: &Program,
        gemm: &GemmKernels<'_>,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows: order, columns: count, .. }, square_dimensions) =
            (self.dimensions, self.dimensions_for(triangle));
        let block = max_group_size(session, program, "substitute")?.min(MAX_BLOCK_ROWS);
        let groups = count.min(session.device().compute_units as usize * 16);
        let request = Request {
            items: [groups * block, 1, 1],
            dimensions: 1,
            group: Group::Exactly([block, 1, 1]),
            guards_tail: false,
        };
        let x_view = MatrixView::new(x, Dimensions { layout: Layout::RowMajor, ..self.dimensions });
        // Ranges count rows in the order in which they are solved, so from the bottom for an upper triangle.
        let lowest_row = |rows: &Range<usize>| if triangle.lower { rows.start } else { order - rows.end };
        for (number, start) in (1_usize..).zip((0..order).step_by(block)) {
            let (end, [row_stride, column_stride]) = (order.min(start + block), square_dimensions.strides());
            let (first, direction) = if triangle.lower { (start, 1) } else { (order - 1 - start, -1) };
            let sizes = [row_stride as i64, column_stride as i64, first as i64, direction, count as i64];
            let flags = [(end - start) as i32, triangle.unit_diagonal.into()];
            let arguments = [
                &[square, x].map(Argument::Buffer)[..],
                &sizes.each_ref().map(Argument::value),
                &flags.each_ref().map(Argument::value),
            ];
            // SAFETY: the kernel touches only these `end - start` rows of `x` and of `square`, which have
            // `order` rows. A group has a work-item for each row, and is no larger than the kernel's arrays.
            unsafe { session.launch(program, "substitute", &request, &arguments.concat())? };
            if end == order {
                break;
            }
            let span = block << number.trailing_zeros();
            let (solved, next) = (end - span..end, end..order.min(end + span));
            let update = GemmCall {
                a: MatrixView::new(square, square_dimensions).offset(
                    0,
                    lowest_row(&next),
                    lowest_row(&solved),
                ),
                b: x_view.offset(0, lowest_row(&solved), 0),
                c: x_view.offset(0, lowest_row(&next), 0),
                count: 1,
                sizes: [next.len(), count, span],
                alpha: -1.0,
                beta: 1.0,
                first_diagonal: None,
            };
            // SAFETY: `solved` and `next` are disjoint and inside `0..order`, and `gemm` was built for this
            // triangle's layout.
            unsafe { gemm.multiply(update).await? };
            if number.is_multiple_of(32) {
                session.finish().await;
            }
        }
        Ok(())
    }
}
