//! One member's results.

use std::fmt;
use std::marker::PhantomData;

use clotilla_core::Real;
use clotilla_input::compact;
use clotilla_models::ModelExt;

use super::{Firing, ResultBlock};
use crate::Status;
use crate::check::gradient_name;
use crate::layout::{RealColumn, Slot};

/// One member's results. A name that the sweep does not have gives `None`.
#[derive(Clone, Copy)]
pub struct Member<'a, T> {
    results: &'a ResultBlock,
    /// The member's place in the block.
    position: usize,
    precision: PhantomData<T>,
}

/// How often an event fired in one member, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrences<T> {
    count: u64,
    /// The first and the last time, if it fired.
    times: Option<[T; 2]>,
}

impl<'a, T: Real> Member<'a, T> {
    pub(crate) fn new(results: &'a ResultBlock, position: usize) -> Self {
        Self { results, position, precision: PhantomData }
    }

    fn real(&self, column: Slot<RealColumn>) -> T {
        self.results.reals(column)[self.position]
    }

    /// The written state or value at this place, at the saved time with this number.
    pub(crate) fn saved(&self, save: usize, written: usize) -> T {
        self.real(self.results.problem.layout().saved_states(save).at(written))
    }

    /// Its number in the sweep, from 0.
    pub fn number(&self) -> u64 {
        self.results.first + self.position as u64
    }

    /// How it ended.
    pub fn status(&self) -> Status {
        self.results.outcomes()[self.position].status()
    }

    /// How many steps were accepted.
    pub fn steps(&self) -> u64 {
        self.results.outcomes()[self.position].steps()
    }

    /// Whether it failed at first, and these are the results of a [`Rescue`](crate::Rescue) that did not.
    pub fn was_rescued(&self) -> bool {
        self.results.outcomes()[self.position].was_rescued()
    }

    /// The time that it reached.
    pub fn end_time(&self) -> T {
        T::nearest(self.results.end_time(self.position))
    }

    /// Its value of a varied parameter or initial state.
    pub fn varied(&self, name: &str) -> Option<T> {
        let name = self.results.problem.varied_number(name)?;
        Some(T::nearest(self.results.problem.varied_value(name, self.number())))
    }

    /// Its text in a [label](crate::Sweep::label).
    pub fn label(&self, name: &str) -> Option<&'a str> {
        let problem = &*self.results.problem;
        let (_, texts) = problem.settings.labels.iter().find(|(label, _)| label == name)?;
        Some(&texts[problem.members.listed_row(self.number()) as usize])
    }

    /// Which of its member's [replicates](crate::Sweep::replicates) it is, from 0.
    pub fn replicate(&self) -> u64 {
        self.results.problem.members.replicate(self.number())
    }

    /// A state or a [value](crate::Sweep::output_value) at the time that it reached. After a failure, that
    /// is from its last good step.
    pub fn state(&self, name: &str) -> Option<T> {
        self.results
            .problem
            .state_column(name)
            .map(|state| self.real(self.results.problem.layout().end_states.at(state)))
    }

    /// Every state, in the order of [`Schema::states`](crate::Schema::states).
    pub fn states(&self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        let (member, problem) = (*self, &*self.results.problem);
        problem.layout().end_states.slots().take(problem.states.len()).map(move |column| member.real(column))
    }

    /// A state or a value at each saved time, or NaN at those that it did not reach.
    pub fn trajectory(&self, name: &str) -> Option<impl ExactSizeIterator<Item = T> + Clone + use<'a, T>> {
        let (member, problem) = (*self, &*self.results.problem);
        let state = problem.state_column(name)?;
        Some(
            (0..problem.saved_times.len())
                .map(move |save| member.real(problem.layout().saved_states(save).at(state))),
        )
    }

    /// A summary, over the time that it ran.
    pub fn summary(&self, name: &str) -> Option<T> {
        self.results.problem.summary_column(name).map(|column| self.real(column))
    }

    /// A [gradient](crate::Sweep::gradients) at the time that it reached. Those at saved times are the
    /// [`trajectory`](Self::trajectory) of the gradient's column.
    pub fn gradient(&self, of: &str, by: &str) -> Option<T> {
        let name = gradient_name(self.results.problem.settings.model.equations(), &compact(of), &compact(by));
        self.state(&name).or_else(|| self.summary(&name))
    }

    /// Its log: each firing of the events that have [`record`](clotilla_models::Event::record), in the order
    /// in which they happened.
    pub fn firings(&self) -> impl ExactSizeIterator<Item = Firing<'a, T>> + Clone + use<'a, T> {
        Firing::all(&self.results.problem, self.results.log(self.position))
    }

    /// How many firings its log lacks because of [`max_records`](clotilla_models::Event::max_records).
    pub fn firings_left_out(&self) -> u64 {
        self.results.firings_left_out(self.position..self.position + 1)
    }

    /// How often an event fired, and when. A family's events count together.
    pub fn event(&self, name: &str) -> Option<Occurrences<T>> {
        let (problem, layout) = (&self.results.problem, self.results.problem.layout());
        let event = problem.settings.events.iter().position(|event| event.name == name)?;
        let count = self.results.ints(layout.event_counts.at(event))[self.position].into();
        Some(Occurrences {
            count,
            times: (count > 0)
                .then(|| [layout.event_firsts, layout.event_lasts].map(|times| self.real(times.at(event)))),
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
