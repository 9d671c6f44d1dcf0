//! Equations with noise, as the routines that a stochastic step calls.

use std::collections::HashMap;

use clotilla_codegen::Function::{Add, Mul};
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};
use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::{Equations, NoiseTerm};

use super::streams;
use crate::define::{Calculus, Method};
use crate::limits;
use crate::solver::SolverOptions;
use crate::solver::groups::{STATES, STEP, WIENER};
use crate::solver::steppers::StepCost;

/// About how many operations a normal draw takes, with its share of a block.
const DRAW_OPERATIONS: usize = 30;

/// What a stochastic method needs of a model beside its right side.
pub(crate) struct Diffusion {
    /// The stream of each process.
    pub(super) streams: Vec<usize>,
    /// None unless the method is `sriw1`.
    pub(super) diagonal: Option<Diagonal>,
}

/// Noise in which each state has at most one process.
pub(super) struct Diagonal {
    /// Gives each state's factor, or 0.
    pub(super) factors: Routine,
    /// The place of each state's process. It is 0 for a state that has none.
    pub(super) processes: Vec<usize>,
}

impl Diffusion {
    /// Replaces the `drift` with the right side that the method calls. For `sriw1` that is the drift in Itô's
    /// sense. For Euler's method it is the states after a step, from the groups [`STEP`] and [`WIENER`].
    pub(crate) fn new(
        graph: &mut Graph,
        model: &Equations,
        options: &SolverOptions,
        drift: &mut [Id],
    ) -> Result<Self, InputError> {
        let factors = graph.balance(&Vec::from_iter(model.noise.iter().map(|term| term.factor)));
        let terms =
            Vec::from_iter(model.noise.iter().zip(factors).map(|(&it, factor)| NoiseTerm { factor, ..it }));
        let diagonal =
            (options.method == Method::Sriw1).then(|| Diagonal::new(graph, model, &terms)).transpose()?;
        if options.calculus == Calculus::Stratonovich {
            add_ito_correction(graph, &terms, drift)?;
        }
        if diagonal.is_none() {
            take_euler_step(graph, &terms, drift);
        }
        Ok(Self { streams: streams::of_processes(&model.processes), diagonal })
    }

    /// What a step costs, for this `right_side`.
    pub(crate) fn cost(&self, right_side: &Routine) -> StepCost {
        let draws = DRAW_OPERATIONS * self.streams.len();
        match &self.diagonal {
            None => StepCost { operations: right_side.operations() + draws, vectors: 3, can_be_shared: true },
            Some(Diagonal { factors, processes }) => StepCost {
                operations: 2 * (right_side.operations() + draws + 2 * factors.operations())
                    + 40 * processes.len(),
                vectors: 9,
                can_be_shared: true,
            },
        }
    }
}

/// Which processes drive the states that an expression reads.
#[derive(Clone, Copy, PartialEq)]
enum Drivers {
    None,
    One(usize),
    Several,
}

impl Diagonal {
    /// Refuses noise whose processes act on each other. The method's order would then need their Lévy areas.
    fn new(graph: &mut Graph, model: &Equations, terms: &[NoiseTerm]) -> Result<Self, InputError> {
        let refuse = |cause: String| {
            let message =
                format!("`sriw1` is for diagonal noise, but {cause}; use method = \"euler_maruyama\"");
            Err(Key::of(&["solve", "method"]).invalid(message))
        };
        let (mut factors, mut process_of) = (vec![graph.constant(0.0); model.states.len()], HashMap::new());
        for &NoiseTerm { state, process, factor } in terms {
            factors[state] = factor;
            if process_of.insert(state, process).is_some() {
                return refuse(format!("several processes drive `{}`", model.states[state]));
            }
        }
        let mut drivers = vec![Drivers::None; graph.node_count()];
        for id in graph.needed(&factors) {
            drivers[id.index()] = match graph.node(id) {
                Node::Input(Input::Variable(STATES, state)) => {
                    process_of.get(&state).map_or(Drivers::None, |&process| Drivers::One(process))
                }
                node => (node.operands().iter().map(|operand| drivers[operand.index()]))
                    .filter(|&it| it != Drivers::None)
                    .reduce(|all, it| if all == it { all } else { Drivers::Several })
                    .unwrap_or(Drivers::None),
            };
        }
        let is_alone =
            |it: &NoiseTerm| [Drivers::None, Drivers::One(it.process)].contains(&drivers[it.factor.index()]);
        for term in terms.iter().filter(|term| !is_alone(term)) {
            for input in graph.inputs(&[term.factor]) {
                if let Input::Variable(STATES, other) = input
                    && process_of.get(&other).is_some_and(|&process| process != term.process)
                {
                    let [state, other] = [term.state, other].map(|state| &model.states[state]);
                    return refuse(format!(
                        "the noise of `{state}` depends on `{other}`, which another process drives"
                    ));
                }
            }
        }
        let processes =
            (0..factors.len()).map(|state| process_of.get(&state).copied().unwrap_or(0)).collect();
        Ok(Self { factors: Routine::new(graph, &factors), processes })
    }
}

/// Turns Stratonovich's `drift` into Itô's, by adding ½ Σ gⱼₖ ∂gᵢₖ/∂xⱼ over the processes k and the states j.
fn add_ito_correction(graph: &mut Graph, terms: &[NoiseTerm], drift: &mut [Id]) -> Result<(), InputError> {
    let key = Key::of(&["solve", "calculus"]);
    let factors = Vec::from_iter(terms.iter().map(|term| term.factor));
    let mut noisy = Vec::from_iter(terms.iter().map(|term| term.state));
    noisy.dedup();
    let check = |graph: &Graph, slopes| {
        within(&key, slopes, limits::NOISE_SLOPES, "derivatives of the noise by the states")?;
        graph.check_size().map_err(|cause| key.error(InputErrorKind::Limit, cause))
    };
    let slopes =
        graph.jacobian(&factors, noisy.iter().map(|&state| Input::Variable(STATES, state)), check)?;
    let half = graph.constant(0.5);
    for ([term, by], slope) in slopes {
        let NoiseTerm { state, process, .. } = terms[term];
        if let Ok(other) = terms.binary_search_by_key(&(noisy[by], process), |it| (it.state, it.process)) {
            let weight = graph.apply(Mul, &[half, slope]);
            let term = graph.apply(Mul, &[weight, terms[other].factor]);
            drift[state] = graph.apply(Add, &[drift[state], term]);
        }
    }
    Ok(())
}

/// Replaces each state's `drift` with the state after a step of Euler and Maruyama's method.
fn take_euler_step(graph: &mut Graph, terms: &[NoiseTerm], drift: &mut [Id]) {
    let add = |graph: &mut Graph, sum, factor, input| {
        let input = graph.input(input);
        let term = graph.apply(Mul, &[factor, input]);
        graph.apply(Add, &[sum, term])
    };
    for (state, drift) in drift.iter_mut().enumerate() {
        let start = graph.input(Input::Variable(STATES, state));
        *drift = add(graph, start, *drift, Input::Variable(STEP, 0));
    }
    for &NoiseTerm { state, process, factor } in terms {
        drift[state] = add(graph, drift[state], factor, Input::Variable(WIENER, process));
    }
}
