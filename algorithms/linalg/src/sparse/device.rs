//! Launching kernels over a sparse matrix on an OpenCL device.

use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use crate::{MOST_IN_GROUP, group_size, source_in};
use clotilla_core::Precision;
use clotilla_core::data::csr::{Csr, Outline};
use clotilla_core::data::schedule::{PAGE_BITS, TILE};

/// Few enough for a GPU to hold them all at once, so that none starts when the others are ending.
const GROUPS_PER_UNIT: usize = 4;
/// What a work-item can have with that many groups on an NVIDIA card. Left alone, the compiler uses
/// fewer, and no longer begins all of a block's loads at once.
const REGISTERS: usize = 64;

/// `spmv.cl` and then `kernels`, after the definitions that they expect.
pub(super) fn source(precision: Precision, device: &Capabilities, kernels: &[&str]) -> Source {
    let epsilon = if precision == Precision::F32 { "FLT_EPSILON" } else { "DBL_EPSILON" };
    let macros = format!("#define EPSILON {epsilon}\n#define TILE {TILE}\n#define PAGE_BITS {PAGE_BITS}\n");
    let own = [&macros, include_str!("spmv.cl"), &kernels.concat()].concat();
    let text = source_in(precision, device, &own).text;
    // PoCL prints a line on standard error for any warning, such as of a loop that it did not unroll.
    let options = if device.ptx { format!("-w -cl-nv-maxrregcount={REGISTERS}") } else { "-w".into() };
    Source { text, options }
}

/// A sparse matrix in a device's memory, and the one size of every launch over it.
pub(super) struct OnDevice<'a> {
    pub(super) session: &'a Session,
    pub(super) outline: Outline,
    pub(super) groups: usize,
    program: Program,
    group: usize,
    /// The matrix's arrays, and the sums of its long rows' pieces.
    buffers: Vec<Buffer>,
    /// Its blocks and its pieces.
    counts: [u32; 2],
}

impl<'a> OnDevice<'a> {
    /// The most groups in a launch.
    pub(super) fn most_groups(device: &Capabilities) -> usize {
        device.compute_units.max(1) as usize * GROUPS_PER_UNIT
    }

    /// Reserves the matrix together with `needs`, whose buffers it returns. `kernels` are those of
    /// `program` that will be launched.
    pub(super) async fn new(
        session: &'a Session,
        program: Program,
        kernels: impl IntoIterator<Item = &str>,
        matrix: &Csr,
        needs: &[Need<'_>],
    ) -> Result<(Self, Vec<Buffer>), JobError> {
        let (outline, device) = (matrix.outline, session.device());
        let mut group = if device.kind.is_cpu() { 1 } else { MOST_IN_GROUP };
        for kernel in kernels.into_iter().chain(["sum_pieces"]) {
            group = group.min(group_size(session, &program, kernel)?);
        }
        let groups = outline.blocks.max(outline.pieces).clamp(1, Self::most_groups(device));

        let pieces = Need::Fresh(outline.pieces * size_of::<f64>());
        let all: Vec<_> =
            matrix.arrays.iter().map(Need::Read).chain([pieces]).chain(needs.iter().copied()).collect();
        let mut buffers = session.reserve_all(&all).await?;
        let others = buffers.split_off(all.len() - needs.len());
        let counts = [outline.blocks as u32, outline.pieces as u32];
        Ok((Self { session, outline, groups, program, group, buffers, counts }, others))
    }

    /// The kernels' `MATRIX` parameters.
    pub(super) fn arguments(&self) -> [Argument<'_>; 6] {
        std::array::from_fn(|at| self.buffers.get(at).map_or(Argument::value(&self.counts), Argument::Buffer))
    }

    /// Enqueues what must come before a kernel multiplies `x`.
    ///
    /// # Safety
    /// `x` must have a value for each column.
    pub(super) unsafe fn before_product(&self, x: &Buffer) -> Result<(), JobError> {
        if self.outline.pieces == 0 {
            return Ok(());
        }
        // SAFETY: the schedule and the indices were checked against the matrix's shape.
        unsafe { self.launch("sum_pieces", &[&self.arguments(), &[Argument::Buffer(x)]]) }
    }

    /// # Safety
    /// As for [`Session::launch`], with any number of groups.
    pub(super) unsafe fn launch(&self, kernel: &str, arguments: &[&[Argument<'_>]]) -> Result<(), JobError> {
        let (items, group) = ([self.groups * self.group, 1, 1], Group::Exactly([self.group, 1, 1]));
        let request = Request { items, dimensions: 1, group, guards_tail: false };
        // SAFETY: passed on. The group is a power of two that fits the local arrays.
        unsafe { self.session.launch(&self.program, kernel, &request, &arguments.concat()) }
    }
}
