//! A sweep's events and summaries, from their text to nodes of the model's graph.

use clotilla_codegen::expr::{Budget, Graph, Id, Scope};
use clotilla_input::InputError;
use clotilla_models::{Direction, EventInstance};

use super::WindowEnds;
use super::summaries::{Summaries, Summary};
use crate::solver::SolverOptions;

/// An event with `when`, or one of a family of them.
pub(super) struct Event {
    /// The expression whose zeros fire it.
    pub(super) when: Id,
    pub(super) direction: Direction,
    /// The number of its definition, whose columns count it.
    pub(super) definition: usize,
    /// Whether it sets states or discrete values.
    pub(super) sets: bool,
    /// Whether it does more than be counted, so that a step must end where it fires.
    pub(super) ends_step: bool,
}

/// All that a sweep observes.
pub(crate) struct Definitions {
    pub(super) events: Vec<Event>,
    /// The terms of the summaries that are an extreme or its time.
    pub(crate) extremes: Vec<Summary>,
    /// The summaries that are integrated over time.
    pub(crate) integrals: Vec<Summary>,
    pub(crate) windows: Option<WindowEnds>,
    /// Whether every extreme keeps the time of its best value, as its gradient needs.
    pub(super) keeps_times: bool,
}

impl Definitions {
    /// `scope` has the names that summaries may use, and `watched` are events with `when`.
    pub(crate) fn new(
        graph: &mut Graph,
        watched: &[&EventInstance],
        scope: &Scope,
        options: &SolverOptions,
    ) -> Result<Self, InputError> {
        let budget = &mut Budget::default();
        let expressions = Vec::from_iter(watched.iter().filter_map(|instance| instance.condition));
        let expressions = if expressions.is_empty() { expressions } else { graph.balance(&expressions) };
        let event = |(instance, when): (&EventInstance, _)| Event {
            when,
            direction: options.events[instance.event].direction.unwrap_or_default(),
            definition: instance.event,
            sets: !instance.sets.is_empty(),
            ends_step: instance.acts(&options.events[instance.event]),
        };
        let events = watched.iter().copied().zip(expressions).map(event).collect();
        let Summaries { extremes, integrals, windows } =
            Summaries::new(graph, scope, &options.summaries, budget)?;
        let is_differentiated =
            |term: &Summary| options.gradients.iter().any(|it| it.summaries.contains(&term.number));
        let keeps_times = extremes.iter().any(is_differentiated);
        Ok(Self { events, extremes, integrals, windows: WindowEnds::new(graph, windows), keeps_times })
    }

    /// The events' expressions, then the extremes' operands, and then the integrands.
    pub(crate) fn expressions(&self) -> Vec<Id> {
        let operands = self.extremes.iter().chain(&self.integrals).map(|summary| summary.operand);
        self.events.iter().map(|event| event.when).chain(operands).collect()
    }
}
