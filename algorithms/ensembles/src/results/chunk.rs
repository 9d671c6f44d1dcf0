use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::member::{position_of_state, position_of_summary};
use super::{Member, Members, Solved, Statistics, Status};
use crate::Schema;
use crate::check::Content;
use clotilla_core::Real;

/// The results of consecutive members, by column. Clones and slices share its memory.
#[derive(Clone)]
pub struct Chunk<T> {
    solved: Arc<Solved>,
    slots: Range<usize>,
    schema: Schema,
    precision: PhantomData<T>,
}

/// The rows of one [`Column`](crate::Column). No release will add a kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<T> {
    /// Members' numbers, or counts.
    Integer(Vec<u64>),
    /// NaN stands for an absent value.
    Real(Vec<T>),
    /// How the members ended.
    Status(Vec<Status>),
}

impl<T: Real> Chunk<T> {
    pub(crate) fn new(solved: Arc<Solved>) -> Self {
        Self {
            slots: 0..solved.geometry.count,
            schema: Schema(solved.problem.clone()),
            solved,
            precision: PhantomData,
        }
    }

    /// The numbers of its members.
    pub fn members(&self) -> Range<u64> {
        self.solved.first + self.slots.start as u64..self.solved.first + self.slots.end as u64
    }

    /// How many members it has.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// What its columns are.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The members with these numbers, if it has them all.
    pub fn slice(&self, members: Range<u64>) -> Option<Self> {
        let (own, slot) = (self.members(), |member| (member - self.solved.first) as usize);
        let is_inside = own.start <= members.start && members.start <= members.end && members.end <= own.end;
        is_inside.then(|| Self { slots: slot(members.start)..slot(members.end), ..self.clone() })
    }

    /// The member with this number, if it has that one.
    pub fn member(&self, number: u64) -> Option<Member<'_, T>> {
        self.members()
            .contains(&number)
            .then(|| Member::new(&self.solved, (number - self.solved.first) as usize))
    }

    /// Its members, in order.
    pub fn iter(&self) -> Members<'_, T> {
        Members::new(std::slice::from_ref(self))
    }

    /// A state where each member ended, with no copy.
    pub fn state(&self, name: &str) -> Option<&[T]> {
        position_of_state(&self.solved.problem, name).map(|state| self.reals(state))
    }

    /// Each member's value of a summary, with no copy.
    pub fn summary(&self, name: &str) -> Option<&[T]> {
        position_of_summary(&self.solved.problem, name).map(|column| self.reals(column))
    }

    /// The statistics of its members.
    pub fn statistics(&self) -> Statistics {
        Statistics::of(&self.solved, self.slots.clone(), None)
    }

    /// The column at this index among [`Schema::columns`], with a row for each member and saved time.
    pub fn column(&self, index: usize) -> Option<Values<T>> {
        let (solved, problem) = (&*self.solved, &*self.solved.problem);
        let (layout, times, outcomes) = (problem.layout(), &problem.saved_times, solved.outcomes());
        let stored = |column| {
            let values = solved.reals(column);
            Values::Real(self.repeated(|slot| values[slot]))
        };
        Some(match problem.columns.get(index)?.content {
            Content::Time if !times.is_empty() => Values::Real(self.rows(|_, save| T::nearest(times[save]))),
            Content::State(state) if !times.is_empty() => {
                let columns: Vec<&[T]> =
                    (0..times.len()).map(|save| solved.reals(layout.saved(save) + state)).collect();
                Values::Real(self.rows(|slot, save| columns[save][slot]))
            }
            Content::Member => Values::Integer(self.repeated(|slot| solved.first + slot as u64)),
            Content::Varied(name) => Values::Real(
                self.repeated(|slot| T::nearest(problem.varied_value(name, solved.first + slot as u64))),
            ),
            Content::Time | Content::EndTime => {
                Values::Real(self.repeated(|slot| T::nearest(solved.end_time(slot))))
            }
            Content::State(state) => stored(state),
            Content::Summary(summary) => stored(layout.summary(summary)),
            Content::EventCount(event) => {
                let counts = solved.ints(layout.event_count(event));
                Values::Integer(self.repeated(|slot| counts[slot].into()))
            }
            Content::EventFirst(event) => stored(layout.event_first(event)),
            Content::EventLast(event) => stored(layout.event_first(event) + 1),
            Content::Status => Values::Status(self.repeated(|slot| outcomes[slot].status())),
            Content::Steps => Values::Integer(self.repeated(|slot| outcomes[slot].steps())),
        })
    }

    fn reals(&self, column: usize) -> &[T] {
        &self.solved.reals(column)[self.slots.clone()]
    }

    /// A value for each slot and saved time.
    fn rows<V>(&self, value: impl Fn(usize, usize) -> V) -> Vec<V> {
        let saves = self.solved.problem.saved_times.len();
        let mut rows = Vec::with_capacity(self.len() * saves);
        self.slots.clone().for_each(|slot| rows.extend((0..saves).map(|save| value(slot, save))));
        rows
    }

    /// A value for each slot, on each of its rows.
    fn repeated<V: Clone>(&self, value: impl Fn(usize) -> V) -> Vec<V> {
        let values = self.slots.clone().map(value);
        match self.solved.problem.saved_times.len() {
            0 | 1 => values.collect(),
            saves => values.flat_map(|value| std::iter::repeat_n(value, saves)).collect(),
        }
    }
}

impl<T: Real> fmt::Debug for Chunk<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("members", &self.members()).finish_non_exhaustive()
    }
}
