//! Consecutive members' results, column by column, as a device left them.

use clotilla_core::PrecisionExt;
use std::sync::Arc;

use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::Block;

use super::{Outcome, Status};
use crate::check::Problem;
use clotilla_core::{Precision, Real};

/// Where the columns are: first those of ints, and then those of reals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) count: usize,
    /// The entries from one column to the next.
    pub(crate) stride: usize,
    /// In bytes, like the next two.
    pub(crate) reals_at: usize,
    pub(crate) end_times_at: usize,
    pub(crate) size: usize,
}

impl Geometry {
    pub(crate) fn new(problem: &Problem, count: usize) -> Self {
        // Long columns start on a cache line. Padding short ones could multiply a large result.
        let stride = if count > 1024 { count.next_multiple_of(32) } else { count };
        let reals_at = (problem.layout().int_columns() * stride * size_of::<u32>()).next_multiple_of(128);
        let column = stride * problem.precision().bytes();
        let end_times_at = reals_at + problem.end_time_column() * column;
        Self { count, stride, reals_at, end_times_at, size: end_times_at + column }
    }

    /// The bytes of one member's results.
    pub(crate) fn member_bytes(problem: &Problem) -> u64 {
        (problem.layout().int_columns() * size_of::<u32>()
            + (problem.end_time_column() + 1) * problem.precision().bytes()) as u64
    }

    /// The ints and the reals of a block.
    pub(crate) fn split<'a, T: Real>(&self, block: &'a mut Block) -> (&'a mut [u32], &'a mut [T]) {
        let (ints, reals) = block.as_mut_slice::<u8>().split_at_mut(self.reals_at);
        (bytemuck::cast_slice_mut(ints), bytemuck::cast_slice_mut(reals))
    }
}

#[derive(Debug)]
pub(crate) struct Solved {
    pub(crate) problem: Arc<Problem>,
    /// The number of the first member.
    pub(crate) first: u64,
    pub(crate) geometry: Geometry,
    /// It may end before the times reached, if every member reached the end.
    pub(crate) block: Block,
}

impl Solved {
    /// Zeros, to be [replaced](Self::replace).
    pub(crate) fn blank(problem: Arc<Problem>, first: u64, count: usize) -> Result<Self, JobError> {
        let geometry = Geometry::new(&problem, count);
        Ok(Self { problem, first, geometry, block: Block::unpooled(geometry.size)? })
    }

    /// A copy that has every column.
    pub(crate) fn duplicate(&self) -> Result<Self, JobError> {
        let (mut copy, bytes) = (
            Self::blank(self.problem.clone(), self.first, self.geometry.count)?,
            self.block.as_slice::<u8>(),
        );
        copy.block.as_mut_slice()[..bytes.len()].copy_from_slice(bytes);
        (0..self.geometry.count)
            .for_each(|slot| copy.set_real(self.problem.end_time_column(), slot, self.end_time(slot)));
        Ok(copy)
    }

    pub(crate) fn ints(&self, column: usize) -> &[u32] {
        &self.block.as_slice()[column * self.geometry.stride..][..self.geometry.count]
    }

    pub(crate) fn outcomes(&self) -> &[Outcome] {
        bytemuck::cast_slice(self.ints(0))
    }

    /// `T` must be the problem's own type.
    pub(crate) fn reals<T: Real>(&self, column: usize) -> &[T] {
        &self.block.as_slice()[self.place(column)..][..self.geometry.count]
    }

    fn place(&self, column: usize) -> usize {
        self.geometry.reals_at / self.problem.precision().bytes() + column * self.geometry.stride
    }

    pub(crate) fn real(&self, column: usize, slot: usize) -> f64 {
        match self.problem.precision() {
            Precision::F32 => self.reals::<f32>(column)[slot].into(),
            _ => self.reals::<f64>(column)[slot],
        }
    }

    fn set_real(&mut self, column: usize, slot: usize, value: f64) {
        let place = self.place(column) + slot;
        match self.problem.precision() {
            Precision::F32 => self.block.as_mut_slice()[place] = value as f32,
            _ => self.block.as_mut_slice()[place] = value,
        }
    }

    pub(crate) fn end_time(&self, slot: usize) -> f64 {
        if self.outcomes()[slot].status() == Status::Ok {
            self.problem.span[1]
        } else {
            self.real(self.problem.end_time_column(), slot)
        }
    }

    /// The numbers of the members that failed.
    pub(crate) fn failures(&self) -> impl Iterator<Item = u64> {
        failures(self.first, self.outcomes())
    }

    /// Takes the results in a `slot` from those of a second try, which may have another precision.
    pub(crate) fn replace(&mut self, slot: usize, (second, other_slot): (&Self, usize)) {
        let (layout, end_times, stride) =
            (self.problem.layout(), self.problem.end_time_column(), self.geometry.stride);
        (0..end_times).for_each(|column| self.set_real(column, slot, second.real(column, other_slot)));
        self.set_real(end_times, slot, second.end_time(other_slot));
        let (outcome, fits) = (
            second.outcomes()[other_slot],
            (0..layout.states).all(|state| self.real(state, slot).is_finite()),
        );
        let ints = self.block.as_mut_slice();
        (1..layout.int_columns())
            .for_each(|column| ints[column * stride + slot] = second.ints(column)[other_slot]);
        ints[slot] = outcome.second(if fits { outcome.status() } else { Status::NotFinite }).0;
    }
}

pub(crate) fn failures(first: u64, outcomes: &[Outcome]) -> impl Iterator<Item = u64> {
    (first..).zip(outcomes).filter(|(_, outcome)| outcome.status().is_failure()).map(|(member, _)| member)
}
