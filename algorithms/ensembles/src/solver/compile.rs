//! From a model and a sweep's options to a solver.

use std::sync::OnceLock;

use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};
use clotilla_codegen::ir::host::Assembly;
use clotilla_codegen::ir::{Builder, Program};
use clotilla_codegen::{Float, Function};
use clotilla_core::PrecisionExt;
use clotilla_core::task::key_of;
use clotilla_input::InputError;
use clotilla_models::{Equations, TIME};

use super::SolverOptions;
use super::integrator::{self, Routines};
use super::observers::Observed;
use super::steppers::Scheme;
use crate::layout::{Counts, Layout};
use crate::members::Rule;

// Past any of these sizes a program has loops and routines. Unrolled, it would take long to compile,
// and its values would not fit in registers anyway.
const MAX_UNROLLED_STATES: usize = 40;
const MAX_UNROLLED_VARIED: usize = 64;
const MAX_UNROLLED_OPERATIONS: usize = 12_000;

/// The program that solves one member, for any back end.
#[derive(Debug)]
pub(crate) struct Solver {
    pub(crate) options: SolverOptions,
    pub(crate) layout: Layout,
    /// Equal for solvers with the same program.
    pub(crate) key: u128,
    pub(crate) program: Program,
    pub(crate) is_unrolled: bool,
    /// About how many operations one attempt at a step takes.
    pub(crate) attempt_work: f64,
    /// The tables that the equations call with `t`, whose corners steps should not cross.
    pub(crate) timed_tables: Vec<usize>,
    /// The program for the host's interpreter, which is assembled when it is first needed.
    assembly: OnceLock<Assembly>,
}

impl Solver {
    pub(super) fn new(model: &Equations, options: SolverOptions) -> Result<Self, InputError> {
        let (mut graph, states) = (model.graph.clone(), model.states.len());
        let layout = Layout::new(Counts {
            parameters: model.parameters.len(),
            states,
            tables: model.tables.len(),
            varied: options.varied.len(),
            words_per_rule: Rule::WORDS.len(),
            events: options.events.len(),
            summaries: options.summaries.len(),
        });
        let mut initial = model.initial.clone();
        for state in (0..states).filter(|&state| options.starts_from_input[state]) {
            initial[state] = graph.input(Input::Parameter(model.parameters.len() + state));
        }
        let timed = |id| match graph.node(id) {
            Node::Table { table, at, .. } if graph.node(at) == Node::Input(Input::Variable(TIME, 0)) => {
                Some(table)
            }
            _ => None,
        };
        let timed_tables: Vec<_> = graph.needed(&model.rates).into_iter().filter_map(timed).collect();
        let jumps = jumps(&graph, &model.rates);
        let routines = Routines {
            jumps: Routine::new(&mut graph, &jumps),
            observed: Observed::new(&mut graph, model, &options)?,
            initial: Routine::new(&mut graph, &initial),
            rates: Routine::new(&mut graph, &model.rates),
            scheme: Scheme::new(options.method, &mut graph, &model.rates)?,
            stops_at_corners: !timed_tables.is_empty() && !options.has_fixed_step,
        };

        let step = routines.scheme.operations(states, routines.rates.operations());
        let operations = step + routines.observed.operations() + 4 * jumps.len() + 30;
        let is_unrolled = states <= MAX_UNROLLED_STATES
            && options.varied.len() <= MAX_UNROLLED_VARIED
            && operations <= MAX_UNROLLED_OPERATIONS;
        let builder =
            Builder::new(Float::of_size(options.precision.bytes()), is_unrolled, layout.fixed_words.len());
        Ok(Self {
            key: Self::key_of(model, &options),
            program: integrator::program(&builder, &layout, &options, &routines),
            attempt_work: operations as f64 * if is_unrolled { 1.0 } else { 4.0 },
            assembly: OnceLock::new(),
            options,
            layout,
            is_unrolled,
            timed_tables,
        })
    }

    /// The key of the solver that [`new`](Self::new) would compile. It covers all that a solver depends on.
    pub(super) fn key_of(model: &Equations, options: &SolverOptions) -> u128 {
        let tables: Vec<_> = model.tables.iter().map(|table| &table.name).collect();
        key_of(("sweep", &model.parameters, &model.states, tables, &model.texts, options))
    }

    pub(crate) fn assembly(&self) -> &Assembly {
        self.assembly.get_or_init(|| Assembly::new(&self.program))
    }
}

/// What `rates` compare the time with, where that depends only on parameters.
fn jumps(graph: &Graph, rates: &[Id]) -> Vec<Id> {
    let (invariant, is_time) =
        (graph.invariants(), |id| graph.node(id) == Node::Input(Input::Variable(TIME, 0)));
    let other = |id| match graph.node(id) {
        Node::Apply(Function::Less | Function::LessOrEqual, [a, b, _]) if is_time(a) => Some(b),
        Node::Apply(Function::Less | Function::LessOrEqual, [a, b, _]) if is_time(b) => Some(a),
        _ => None,
    };
    graph.needed(rates).into_iter().filter_map(other).filter(|id| invariant[id.index()]).collect()
}
