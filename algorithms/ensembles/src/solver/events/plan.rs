//! All that the code for a sweep's events depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};
use clotilla_input::{InputError, Key, within};
use clotilla_models::{EventDefinition, EventInstance, FiringRules};

use super::causes::{Acting, Causes};
use super::conditions::Kind;
use super::lists::Lists;
use super::queue_plan::QueuePlan;
use super::relation::Relation;
use super::shapes::{Shape, Shapes, plain};
use super::values::{Sets, Values, separate_common};
use crate::layout::LogField;
use crate::limits;
use crate::solver::groups::{COMMON, DISCRETE, POINT, SIDES, STATES};
use crate::solver::inputs::Inputs;

/// Events are unrolled if that takes no more operations than this.
const MAX_UNROLLED_OPERATIONS: usize = 3_000;
/// And if no shape has more relations than this. Members that fire unlike unrolled events take turns.
const MAX_UNROLLED_INSTANCES: usize = 4;
/// And with no more triggers and timed events than this, since each has branches that are slow to build.
const MAX_UNROLLED_EVENTS: usize = 16;

/// The events of a sweep. Its shapes read the [`states`](Self::states) as the group [`POINT`].
pub(crate) struct EventPlan {
    /// Whether there are so few events that each has its own code.
    pub(crate) is_unrolled: bool,
    /// In the order in which they fire.
    pub(super) acting: Vec<Acting>,
    /// For each acting event, whether its `set` or its `record` reads the group [`COMMON`].
    pub(super) uses_common: Vec<bool>,
    /// As in [`Causes`], with the relations' numbers among their shapes.
    pub(super) watched_owners: Vec<[usize; 2]>,
    pub(super) timed_owners: Vec<[usize; 2]>,
    pub(super) crossings: Vec<(usize, [usize; 2])>,
    /// Whether any event with `at` has a `set`.
    pub(crate) has_timed_sets: bool,
    /// Whether a save at the time 10 comes before what `t > 10` fires. It does where any event has rules of its
    /// own for firing, as those from SBML have.
    pub(super) has_strict_times: bool,
    /// The definitions that the observers do not count, and those that are logged.
    pub(super) tallied: Vec<usize>,
    pub(super) logged: Vec<usize>,
    /// The states that events read or set. The relations read only the first `observed`.
    pub(super) states: Vec<usize>,
    pub(super) observed: usize,
    pub(super) relations: Shapes<Relation>,
    /// The logic of each trigger that is not general, and the acting event that it belongs to.
    pub(super) logic: Shapes<Routine>,
    pub(super) logic_owners: Vec<usize>,
    /// From the states and what the scanned switches hold, gives the general triggers.
    pub(super) general: Routine,
    pub(super) general_owners: Vec<usize>,
    /// From the time and a point, gives the group [`COMMON`].
    pub(super) common: Routine,
    /// What the acting events assign to states, and what to discrete values.
    pub(super) sets: [Sets; 2],
    pub(super) records: Values,
    /// None if pending events simply fire at once, in their order.
    pub(crate) queue: Option<QueuePlan>,
    /// For each acting event, the relations that read what it sets, and the logic that reads either.
    pub(super) affected_relations: Lists,
    pub(super) affected_logic: Lists,
}

/// The states that `expressions` read.
fn states_in(graph: &Graph, expressions: &[Id]) -> BTreeSet<usize> {
    let state = |input| if let Input::Variable(STATES, state) = input { Some(state) } else { None };
    graph.inputs(expressions).into_iter().filter_map(state).collect()
}

impl EventPlan {
    /// Plans `instances`, which are those of `definitions`. `general` are the general triggers of `causes`,
    /// frozen. The numbers of discrete values count on from `all_states`.
    pub(crate) fn new(
        graph: &mut Graph,
        all_states: usize,
        (definitions, instances): (&[EventDefinition], &[EventInstance]),
        (causes, general): (Causes, &[Id]),
        inputs: &Inputs<'_>,
    ) -> Result<Self, InputError> {
        let acting = causes.acting;
        // For each acting event, what it assigns to states, what to discrete values, what it records, and
        // what its entries in a queue need.
        let (own, discrete) = (|| acting.iter().map(|it| &instances[it.instance]), all_states);
        let [captures, delays, priorities] = QueuePlan::expressions(graph, own());
        let mut lists: [Vec<Vec<(usize, Id)>>; 6] = [
            own().map(|it| it.sets.iter().copied().filter(|set| set.0 < discrete).collect()).collect(),
            own()
                .map(|it| {
                    it.sets.iter().filter_map(|set| Some((set.0.checked_sub(discrete)?, set.1))).collect()
                })
                .collect(),
            own().map(|it| it.records.clone()).collect(),
            captures,
            delays,
            priorities,
        ];
        let values = Vec::from_iter(lists.iter().flatten().flatten().map(|&(_, value)| value));
        let expressions = Vec::from_iter(causes.relations.iter().map(|&(_, expression)| expression));
        let observed = states_in(graph, &expressions);
        let others = states_in(graph, &values).into_iter().chain(lists[0].iter().flatten().map(|set| set.0));
        let others = BTreeSet::from_iter(others.filter(|state| !observed.contains(state)));
        let states = Vec::from_iter(observed.iter().copied().chain(others));
        let places: HashMap<_, _> = states.iter().copied().zip(0..).collect();
        let at_point = |input| match input {
            Input::Variable(STATES, state) => Input::Variable(POINT, places[&state]),
            _ => input,
        };
        let located =
            |input| if let Input::Parameter(input) = input { inputs.locate(input) } else { at_point(input) };

        let (values, common) = separate_common(graph, &values);
        let (values, common) =
            (graph.rename_inputs(&values, located), graph.rename_inputs(&common, at_point));
        lists.iter_mut().flatten().flatten().zip(values).for_each(|((_, old), new)| *old = new);
        lists[0].iter_mut().flatten().for_each(|(target, _)| *target = places[target]);
        let is_common = graph.depends_on(|node| matches!(node, Node::Input(Input::Variable(COMMON, _))));
        let uses_common = |event: usize| {
            lists[..3].iter().flat_map(|list| &list[event]).any(|(_, value)| is_common[value.index()])
        };
        let queue_uses_common =
            lists[3..].iter().flatten().flatten().any(|(_, value)| is_common[value.index()]);
        let of_queue = [3, 4, 5].map(|list| &lists[list][..]);
        let queue = QueuePlan::new(graph, (definitions, &acting), of_queue, queue_uses_common)?;

        let expressions = graph.rename_inputs(&expressions, located);
        let (relations, numbers) = relation_shapes(graph, &causes.relations, &expressions);
        let (owners, roots): (Vec<_>, Vec<_>) = causes.logic.into_iter().unzip();
        let roots = graph.rename_inputs(&roots, |input| match input {
            Input::Variable(SIDES, relation) => Input::Variable(SIDES, numbers[relation]),
            _ => located(input),
        });
        let (mut logic, mut logic_owners) = (Shapes::default(), vec![0; owners.len()]);
        logic
            .add(graph, &roots, plain)
            .into_iter()
            .zip(owners)
            .for_each(|(item, owner)| logic_owners[item] = owner);
        let [affected_relations, affected_logic] = affected(graph, &relations, &logic, &lists)?;
        let watched = BTreeSet::from_iter(causes.watched.iter().map(|&instance| instances[instance].event));

        let mut plan = Self {
            is_unrolled: false,
            tallied: (0..definitions.len()).filter(|it| !watched.contains(it)).collect(),
            logged: (0..definitions.len()).filter(|&it| definitions[it].record.is_some()).collect(),
            observed: observed.len(),
            general: Routine::new(graph, general),
            common: Routine::new(graph, &common),
            sets: [&lists[0], &lists[1]].map(|lists| Sets::new(graph, lists)),
            records: Values::new(graph, &lists[2]).0,
            uses_common: (0..acting.len()).map(uses_common).collect(),
            has_timed_sets: causes
                .timed_owners
                .iter()
                .any(|&[_, it]| !instances[acting[it].instance].sets.is_empty()),
            has_strict_times: definitions.iter().any(|it| it.firing != FiringRules::default())
                && relations.0.iter().any(|shape| shape.code.is_strict_in_time()),
            watched_owners: causes.watched_owners,
            timed_owners: causes.timed_owners,
            crossings: causes
                .crossings
                .iter()
                .map(|&(owner, own)| (owner, own.map(|it| numbers[it])))
                .collect(),
            general_owners: causes.general.iter().map(|&(owner, _)| owner).collect(),
            acting,
            queue,
            states,
            relations,
            logic,
            logic_owners,
            affected_relations,
            affected_logic,
        };
        plan.is_unrolled = plan.queue.is_none()
            && plan.unrolled_operations() <= MAX_UNROLLED_OPERATIONS
            && plan.logic.len() + plan.timed_owners.len() <= MAX_UNROLLED_EVENTS
            && plan.relations.0.iter().all(|shape| shape.count <= MAX_UNROLLED_INSTANCES);
        Ok(plan)
    }

    /// Whether anything must be checked at the start and after a `set`.
    pub(crate) fn has_conditions(&self) -> bool {
        self.relations.len() + self.logic.len() > 0 || self.has_general_triggers()
    }

    /// Whether some triggers are checked only where a step is cut.
    pub(crate) fn has_general_triggers(&self) -> bool {
        !self.general_owners.is_empty()
    }

    /// Whether a firing can be due later than its cause.
    pub(crate) fn has_delays(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.has_delays)
    }

    /// How many relations are followed along each step.
    pub(crate) fn relation_count(&self) -> usize {
        self.relations.len()
    }

    /// The reals in a row of the log.
    pub(super) fn log_width(&self) -> usize {
        LogField::FirstValue as usize + self.records.lists.longest()
    }

    /// About how many operations the triggers add to a step in which none fires.
    pub(crate) fn step_operations(&self) -> usize {
        self.relations.len() * self.relations.mean(|shape| shape.code.bound_operations())
    }

    /// About how many operations an instant takes, apart from its firings.
    pub(super) fn instant_operations(&self) -> usize {
        let logic = self.logic.len() * (2 * self.logic.mean(Shape::operations) + 4);
        logic
            + 6 * self.crossings.len()
            + self.general.operations()
            + 2 * self.acting.len()
            + 4 * self.states.len()
    }

    /// About how many operations all events take if each fires once.
    fn all_firings_operations(&self) -> usize {
        let values = [&self.sets[0].values, &self.sets[1].values, &self.records].map(Values::operations);
        let relation = self.relations.mean(|shape| shape.code.sample.operations() + shape.columns.len() + 4);
        let common = self.uses_common.iter().filter(|&&uses| uses).count() * self.common.operations();
        let logged =
            self.acting.iter().filter(|it| self.logged.binary_search(&it.definition).is_ok()).count();
        values.iter().sum::<usize>()
            + self.affected_relations.total() * relation
            + self.affected_logic.total() * (self.logic.mean(Shape::operations) + 4)
            + 10 * self.acting.len()
            + 20 * logged
            + common
    }

    /// About how many operations a usual firing takes.
    pub(super) fn firing_operations(&self) -> usize {
        self.all_firings_operations().div_ceil(self.acting.len().max(1))
    }

    /// About how many operations the code for all events has if it is unrolled, beside that for their shapes.
    fn unrolled_operations(&self) -> usize {
        let copies = if self.has_conditions() || !self.timed_owners.is_empty() { 2 } else { 1 };
        let instant = self.all_firings_operations() + self.instant_operations();
        2 * self.step_operations() + copies * instant + 3 * self.tallied.len()
    }

    /// About how many operations its code has, run or not.
    pub(crate) fn code_size(&self) -> usize {
        let searches =
            self.relations.0.iter().map(|shape| 2 * shape.code.interval_operations()).sum::<usize>();
        searches + if self.is_unrolled { self.unrolled_operations() } else { 0 }
    }
}

/// The shapes of `relations`, which have these `expressions`, and the number of each relation among them.
fn relation_shapes(
    graph: &Graph,
    relations: &[(Kind, Id)],
    expressions: &[Id],
) -> (Shapes<Relation>, Vec<usize>) {
    let (mut by_kind, mut shapes) = (BTreeMap::<_, Vec<_>>::new(), Shapes::default());
    relations
        .iter()
        .enumerate()
        .for_each(|(relation, &(kind, _))| by_kind.entry(kind).or_default().push(relation));
    let mut numbers = vec![0; relations.len()];
    for (kind, own) in by_kind {
        let roots = Vec::from_iter(own.iter().map(|&relation| expressions[relation]));
        let items = shapes.add(graph, &roots, |pattern| Relation::new(kind, pattern));
        own.into_iter().zip(items).for_each(|(relation, item)| numbers[relation] = item);
    }
    (shapes, numbers)
}

/// For each event, the relations and the logic that must be checked after its `sets` of states and discrete
/// values.
fn affected(
    graph: &Graph,
    relations: &Shapes<Relation>,
    logic: &Shapes<Routine>,
    [states, discrete, ..]: &[Vec<Vec<(usize, Id)>>; 6],
) -> Result<[Lists; 2], InputError> {
    let (readers, mut lists) = ([relations.readers(), logic.readers()], [Lists::default(), Lists::default()]);
    let reading = |kind: usize, inputs: &[Input]| {
        let mut items =
            Vec::from_iter(inputs.iter().filter_map(|input| readers[kind].get(input)).flatten().copied());
        items.sort();
        items.dedup();
        items
    };
    for (states, discrete) in states.iter().zip(discrete) {
        let states = states.iter().map(|&(place, value)| (Input::Variable(POINT, place), value));
        let sets =
            states.chain(discrete.iter().map(|&(place, value)| (Input::Variable(DISCRETE, place), value)));
        let changes = sets.filter(|&(target, value)| graph.node(value) != Node::Input(target));
        let changed = Vec::from_iter(changes.map(|(target, _)| target));
        let relations = reading(0, &changed);
        let sides = relations.iter().map(|&relation| Input::Variable(SIDES, relation));
        lists[1].push(reading(1, &Vec::from_iter(changed.iter().copied().chain(sides))));
        lists[0].push(relations);
        let stored = lists[0].stored() + lists[1].stored();
        within(
            &Key::of(&["events"]),
            stored,
            limits::EVENT_LINKS,
            "pairs of an event and a trigger that it can change",
        )?;
    }
    Ok(lists)
}
