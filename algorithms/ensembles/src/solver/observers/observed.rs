//! The expressions that are watched along each step: events' conditions, and summaries.

use clotilla_codegen::Function;
use clotilla_codegen::expr::{Graph, Group, Id, Input, Node, Parsed, Routine};
use clotilla_input::{InputError, InputErrorKind, Key, choose, suggestion};
use clotilla_models::{Direction, Equations, Name, STATES, TIME};

use crate::solver::SolverOptions;

/// How fast the time changes, along some direction.
pub(super) const TIME_RATE: Group = Group(2);
/// How fast the states change, along the same direction as the time.
pub(super) const STATE_RATES: Group = Group(3);

/// The most corners and jumps that are located. Others are found by halving, which is slower.
const SWITCHES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Summary {
    Min,
    Max,
    Mean,
    Rms,
    Integral,
}

impl Summary {
    const ALL: [Self; 5] = [Self::Min, Self::Max, Self::Mean, Self::Rms, Self::Integral];
    const WORDS: [&str; 5] = ["min", "max", "mean", "rms", "integral"];

    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }
}

pub(crate) struct Action {
    pub(crate) direction: Direction,
    /// The states that it sets, to the outputs of `values`.
    pub(crate) states: Vec<usize>,
    pub(crate) values: Routine,
    pub(crate) stops: bool,
}

/// The watched functions are those of the events, then the switches, and then the summaries'.
/// A switch is zero where another of them has a corner or a jump, as `v` is for `abs(v)`.
pub(crate) struct Observed {
    pub(crate) events: Vec<Action>,
    pub(crate) switches: usize,
    pub(crate) summaries: Vec<Summary>,
    /// It gives each function, and then each one's derivative along a direction.
    pub(crate) routine: Routine,
    /// The states that they depend on.
    pub(crate) states: Vec<usize>,
}

impl Observed {
    pub(crate) fn new(
        graph: &mut Graph,
        model: &Equations,
        form: &SolverOptions,
    ) -> Result<Self, InputError> {
        let (mut conditions, mut events) = (Vec::new(), Vec::new());
        for (index, event) in form.events.iter().enumerate() {
            let key = Key::of(&["events"]).item(index);
            conditions.push(condition(graph, model, &event.when, key.at("when"))?);
            let (mut states, mut values) = (Vec::new(), Vec::new());
            for (name, text) in &event.sets {
                let key = key.at("set").at(name);
                states.push(state_to_set(model, name, &states, &key.name())?);
                values.push(Parsed::new(text, key)?.build(graph, model)?);
            }
            events.push(Action {
                direction: event.direction,
                states,
                values: Routine::new(graph, &values),
                stops: event.stops,
            });
        }
        let (mut operands, mut summaries) = (Vec::new(), Vec::new());
        for (name, text) in &form.summaries {
            let key = Key::of(&["output", "summaries", name]);
            let no_call = || {
                key.invalid(format!(
                    "expected one of {} around the whole expression",
                    Summary::WORDS.join(", ")
                ))
            };
            let (word, operand) = Parsed::new(text, key.clone())?.split_call().ok_or_else(no_call)?;
            let (summary, operand) =
                (Summary::ALL[choose(&key, "summary", word, &Summary::WORDS)?], operand.build(graph, model)?);
            operands.push(if summary == Summary::Rms {
                graph.apply(Function::Mul, &[operand; 2])
            } else {
                operand
            });
            summaries.push(summary);
        }

        let switches = switches(graph, &[&conditions[..], &operands].concat());
        let functions = [&conditions[..], &switches, &operands].concat();
        let rates = graph.derive(&graph.needed(&functions), &functions, |graph, input| match input {
            Input::Variable(TIME, _) => Some(graph.input(Input::Variable(TIME_RATE, 0))),
            Input::Variable(STATES, state) => Some(graph.input(Input::Variable(STATE_RATES, state))),
            _ => None,
        });
        let zero = graph.constant(0.0);
        let outputs: Vec<_> =
            functions.iter().copied().chain(rates.iter().map(|rate| rate.unwrap_or(zero))).collect();
        let state = |input| if let Input::Variable(STATES, state) = input { Some(state) } else { None };
        let states = graph.inputs(&functions).into_iter().filter_map(state).collect();
        Ok(Self {
            events,
            switches: switches.len(),
            summaries,
            routine: Routine::new(graph, &outputs),
            states,
        })
    }

    /// How many functions there are.
    pub(crate) fn len(&self) -> usize {
        self.crossings() + self.summaries.len()
    }

    /// How many of them, the first, have their zeros located.
    pub(crate) fn crossings(&self) -> usize {
        self.events.len() + self.switches
    }

    /// About how many operations they add to a step.
    pub(crate) fn operations(&self) -> usize {
        4 * (self.routine.operations() + 10 * self.states.len()) + 80 * self.len()
    }
}

fn condition(graph: &mut Graph, model: &Equations, text: &str, key: Key) -> Result<Id, InputError> {
    let id = Parsed::new(text, key.clone())?.build(graph, model)?;
    match graph.node(id) {
        Node::Apply(function, _) if function.is_comparison() => {
            Err(key.invalid("a comparison is 0 or 1 and never crosses zero; for `a < b`, write `a - b` with direction = \"down\""))
        }
        _ => Ok(id),
    }
}

fn state_to_set(model: &Equations, name: &str, earlier: &[usize], key: &Key) -> Result<usize, InputError> {
    match model.names.get(name) {
        Some((Name::State(state), _)) if earlier.contains(state) => {
            Err(key.error(InputErrorKind::Duplicate, format!("`{name}` is set twice")))
        }
        Some(&(Name::State(state), _)) => Ok(state),
        Some(_) => Err(key.invalid(format!("`{name}` is not a state, and an event can set only states"))),
        None => {
            let hint = suggestion(name, model.states.iter().map(String::as_str));
            Err(key.error(InputErrorKind::Unknown, format!("unknown state `{name}`{hint}")))
        }
    }
}

fn switches(graph: &mut Graph, functions: &[Id]) -> Vec<Id> {
    let mut switches = Vec::new();
    for id in graph.needed(functions) {
        let switch = match graph.node(id) {
            Node::Apply(Function::Abs | Function::Sign, [operand, ..]) => operand,
            Node::Apply(function, [a, b, _])
                if function.is_comparison() || matches!(function, Function::Min | Function::Max) =>
            {
                graph.apply(Function::Sub, &[a, b])
            }
            _ => continue,
        };
        if switches.len() < SWITCHES && !switches.contains(&switch) {
            switches.push(switch);
        }
    }
    switches
}
