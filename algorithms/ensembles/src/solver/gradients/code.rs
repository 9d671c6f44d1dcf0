//! From a plan to all that the code for its gradients depends on.

use clotilla_codegen::Float;
use clotilla_codegen::expr::{Graph, Id, Routine};
use clotilla_input::{InputError, InputErrorKind};
use clotilla_models::{Cause, EventInstance};

use super::extend::{Expressions, Extension, by_key, number, variable};
use super::jumps::JumpCode;
use super::peaks::PeakCode;
use super::plan::{GradientPlan, Subject};
use super::roots::{Firing, Roots, Sources};
use super::summaries::Summaries;
use crate::solver::SolverOptions;
use crate::solver::observers::Definitions;
use crate::solver::steppers::Origin;

/// All that the code for a sweep's gradients depends on, beside the extended expressions.
pub(crate) struct Gradients {
    /// What each state that is a sensitivity stands for.
    pub(crate) origins: Vec<Origin>,
    /// Expressions at each of whose switches a step must end exactly.
    pub(crate) cuts: Vec<Id>,
    /// Whether a summary that is differentiated has a window, which may end with the span.
    pub(super) has_windows: bool,
    /// For each name that the timetable reads, the sensitivities of the states that can be dosed.
    pub(super) dosed: Vec<Vec<usize>>,
    pub(super) jumps: Option<JumpCode>,
    pub(super) peaks: Option<PeakCode>,
    /// Gives the gradients of the summaries, if any are differentiated.
    pub(super) summaries: Option<Routine>,
}

/// What fires each event.
fn firings(events: &[EventInstance], options: &SolverOptions) -> Vec<Firing> {
    let timetable = options.timetable.iter();
    let mut clocks = timetable.flat_map(|plan| plan.clocks.iter().map(|clock| plan.dosed.len() + clock));
    let firing = |instance: &EventInstance| {
        let definition = &options.events[instance.event];
        let firing = match definition.cause {
            Cause::When(_) => instance.condition.map(Firing::When),
            Cause::Trigger(_) => instance.condition.map(Firing::Trigger),
            Cause::At(_) => clocks.next().map(Firing::Clock),
        };
        firing.filter(|_| definition.stops || !instance.sets.is_empty()).unwrap_or(Firing::Ignored)
    };
    events.iter().map(firing).collect()
}

impl Gradients {
    /// Extends `expressions` as `plan` asks. `definitions` has the sweep's summaries.
    pub(crate) fn new(
        graph: &mut Graph,
        (plan, options): (&GradientPlan, &SolverOptions),
        definitions: &Definitions,
        mut expressions: Expressions<'_>,
        float: Float,
    ) -> Result<Self, InputError> {
        let model_states = expressions.rates.len();
        let summaries = Summaries::new(graph, definitions, &plan.summaries, expressions.rates);
        let rates = expressions.rates.clone();
        let operands = Vec::from_iter(summaries.operands.iter().map(|operand| operand.node));
        let mut cuts = [operands, summaries.windows.clone()].concat();
        // A corner in a constraint is one in its state, where a peak may be.
        let constraints = expressions.algebraic.iter().flatten().filter(|_| !cuts.is_empty());
        let peaked = Vec::from_iter(cuts.iter().copied().chain(constraints.map(|&state| rates[state])));
        let firings = firings(expressions.events, options);
        let roots = Roots::find(graph, Sources { rates: &rates, peaked: &peaked, firings });

        let mut extension = Extension::new(graph, plan, options, &roots, &mut expressions, model_states)?;
        extension.add_variables(graph, &mut expressions);
        extension.add_captures(graph, expressions.events, options);
        extension.add_sets(graph, expressions.events);
        let subject = |subject: &Subject| match *subject {
            Subject::Variable(number) => graph.input(variable(number, model_states)),
            Subject::Value(number) => expressions.values[number],
        };
        let subjects = Vec::from_iter(plan.subjects.iter().map(subject));
        expressions.values.extend(extension.sensitivities.of(graph, &subjects));
        if plan.has_loss {
            let gradients = extension.sensitivities.of(graph, expressions.loss);
            expressions.loss.extend(gradients);
        }
        for written in expressions.written {
            *written = number(variable(*written, model_states), expressions.rates.len());
        }

        let mut is_algebraic = vec![false; expressions.rates.len()];
        expressions.algebraic.iter().flatten().for_each(|&state| is_algebraic[state] = true);
        let jumps = (!extension.shifts.is_empty())
            .then(|| extension.jumps(graph, &roots, options, (&rates, &is_algebraic[..rates.len()]), float));
        cuts.extend(roots.jumping.iter().filter(|_| jumps.is_some()));
        let Extension { sensitivities, origins, dosed, .. } = extension;
        let peaks = (!summaries.operands.is_empty()).then(|| {
            PeakCode::new(graph, &summaries.operands, &sensitivities, expressions.rates, &is_algebraic)
        });
        let gradients = Self {
            has_windows: summaries.have_windows(),
            summaries: (!plan.summaries.is_empty())
                .then(|| summaries.routine(graph, &sensitivities, float.epsilon())),
            origins,
            cuts,
            dosed,
            jumps,
            peaks,
        };
        graph.check_size().map_err(|cause| {
            by_key().error(InputErrorKind::Limit, format!("the gradients are too large: {cause}"))
        })?;
        Ok(gradients)
    }

    /// Whether the time of any jump can move with a name.
    pub(crate) fn have_jumps(&self) -> bool {
        self.jumps.is_some()
    }

    /// About how many operations they have when unrolled, beside those in steps, values and events. Jumps are
    /// written at the start and after a step.
    pub(crate) fn code_size(&self) -> usize {
        2 * self.jumps.as_ref().map_or(0, JumpCode::operations)
            + self.peaks.as_ref().map_or(0, PeakCode::code_size)
            + self.summaries.as_ref().map_or(0, Routine::operations)
            + 8 * self.dosed.iter().map(Vec::len).sum::<usize>()
    }
}
