//! The functions that are watched along each step, as routines.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use clotilla_codegen::Float;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};

use super::smooth::{enclosure, errors, with_derivatives};
use super::{Definitions, WindowEnds};
use crate::solver::groups::{OBSERVED_HELD, POINT, STATES, TIME};
use crate::solver::switches::{ScannedSwitches, TimedSwitches, with_fallback};

/// The watched functions are the events' expressions, then the arguments of the scanned switches, and
/// then the extremes' operands. They and the integrands are frozen, so each is smooth.
pub(crate) struct Watched {
    pub(super) definitions: Definitions,
    /// The places of the scanned switches among the watched functions.
    pub(super) switches: Range<usize>,
    /// The places of the extremes among the watched functions.
    pub(super) extremes: Range<usize>,
    /// For each event, whether its expression changes only by jumps, as a condition does.
    pub(super) is_stepwise: Vec<bool>,
    /// For each scanned switch, whether the right side or a trigger has it, so that it ends a step.
    pub(super) is_in_right_side: Vec<bool>,
    /// For each scanned switch, whether an event or an extreme has it, so that no crossing is too small.
    pub(super) is_exact: Vec<bool>,
    /// For each scanned switch, whether a trigger has it.
    pub(super) is_in_trigger: Vec<bool>,
    /// The states that a point has, before its time.
    pub(super) states: Vec<usize>,
    /// The switches in time of the events and the summaries.
    pub(super) timed: Option<TimedSwitches>,
    /// From a point and its tangent, gives each function and then each one's derivative.
    pub(super) sample: Routine,
    /// From a point and its errors in roundings, gives each function's error in roundings.
    pub(super) errors: Routine,
    /// From the bounds of a point and of its tangent, gives the lower and upper bound of each function and
    /// then of each derivative, and last the enclosure's `nonlinearity` and `may_jump`.
    pub(super) enclosure: Routine,
    /// From a point, gives the integrands.
    pub(super) integrands: Routine,
    /// As `errors`, for the integrands.
    pub(super) integrand_errors: Routine,
    /// From a point, gives the values that the scanned switches hold from there.
    pub(super) branches: Routine,
    /// From the time and the states, gives the extremes' operands and the integrands, with nothing frozen.
    pub(super) live_operands: Routine,
}

impl Watched {
    /// Freezes the scanned switches of `right_side` too, and those of `triggers`, which also end a step.
    /// `right_side` may have further expressions after the `rates`, none of whose crossings is too small.
    /// Gives nothing if there is nothing to watch.
    pub(crate) fn new(
        graph: &mut Graph,
        rates: &[Id],
        definitions: Definitions,
        (right_side, triggers): (&mut Vec<Id>, &mut Vec<Id>),
        float: Float,
    ) -> Option<Self> {
        let live = definitions.expressions();
        let (events, exact) =
            (definitions.events.len(), definitions.events.len() + definitions.extremes.len());
        let mut observed = live.clone();
        observed.extend(definitions.windows.as_ref().map(|windows| windows.switches));
        let timed = TimedSwitches::freeze(graph, &mut observed, OBSERVED_HELD, float);
        observed.truncate(live.len());
        let is_constant: Vec<_> = rates.iter().map(|&rate| graph.value(rate) == Some(0.0)).collect();
        let mut frozen = [&observed[..], right_side, triggers].concat();
        let scanned = ScannedSwitches::freeze(graph, &mut frozen, |state| is_constant[state]);
        if live.is_empty() && scanned.switches.is_empty() {
            return None;
        }
        let exact_outputs = [&observed[..exact], right_side.get(rates.len()..).unwrap_or_default()].concat();
        let [is_in_right_side, is_exact] = [&right_side[..], &exact_outputs]
            .map(|outputs| scanned.used_by(graph, &[outputs, triggers].concat()));
        let is_in_trigger = scanned.used_by(graph, triggers);
        *triggers = frozen.split_off(live.len() + right_side.len());
        *right_side = with_fallback(graph, &frozen.split_off(live.len()), right_side);

        let varies = graph.depends_on(|node| match node {
            Node::Input(Input::Variable(STATES, state)) => !is_constant[state],
            node => node == Node::Input(Input::Variable(TIME, 0)),
        });
        let is_stepwise = frozen[..events].iter().map(|when| !varies[when.index()]).collect();
        let arguments: Vec<_> = scanned.switches.iter().map(|switch| switch.argument).collect();
        let functions =
            |observed: &[Id]| [&observed[..events], &arguments, &observed[events..exact]].concat();
        let guarded = with_fallback(graph, &frozen, &live);
        let (states, [bounded, sampled, integrands, held]) =
            at_point(graph, [&functions(&frozen), &functions(&guarded), &guarded[exact..], &scanned.held]);

        Some(Self {
            switches: events..events + arguments.len(),
            extremes: events + arguments.len()..sampled.len(),
            sample: {
                let outputs = with_derivatives(graph, &sampled);
                Routine::new(graph, &outputs)
            },
            errors: errors(graph, &sampled),
            enclosure: enclosure(graph, &bounded, states.len()),
            integrand_errors: errors(graph, &integrands),
            integrands: Routine::new(graph, &integrands),
            branches: Routine::new(graph, &held),
            live_operands: Routine::new(graph, &live[events..]),
            definitions,
            is_stepwise,
            is_in_right_side,
            is_exact,
            is_in_trigger,
            states,
            timed,
        })
    }

    /// How many functions are watched.
    pub(crate) fn len(&self) -> usize {
        self.extremes.end
    }

    /// The ends of the summaries' windows, if they have any.
    pub(crate) fn window_ends(&self) -> Option<&WindowEnds> {
        self.definitions.windows.as_ref()
    }

    /// Whether any scanned switch is in the right side.
    pub(super) fn switches_right_side(&self) -> bool {
        self.is_in_right_side.contains(&true)
    }

    /// How many values the scanned switches hold.
    pub(crate) fn held(&self) -> usize {
        self.branches.outputs()
    }

    /// About how many operations one sample of the functions takes.
    pub(super) fn sample_operations(&self) -> usize {
        self.sample.operations() + 10 * self.states.len() + 12 * self.len()
    }

    /// About how many operations one interval of a scan takes.
    pub(super) fn interval_operations(&self) -> usize {
        let integrals = self.integrands.outputs();
        let quadrature = 7 * (self.integrands.operations() + 5 * self.states.len()) + 40 * integrals;
        let times = self.definitions.extremes.iter().filter(|term| term.reduction.is_time()).count();
        self.sample_operations()
            + self.errors.operations() * if times > 0 { 3 } else { 1 }
            + 30 * times
            + self.enclosure.operations()
            + 90 * self.len()
            + quadrature * integrals.min(1)
    }

    /// About how many operations the scan of a usual step takes.
    pub(crate) fn operations(&self) -> usize {
        self.interval_operations() + self.sample_operations()
    }

    /// About how many operations an unrolled scan has in all, run or not.
    pub(crate) fn code_size(&self) -> usize {
        let rare = 3 * self.branches.operations()
            + 2 * self.timed.as_ref().map_or(0, |timed| timed.routine.operations());
        self.operations() + 2 * self.sample_operations() + 100 * self.definitions.events.len() + rare
    }
}

/// The states that `expressions` use, and the expressions as functions of a [`POINT`] with those states.
fn at_point<const N: usize>(graph: &mut Graph, expressions: [&[Id]; N]) -> (Vec<usize>, [Vec<Id>; N]) {
    let state = |input| if let Input::Variable(STATES, state) = input { Some(state) } else { None };
    let states = BTreeSet::from_iter(graph.inputs(&expressions.concat()).into_iter().filter_map(state));
    let places: HashMap<_, _> = states.iter().copied().zip(0..).collect();
    let rename = |input| match input {
        Input::Variable(STATES, state) => Input::Variable(POINT, places[&state]),
        Input::Variable(TIME, _) => Input::Variable(POINT, places.len()),
        _ => input,
    };
    (states.into_iter().collect(), expressions.map(|outputs| graph.rename_inputs(outputs, rename)))
}
