//! The integrator, written once as a program for one member.

mod carried;
mod control;
mod events;
mod explicit;
mod integrate;
mod layout;
mod lu;
mod observed;
mod rosenbrock;
mod saves;
mod scan;
mod step;
mod summaries;
mod system;
mod tableau;
mod weights;

use clotilla_core::PrecisionExt;
use clotilla_models::ModelExt;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use clotilla_input::InputError;
pub(super) use layout::{Layout, STEP_UNIT, data, word};

use self::observed::Observed;
use self::rosenbrock::Linearisation;
use self::tableau::Tableau;
use super::Method;
use super::define::Equations;
use clotilla_codegen::expr::{Function, Graph, Id, Input, Node, Routine};
use clotilla_codegen::ir::host::Assembly;
use clotilla_codegen::ir::{Builder, Program};
use clotilla_core::Precision;
use clotilla_core::task::key_of;

/// Past any of these a program has loops and routines, since unrolled it would take long to
/// compile, and its values would not fit in registers anyway.
const UNROLLED_STATES: usize = 40;
const UNROLLED_VARIED: usize = 64;
const UNROLLED_OPERATIONS: usize = 12_000;

/// All that a solver's code depends on, beside the model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub(super) method: Method,
    pub(super) precision: Precision,
    pub(super) fixed_step: bool,
    /// The inputs that differ between members.
    pub(super) varied: Vec<usize>,
    /// For each state, whether it starts from its input and not from the model's expression.
    pub(super) starts_from_input: Vec<bool>,
    pub(super) events: Vec<clotilla_models::EventDefinition>,
    pub(super) summaries: Vec<(String, String)>,
    pub(super) saves: bool,
}

#[derive(Debug)]
pub(super) struct Solver {
    pub(super) form: Form,
    pub(super) layout: Layout,
    /// Equal for solvers with the same program.
    pub(super) key: u128,
    pub(super) program: Program,
    pub(super) is_unrolled: bool,
    /// Columns of reals and of ints that hold a member between launches.
    pub(super) scratch: [usize; 2],
    /// About how many operations one attempt at a step takes.
    pub(super) turn_work: f64,
    /// The tables that the equations call with `t`, whose corners steps should not cross.
    pub(super) timed_tables: Vec<usize>,
    assembly: OnceLock<Assembly>,
}

enum Scheme {
    Explicit(&'static Tableau),
    Rosenbrock(Box<Linearisation>),
}

/// The expressions of a solver, ready to be emitted.
struct Routines {
    initial: Routine,
    rates: Routine,
    scheme: Scheme,
    observed: Observed,
    stops_at_corners: bool,
    /// The times at which the equations jump.
    jumps: Routine,
}

impl Solver {
    pub(super) fn cached(model: &clotilla_models::Model, form: Form) -> Result<Arc<Self>, InputError> {
        const SOLVERS_KEPT: usize = 16;
        let cache = model.cache::<Mutex<VecDeque<Arc<Self>>>>().unwrap();
        let solvers = || cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(solver) = solvers().iter().find(|solver| solver.form == form) {
            return Ok(solver.clone());
        }
        // Unlocked meanwhile: racing threads may each write one, but none waits for another's.
        let (solver, mut solvers) = (Arc::new(Self::new(model.equations(), form)?), solvers());
        solvers.truncate(SOLVERS_KEPT - 1);
        solvers.push_front(solver.clone());
        Ok(solver)
    }

    pub(super) fn new(model: &Equations, form: Form) -> Result<Self, InputError> {
        let (mut graph, layout) = (model.graph.clone(), Layout::new(model, &form));
        let mut initial = model.initial.clone();
        for state in (0..layout.states).filter(|&state| form.starts_from_input[state]) {
            initial[state] = graph.input(Input::Parameter(model.parameters.len() + state));
        }
        let timed = |id| match graph.node(id) {
            Node::Table { table, at, .. } if graph.node(at) == Node::Input(Input::Time) => Some(table),
            _ => None,
        };
        let timed_tables: Vec<_> = graph.needed(&model.rates).into_iter().filter_map(timed).collect();
        let jumps = jumps(&graph, &model.rates);
        let routines = Routines {
            jumps: Routine::new(&mut graph, &jumps),
            observed: Observed::new(&mut graph, model, &form)?,
            initial: Routine::new(&mut graph, &initial),
            rates: Routine::new(&mut graph, &model.rates),
            scheme: match tableau::of(form.method) {
                Some(tableau) => Scheme::Explicit(tableau),
                None => Scheme::Rosenbrock(Linearisation::new(&mut graph, &model.rates)?.into()),
            },
            stops_at_corners: !timed_tables.is_empty() && !form.fixed_step,
        };

        let (stages, algebra) = match &routines.scheme {
            Scheme::Explicit(tableau) => (tableau.result, 0),
            Scheme::Rosenbrock(linearisation) => (rosenbrock::STAGES, linearisation.operations()),
        };
        let stage = routines.rates.operations() + layout.states * (stages / 2 + 3);
        let operations = stages * stage + algebra + routines.observed.operations() + 4 * jumps.len() + 30;
        let is_unrolled = layout.states <= UNROLLED_STATES
            && form.varied.len() <= UNROLLED_VARIED
            && operations <= UNROLLED_OPERATIONS;
        let builder = Builder::new(
            clotilla_codegen::Float::of_size(form.precision.bytes()),
            is_unrolled,
            layout.fixed_words(),
        );
        let scratch = integrate::write(&builder, layout, &form, &routines);
        Ok(Self {
            key: key_of((
                "sweep",
                &model.parameters,
                &model.states,
                model.tables.iter().map(|table| &table.name).collect::<Vec<_>>(),
                &model.texts,
                &form,
            )),
            program: builder.finish(),
            turn_work: operations as f64 * if is_unrolled { 1.0 } else { 4.0 },
            assembly: OnceLock::new(),
            form,
            layout,
            is_unrolled,
            scratch,
            timed_tables,
        })
    }

    pub(super) fn assembly(&self) -> &Assembly {
        self.assembly.get_or_init(|| Assembly::new(&self.program))
    }
}

/// What `rates` compare the time with, where that depends only on parameters.
fn jumps(graph: &Graph, rates: &[Id]) -> Vec<Id> {
    let (invariant, is_time) = (graph.invariants(), |id| graph.node(id) == Node::Input(Input::Time));
    let other = |id| match graph.node(id) {
        Node::Apply(Function::Less | Function::LessOrEqual, [a, b, _]) if is_time(a) => Some(b),
        Node::Apply(Function::Less | Function::LessOrEqual, [a, b, _]) if is_time(b) => Some(a),
        _ => None,
    };
    graph.needed(rates).into_iter().filter_map(other).filter(|id| invariant[id.index()]).collect()
}
