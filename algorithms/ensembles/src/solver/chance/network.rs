//! A model's reactions, as Gillespie's method needs them.

use std::collections::{BTreeMap, HashMap};

use clotilla_codegen::Float;
use clotilla_codegen::Function::Floor;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine, Symbols};
use clotilla_input::{InputError, InputErrorKind, Key};
use clotilla_models::{Between, Equations, Reaction};

use super::rate_list::ListPlan;
use super::rate_tree::TreePlan;
use super::rates::{Propensity, Species};
use super::thinning;
use crate::limits;
use crate::solver::groups::{RIGHT_SIDE_HELD, STATES, TIME};
use crate::solver::inputs::Inputs;
use crate::solver::steppers::StepCost;
use crate::solver::switches::TimedSwitches;

/// Up to this many reactions, states and operations, all rates are computed again after each firing. Members that
/// run side by side fire different reactions, so following what each has changed would cost more.
///
/// The two ways round their sums differently, so changing these numbers would change users' paths.
const MAX_LISTED: [usize; 3] = [128, 64, 2_000];
/// About how many operations it takes to draw for a firing and to time it.
const DRAW_OPERATIONS: usize = 90;

pub(crate) struct Network {
    pub(super) species: Species,
    pub(super) rates: RatesPlan,
    /// If a rate changes all along with the time, the bounds of the total over a window.
    pub(super) bounds: Option<Routine>,
}

/// How a member keeps its rates.
pub(super) enum RatesPlan {
    List(ListPlan),
    Tree(Box<TreePlan>),
}

impl Network {
    /// Also gives the rates' switches in time.
    pub(crate) fn new(
        graph: &mut Graph,
        model: &Equations,
        inputs: &Inputs<'_>,
        float: Float,
    ) -> Result<(Self, Option<TimedSwitches>), InputError> {
        let invariant = graph.invariants();
        if let Some(&(state, _)) = model.volumes.iter().find(|(_, volume)| !invariant[volume.index()]) {
            let cause = "under `ssa` a volume may depend only on parameters; give the species as an amount";
            return Err(Key::of(&["volumes", &model.states[state]]).invalid(cause));
        }
        let changes = model.reactions.iter().map(changes).collect::<Result<Vec<_>, _>>()?;
        let given = Vec::from_iter(model.reactions.iter().map(|it| it.rate_constant.unwrap_or(it.rate)));
        let mut given = graph.balance(&given);
        let has_steps = Vec::from_iter(model.tables.iter().map(|table| table.between == Between::Step));
        let timed = TimedSwitches::freeze_with_steps(graph, &mut given, RIGHT_SIDE_HELD, float, &has_steps);
        let reads = |graph: &Graph, group| {
            graph.depends_on(|node| matches!(node, Node::Input(Input::Variable(read, _)) if read == group))
        };
        let (reads_time, reads_states) = (reads(graph, TIME), reads(graph, STATES));
        let first_of =
            |holds: &[bool]| given.iter().position(|id| holds[id.index()]).map(|at| &model.reactions[at]);
        if let Some(reaction) = first_of(&thinning::jumps(graph, &reads_time)) {
            return Err(inexact(
                reaction,
                "jumps at times that cannot be foreseen; compare `t` itself, as in `mod(t, 24) < 12`, or let an \
                 event set a discrete value",
            ));
        }
        let drifting = first_of(&reads_time);

        let volumes = HashMap::<_, _>::from_iter(model.volumes.iter().copied());
        let propensity = |((reaction, given), changes): ((&Reaction, Id), _)| {
            let is_mass_action = reaction.rate_constant.is_some();
            let rate = if is_mass_action { mass_action(graph, given, reaction, &volumes) } else { given };
            let constant = (is_mass_action && !reads_states[given.index()] && !reads_time[given.index()])
                .then_some(given);
            Propensity { rate, constant, is_mass_action, changes }
        };
        let all = Vec::from_iter(model.reactions.iter().zip(given).zip(changes).map(propensity));
        graph.check_size().map_err(|cause| Key::of(&["reactions"]).error(InputErrorKind::Limit, cause))?;
        let operations = || graph.needed(&Vec::from_iter(all.iter().map(|it| it.rate))).len();
        let rates = if [all.len(), model.states.len(), operations()]
            .iter()
            .zip(MAX_LISTED)
            .all(|(&n, most)| n <= most)
        {
            RatesPlan::List(ListPlan::new(graph, &all))
        } else if let Some(reaction) = drifting {
            let [reactions, states, _] = MAX_LISTED;
            let cause = format!(
                "changes all along with `t`, in a network of more than {reactions} reactions or {states} states, or \
                     with very long rates; use a table with between = \"step\", or `floor(t / h) * h` for `t`"
            );
            return Err(inexact(reaction, &cause));
        } else {
            RatesPlan::Tree(TreePlan::new(graph, &all, model.states.len(), inputs).into())
        };
        let one = graph.constant(1.0);
        let states = model.species();
        let species = Species {
            volumes: states.iter().any(|state| volumes.contains_key(state)).then(|| {
                let of_state = |state| volumes.get(&state).copied().unwrap_or(one);
                Routine::new(graph, &Vec::from_iter((0..model.states.len()).map(of_state)))
            }),
            largest_change: all
                .iter()
                .flat_map(|it| &it.changes)
                .fold(1.0, |most, (_, change)| change.abs().max(most)),
            states,
        };
        let bounds = drifting.map(|_| thinning::bounds(graph, all.iter().map(|it| it.rate)));
        Ok((Self { species, rates, bounds }, timed))
    }

    /// Whether each member reaches the states by subscripts of its own, so that they must be in memory.
    pub(crate) fn has_subscripts(&self) -> bool {
        matches!(self.rates, RatesPlan::Tree(_))
    }

    /// What a firing costs.
    pub(crate) fn cost(&self) -> StepCost {
        let operations = match &self.rates {
            RatesPlan::List(list) => {
                list.operations() + self.bounds.as_ref().map_or(0, |it| 2 * it.operations())
            }
            RatesPlan::Tree(tree) => tree.operations,
        };
        StepCost { operations: operations + DRAW_OPERATIONS, vectors: 2, can_be_shared: false }
    }
}

fn inexact(reaction: &Reaction, cause: &str) -> InputError {
    let name = &reaction.name;
    Key::of(&["reactions", name]).invalid(format!("`ssa` could not be exact: the rate of `{name}` {cause}"))
}

/// The states whose counts a firing of `reaction` changes, each with its change.
fn changes(reaction: &Reaction) -> Result<Vec<(usize, f64)>, InputError> {
    let Reaction { name, reactants, products, rate_constant, .. } = reaction;
    let key = Key::of(&["reactions", name, "equation"]);
    if let Some((_, coefficient)) = reactants.iter().chain(products).find(|(_, it)| it.fract() != 0.0) {
        let message = format!("`ssa` counts whole molecules, but `{name}` has the coefficient {coefficient}");
        return Err(key.invalid(message));
    }
    if rate_constant.is_some() && reactants.iter().any(|&(_, order)| order > limits::REACTION_ORDER) {
        let message = format!(
            "under `ssa`, a reactant's coefficient has the limit of {} with `k`",
            limits::REACTION_ORDER
        );
        return Err(key.error(InputErrorKind::Limit, message));
    }
    let mut changes = BTreeMap::from_iter(products.iter().copied());
    reactants.iter().for_each(|&(state, used)| *changes.entry(state).or_default() -= used);
    Ok(changes.into_iter().filter(|&(_, change)| change != 0.0).collect())
}

/// `k` times n (n − 1) … for each reactant, with as many factors as its coefficient.
fn mass_action(graph: &mut Graph, k: Id, reaction: &Reaction, volumes: &HashMap<usize, Id>) -> Id {
    let symbols = &Symbols::new(graph);
    let factors = reaction.reactants.iter().flat_map(|&(state, order)| {
        let (value, volume) = (symbols.input(Input::Variable(STATES, state)), volumes.get(&state));
        (0..order as u32).map(move |taken| match volume.map(|&volume| symbols.of(volume)) {
            // The factor must be exactly zero when too few molecules are left.
            Some(volume) if taken > 0 => ((value * volume + 0.5).apply(Floor) - f64::from(taken)) / volume,
            _ => value - f64::from(taken),
        })
    });
    factors.fold(symbols.of(k), |rate, factor| rate * factor).id
}
