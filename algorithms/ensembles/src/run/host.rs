//! Solving on the host device.

use clotilla_core::PrecisionExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clotilla_device_actors::{Capabilities, Host, JobError, Shape, yield_now};
use futures::future::try_join_all;

use super::{Batch, Harvest};
use crate::check::Problem;
use crate::results::{Geometry, RUNNING, Solved};
use clotilla_codegen::ir::Space;
use clotilla_codegen::ir::host::{Assembly, Lane, Machine, Members};
use clotilla_core::Precision;

/// A batch is cut into about this many pieces for each thread, which take them as they come free.
const PIECES_PER_THREAD: u64 = 4;
const PIECE_BYTES: u64 = 1 << 20;

fn widest(problem: &Problem) -> u64 {
    (Machine::<u8>::WIDEST / problem.precision().bytes()) as u64
}

pub(super) fn shape(problem: &Problem, device: &Capabilities) -> Shape {
    let fill = widest(problem) * u64::from(device.compute_units);
    // One vector's worth costs little more than its share of the widest registers.
    Shape {
        granularity: widest(problem),
        min_saturating_units: fill / 4,
        min_efficient_units: fill,
        ..Shape::default()
    }
}

pub(super) async fn solve(batch: &Batch, host: &Host) -> Result<Harvest, JobError> {
    let (count, threads, widest) = (batch.count() as u64, host.threads() as u64, widest(&batch.problem));
    let size = match count.div_ceil(threads) {
        // Narrow machines on every thread are faster than wide ones on a few.
        share if share < widest => share.next_multiple_of(widest / 8),
        share => (share / PIECES_PER_THREAD).max(1).next_multiple_of(widest),
    };
    let most = (PIECE_BYTES / Geometry::member_bytes(&batch.problem)).max(1).next_multiple_of(widest);
    let (size, next) = (size.min(most), Arc::new(AtomicU64::new(batch.members.start)));
    let worker = || {
        let (batch, host, next) = (batch.clone(), host.clone(), next.clone());
        async move {
            match batch.problem.precision() {
                Precision::F32 => work(&batch, &host, &next, size, Machine::<f32>::new).await,
                _ => work(&batch, &host, &next, size, Machine::<f64>::new).await,
            }
        }
    };
    let others: Vec<_> = (1..count.div_ceil(size).min(threads)).map(|_| host.spawn(worker())).collect();
    let mut pieces = worker().await?;
    pieces.extend(try_join_all(others).await?.into_iter().flatten());
    pieces.sort_unstable_by_key(|&(first, _)| first);
    let mut harvest = Harvest::default();
    pieces.into_iter().for_each(|(_, piece)| harvest.append(piece));
    Ok(harvest)
}

/// Solves pieces of `size` members until none is left. Gives each with its first member.
async fn work<T: Lane + clotilla_core::Real>(
    batch: &Batch,
    host: &Host,
    next: &AtomicU64,
    size: u64,
    machine: fn(&Assembly, &[T], usize) -> Machine<T>,
) -> Result<Vec<(u64, Harvest)>, JobError> {
    let (problem, assembly) = (&batch.problem, batch.problem.solver.assembly());
    let data = problem.data.as_slice::<T>();
    let mut machines = [None, None];
    let (mut pieces, mut unyielded) = (Vec::new(), 0.0);
    loop {
        let first = next.fetch_add(size, Relaxed);
        if first >= batch.members.end {
            return Ok(pieces);
        }
        let geometry = Geometry::new(problem, size.min(batch.members.end - first) as usize);
        let mut block = host.block(geometry.size)?;
        let (ints, reals) = geometry.split(&mut block);
        let mut piece =
            Piece { batch, data, first, stride: geometry.stride, ints, reals, ..Piece::of(batch) };
        let (mut pending, mut budget): (Vec<u32>, _) = ((0..geometry.count as u32).collect(), None);
        while !pending.is_empty() {
            let is_wide = Machine::<T>::is_wide(assembly, pending.len());
            let machine =
                machines[usize::from(is_wide)].get_or_insert_with(|| machine(assembly, data, pending.len()));
            piece.resumed = budget.is_some();
            piece.budget = batch.pace.budget(budget, machine.lanes(), host.slice_work());
            for slots in pending.chunks(machine.lanes()) {
                let before = piece.turns;
                piece.slots.clear();
                piece.slots.extend(slots);
                machine.run(assembly, &mut piece);
                unyielded += (piece.turns - before) as f64 / slots.len() as f64
                    * machine.lanes() as f64
                    * problem.solver.turn_work;
                if unyielded > host.slice_work() / 8.0 {
                    unyielded = 0.0;
                    yield_now().await;
                }
            }
            (pending, budget) = (std::mem::take(&mut piece.unfinished), Some(piece.budget));
        }
        let turns = piece.turns;
        batch.pace.learn(turns, geometry.count);
        pieces
            .push((first, batch.harvest(Solved { problem: problem.clone(), first, geometry, block }, turns)));
    }
}

/// Consecutive members, some of which are in a machine's lanes.
struct Piece<'a, T> {
    batch: &'a Batch,
    data: &'a [T],
    first: u64,
    stride: usize,
    ints: &'a mut [u32],
    reals: &'a mut [T],
    /// The columns of ints and of reals. Each is made when it is first stored.
    scratch: [Vec<T>; 2],
    slots: Vec<u32>,
    budget: u32,
    resumed: bool,
    unfinished: Vec<u32>,
    turns: u64,
}

impl<'a, T: Lane> Piece<'a, T> {
    fn of(batch: &'a Batch) -> Self {
        let (data, first, stride, ints, reals, scratch, slots, budget, resumed, unfinished, turns) =
            Default::default();
        Self { batch, data, first, stride, ints, reals, scratch, slots, budget, resumed, unfinished, turns }
    }

    fn fill(&self, lanes: &mut [T], value: impl Fn(usize) -> T) {
        let (used, spare) = lanes.split_at_mut(self.slots.len());
        used.iter_mut().zip(&self.slots).for_each(|(lane, &slot)| *lane = value(slot as usize));
        spare.fill(used[used.len() - 1]);
    }
}

/// The slot and the value of each lane in which `mask` holds.
fn masked<T: Lane, V>(
    slots: &[u32],
    values: impl Iterator<Item = V>,
    mask: &[T],
) -> impl Iterator<Item = (usize, V)> {
    slots
        .iter()
        .zip(values)
        .zip(mask)
        .filter(|(_, mask)| mask.holds())
        .map(|((&slot, value), _)| (slot as usize, value))
}

impl<T: Lane> Members<T> for Piece<'_, T> {
    fn words(&self) -> &[u32] {
        &self.batch.problem.words
    }

    fn data(&self) -> &[T] {
        self.data
    }

    fn budget(&self) -> usize {
        self.budget as usize
    }

    fn resumed(&self) -> bool {
        self.resumed
    }

    fn varied(&self, name: usize, lanes: &mut [T]) {
        let recipe = self.batch.problem.members.recipes[name];
        match self.batch.listed.get(name) {
            Some(values) => self.fill(lanes, |slot| T::from_f64(values[self.first as usize + slot])),
            None => self.fill(lanes, |slot| recipe.value(self.words(), self.data, self.first + slot as u64)),
        }
    }

    fn load(&self, space: Space, real: bool, column: usize, lanes: &mut [T]) {
        debug_assert_eq!(space, Space::Scratch);
        self.fill(lanes, |slot| self.scratch[usize::from(real)][column * self.stride + slot]);
    }

    fn store(&mut self, space: Space, real: bool, column: usize, lanes: &[T], mask: &[T]) {
        let (values, start) = (masked(&self.slots, lanes.iter().copied(), mask), column * self.stride);
        match (space, real) {
            (Space::Result, true) => values.for_each(|(slot, value)| self.reals[start + slot] = value),
            (Space::Result, false) => {
                values.for_each(|(slot, value)| self.ints[start + slot] = value.to_i32() as u32)
            }
            (Space::Scratch, _) => {
                let scratch = &mut self.scratch[usize::from(real)];
                scratch.resize(scratch.len().max(start + self.stride), T::default());
                values.for_each(|(slot, value)| scratch[start + slot] = value);
            }
        }
    }

    fn scatter(&mut self, space: Space, columns: &[T], lanes: &[T], mask: &[T]) {
        debug_assert_eq!(space, Space::Result);
        for (slot, (column, &value)) in masked(&self.slots, columns.iter().zip(lanes), mask) {
            self.reals[column.to_i32() as usize * self.stride + slot] = value;
        }
    }

    fn report(&mut self, statuses: &[T], turns: &[T]) {
        for ((&slot, status), turns) in self.slots.iter().zip(statuses).zip(turns) {
            self.turns += turns.to_i32() as u64;
            self.unfinished.extend((status.to_i32() == RUNNING).then_some(slot));
        }
    }
}
