//! From a model and a sweep's options to a solver.

use std::sync::OnceLock;

use clotilla_codegen::Float;
use clotilla_codegen::ir::host::Assembly;
use clotilla_codegen::ir::{Builder, Program};
use clotilla_core::PrecisionExt;
use clotilla_core::task::key_of;
use clotilla_input::InputError;
use clotilla_models::Equations;

use super::routines::Routines;
use super::{SolverOptions, integrator};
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
    /// The numbers that are written in its expressions.
    pub(crate) literals: Vec<f64>,
    /// The program for the host's interpreter, which is assembled when it is first needed.
    assembly: OnceLock<Assembly>,
}

impl Solver {
    pub(super) fn new(model: &Equations, options: SolverOptions) -> Result<Self, InputError> {
        let (float, states) = (Float::of_size(options.precision.bytes()), model.states.len());
        let layout = Layout::new(Counts {
            parameters: model.parameters.len(),
            states,
            written: options.written.len(),
            tables: model.tables.len(),
            varied: options.varied.len(),
            words_per_rule: Rule::WORDS.len(),
            events: options.events.len(),
            summaries: options.summaries.len(),
        });
        let routines = Routines::new(model, &options, float)?;
        let is_unrolled = states <= MAX_UNROLLED_STATES
            && options.varied.len() <= MAX_UNROLLED_VARIED
            && routines.code_size() <= MAX_UNROLLED_OPERATIONS;
        let builder = Builder::new(float, is_unrolled, layout.fixed_words.len());
        Ok(Self {
            key: Self::key_of(model, &options),
            program: integrator::program(&builder, &layout, &options, &routines),
            attempt_work: routines.attempt_operations() as f64 * if is_unrolled { 1.0 } else { 4.0 },
            literals: routines.literals.clone(),
            assembly: OnceLock::new(),
            options,
            layout,
            is_unrolled,
        })
    }

    /// The key of the solver that [`new`](Self::new) would compile. It covers all that a solver depends on.
    pub(super) fn key_of(model: &Equations, options: &SolverOptions) -> u128 {
        key_of(("sweep", model.structure(), options))
    }

    pub(crate) fn assembly(&self) -> &Assembly {
        self.assembly.get_or_init(|| Assembly::new(&self.program))
    }
}
