//! The blocks of a search for eigenpairs on an OpenCL device.

use clotilla_core::data::ResultArray;
use clotilla_core::data::csr::CsrArrays;
use clotilla_core::task::key_of;
use clotilla_core::{Precision, Real, wide_preamble};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};
use faer::Mat;

use super::blocks::{Blocks, Columns, Factor, LEFT_RESULT, RESULT};
use super::lobpcg::search;
use super::problem::{Problem, Wanted};
use super::results::Found;
use crate::opencl::PACK_BYTES;
use crate::sparse::construct::transpose;
use crate::sparse::device::{self, DeviceCsr};
use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;
use crate::sparse::jacobi_eigen::{BRIEF_ROWS, eigen};
use crate::sparse::precondition::{self, DeviceInverse};
use crate::sparse::spmm::{self, Placed};

const KERNELS: [&str; 8] = [
    "randomise",
    "subtract",
    "divide_by_rows",
    "combine",
    "dots",
    "copy_strided",
    "find_row_maxima",
    spmm::KERNELS[0],
];
/// The columns that one launch of `combine` makes.
const OUTPUTS: usize = 8;
/// The most columns on the right in one launch of `dots`, which keeps it brief.
const DOTS_COLUMNS: usize = 16;

pub(super) fn source(precision: Precision, device: &Capabilities) -> Source {
    let definitions = format!("{}#define OUTPUTS {OUTPUTS}\n", wide_preamble(device));
    let shared = [include_str!("../residual.cl"), include_str!("../columns.cl"), spmm::SOURCE].concat();
    device::source(precision, device, &[&definitions, &shared, include_str!("blocks.cl")])
}

pub(super) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    session.program(key_of(("sparse_eigen", precision)), move |device| source(precision, device)).await
}

pub(super) async fn run<T: Real>(problem: &Problem, session: &Session) -> Result<Found<T>, RunError> {
    let mut matrices = vec![problem.matrix.clone()];
    if problem.wanted == Wanted::Singular {
        let matrix = HostCsr::<T>::new(&problem.matrix, session).await?;
        matrices.push(
            session.offload(async move { transpose(&matrix).await.map(HostCsr::into_operand) }).await??,
        );
    }
    let mut blocks = DeviceBlocks::<T>::new(problem, &matrices, session).await?;
    let spectrum = search(&mut blocks, problem).await?;
    let [vectors, left] = [RESULT, LEFT_RESULT].map(|block| blocks.blocks[block].clone());
    drop(blocks);
    let vectors = ResultArray::on_device(vectors, problem.keep, session).await?;
    Ok(Found { spectrum, vectors, left: ResultArray::on_device(left, problem.keep, session).await? })
}

struct DeviceBlocks<'a, T> {
    /// The matrix, and for singular values its transpose.
    matrices: Vec<DeviceCsr<'a>>,
    row_maxima: Buffer,
    /// The task's preconditioner, and a vector for its input and for its output.
    inverse: Option<(DeviceInverse<'a, T>, [Buffer; 2])>,
    scale: f64,
    /// The length and the number of each block's columns.
    shapes: [[usize; 2]; 6],
    blocks: Vec<Buffer>,
    /// Room for the weights of `combine`.
    weights: Buffer,
    /// Room for the sums of `dots`.
    sums: Buffer,
}

impl<'a, T: Real> DeviceBlocks<'a, T> {
    async fn new(
        problem: &'a Problem,
        matrices: &[CsrArrays],
        session: &'a Session,
    ) -> Result<Self, JobError> {
        let (shapes, rows) = (problem.block_shapes(), problem.matrix.metadata.rows);
        let (most, vector) = (shapes[0][1], rows * size_of::<T>());
        let groups = DeviceCsr::max_groups(session.device()).max(most.div_ceil(4) * DOTS_COLUMNS / 4);
        let own = [
            vector.next_multiple_of(PACK_BYTES),
            most * most.next_multiple_of(OUTPUTS) * size_of::<T>(),
            groups * 16 * size_of::<f64>(),
        ];
        let sizes = own.into_iter().chain(shapes.iter().map(|[len, count]| len * count * size_of::<T>()));
        let mut needs =
            Vec::from_iter(matrices.iter().flat_map(DeviceCsr::needs).chain(sizes.map(Need::Fresh)));
        let (program, mut steps) = (program(T::PRECISION, session).await?, None);
        if let Some(inverse) = &problem.inverse {
            needs.extend([Need::Fresh(vector); 2].into_iter().chain(DeviceInverse::<T>::needs(inverse)));
            steps = Some((inverse, precondition::program(T::PRECISION, session).await?));
        }
        let mut buffers = session.reserve_all(&needs).await?;
        let matrix = |it: &CsrArrays| {
            DeviceCsr::from_buffers(
                session,
                program.clone(),
                KERNELS,
                it.metadata,
                buffers.drain(..5).collect(),
            )
        };
        let matrices = matrices.iter().map(matrix).collect::<Result<Vec<_>, _>>()?;
        let [row_maxima, weights, sums] = std::array::from_fn(|_| buffers.remove(0));
        let blocks = buffers.drain(..shapes.len()).collect();
        let inverse = steps.map(|(inverse, program)| {
            let vectors = std::array::from_fn(|_| buffers.remove(0));
            Ok((DeviceInverse::new(inverse, &program, &matrices[0], buffers)?, vectors))
        });
        let inverse = inverse.transpose()?;
        let rows = rows as u32;
        let rest = [
            Argument::value(&rows),
            Argument::Buffer(&row_maxima),
            Argument::value(&0u32),
            Argument::Buffer(&weights),
        ];
        // SAFETY: `row_maxima` is padded to whole packs. No rows are divided, so the last buffer is not written.
        unsafe { matrices[0].launch("find_row_maxima", &[&matrices[0].arguments(), &rest])? };
        Ok(Self { matrices, row_maxima, inverse, scale: problem.scale, shapes, blocks, weights, sums })
    }

    /// The buffer of `columns` and the position of their first value, if they lie in their block and have `len`
    /// values each.
    fn place(&self, columns: Columns, len: usize) -> (&Buffer, usize) {
        let [own_len, count] = self.shapes[columns.block];
        assert!(
            own_len == len && columns.first + columns.count <= count,
            "the columns do not fit their block"
        );
        (&self.blocks[columns.block], columns.first * len)
    }

    /// Launches a kernel of `blocks.cl` that takes a length, three buffers, their positions, and then `rest`.
    ///
    /// # Safety
    /// The kernel must keep within the buffers.
    unsafe fn launch(
        &self,
        kernel: &str,
        groups: usize,
        len: usize,
        places: [(&Buffer, usize); 3],
        rest: &[Argument<'_>],
    ) -> Result<(), JobError> {
        let (len, [a, b, c]) = (len as u32, places.map(|(_, first)| first as u64));
        let (buffers, first) = (places.map(|(buffer, _)| Argument::Buffer(buffer)), [a, b, c, 0]);
        // SAFETY: the caller upholds the contract.
        unsafe {
            self.matrices[0].launch_groups(
                groups,
                kernel,
                &[&[Argument::value(&len)], &buffers, &[Argument::value(&first)], rest],
            )
        }
    }

    /// The length of `columns`, and the work-groups for a pass over them.
    fn extent(&self, columns: Columns) -> (usize, usize) {
        let [len, _] = self.shapes[columns.block];
        (len, self.matrices[0].groups_for(len))
    }
}

impl<T: Real> Blocks for DeviceBlocks<'_, T> {
    async fn randomise(&mut self, to: Columns) -> Result<(), JobError> {
        let (len, groups) = self.extent(to);
        for column in to.first..to.first + to.count {
            let (buffer, first) = self.place(Columns::one(to.block, column), len);
            let (len, first, seed) = (len as u32, first as u64, column as u32 + 1);
            let arguments = [
                Argument::value(&len),
                Argument::Buffer(buffer),
                Argument::value(&first),
                Argument::value(&seed),
            ];
            // SAFETY: `place` has checked the column.
            unsafe { self.matrices[0].launch_groups(groups, "randomise", &[&arguments])? };
        }
        Ok(())
    }

    async fn multiply(&mut self, factor: Factor, from: Columns, to: Columns) -> Result<(), JobError> {
        let matrix = &self.matrices[usize::from(factor.is_transposed)];
        let placed =
            [(from, matrix.metadata.columns), (Columns { count: from.count, ..to }, matrix.metadata.rows)]
                .map(|(columns, len)| {
                    let (buffer, first) = self.place(columns, len);
                    Placed { buffer, first, strides: [1, len] }
                });
        // SAFETY: `place` has checked the columns, which are of different blocks.
        unsafe { spmm::multiply::<T>(matrix, placed, from.count, [factor.alpha, 0.0], factor.is_absolute) }
    }

    async fn dots(&mut self, left: Columns, right: Columns) -> Result<Mat<f64>, JobError> {
        let ((len, most_slabs), session) = (self.extent(left), self.matrices[0].session);
        let (mut dots, left_tiles) = (Mat::<f64>::zeros(left.count, right.count), left.count.div_ceil(4));
        for first in (0..right.count).step_by(DOTS_COLUMNS) {
            let some =
                Columns { first: right.first + first, count: DOTS_COLUMNS.min(right.count - first), ..right };
            let tiles = left_tiles * some.count.div_ceil(4);
            let groups = tiles * (DeviceCsr::max_groups(session.device()) / tiles).clamp(1, most_slabs);
            let (places, counts) = (
                [self.place(left, len), self.place(some, len), (&self.sums, 0)],
                [left.count as u32, some.count as u32],
            );
            // SAFETY: `place` has checked the columns, and `sums` has a tile for each group.
            unsafe { self.launch("dots", groups, len, places, &[Argument::value(&counts)])? };
            let sums: Vec<f64> = if session.device().supports_f64 {
                session.download(&self.sums, 0..groups * 16 * size_of::<f64>()).await?.as_slice().to_vec()
            } else {
                let sums = session.download(&self.sums, 0..groups * 16 * size_of::<f32>()).await?;
                sums.as_slice::<f32>().iter().map(|&sum| sum.into()).collect()
            };
            for (index, sum) in sums.into_iter().enumerate() {
                let tile = index / 16 % tiles;
                let (row, column) =
                    (tile % left_tiles * 4 + index / 4 % 4, tile / left_tiles * 4 + index % 4);
                if row < left.count && column < some.count {
                    dots[(row, first + column)] += sum;
                }
            }
        }
        Ok(dots)
    }

    async fn combine(&mut self, from: Columns, weights: &Mat<f64>, to: Columns) -> Result<(), JobError> {
        let (len, groups) = self.extent(from);
        let weight = |at: usize| {
            let (row, column) =
                (at / OUTPUTS % from.count, at / OUTPUTS / from.count * OUTPUTS + at % OUTPUTS);
            T::nearest(if column < to.count { weights[(row, column)] } else { 0.0 })
        };
        let tiled = Vec::from_iter((0..from.count * to.count.next_multiple_of(OUTPUTS)).map(weight));
        self.matrices[0].session.write(&self.weights, &[bytemuck::cast_slice(&tiled)]).await?;
        for first in (0..to.count).step_by(OUTPUTS) {
            let some = Columns { first: to.first + first, count: OUTPUTS.min(to.count - first), ..to };
            let places = [self.place(from, len), (&self.weights, first * from.count), self.place(some, len)];
            // SAFETY: `place` has checked the columns, and their weights have just been written.
            unsafe {
                self.launch(
                    "combine",
                    groups,
                    len,
                    places,
                    &[Argument::value(&[from.count as u32, some.count as u32])],
                )?
            };
        }
        Ok(())
    }

    async fn subtract(
        &mut self,
        from: Columns,
        factor: f64,
        other: Columns,
        to: Columns,
    ) -> Result<(), JobError> {
        let (len, groups) = self.extent(from);
        let places = [from, other, to].map(|column| self.place(Columns { count: 1, ..column }, len));
        // SAFETY: `place` has checked the columns.
        unsafe { self.launch("subtract", groups, len, places, &[Argument::value(&T::nearest(factor))]) }
    }

    async fn precondition(&mut self, from: Columns, shift: f64, to: Columns) -> Result<(), JobError> {
        let (matrix, scalars) = (&self.matrices[0], [self.scale, shift].map(T::nearest));
        let len = matrix.metadata.rows;
        let [from, to] = [from, to].map(|column| self.place(Columns { count: 1, ..column }, len));
        // SAFETY: `place` has checked the columns. They, the row maxima and the preconditioner's two vectors have a
        // value for each row, and the task checked the preconditioner's size.
        unsafe {
            let Some((inverse, [input, output])) = &self.inverse else {
                let places = [from, (&self.row_maxima, 0), to];
                return self.launch(
                    "divide_by_rows",
                    matrix.groups_for(len),
                    len,
                    places,
                    &scalars.each_ref().map(Argument::value),
                );
            };
            matrix.copy_strided(len, (from.0, [from.1, 1]), (input, [0, 1]))?;
            inverse.apply(input, output)?;
            matrix.copy_strided(len, (output, [0, 1]), (to.0, [to.1, 1]))?;
        }
        // Several applications together would keep other tasks waiting.
        matrix.session.finish().await;
        Ok(())
    }

    async fn eigen(&mut self, matrix: Mat<f64>) -> Result<(Vec<f64>, Mat<f64>), JobError> {
        if matrix.nrows() <= BRIEF_ROWS {
            Ok(eigen(matrix).await)
        } else {
            self.matrices[0].session.offload(eigen(matrix)).await
        }
    }
}
