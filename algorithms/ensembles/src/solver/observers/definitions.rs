//! A sweep's events and summaries, from their text to nodes of the model's graph.

use clotilla_codegen::Function;
use clotilla_codegen::expr::{Budget, Graph, Id, Node, Parsed, Routine};
use clotilla_input::{InputError, InputErrorKind, Key, choose, suggestion};
use clotilla_models::{Direction, Equations, EventDefinition, Name};

use crate::solver::SolverOptions;

/// A reduction over time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    Min,
    Max,
    Mean,
    Rms,
    Integral,
}

impl Reduction {
    const ALL: [Self; 5] = [Self::Min, Self::Max, Self::Mean, Self::Rms, Self::Integral];
    const WORDS: [&str; 5] = ["min", "max", "mean", "rms", "integral"];
}

pub(super) struct Summary {
    /// Its place among the sweep's summaries.
    pub(super) number: usize,
    pub(super) reduction: Reduction,
    /// What is reduced. For a minimum it is negated, so that every extreme is a maximum.
    pub(super) operand: Id,
}

pub(super) struct Event {
    /// The expression whose zeros fire it.
    pub(super) when: Id,
    pub(super) direction: Direction,
    /// The states that it sets, to the outputs of `values`.
    pub(super) states: Vec<usize>,
    pub(super) values: Routine,
    pub(super) stops: bool,
}

impl Event {
    /// Whether it sets states or stops the member, so that a step must end where it fires.
    pub(super) fn ends_step(&self) -> bool {
        self.stops || !self.states.is_empty()
    }
}

/// All that a sweep observes.
pub(crate) struct Definitions {
    pub(super) events: Vec<Event>,
    /// The summaries that are a minimum or a maximum.
    pub(super) extremes: Vec<Summary>,
    /// The summaries that are integrated over time.
    pub(super) integrals: Vec<Summary>,
}

impl Definitions {
    pub(crate) fn new(
        graph: &mut Graph,
        model: &Equations,
        options: &SolverOptions,
    ) -> Result<Self, InputError> {
        let budget = &mut Budget::default();
        let events = (options.events.iter().enumerate())
            .map(|(index, definition)| {
                event(graph, model, definition, &Key::of(&["events"]).item(index), budget)
            })
            .collect::<Result<_, _>>()?;
        let summaries = (options.summaries.iter().enumerate())
            .map(|(number, (name, text))| {
                summary(graph, model, number, text, &Key::of(&["output", "summaries", name]), budget)
            })
            .collect::<Result<Vec<_>, _>>()?;
        let (extremes, integrals) =
            summaries.into_iter().partition(|it| matches!(it.reduction, Reduction::Min | Reduction::Max));
        Ok(Self { events, extremes, integrals })
    }

    /// The events' expressions, then the extremes' operands, and then the integrands.
    pub(crate) fn expressions(&self) -> Vec<Id> {
        let operands = self.extremes.iter().chain(&self.integrals).map(|summary| summary.operand);
        self.events.iter().map(|event| event.when).chain(operands).collect()
    }
}

fn summary(
    graph: &mut Graph,
    model: &Equations,
    number: usize,
    text: &str,
    key: &Key,
    budget: &mut Budget,
) -> Result<Summary, InputError> {
    let no_call = || {
        key.invalid(format!("expected one of {} around the whole expression", Reduction::WORDS.join(", ")))
    };
    let (word, operand) = Parsed::new(text, key.clone())?.split_call().ok_or_else(no_call)?;
    let (reduction, operand) = (
        Reduction::ALL[choose(key, "summary", word, &Reduction::WORDS)?],
        operand.build(graph, &model.scope, budget)?,
    );
    let operand = if reduction == Reduction::Min { graph.apply(Function::Neg, &[operand]) } else { operand };
    Ok(Summary { number, reduction, operand: graph.balance(&[operand])[0] })
}

fn event(
    graph: &mut Graph,
    model: &Equations,
    definition: &EventDefinition,
    key: &Key,
    budget: &mut Budget,
) -> Result<Event, InputError> {
    let parsed = Parsed::new(&definition.when, key.at("when"))?;
    let when = parsed.build(graph, &model.scope, budget)?;
    if matches!(graph.node(when), Node::Apply(function, _) if function.is_comparison()) {
        let advice = match parsed.outer_comparison() {
            Some(operator @ ("<" | "<=")) => {
                format!("for `a {operator} b`, write `a - b` with direction = \"down\"")
            }
            Some(operator @ (">" | ">=")) => {
                format!("for `a {operator} b`, write `a - b` with direction = \"up\"")
            }
            Some(operator) => format!("for `a {operator} b`, write `a - b`"),
            None => "write `a - b`, with direction = \"up\" for `a > b` or \"down\" for `a < b`".into(),
        };
        return Err(key
            .at("when")
            .invalid(format!("a comparison is 0 or 1 and never crosses zero; {advice}")));
    }
    let (mut states, mut values) = (Vec::new(), Vec::new());
    for (name, text) in &definition.sets {
        let key = key.at("set").at(name);
        states.push(state_to_set(model, name, &states, &key.name())?);
        values.push(Parsed::new(text, key)?.build(graph, &model.scope, budget)?);
    }
    Ok(Event {
        when: graph.balance(&[when])[0],
        direction: definition.direction,
        states,
        values: Routine::new(graph, &values),
        stops: definition.stops,
    })
}

/// The number of the state `name`, which must not be among the `earlier` ones that its event sets.
fn state_to_set(model: &Equations, name: &str, earlier: &[usize], key: &Key) -> Result<usize, InputError> {
    match model.kind_of(name) {
        Some(Name::State(_)) => {
            match model.input_named(name, key, &mut Budget::default())? - model.parameters.len() {
                state if earlier.contains(&state) => {
                    Err(key.error(InputErrorKind::Duplicate, format!("`{name}` is set twice")))
                }
                state => Ok(state),
            }
        }
        Some(_) => Err(key.invalid(format!("`{name}` is not a state, and an event can set only states"))),
        None => {
            let hint = suggestion(name, model.states.iter().map(String::as_str));
            Err(key.error(InputErrorKind::Unknown, format!("unknown state `{name}`{hint}")))
        }
    }
}
