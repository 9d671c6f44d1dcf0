//! Launching kernels over a sparse matrix on an OpenCL device.

use clotilla_core::Precision;
use clotilla_core::data::csr::row_blocks::{MAX_BLOCK_ENTRIES, PAGE_BITS};
use clotilla_core::data::csr::{CsrArrays, CsrMetadata};
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use crate::opencl::{MAX_GROUP_SIZE, max_group_size, program_source};

/// Few enough work-groups for a GPU to hold them all at once, so that none starts when the others are ending.
const GROUPS_PER_COMPUTE_UNIT: usize = 4;
/// The registers that a work-item can have on an NVIDIA card with [`GROUPS_PER_COMPUTE_UNIT`] groups. Unless
/// it is told this, the compiler uses fewer, and no longer issues all of a block's loads at once.
const MAX_REGISTERS: usize = 64;

/// A program of `spmv.cl` and then `kernels`, after the definitions that they expect.
pub(super) fn source(precision: Precision, device: &Capabilities, kernels: &[&str]) -> Source {
    source_with("", precision, device, kernels)
}

/// As [`source`], with more `definitions` before `spmv.cl`.
pub(super) fn source_with(
    definitions: &str,
    precision: Precision,
    device: &Capabilities,
    kernels: &[&str],
) -> Source {
    let epsilon = if precision == Precision::F32 { "FLT_EPSILON" } else { "DBL_EPSILON" };
    let macros = format!(
        "#define EPSILON {epsilon}\n#define MAX_BLOCK_ENTRIES {MAX_BLOCK_ENTRIES}\n\
         #define PAGE_BITS {PAGE_BITS}\n"
    );
    let all_kernels = [&macros, definitions, include_str!("spmv.cl"), &kernels.concat()].concat();
    let text = program_source(precision, device, &all_kernels).text;
    // `-w`, since PoCL prints a line on standard error for any warning, such as of a loop that it did not
    // unroll.
    let options = if device.ptx { format!("-w -cl-nv-maxrregcount={MAX_REGISTERS}") } else { "-w".into() };
    Source { text, options }
}

/// A sparse matrix in a device's memory, and the launch size that every kernel over it uses.
#[derive(Clone)]
pub(super) struct DeviceCsr<'a> {
    pub(super) session: &'a Session,
    pub(super) metadata: CsrMetadata,
    /// The number of work-groups in a launch.
    pub(super) groups: usize,
    program: Program,
    /// The number of work-items in a work-group.
    group: usize,
    /// The matrix's four arrays, and then room for the sum of each segment of its long rows.
    buffers: Vec<Buffer>,
    /// The numbers of row blocks and of segments.
    counts: [u32; 2],
    /// For one part of a partitioned matrix, its ghosts and the number of its own columns.
    ghosts: Option<(Buffer, u32)>,
}

impl<'a> DeviceCsr<'a> {
    /// The largest number of work-groups in a launch on `device`.
    pub(super) fn max_groups(device: &Capabilities) -> usize {
        device.compute_units.max(1) as usize * GROUPS_PER_COMPUTE_UNIT
    }

    /// Reserves device memory for the matrix together with `needs`, and returns the buffers of `needs`.
    /// `kernels` names the kernels of `program` that will be launched, which limit the work-group size.
    pub(super) async fn new(
        session: &'a Session,
        program: Program,
        kernels: impl IntoIterator<Item = &str>,
        matrix: &CsrArrays,
        needs: &[Need<'_>],
    ) -> Result<(Self, Vec<Buffer>), JobError> {
        let own = Self::needs(matrix);
        let mut buffers = session.reserve_all(&[&own, needs].concat()).await?;
        let others = buffers.split_off(own.len());
        Ok((Self::from_buffers(session, program, kernels, matrix.metadata, buffers)?, others))
    }

    /// The buffers that `matrix` needs.
    pub(super) fn needs(matrix: &CsrArrays) -> [Need<'_>; 5] {
        let segments = Need::Fresh(matrix.metadata.segments * size_of::<f64>());
        std::array::from_fn(|index| matrix.arrays.get(index).map_or(segments, Need::Read))
    }

    /// As [`new`](Self::new), with the `buffers` of [`needs`](Self::needs) reserved already.
    pub(super) fn from_buffers<'k>(
        session: &'a Session,
        program: Program,
        kernels: impl IntoIterator<Item = &'k str>,
        metadata: CsrMetadata,
        buffers: Vec<Buffer>,
    ) -> Result<Self, JobError> {
        let device = session.device();
        let mut group = if device.kind.is_cpu() { 1 } else { MAX_GROUP_SIZE };
        for kernel in kernels.into_iter().chain(["sum_segments"]) {
            group = group.min(max_group_size(session, &program, kernel)?);
        }
        let groups = metadata.blocks.max(metadata.segments).clamp(1, Self::max_groups(device));
        let counts = [metadata.blocks as u32, metadata.segments as u32];
        Ok(Self { session, metadata, groups, program, group, buffers, counts, ghosts: None })
    }

    /// The same matrix as one part of a partitioned one, whose columns from `own_columns` on are in `ghosts`.
    /// Its program must define `PARTITIONED`.
    pub(super) fn with_ghosts(self, ghosts: Buffer, own_columns: usize) -> Self {
        Self { ghosts: Some((ghosts, own_columns as u32)), ..self }
    }

    /// The matrix with the same pattern and these other `values`, of which there must be one for each entry.
    pub(super) fn with_values(&self, values: Buffer) -> Self {
        let mut matrix = self.clone();
        matrix.buffers[0] = values;
        matrix
    }

    /// The arguments for a kernel's `MATRIX` parameters.
    pub(super) fn arguments(&self) -> Vec<Argument<'_>> {
        let ghosts =
            self.ghosts.iter().flat_map(|(ghosts, own)| [Argument::Buffer(ghosts), Argument::value(own)]);
        self.buffers
            .iter()
            .map(Argument::Buffer)
            .chain([Argument::value(&self.counts)])
            .chain(ghosts)
            .collect()
    }

    /// Enqueues the products of the long rows' segments with `x`. It must precede every product with `x`.
    ///
    /// # Safety
    /// `x` must have a value for each column.
    pub(super) unsafe fn sum_long_rows(&self, x: &Buffer) -> Result<(), JobError> {
        if self.metadata.segments == 0 {
            return Ok(());
        }
        // SAFETY: the column indices were checked against the matrix's shape, and the row blocks built from
        // them.
        unsafe { self.launch("sum_segments", &[&self.arguments(), &[Argument::Buffer(x)]]) }
    }

    /// Launches `kernel` with these lists of arguments, one after another.
    ///
    /// # Safety
    /// As for [`Session::launch`], with any number of groups.
    pub(super) unsafe fn launch(&self, kernel: &str, arguments: &[&[Argument<'_>]]) -> Result<(), JobError> {
        // SAFETY: the caller upholds the contract.
        unsafe { self.launch_groups(self.groups, kernel, arguments) }
    }

    /// As [`launch`](Self::launch), with this number of work-groups.
    ///
    /// # Safety
    /// As for [`Session::launch`].
    pub(super) unsafe fn launch_groups(
        &self,
        groups: usize,
        kernel: &str,
        arguments: &[&[Argument<'_>]],
    ) -> Result<(), JobError> {
        let (items, group) = ([groups * self.group, 1, 1], Group::Exactly([self.group, 1, 1]));
        let request = Request { items, dimensions: 1, group, guards_tail: false };
        // SAFETY: the caller upholds the contract. The group size is a power of two that fits the local
        // arrays.
        unsafe { self.session.launch(&self.program, kernel, &request, &arguments.concat()) }
    }

    /// The number of work-groups for a kernel that has a work-item for each of `items`.
    pub(super) fn groups_for(&self, items: usize) -> usize {
        items.div_ceil(self.group).clamp(1, Self::max_groups(self.session.device()))
    }

    /// Copies `count` values between two buffers, in each of which they have a first position and a stride. The
    /// program must have `columns.cl`.
    ///
    /// # Safety
    /// The positions must be within the buffers, which must differ.
    pub(super) unsafe fn copy_strided(
        &self,
        count: usize,
        (from, source): (&Buffer, [usize; 2]),
        (to, target): (&Buffer, [usize; 2]),
    ) -> Result<(), JobError> {
        let (len, [source, target]) = (count as u32, [source, target].map(|pair| pair.map(|at| at as u64)));
        let arguments = [
            Argument::value(&len),
            Argument::Buffer(from),
            Argument::value(&source),
            Argument::Buffer(to),
            Argument::value(&target),
        ];
        // SAFETY: the caller upholds the contract.
        unsafe { self.launch_groups(self.groups_for(count), "copy_strided", &[&arguments]) }
    }
}
