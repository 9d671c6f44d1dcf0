//! Adding sensitivities to a sweep's expressions.
//!
//! The states become the model's own, then the integrals of summaries, and then each name's sensitivities.
//! The discrete values become the model's own, then each name's sensitivities, and then the shifts.

use std::collections::HashMap;

use clotilla_codegen::Float;
use clotilla_codegen::expr::{Graph, Id, Input, Node};
use clotilla_input::{InputError, Key, within};
use clotilla_models::{CAPTURED, EventInstance};

use super::dependence::Dependence;
use super::jumps::JumpCode;
use super::plan::GradientPlan;
use super::roots::Roots;
use super::sensitivities::{Name, Sensitivities, Time, scale_of};
use super::shifts::{Context, RootCode};
use crate::define::Method;
use crate::limits;
use crate::solver::SolverOptions;
use crate::solver::groups::{DISCRETE, INFUSION, INFUSION_SLOPES, STATES};
use crate::solver::steppers::Origin;
use crate::solver::timetable::TimetableCode;

/// The expressions of a sweep that gradients add to.
pub(crate) struct Expressions<'a> {
    /// How many parameters the model has.
    pub(crate) parameters: usize,
    /// The initial value of each state, and then of each discrete value.
    pub(crate) initial: &'a mut Vec<Id>,
    pub(crate) rates: &'a mut Vec<Id>,
    /// The algebraic states, in blocks.
    pub(crate) algebraic: &'a mut Vec<Vec<usize>>,
    /// The output values.
    pub(crate) values: &'a mut Vec<Id>,
    /// What a row of data adds to the loss, if there is one.
    pub(crate) loss: &'a mut Vec<Id>,
    /// The numbers of the variables that the results have.
    pub(crate) written: &'a mut [usize],
    pub(crate) events: &'a mut [EventInstance],
    pub(crate) timetable: Option<&'a mut TimetableCode>,
}

/// The key that is at fault if gradients pass a limit.
pub(super) fn by_key() -> Key {
    Key::of(&["output", "gradients", "by"])
}

/// The variable with this `number`, where the first `states` are states.
pub(super) fn variable(number: usize, states: usize) -> Input {
    number.checked_sub(states).map_or(Input::Variable(STATES, number), |it| Input::Variable(DISCRETE, it))
}

/// The number of a state or a discrete value, where there are this many `states`.
pub(super) fn number(variable: Input, states: usize) -> usize {
    match variable {
        Input::Variable(DISCRETE, place) => states + place,
        Input::Variable(_, place) | Input::Parameter(place) => place,
    }
}

/// The variables that are added.
pub(super) struct Extension {
    pub(super) sensitivities: Sensitivities,
    /// How many states the model has, without the integrals of summaries.
    model_states: usize,
    /// The variables that are no sensitivities, each with its initial value.
    own: Vec<(Input, Id)>,
    /// For each name, the variable whose initial value it is, if it is no parameter.
    starts: Vec<Option<Input>>,
    pub(super) origins: Vec<Origin>,
    /// How many states there are in all.
    states: usize,
    /// The discrete values that are shifts, which are the last.
    pub(super) shifts: std::ops::Range<usize>,
    /// The places of the names that the timetable reads.
    timed: Vec<usize>,
    /// For each of those, the sensitivities of the states that can be dosed.
    pub(super) dosed: Vec<Vec<usize>>,
}

impl Extension {
    /// Numbers the sensitivities that are not zero throughout.
    pub(super) fn new(
        graph: &mut Graph,
        plan: &GradientPlan,
        options: &SolverOptions,
        roots: &Roots,
        expressions: &mut Expressions<'_>,
        model_states: usize,
    ) -> Result<Self, InputError> {
        let Expressions { parameters, initial, rates, events, timetable, .. } = expressions;
        let states = Vec::from_iter((0..rates.len()).map(|state| Input::Variable(STATES, state)));
        let mut own =
            Vec::from_iter(initial.iter().enumerate().map(|(at, &id)| (variable(at, model_states), id)));
        own.extend(states[model_states..].iter().map(|&state| (state, graph.constant(0.0))));
        let sets = events.iter().flat_map(|event| &event.sets);
        let sets = Vec::from_iter(sets.map(|&(target, value)| (variable(target, model_states), value)));
        let sources = [&own[..], &sets, &Vec::from_iter(states.iter().copied().zip(rates.iter().copied()))];
        let captures = events.iter().flat_map(|event| event.captures.iter().enumerate());
        let captures =
            Vec::from_iter(captures.map(|(place, &value)| (Input::Variable(CAPTURED, place), value)));
        let timing =
            Vec::from_iter(roots.arguments().into_iter().chain(events.iter().filter_map(|it| it.delay)));
        let dependence = Dependence::new(graph, &[sources.concat(), captures].concat(), &timing);
        let jumping = Vec::from_iter(states.iter().copied().chain(sets.iter().map(|&(target, _)| target)));
        let dosable = options.timetable.as_ref().map_or(&[][..], |plan| &plan.dosed);
        let [in_times, in_amounts] = timetable.as_ref().map(|it| it.inputs()).unwrap_or_default();

        let mut counts = HashMap::from([(STATES, rates.len()), (DISCRETE, initial.len() - model_states)]);
        let (mut names, mut starts, mut moving) = (Vec::new(), Vec::new(), Vec::new());
        let (mut origins, mut timed, mut dosed, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (place, &input) in plan.by.iter().enumerate() {
            let start = input.checked_sub(*parameters).map(|number| own[number]);
            let is_timed = in_times.contains(&input) || in_amounts.contains(&input);
            let mut changed = vec![start.map_or(Input::Parameter(input), |(variable, _)| variable)];
            changed.extend(dosable.iter().filter(|_| is_timed).map(|&state| states[state]));
            let mut reach = dependence.reach(graph, &changed);
            if reach.moves_jumps || in_times.contains(&input) {
                moving.push(place);
                reach = dependence.reach(graph, &[&changed[..], &jumping].concat());
            }
            count += reach.variables.len();
            within(&by_key(), count, limits::SENSITIVITIES, "derivatives of states and discrete values")?;

            let mut reached = Vec::from_iter(reach.variables);
            reached.sort_unstable_by_key(|&variable| number(variable, rates.len()));
            let mut variables = HashMap::new();
            for variable in reached {
                let Input::Variable(group @ (STATES | DISCRETE), state) = variable else { continue };
                let next = counts.entry(group).or_default();
                variables.insert(variable, Input::Variable(group, *next));
                *next += 1;
                origins.extend((group == STATES).then_some(Origin { name: place, state }));
            }
            if is_timed {
                dosed.push(Vec::from_iter(dosable.iter().map(|&state| number(variables[&states[state]], 0))));
                let first = timed.len() * dosable.len();
                variables.extend((0..dosable.len()).map(|place| {
                    (Input::Variable(INFUSION, place), Input::Variable(INFUSION_SLOPES, first + place))
                }));
                timed.push(place);
            }
            let value = start.map_or_else(|| graph.input(Input::Parameter(input)), |(_, value)| value);
            names.push(Name { input, scale: scale_of(graph, value), variables, shift: None });
            starts.push(start.map(|(variable, _)| variable));
        }
        let shifts = counts[&DISCRETE]..counts[&DISCRETE] + moving.len();
        moving.into_iter().zip(shifts.clone()).for_each(|(name, shift)| names[name].shift = Some(shift));
        if let Some(timetable) = timetable {
            timetable.differentiate(&Vec::from_iter(timed.iter().map(|&name| plan.by[name])), scale_of);
        }
        let (sensitivities, states) = (Sensitivities { names }, counts[&STATES]);
        Ok(Self { sensitivities, model_states, own, starts, origins, states, shifts, timed, dosed })
    }

    /// Adds the initial values, the rates and the constraints of the sensitivities.
    pub(super) fn add_variables(&self, graph: &mut Graph, expressions: &mut Expressions<'_>) {
        let Expressions { initial, rates, algebraic, .. } = expressions;
        let (sensitivities, blocks) = (&self.sensitivities, algebraic.clone());
        let values = Vec::from_iter(self.own.iter().map(|&(_, value)| value));
        let derivatives = sensitivities.scaled(graph, &values, Time::Fixed);
        **initial = vec![graph.constant(0.0); self.states + self.shifts.end];
        for (place, &(variable, value)) in self.own.iter().enumerate() {
            initial[number(variable, self.states)] = value;
            for ((name, &start), derivatives) in
                sensitivities.names.iter().zip(&self.starts).zip(&derivatives)
            {
                let Some(&sensitivity) = name.variables.get(&variable) else { continue };
                initial[number(sensitivity, self.states)] =
                    if start == Some(variable) { name.scale } else { derivatives[place] };
            }
        }

        // Constraints are solved during a jump too, when the time has a shift.
        let constrained = blocks.concat();
        let residuals = Vec::from_iter(constrained.iter().map(|&state| rates[state]));
        let mut derivatives = sensitivities.scaled(graph, rates, Time::Fixed);
        for (all, shifted) in
            derivatives.iter_mut().zip(sensitivities.scaled(graph, &residuals, Time::Shifted))
        {
            constrained.iter().zip(shifted).for_each(|(&state, residual)| all[state] = residual);
        }
        rates.extend(self.origins.iter().map(|origin| derivatives[origin.name][origin.state]));
        for name in &sensitivities.names {
            let sensitivity =
                |&state: &usize| Some(number(*name.variables.get(&Input::Variable(STATES, state))?, 0));
            algebraic.extend(blocks.iter().filter_map(|block| block.iter().map(sensitivity).collect()));
        }
    }

    /// Makes each firing that waits in a queue keep the shifts of its cause and the derivatives of its delay, and
    /// then each value that it captures with that value's derivatives.
    pub(super) fn add_captures(
        &mut self,
        graph: &mut Graph,
        events: &mut [EventInstance],
        options: &SolverOptions,
    ) {
        let most = events.iter().map(|event| event.captures.len()).max().unwrap_or(0);
        if most == 0 && !options.events.iter().any(|event| event.firing.needs_queue()) {
            return;
        }
        let (zero, shifting) = (graph.constant(0.0), self.sensitivities.shifting());
        let values =
            events.iter().flat_map(|it| [it.delay.unwrap_or(zero)].into_iter().chain(it.captures.clone()));
        let derivatives = self.sensitivities.scaled(graph, &Vec::from_iter(values), Time::Shifted);
        let shifts = Vec::from_iter(self.shifts.clone().map(|it| graph.input(Input::Variable(DISCRETE, it))));
        let variable = |place: usize, entry: usize| {
            Input::Variable(CAPTURED, 2 * shifts.len() + place * (1 + derivatives.len()) + entry)
        };
        let values = Vec::from_iter(events.iter().flat_map(|event| &event.sets).map(|&(_, value)| value));
        let renamed = graph.rename_inputs(&values, |input| match input {
            Input::Variable(CAPTURED, place) => variable(place, 0),
            _ => input,
        });
        events.iter_mut().flat_map(|event| &mut event.sets).zip(renamed).for_each(|(set, new)| set.1 = new);
        let mut first = 0;
        for event in events {
            let own = std::mem::replace(&mut event.captures, shifts.clone());
            event.captures.extend(shifting.iter().map(|&name| derivatives[name][first]));
            for (place, &value) in (first + 1..).zip(&own) {
                event.captures.extend([value].into_iter().chain(derivatives.iter().map(|it| it[place])));
            }
            first += 1 + own.len();
        }
        for (name, entry) in self.sensitivities.names.iter_mut().zip(1..) {
            name.variables.extend((0..most).map(|place| (variable(place, 0), variable(place, entry))));
        }
    }

    /// Makes each event set the sensitivities of what it sets.
    pub(super) fn add_sets(&self, graph: &mut Graph, events: &mut [EventInstance]) {
        let values = Vec::from_iter(events.iter().flat_map(|event| &event.sets).map(|&(_, value)| value));
        let values = graph.balance(&values);
        let (derivatives, mut first) = (self.sensitivities.scaled(graph, &values, Time::Shifted), 0);
        for event in events {
            let own = std::mem::take(&mut event.sets);
            for (place, &(target, value)) in (first..).zip(&own) {
                let target = variable(target, self.model_states);
                event.sets.push((number(target, self.states), value));
                for (name, derivatives) in self.sensitivities.names.iter().zip(&derivatives) {
                    let changes = |&&it: &&Input| graph.node(derivatives[place]) != Node::Input(it);
                    let sensitivity = name.variables.get(&target).filter(changes);
                    event.sets.extend(sensitivity.map(|&it| (number(it, self.states), derivatives[place])));
                }
            }
            event.sets.sort_unstable();
            first += own.len();
        }
    }

    /// The code of the jumps, where the states that are no sensitivities have these `rates`.
    pub(super) fn jumps(
        &self,
        graph: &mut Graph,
        roots: &Roots,
        options: &SolverOptions,
        (rates, is_algebraic): (&[Id], &[bool]),
        float: Float,
    ) -> JumpCode {
        let (sensitivities, is_stiff) = (&self.sensitivities, options.method == Method::Rodas5p);
        let targets = options
            .timetable
            .as_ref()
            .map_or([0; 2], |it| [it.dosed.len(), it.dosed.len() + it.clock_count()]);
        let first_due = |name| self.timed.binary_search(&name).ok().map(|place| place * (targets[1] + 1));
        let due_shifts = &Vec::from_iter((0..sensitivities.names.len()).map(first_due));
        let epsilon = float.epsilon();
        let context = Context { sensitivities, rates, is_algebraic, is_stiff, due_shifts, targets, epsilon };
        let column =
            |it: &Origin| sensitivities.names[it.name].shift.map_or(0, |it| it + 1 - self.shifts.start);
        JumpCode {
            routines: RootCode::new(graph, roots, &context),
            rows: [roots.switches, roots.events(), targets[0]],
            shifts: self.shifts.clone(),
            origins: (0..rates.len()).chain(self.origins.iter().map(|origin| origin.state)).collect(),
            columns: rates.iter().map(|_| 0).chain(self.origins.iter().map(column)).collect(),
            is_algebraic: is_algebraic.to_vec(),
            is_stiff,
        }
    }
}
