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
    let epsilon = if precision == Precision::F32 { "FLT_EPSILON" } else { "DBL_EPSILON" };
    let macros = format!(
        "#define EPSILON {epsilon}\n#define MAX_BLOCK_ENTRIES {MAX_BLOCK_ENTRIES}\n\
         #define PAGE_BITS {PAGE_BITS}\n"
    );
    let all_kernels = [&macros, include_str!("spmv.cl"), &kernels.concat()].concat();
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
        let (metadata, device) = (matrix.metadata, session.device());
        let mut group = if device.kind.is_cpu() { 1 } else { MAX_GROUP_SIZE };
        for kernel in kernels.into_iter().chain(["sum_segments"]) {
            group = group.min(max_group_size(session, &program, kernel)?);
        }
        let groups = metadata.blocks.max(metadata.segments).clamp(1, Self::max_groups(device));

        let segments = Need::Fresh(metadata.segments * size_of::<f64>());
        let all: Vec<_> =
            matrix.arrays.iter().map(Need::Read).chain([segments]).chain(needs.iter().copied()).collect();
        let mut buffers = session.reserve_all(&all).await?;
        let others = buffers.split_off(all.len() - needs.len());
        let counts = [metadata.blocks as u32, metadata.segments as u32];
        Ok((Self { session, metadata, groups, program, group, buffers, counts }, others))
    }

    /// The matrix with the same pattern and these other `values`, of which there must be one for each entry.
    pub(super) fn with_values(&self, values: Buffer) -> Self {
        let mut matrix = self.clone();
        matrix.buffers[0] = values;
        matrix
    }

    /// The arguments for a kernel's `MATRIX` parameters.
    pub(super) fn arguments(&self) -> [Argument<'_>; 6] {
        std::array::from_fn(|index| {
            self.buffers.get(index).map_or(Argument::value(&self.counts), Argument::Buffer)
        })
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
        let (items, group) = ([self.groups * self.group, 1, 1], Group::Exactly([self.group, 1, 1]));
        let request = Request { items, dimensions: 1, group, guards_tail: false };
        // SAFETY: the caller upholds the contract. The group size is a power of two that fits the local
        // arrays.
        unsafe { self.session.launch(&self.program, kernel, &request, &arguments.concat()) }
    }
}
