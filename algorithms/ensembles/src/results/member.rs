use clotilla_models::ModelExt;
use std::fmt;
use std::marker::PhantomData;

use super::{Solved, Status};
use crate::check::Problem;
use crate::define::Name;
use clotilla_core::Real;

/// One member's results. A name that the sweep does not have gives `None`.
#[derive(Clone, Copy)]
pub struct Member<'a, T> {
    solved: &'a Solved,
    slot: usize,
    precision: PhantomData<T>,
}

/// How often an event fired in one member, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrences<T> {
    count: u64,
    times: Option<[T; 2]>,
}

pub(super) fn position_of_state(problem: &Problem, name: &str) -> Option<usize> {
    if let Some(&(Name::State(state), _)) = problem.settings.model.equations().names.get(name) {
        Some(state)
    } else {
        None
    }
}

pub(super) fn position_of_summary(problem: &Problem, name: &str) -> Option<usize> {
    problem
        .settings
        .summaries
        .iter()
        .position(|(summary, _)| summary == name)
        .map(|summary| problem.layout().summary(summary))
}

impl<'a, T: Real> Member<'a, T> {
    pub(super) fn new(solved: &'a Solved, slot: usize) -> Self {
        Self { solved, slot, precision: PhantomData }
    }

    fn real(&self, column: usize) -> T {
        self.solved.reals(column)[self.slot]
    }

    /// Its number in the sweep, from 0.
    pub fn number(&self) -> u64 {
        self.solved.first + self.slot as u64
    }

    /// How it ended.
    pub fn status(&self) -> Status {
        self.solved.outcomes()[self.slot].status()
    }

    /// How many steps were accepted.
    pub fn steps(&self) -> u64 {
        self.solved.outcomes()[self.slot].steps()
    }

    /// Whether it failed at first, and these are the results of a [`Rescue`](crate::Rescue) that did not.
    pub fn was_rescued(&self) -> bool {
        self.solved.outcomes()[self.slot].was_rescued()
    }

    /// The time that it reached.
    pub fn end_time(&self) -> T {
        T::nearest(self.solved.end_time(self.slot))
    }

    /// Its value of a varied parameter or initial state.
    pub fn varied(&self, name: &str) -> Option<T> {
        let name = self.solved.problem.varied.iter().position(|varied| varied == name)?;
        Some(T::nearest(self.solved.problem.varied_value(name, self.number())))
    }

    /// A state at the time that it reached. After a failure, that is its last good value.
    pub fn state(&self, name: &str) -> Option<T> {
        position_of_state(&self.solved.problem, name).map(|state| self.real(state))
    }

    /// Every [`state`](Self::state), in the model's order.
    pub fn states(&self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        let member = *self;
        (0..self.solved.problem.layout().states).map(move |state| member.real(state))
    }

    /// A state at each saved time, or NaN at those that it did not reach.
    pub fn trajectory(&self, name: &str) -> Option<impl ExactSizeIterator<Item = T> + Clone + use<'a, T>> {
        let (member, problem) = (*self, &*self.solved.problem);
        let state = position_of_state(problem, name)?;
        Some(
            (0..problem.saved_times.len()).map(move |save| member.real(problem.layout().saved(save) + state)),
        )
    }

    /// A summary, over the time that it ran.
    pub fn summary(&self, name: &str) -> Option<T> {
        position_of_summary(&self.solved.problem, name).map(|column| self.real(column))
    }

    /// How often an event fired, and when.
    pub fn event(&self, name: &str) -> Option<Occurrences<T>> {
        let (problem, layout) = (&self.solved.problem, self.solved.problem.layout());
        let event = problem.settings.events.iter().position(|event| event.name == name)?;
        let count = self.solved.ints(layout.event_count(event))[self.slot].into();
        Some(Occurrences {
            count,
            times: (count > 0).then(|| [0, 1].map(|end| self.real(layout.event_first(event) + end))),
        })
    }
}

impl<T: Real> fmt::Debug for Member<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member")
            .field("number", &self.number())
            .field("status", &self.status())
            .field("steps", &self.steps())
            .field("end_time", &self.end_time())
            .field("states", &self.states().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

impl<T: Real> Occurrences<T> {
    /// How many times it fired.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// When it first fired.
    pub fn first(&self) -> Option<T> {
        self.times.map(|[first, _]| first)
    }

    /// When it last fired.
    pub fn last(&self) -> Option<T> {
        self.times.map(|[_, last]| last)
    }
}
