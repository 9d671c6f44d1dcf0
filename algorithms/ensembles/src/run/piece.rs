//! The host's implementation of a solver's interface.

use clotilla_codegen::ir::host::{Environment, Lane};
use clotilla_core::Real;

use super::SweepPart;
use crate::layout::{Argument, BlockLayout, Buffer, RUNNING, Reals};
use crate::members::value;

/// The members that one thread solves into one block, some of which are in a machine's lanes.
pub(super) struct Piece<'a, T> {
    part: &'a SweepPart,
    data: &'a [T],
    /// The index in `part` of the member at position 0.
    first: u64,
    /// If members have dose records, the origin of those at each position, and their reals.
    records: Option<(Vec<u32>, Reals)>,
    /// The entries from one column to the next.
    stride: usize,
    int_results: &'a mut [u32],
    real_results: &'a mut [T],
    /// The checkpoint's columns of ints, and its columns of reals. Each is made when it is first stored.
    checkpoint: [Vec<T>; 2],
    /// The log of the member at each position, as far as any has one.
    pub(super) logs: Vec<Vec<f64>>,
    /// The position of the member in each lane. Any further lanes repeat the last, and store nothing.
    pub(super) positions: Vec<u32>,
    pub(super) budget: u32,
    pub(super) resumed: bool,
    /// The positions of the members that have used up their budget and must continue.
    pub(super) unfinished: Vec<u32>,
    /// The attempts at a step so far, of all members.
    pub(super) attempts: u64,
}

impl<'a, T: Lane + Real> Piece<'a, T> {
    /// The members of `part` from the index `first`, whose results go to `block`.
    pub(super) fn new(part: &'a SweepPart, first: u64, layout: BlockLayout, block: &'a mut [u8]) -> Self {
        let (data, stride, (int_results, real_results)) =
            (part.problem.data.as_slice(), layout.stride, layout.split(block));
        let (checkpoint, positions, budget, resumed, unfinished, attempts) = Default::default();
        let records = part.pack_records(first..first + layout.count as u64);
        let reals = records.as_ref().map(|records| records.reals());
        Self {
            part,
            data,
            first,
            records: records.zip(reals).map(|(records, reals)| (records.origins, reals)),
            stride,
            int_results,
            real_results,
            checkpoint,
            logs: Vec::new(),
            positions,
            budget,
            resumed,
            unfinished,
            attempts,
        }
    }
}

impl<T: Lane + Real> Piece<'_, T> {
    /// Sets each lane to the `value` at its member's position.
    fn fill(&self, lanes: &mut [T], value: impl Fn(usize) -> T) {
        let (used, spare) = lanes.split_at_mut(self.positions.len());
        used.iter_mut().zip(&self.positions).for_each(|(lane, &position)| *lane = value(position as usize));
        spare.fill(used[used.len() - 1]);
    }

    fn load_varied(&self, name: usize, lanes: &mut [T]) {
        let (rules, index) = (&self.part.problem.members.rules, |position| self.first + position as u64);
        match self.part.listed.get(name) {
            Some(values) => self
                .fill(lanes, |position| T::from_f64(values[(index(position) / rules[name].period) as usize])),
            None => self.fill(lanes, |position| {
                value(rules, name, self.words(), self.data, self.part.number(index(position)))
            }),
        }
    }
}

/// The position and the value of each lane in which `mask` holds.
fn masked<T: Lane, V>(
    positions: &[u32],
    values: impl Iterator<Item = V>,
    mask: &[T],
) -> impl Iterator<Item = (usize, V)> {
    let lanes = positions.iter().zip(values).zip(mask);
    lanes.filter(|(_, mask)| mask.holds()).map(|((&position, value), _)| (position as usize, value))
}

impl<T: Lane + Real> Environment<T> for Piece<'_, T> {
    fn words(&self) -> &[u32] {
        &self.part.problem.words
    }

    fn data(&self) -> &[T] {
        self.data
    }

    fn argument(&self, argument: usize) -> usize {
        if argument == Argument::Budget as usize { self.budget as usize } else { self.resumed.into() }
    }

    fn load(&self, buffer: usize, column: usize, lanes: &mut [T]) {
        match Buffer::ALL[buffer] {
            Buffer::Varied => self.load_varied(column, lanes),
            Buffer::Member => self.fill(lanes, |position| {
                T::of_u32((self.part.number(self.first + position as u64) >> (32 * column)) as u32)
            }),
            buffer => {
                let checkpoint = &self.checkpoint[usize::from(buffer == Buffer::RealCheckpoint)];
                self.fill(lanes, |position| checkpoint[column * self.stride + position]);
            }
        }
    }

    fn gather(&self, buffer: usize, columns: &[T], lanes: &mut [T]) {
        debug_assert_eq!(Buffer::ALL[buffer], Buffer::Records);
        let Some((origins, reals)) = &self.records else { return };
        let (reals, (used, spare)) = (reals.as_slice::<T>(), lanes.split_at_mut(self.positions.len()));
        for ((lane, column), &position) in used.iter_mut().zip(columns).zip(&self.positions) {
            *lane = reals[origins[position as usize].wrapping_add_signed(column.to_i32()) as usize];
        }
        spare.fill(used[used.len() - 1]);
    }

    fn store(&mut self, buffer: usize, column: usize, lanes: &[T], mask: &[T]) {
        let (values, start) = (masked(&self.positions, lanes.iter().copied(), mask), column * self.stride);
        match Buffer::ALL[buffer] {
            Buffer::RealResults => values.for_each(|(at, value)| self.real_results[start + at] = value),
            Buffer::IntResults => {
                values.for_each(|(at, value)| self.int_results[start + at] = value.to_u32())
            }
            buffer @ (Buffer::RealCheckpoint | Buffer::IntCheckpoint) => {
                let checkpoint = &mut self.checkpoint[usize::from(buffer == Buffer::RealCheckpoint)];
                checkpoint.resize(checkpoint.len().max(start + self.stride), T::default());
                values.for_each(|(at, value)| checkpoint[start + at] = value);
            }
            Buffer::Status => {
                let running = values.filter(|(_, status)| status.to_i32() == RUNNING);
                self.unfinished.extend(running.map(|(position, _)| position as u32));
            }
            Buffer::Work => {
                self.attempts += values.map(|(_, attempts)| u64::from(attempts.to_u32())).sum::<u64>()
            }
            Buffer::Varied | Buffer::Records | Buffer::Member => {
                unreachable!("a member's inputs are only loaded")
            }
            Buffer::Log => unreachable!("each member has its own column of the log"),
        }
    }

    fn scatter(&mut self, buffer: usize, columns: &[T], lanes: &[T], mask: &[T]) {
        if let (Buffer::Log, Some(layout)) = (Buffer::ALL[buffer], self.part.problem.solver.log()) {
            self.logs.resize(self.stride, Vec::new());
            for (position, (column, &value)) in masked(&self.positions, columns.iter().zip(lanes), mask) {
                let (log, column) = (&mut self.logs[position], column.to_i32() as usize);
                log.resize(log.len().max((column + 1).next_multiple_of(layout.width)), f64::NAN);
                log[column] = value.into();
            }
            return;
        }
        debug_assert_eq!(Buffer::ALL[buffer], Buffer::RealResults);
        for (position, (column, &value)) in masked(&self.positions, columns.iter().zip(lanes), mask) {
            self.real_results[column.to_i32() as usize * self.stride + position] = value;
        }
    }
}
