//! A model's expressions and a sweep's, as the routines that its integrator calls.

use clotilla_codegen::Float;
use clotilla_codegen::expr::{Graph, Input, Routine};
use clotilla_input::InputError;
use clotilla_models::{Equations, EventInstances, OutputValues};

use super::SolverOptions;
use super::chance::{Diffusion, Network};
use super::constraints::Constraints;
use super::events::{Causes, EventPlan};
use super::gradients::{Expressions, Gradients};
use super::groups::RIGHT_SIDE_HELD;
use super::inputs::Inputs;
use super::observers::{Definitions, LossTerms, Watched, squared_residuals};
use super::steppers::Scheme;
use super::switches::TimedSwitches;
use super::timetable::TimetableCode;
use crate::define::Method;
use crate::layout::{Layout, LogLayout};

/// The operations in controlling one step.
const CONTROL_OPERATIONS: usize = 30;

pub(super) struct Routines {
    /// Gives the initial states.
    pub(super) initial: Routine,
    /// Gives the initial discrete values.
    pub(super) initial_discrete: Routine,
    /// Gives the states' derivatives, with their switches frozen, or what a [`Diffusion`] has made of them.
    pub(super) rates: Routine,
    /// Whether a derivative can be infinite or NaN at a time that is not.
    pub(super) may_be_undefined: bool,
    /// The right side's switches in time.
    pub(super) timed: Option<TimedSwitches>,
    pub(super) timetable: Option<TimetableCode>,
    pub(super) watched: Option<Watched>,
    /// None if the sweep has no events.
    pub(super) events: Option<EventPlan>,
    /// None if no event has `record`.
    pub(super) log: Option<LogLayout>,
    /// From the time and the states, gives the sweep's values. None if it has none.
    pub(super) values: Option<Routine>,
    pub(super) loss: Option<LossTerms>,
    /// The numbers of the variables that the results have. Discrete values count on from all the states.
    pub(super) written: Vec<usize>,
    pub(super) gradients: Option<Gradients>,
    pub(super) constraints: Option<Constraints>,
    pub(super) scheme: Scheme,
    /// None unless the method is `euler_maruyama` or `sriw1`.
    pub(super) diffusion: Option<Diffusion>,
    /// None unless the method is `ssa`.
    pub(super) network: Option<Network>,
    /// The numbers that are written in the expressions.
    pub(super) literals: Vec<f64>,
}

impl Routines {
    pub(super) fn new(
        model: &Equations,
        options: &SolverOptions,
        layout: &Layout,
        float: Float,
    ) -> Result<Self, InputError> {
        let graph: &mut Graph = &mut model.graph.clone();
        let mut initial = model.initial.clone();
        for state in (0..initial.len()).filter(|&state| options.starts_from_input[state]) {
            initial[state] = graph.input(Input::Parameter(model.parameters.len() + state));
        }
        let OutputValues { nodes: mut values, scope } = OutputValues::build(model, &options.values, graph)?;
        let mut loss =
            Vec::from_iter(options.observed().map(|it| squared_residuals(graph, &scope, it)).transpose()?);
        let mut instances = EventInstances::new(graph, model, &scope, &options.events)?;
        let causes = Causes::new(graph, model, &options.events, &instances.instances, options.method)?;
        let watched = Vec::from_iter(causes.watched.iter().map(|&number| &instances.instances[number]));
        let definitions = Definitions::new(graph, &watched, &scope, options)?;
        let mut rates = graph.balance(&model.rates);
        let mut timetable = options.timetable.as_ref().map(TimetableCode::new);
        timetable.iter().for_each(|timetable| timetable.add_infusions(graph, &mut rates));
        let of_events =
            instances.instances.iter().flat_map(|it| it.sets.iter().map(|set| set.1).chain(it.condition));
        let of_events = of_events.chain(model.noise.iter().map(|term| term.factor));
        let written = graph.needed(
            &[
                &initial[..],
                &Vec::from_iter(of_events),
                &rates,
                &values,
                loss.as_slice(),
                &definitions.expressions(),
            ]
            .concat(),
        );
        let literals = written.into_iter().filter_map(|id| graph.value(id)).collect();

        let (mut written, mut algebraic) = (options.written.clone(), model.algebraic.clone());
        let expressions = Expressions {
            parameters: model.parameters.len(),
            initial: &mut initial,
            rates: &mut rates,
            algebraic: &mut algebraic,
            values: &mut values,
            loss: &mut loss,
            written: &mut written,
            events: &mut instances.instances,
            timetable: timetable.as_mut(),
        };
        let extend = |plan| Gradients::new(graph, (plan, options), &definitions, expressions, float);
        let gradients = options.gradients.as_ref().map(extend).transpose()?;
        let (origins, cuts) = gradients.as_ref().map_or((&[][..], &[][..]), |it| (&it.origins, &it.cuts));

        let inputs = Inputs::new(layout, &options.varied);
        let network = (options.method == Method::Ssa).then(|| Network::new(graph, model, &inputs, float));
        let (network, rate_switches) = network.transpose()?.unzip();
        if network.is_some() {
            // Between firings nothing changes.
            rates.fill(graph.constant(0.0));
        }

        // Fixed steps keep their grid, so their right side is not frozen unless there are gradients.
        // The rates of those jump even where the states' only have a corner.
        let is_frozen = !options.has_fixed_step || gradients.is_some();
        let mut frozen = if is_frozen { [&rates, cuts].concat() } else { Vec::new() };
        let timed =
            TimedSwitches::freeze(graph, &mut frozen, RIGHT_SIDE_HELD, float).or(rate_switches.flatten());
        let constraints = (!algebraic.is_empty())
            .then(|| {
                Constraints::new(
                    graph,
                    &algebraic,
                    if is_frozen { &frozen[..rates.len()] } else { &rates },
                    origins,
                )
            })
            .transpose()?;
        let mut general = causes.general_triggers(graph, float);
        // A state that has only noise is not constant either.
        let mut motion = rates.clone();
        model.noise.iter().for_each(|term| motion[term.state] = graph.constant(1.0));
        let watched = Watched::new(graph, &motion, definitions, (&mut frozen, &mut general), float);
        let all = (&options.events[..], &instances.instances[..]);
        let plan = || EventPlan::new(graph, rates.len(), all, (causes, &general), &inputs);
        let events = (!options.events.is_empty()).then(plan).transpose()?;
        frozen.truncate(rates.len());
        let mut rates = if is_frozen { frozen } else { rates };
        let diffusion = (options.method.is_stochastic() && network.is_none())
            .then(|| Diffusion::new(graph, model, options, &mut rates))
            .transpose()?;
        let rates = &constraints.as_ref().map(|it| it.weighted(graph, &rates)).unwrap_or(rates);
        let may_be_undefined = graph.may_be_undefined();
        let [initial, initial_discrete, right_side] =
            [&initial[..rates.len()], &initial[rates.len()..], rates]
                .map(|outputs| Routine::new(graph, outputs));
        let cost = diffusion.as_ref().map(|it| it.cost(&right_side)).or(network.as_ref().map(Network::cost));
        Ok(Self {
            initial,
            initial_discrete,
            may_be_undefined: rates.iter().any(|rate| may_be_undefined[rate.index()]),
            rates: right_side,
            scheme: match cost {
                Some(cost) => Scheme::Stochastic(cost),
                None => Scheme::new(options.method, graph, rates, &algebraic.concat(), origins)?,
            },
            diffusion,
            network,
            values: (!values.is_empty()).then(|| {
                let values = graph.balance(&values);
                Routine::new(graph, &values)
            }),
            loss: (!loss.is_empty()).then(|| LossTerms {
                routine: Routine::new(graph, &loss),
                summaries: (options.summaries.len()..).take(loss.len()).collect(),
            }),
            literals,
            written,
            gradients,
            timed,
            timetable,
            watched,
            constraints,
            events,
            log: layout.counts.has_log.then(|| LogLayout::new(instances)),
        })
    }

    /// Whether events find their operands in tables, which only the host has beside unrolled vectors.
    pub(super) fn has_looped_events(&self) -> bool {
        self.events.as_ref().is_some_and(|events| !events.is_unrolled)
    }

    /// About how many operations a usual attempt at a step takes.
    pub(super) fn attempt_operations(&self) -> usize {
        self.step_operations()
            + self.watched.as_ref().map_or(0, Watched::operations)
            + self.events.as_ref().map_or(0, EventPlan::step_operations)
    }

    /// About how many operations an unrolled program has, run or not.
    pub(super) fn code_size(&self) -> usize {
        let newton = self.constraints.as_ref().map_or(0, Constraints::iteration_operations);
        let events = self.events.as_ref().map_or(0, EventPlan::code_size);
        self.step_operations() + self.observer_code_size() + 2 * newton + events
    }

    /// The share of [`code_size`](Self::code_size) that is for switches, `when`, values, summaries and jumps
    /// of gradients.
    pub(super) fn observer_code_size(&self) -> usize {
        let look_ahead =
            self.timed.as_ref().map_or(0, |timed| timed.routine.operations() + timed.routine.outputs());
        let values = self.values.as_ref().map_or(0, |values| values.operations() + 2 * values.outputs());
        let loss = self.loss.as_ref().map_or(0, |loss| loss.routine.operations());
        let timetable = self.timetable.as_ref().map_or(0, TimetableCode::code_size);
        let gradients = self.gradients.as_ref().map_or(0, Gradients::code_size);
        self.watched.as_ref().map_or(0, Watched::code_size)
            + timetable
            + gradients
            + 2 * (look_ahead + values + loss)
    }

    fn step_operations(&self) -> usize {
        let weights = self.constraints.as_ref().map_or(0, Constraints::step_operations);
        self.scheme.operations(self.rates.outputs(), self.rates.operations()) + weights + CONTROL_OPERATIONS
    }
}
