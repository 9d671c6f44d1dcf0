//! Sorting a sweep's events by how the solver learns that they fire.

use clotilla_codegen::Float;
use clotilla_codegen::Function::NotEqual;
use clotilla_codegen::expr::{Graph, Id};
use clotilla_input::{InputError, Key};
use clotilla_models::{Cause, Equations, EventDefinition, EventInstance};

use super::conditions::{Conditions, Kind};
use super::equalities;
use crate::define::Method;

/// Up to this many events with `when` are watched by the observers, unless they are a family. The observers
/// take each through every interval and trial of a step, but need not end the step at one that is only
/// counted.
const MAX_WATCHED: usize = 64;

/// An event that an [instant](super::instant) fires, or one of a family of such events.
pub(super) struct Acting {
    /// Its number among all events, with families written out.
    pub(super) instance: usize,
    /// The number of its definition.
    pub(super) definition: usize,
    pub(super) stops: bool,
    /// Whether it has `when` and is only counted, so that its step does not count towards `max_steps`.
    pub(super) is_free: bool,
    pub(super) is_persistent: bool,
    pub(super) fires_at_start: bool,
}

/// What fires each of a sweep's events. An *owner* is the number of an acting event.
#[derive(Default)]
pub(crate) struct Causes {
    /// The numbers of the events with `when` that the observers watch and count.
    pub(crate) watched: Vec<usize>,
    /// In the order in which they fire.
    pub(super) acting: Vec<Acting>,
    /// For each of the watched that acts, its place among those, and its owner.
    pub(super) watched_owners: Vec<[usize; 2]>,
    /// For each event with `at`, its place among those, and its owner.
    pub(super) timed_owners: Vec<[usize; 2]>,
    pub(super) relations: Vec<(Kind, Id)>,
    /// For each other event with `when`, its owner and the one or two relations that fire it by becoming
    /// true.
    pub(super) crossings: Vec<(usize, [usize; 2])>,
    /// The owner of each trigger, with its logic or its general expression.
    pub(super) logic: Vec<(usize, Id)>,
    pub(super) general: Vec<(usize, Id)>,
}

impl Causes {
    /// Sorts `instances`, which are those of `definitions`.
    pub(crate) fn new(
        graph: &mut Graph,
        model: &Equations,
        definitions: &[EventDefinition],
        instances: &[EventInstance],
        method: Method,
    ) -> Result<Self, InputError> {
        let mut all = Self::default();
        if instances.is_empty() {
            return Ok(all);
        }
        let zero = graph.constant(0.0);
        let roots = graph.balance(&Vec::from_iter(instances.iter().map(|it| it.condition.unwrap_or(zero))));
        let mut conditions = Conditions::new(graph, model, method);
        let equalities = conditions.equalities();
        let has_when =
            |instance: &&EventInstance| matches!(definitions[instance.event].cause, Cause::When(_));
        let are_many = instances.iter().filter(has_when).count() > MAX_WATCHED;
        // Only the observers see a `when` cross zero by a jump, as it does when a reaction fires.
        let are_jumps_crossings = method == Method::Ssa;
        // A family is counted in one place, so all of it is watched if any of it must be.
        let may_be_watched = |it: &EventDefinition| it.ranges.is_none() && it.firing.delay.is_none();
        let mut is_watched = Vec::from_iter(definitions.iter().map(|it| may_be_watched(it) && !are_many));
        instances.iter().zip(&roots).for_each(|(it, &root)| {
            is_watched[it.event] |= !conditions.is_smooth(root) || are_jumps_crossings
        });

        for (number, (instance, root)) in instances.iter().zip(roots).enumerate() {
            let (definition, owner) = (&definitions[instance.event], all.acting.len());
            let is_free = has_when(&instance) && !instance.acts(definition);
            match definition.cause {
                // The observers count an event where it crosses, and not where it fires.
                Cause::When(_) if is_watched[instance.event] && instance.delay.is_some() => {
                    return Err(Key::of(&["events"])
                        .item(instance.event)
                        .at("delay")
                        .name()
                        .invalid(ROUGH_DELAY));
                }
                Cause::When(_) if is_watched[instance.event] => {
                    all.watched.push(number);
                    if is_free {
                        continue;
                    }
                    all.watched_owners.push([all.watched.len() - 1, owner]);
                }
                Cause::When(_) => {
                    let (direction, sets) =
                        (definition.direction.unwrap_or_default(), !instance.sets.is_empty());
                    all.crossings.push((owner, conditions.crossing(root, direction, sets)));
                }
                Cause::At(_) => all.timed_owners.push([all.timed_owners.len(), owner]),
                Cause::Trigger(_) => {
                    let refuse =
                        |cause| Key::of(&["events"]).item(instance.event).at("trigger").invalid(cause);
                    match conditions.split(root).map_err(refuse)? {
                        Some(logic) => all.logic.push((owner, logic)),
                        None if equalities[root.index()] => return Err(refuse(MISSED_EQUALITY)),
                        None => all.general.push((owner, root)),
                    }
                }
            }
            all.acting.push(Acting {
                instance: number,
                definition: instance.event,
                stops: definition.stops,
                is_free,
                is_persistent: definition.firing.is_persistent,
                fires_at_start: definition.firing.fires_at_start,
            });
        }
        all.relations = conditions.relations;
        all.general.iter_mut().for_each(|(_, root)| *root = graph.apply(NotEqual, &[*root, zero]));
        Ok(all)
    }

    /// The general triggers, whose switches must be frozen so that each ends a step.
    pub(crate) fn general_triggers(&self, graph: &mut Graph, float: Float) -> Vec<Id> {
        let triggers = Vec::from_iter(self.general.iter().map(|&(_, trigger)| trigger));
        if triggers.is_empty() { triggers } else { equalities::widen(graph, &triggers, float) }
    }
}

const ROUGH_DELAY: &str =
    "a `when` with jumps, corners or this many terms cannot have a delay; make it a `trigger`";
const MISSED_EQUALITY: &str = "`==` holds only for an instant here, which a trigger with this many terms or \
                               with switches would miss; write `>=` or `<=`, or use `when` or `at`";
