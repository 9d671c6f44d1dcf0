//! From a model and a sweep's options to a solver.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use clotilla_codegen::Float;
use clotilla_codegen::expr::Routine;
use clotilla_codegen::ir::host::Assembly;
use clotilla_codegen::ir::{self, Builder, Form, Op, Program};
use clotilla_core::PrecisionExt;
use clotilla_core::task::key_of;
use clotilla_input::InputError;
use clotilla_models::Equations;

use super::form::Unrolling;
use super::gradients::GradientPlan;
use super::inputs::Inputs;
use super::routines::Routines;
use super::{GroupLimits, SolverOptions, Target, WindowEnds, form, integrator};
use crate::layout::{Counts, Layout, LogLayout};
use crate::members::Rule;

/// The programs that solve one member. Each device's is written when it is first needed.
pub(crate) struct Solver {
    pub(crate) options: SolverOptions,
    pub(crate) layout: Layout,
    /// Equal for solvers with the same programs.
    pub(crate) key: u128,
    /// About how many operations one attempt at a step takes.
    pub(crate) attempt_work: f64,
    /// Whether it calls an elementary function, such as `exp`.
    pub(crate) calls_functions: bool,
    routines: Routines,
    unrolling: Unrolling,
    /// The program for [`Target::Cpu`], which is the quickest to write. The others need about as much memory.
    pub(crate) for_cpu: Arc<Kernel>,
    for_gpus: Mutex<HashMap<GroupLimits, Arc<Kernel>>>,
    for_host: OnceLock<Assembly>,
}

/// A solver's program for an OpenCL device.
pub(crate) struct Kernel {
    pub(crate) program: Program,
    pub(crate) sharing: Option<Sharing>,
}

/// How a program with several work-items to a member must be launched.
#[derive(Clone, Copy)]
pub(crate) struct Sharing {
    /// The members in a work-group.
    pub(crate) members: usize,
    /// About how many bytes of registers a work-item needs.
    pub(crate) register_bytes: usize,
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("options", &self.options).finish_non_exhaustive()
    }
}

/// Writes a solver's program in one form.
fn write(form: Form, layout: &Layout, options: &SolverOptions, routines: &Routines) -> Program {
    let builder = Builder::new(Float::of_size(options.precision.bytes()), form, layout.fixed_words.len());
    integrator::program(&builder, layout, options, routines)
}

impl Solver {
    pub(super) fn new(model: &Equations, options: SolverOptions) -> Result<Self, InputError> {
        let (float, states) = (Float::of_size(options.precision.bytes()), model.states.len());
        let counts = Counts {
            parameters: model.parameters.len(),
            states,
            sensitivities: 0,
            discrete: model.discrete.len(),
            written: options.written.len(),
            tables: model.tables.len(),
            tracks: options.timetable.as_ref().map_or(0, |plan| plan.tracks.len()),
            varied: options.varied.len()
                + usize::from(options.data.as_ref().is_some_and(|plan| plan.has_ids)),
            words_per_rule: Rule::WORDS.len(),
            events: options.events.len(),
            has_log: options.events.iter().any(|event| event.record.is_some()),
            is_random: options.is_random(),
            summaries: options.summaries.len() + usize::from(options.observed().is_some()),
            has_data: options.data.is_some(),
        };
        // Values and gradients do not move the parameters, so the routines find those without them.
        let routines = Routines::new(model, &options, &Layout::new(counts), float)?;
        let values = routines.values.as_ref().map_or(0, Routine::outputs);
        let layout = Layout::new(Counts {
            states: routines.rates.outputs(),
            sensitivities: routines.gradients.as_ref().map_or(0, |it| it.origins.len()),
            discrete: routines.initial_discrete.outputs(),
            written: counts.written + values,
            summaries: counts.summaries + options.gradients.as_ref().map_or(0, GradientPlan::summary_columns),
            ..counts
        });
        let rates = || Inputs::new(&layout, &options.varied).batches(&routines.rates, true);
        let unrolling = Unrolling::new(&routines, options.varied.len(), float, rates);
        let program =
            write(form::unshared(&routines, unrolling.on(Target::Cpu)), &layout, &options, &routines);
        Ok(Self {
            key: Self::key_of(model, &options),
            attempt_work: routines.attempt_operations() as f64,
            calls_functions: program.uses(|op| matches!(op, Op::Elementary(_))),
            for_cpu: Arc::new(Kernel { program, sharing: None }),
            for_gpus: Mutex::default(),
            for_host: OnceLock::new(),
            options,
            layout,
            routines,
            unrolling,
        })
    }

    /// The key of the solver that [`new`](Self::new) would compile. It covers all that a solver depends on.
    pub(super) fn key_of(model: &Equations, options: &SolverOptions) -> u128 {
        key_of(("sweep", model.structure(), options))
    }

    /// The numbers that are written in its expressions.
    pub(crate) fn literals(&self) -> &[f64] {
        &self.routines.literals
    }

    /// The ends of its summaries' windows, if they have any.
    pub(crate) fn window_ends(&self) -> Option<&WindowEnds> {
        self.routines.watched.as_ref()?.window_ends()
    }

    /// For each of its sensitivities, the state that it is the derivative of.
    pub(crate) fn differentiated_states(&self) -> impl Iterator<Item = usize> {
        self.routines.gradients.iter().flat_map(|it| &it.origins).map(|origin| origin.state)
    }

    /// How to read its log, if any event has `record`.
    pub(crate) fn log(&self) -> Option<&LogLayout> {
        self.routines.log.as_ref()
    }

    /// Whether its program for `target` has everything in registers.
    pub(crate) fn is_unrolled(&self, target: Target) -> bool {
        self.unrolling.on(target)
    }

    /// Whether several work-items of a GPU can share a member.
    pub(crate) fn can_be_shared(&self) -> bool {
        self.routines.scheme.can_be_shared()
    }

    /// Its program for a target on which a member has one work-item.
    fn unshared(&self, target: Target) -> Arc<Kernel> {
        if self.is_unrolled(target) == self.is_unrolled(Target::Cpu) {
            return self.for_cpu.clone();
        }
        let form = form::unshared(&self.routines, self.is_unrolled(target));
        Arc::new(Kernel { program: write(form, &self.layout, &self.options, &self.routines), sharing: None })
    }

    fn shared(&self, limits: GroupLimits) -> Kernel {
        let (routines, float) = (&self.routines, self.for_cpu.program.float);
        let rates = Inputs::new(&self.layout, &self.options.varied).batches(&routines.rates, true);
        let (form, most) = form::shared(routines, &rates, float, limits.items);
        let register_bytes = form::register_bytes(routines, &rates, &form, float);
        let program = write(form, &self.layout, &self.options, routines);
        let members =
            form::members_in_group(most, program.parts, ir::hot_memory(&program) * float.bytes(), limits);
        let program = ir::share(&program, limits.local_bytes / (members * float.bytes()));
        Kernel { program, sharing: Some(Sharing { members, register_bytes }) }
    }

    /// Its program for the host's interpreter.
    pub(crate) fn assembly(&self) -> &Assembly {
        self.for_host.get_or_init(|| Assembly::new(&self.unshared(Target::Host).program))
    }

    /// Its program for an OpenCL device.
    pub(crate) fn kernel(&self, target: Target) -> Arc<Kernel> {
        let Target::Gpu(limits) = target else { return self.for_cpu.clone() };
        let is_shared = !self.is_unrolled(target) && limits.items > 1 && self.can_be_shared();
        let write = || if is_shared { Arc::new(self.shared(limits)) } else { self.unshared(target) };
        self.for_gpus
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(limits)
            .or_insert_with(write)
            .clone()
    }
}
