//! Events with their families written out, and their expressions as nodes of the model's graph.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use clotilla_codegen::expr::{
    Allowed, Budget, Elements, Family, Graph, Id, Input, Node, Parsed, Scope, Template, element_name,
};
use clotilla_input::{InputError, InputErrorKind, Key, compact, suggestion, within};

use crate::captures::{Captures, can_be_overtaken};
use crate::declaration::array_name;
use crate::{Cause, DISCRETE, Equations, EventDefinition, STATES, ValuesFrom, limits};

/// An event that is no family, or one of a family.
#[derive(Clone, Debug)]
pub struct EventInstance {
    /// The place of its definition among the sweep's events.
    pub event: usize,
    /// The values of its family's indices.
    pub indices: Vec<i64>,
    /// Its `when` or its `trigger`.
    pub condition: Option<Id>,
    /// The time from its cause to its firing.
    pub delay: Option<Id>,
    /// Its rank among the events that fire at one time.
    pub priority: Option<Id>,
    /// What it computes at its cause, and its [`sets`](Self::sets) read as the group [`CAPTURED`](crate::CAPTURED).
    pub captures: Vec<Id>,
    /// The number of each variable that it changes, with the new value.
    pub sets: Vec<(usize, Id)>,
    /// Each value that it records, after its place among [`EventInstances::recorded`].
    pub records: Vec<(usize, Id)>,
}

impl EventInstance {
    /// Whether it does more than be counted, given its `definition`.
    pub fn acts(&self, definition: &EventDefinition) -> bool {
        definition.stops || definition.record.is_some() || self.delay.is_some() || !self.sets.is_empty()
    }
}

/// All of a sweep's events.
#[derive(Debug, Default)]
pub struct EventInstances {
    /// In the order of the definitions, and within a family in that of its indices.
    pub instances: Vec<EventInstance>,
    /// The names that any event records, each with the key at which it first appears.
    pub recorded: Vec<(String, Key)>,
}

impl EventDefinition {
    /// The names of its family's indices, and their values in each of its instances. An event that is no
    /// family has one instance, with no index. The event was written at `key`.
    ///
    /// # Errors
    /// For any mistake in its `for`.
    pub fn family(
        &self,
        model: &Equations,
        key: &Key,
        budget: &mut Budget,
    ) -> Result<(Vec<&str>, Elements), InputError> {
        let Some(ranges) = &self.ranges else { return Ok((Vec::new(), Elements::SINGLE)) };
        let family = Family::of_ranges(ranges, key.at("for"))?;
        Ok((family.indices(), family.elements(&model.scope, budget)?))
    }
}

impl EventInstances {
    /// Checks `events`, and adds their expressions to `graph`, which is a copy of the model's. `scope` has
    /// the model's names, and any others that events may read.
    ///
    /// # Errors
    /// For any mistake in an event's family, condition, `set` or `record`.
    pub fn new(
        graph: &mut Graph,
        model: &Equations,
        scope: &Scope,
        events: &[EventDefinition],
    ) -> Result<Self, InputError> {
        let all = Self::expand(graph, model, scope, events, true)?;
        // Events that keep no values fire with less code, so they keep none that cannot change meanwhile.
        let are_captures_idle = all.instances.iter().any(|it| !it.captures.is_empty())
            && !events.iter().any(|event| event.firing.needs_queue())
            && !can_be_overtaken(
                graph,
                model,
                all.instances.iter().map(|it| (&it.sets[..], &it.captures[..])),
            );
        if are_captures_idle { Self::expand(graph, model, scope, events, false) } else { Ok(all) }
    }

    /// Unless it `may_capture`, every value is computed as its event fires.
    fn expand(
        graph: &mut Graph,
        model: &Equations,
        scope: &Scope,
        events: &[EventDefinition],
        may_capture: bool,
    ) -> Result<Self, InputError> {
        let mut expander =
            Expander { graph, model, scope, budget: Budget::default(), columns: HashMap::new() };
        let (mut all, mut families, mut count) = (Self::default(), Vec::new(), 0);
        for (number, event) in events.iter().enumerate() {
            let key = Key::of(&["events"]).item(number);
            let (names, elements) = event.family(model, &key, &mut expander.budget)?;
            count += elements.iter().len().max(1);
            let place = key.at(if event.ranges.is_some() { "for" } else { "name" });
            within(&place, count, limits::EVENTS, "events, with families counted in full")?;
            families.push((key, names, elements));
        }
        for (number, (event, (key, names, elements))) in events.iter().zip(families).enumerate() {
            let parts = expander.resolve(event, &key, &names)?;
            for indices in elements.iter() {
                let [condition, delay, priority] = [&parts.condition, &parts.delay, &parts.priority]
                    .map(|part| part.as_ref().map(|it| expander.build(it, indices)).transpose());
                let (condition, delay, mut captures) = (condition?, delay?, Captures::new(may_capture));
                if let Some(delay) = delay.and_then(|it| expander.graph.value(it)).filter(|it| *it < 0.0) {
                    let at = context(&names, indices);
                    return Err(key.at("delay").invalid(format!("must not be negative, but is {delay}{at}")));
                }
                all.instances.push(EventInstance {
                    event: number,
                    indices: indices.into(),
                    condition,
                    delay,
                    priority: priority?,
                    sets: expander.sets(&parts, indices, &mut captures)?,
                    captures: captures.values,
                    records: expander.records(&parts, indices, &mut all.recorded)?,
                });
                if let (Cause::When(text), Some(when)) = (&event.cause, condition) {
                    refuse_comparison(expander.graph.node(when), text, key.at("when"))?;
                }
            }
        }
        Ok(all)
    }
}

/// Refuses a `when` whose outermost `node` is a comparison.
fn refuse_comparison(node: Node, text: &str, key: Key) -> Result<(), InputError> {
    if !matches!(node, Node::Apply(function, _) if function.is_comparison()) {
        return Ok(());
    }
    let advice = match Parsed::new(text, key.clone())?.outer_comparison() {
        Some(operator @ ("<" | "<=")) => {
            format!("for `a {operator} b`, write `a - b` with direction = \"down\"")
        }
        Some(operator @ (">" | ">=")) => {
            format!("for `a {operator} b`, write `a - b` with direction = \"up\"")
        }
        Some(operator) => format!("for `a {operator} b`, write `a - b`"),
        None => "write `a - b`, with direction = \"up\" for `a > b` or \"down\" for `a < b`".into(),
    };
    Err(key.invalid(format!(
        "a comparison is 0 or 1 and never crosses zero; make it a `trigger`, or else {advice}"
    )))
}

/// An event whose names have been looked up.
struct Parts<'a> {
    /// The names of its family's indices.
    names: &'a [&'a str],
    condition: Option<Template<'a>>,
    delay: Option<Template<'a>>,
    priority: Option<Template<'a>>,
    /// Whether each value of its `set` is captured whole.
    captures_values: bool,
    /// Each entry of its `set`, with the number of the first variable in the target's array.
    sets: Vec<(Target<'a>, usize, Template<'a>)>,
    records: Vec<Target<'a>>,
}

/// A name that stands for one element, for a family of them, or for a whole array.
struct Target<'a> {
    text: &'a str,
    key: Key,
    family: Family<'a>,
    /// The number of its array in the model's scope.
    array: usize,
}

impl Target<'_> {
    /// Whether it names one element, whatever the model's sizes.
    fn is_single(&self, scope: &Scope) -> bool {
        let indices = self.family.indices();
        indices.len() == scope.arrays()[self.array].shape.rank() && indices.iter().all(|it| it.is_empty())
    }
}

struct Expander<'a> {
    graph: &'a mut Graph,
    model: &'a Equations,
    scope: &'a Scope,
    budget: Budget,
    /// The place of each recorded name among all of them.
    columns: HashMap<String, usize>,
}

impl Expander<'_> {
    fn resolve<'a>(
        &mut self,
        event: &'a EventDefinition,
        key: &Key,
        names: &'a [&'a str],
    ) -> Result<Parts<'a>, InputError> {
        let (model, scope, budget) = (self.model, self.scope, &mut self.budget);
        let mut template = |text: &'a str, key: Key, names: &[&'a str], allowed| {
            Parsed::new(text, key)?.resolve(scope, names, allowed, budget)
        };
        let (firing, mut plain) =
            (&event.firing, |text, word| template(text, key.at(word), names, Allowed::Anything));
        let condition = match &event.cause {
            Cause::When(text) => Some(plain(text, "when")?),
            Cause::Trigger(text) => Some(plain(text, "trigger")?),
            Cause::At(_) => None,
        };
        let delay = firing.delay.as_ref().map(|text| plain(text, "delay")).transpose()?;
        let priority = firing.priority.as_ref().map(|text| plain(text, "priority")).transpose()?;
        firing.check(matches!(event.cause, Cause::Trigger(_)), key)?;
        let captures_values = firing.values_from == ValuesFrom::Trigger;
        let in_sets = if captures_values { Allowed::Anything } else { Allowed::Captures };
        if event.direction.is_some() && !matches!(event.cause, Cause::When(_)) {
            return Err(key.at("direction").name().invalid("only an event with `when` has a direction"));
        }
        let (mut sets, mut records) = (Vec::new(), Vec::new());
        for (text, value) in &event.sets {
            let (name, key) = (array_name(text), key.at("set").at(text));
            let Some(array) = model.scope.find(name) else {
                let hint = suggestion(name, model.names_of(|kind| model.variable_of(kind).is_some()));
                return Err(key
                    .name()
                    .error(InputErrorKind::Unknown, format!("unknown state `{name}`{hint}")));
            };
            let first = model.variable_of(model.kinds[array]).ok_or_else(|| {
                let rule = "an event can set only states and the values under [discrete]";
                key.name().invalid(format!("`{name}` is not a state, and {rule}"))
            })?;
            let family = Family::new(text, key.name())?;
            let value = template(value, key.clone(), &[names, &family.indices()].concat(), in_sets)?;
            sets.push((Target { text, key: key.name(), family, array }, first, value));
        }
        for (place, text) in event.record.iter().flatten().enumerate() {
            let key = key.at("record").item(place);
            let family = Family::new(text, key.clone())?;
            let array = scope.find(family.name).ok_or_else(|| {
                let hint = suggestion(family.name, scope.arrays().iter().map(|array| array.name.as_str()));
                key.error(InputErrorKind::Unknown, format!("unknown name `{}`{hint}", family.name))
            })?;
            records.push(Target { text, key, family, array });
        }
        Ok(Parts { names, condition, delay, priority, captures_values, sets, records })
    }

    fn build(&mut self, template: &Template<'_>, indices: &[i64]) -> Result<Id, InputError> {
        template.measure(self.scope, indices, &mut self.budget)?;
        template.build(self.graph, self.scope, indices)
    }

    /// The position of each element that `target` names in one instance, with the indices that its key gives
    /// it.
    fn elements(
        &mut self,
        target: &Target<'_>,
        names: &[&str],
        indices: &[i64],
    ) -> Result<Vec<(usize, Vec<i64>)>, InputError> {
        let (scope, Target { family, key, .. }) = (self.scope, target);
        let (name, shape, rank) = (family.name, &scope.arrays()[target.array].shape, family.indices().len());
        if rank == 0 {
            self.budget.charge_elements(shape.count(), key)?;
            return Ok((0..shape.count()).map(|position| (position, Vec::new())).collect());
        }
        if rank != shape.rank() {
            return Err(key.error(InputErrorKind::Shape, shape.wrong_rank(name, rank)));
        }
        let locate = |element: &[i64]| {
            shape.position(element).map(|position| (position, element.into())).ok_or_else(|| {
                let (element, at) = (element_name(name, element), context(names, indices));
                let message = format!("`{element}` is out of range{at}: {}", shape.describe(name));
                key.error(InputErrorKind::Shape, message)
            })
        };
        family.elements_within(scope, names, indices, &mut self.budget)?.iter().map(locate).collect()
    }

    /// What one instance sets. An entry for one element wins over that of a family or a whole array.
    fn sets(
        &mut self,
        parts: &Parts<'_>,
        indices: &[i64],
        captures: &mut Captures,
    ) -> Result<Vec<(usize, Id)>, InputError> {
        let (model, mut sets, mut claims) = (self.model, Vec::new(), HashMap::new());
        for is_single in [true, false] {
            for (target, first, value) in
                parts.sets.iter().filter(|set| set.0.is_single(&model.scope) == is_single)
            {
                for (position, element) in self.elements(target, parts.names, indices)? {
                    let variable = first + position;
                    match claims.entry(variable) {
                        Entry::Vacant(claim) => _ = claim.insert(is_single),
                        Entry::Occupied(claim) if *claim.get() != is_single => continue,
                        Entry::Occupied(_) => {
                            let (name, at) = (model.variable_name(variable), context(parts.names, indices));
                            let message = format!("`{name}` is set twice{at}");
                            return Err(target.key.error(InputErrorKind::Duplicate, message));
                        }
                    }
                    let indices = &[indices, &element].concat();
                    value.measure(self.scope, indices, &mut self.budget)?;
                    let capture = &mut |graph: &mut Graph, id| captures.add(graph, id);
                    let value = value.build_capturing(self.graph, self.scope, indices, capture)?;
                    let value = if parts.captures_values { capture(self.graph, value) } else { value };
                    let own = match variable.checked_sub(model.states.len()) {
                        Some(discrete) => Input::Variable(DISCRETE, discrete),
                        None => Input::Variable(STATES, variable),
                    };
                    // A constant matrix with zeros thus gives each instance only the targets that it changes.
                    if is_single || self.graph.node(value) != Node::Input(own) {
                        sets.push((variable, value));
                    }
                }
            }
        }
        sets.sort_unstable();
        Ok(sets)
    }

    /// What one instance records. Adds any new name to `recorded`.
    fn records(
        &mut self,
        parts: &Parts<'_>,
        indices: &[i64],
        recorded: &mut Vec<(String, Key)>,
    ) -> Result<Vec<(usize, Id)>, InputError> {
        let (scope, mut records) = (self.scope, Vec::new());
        for target in &parts.records {
            let array = &scope.arrays()[target.array];
            for (position, _) in self.elements(target, parts.names, indices)? {
                // In a family, `v[i]` is one column, in which each instance has its own element.
                let is_own = target.is_single(scope) && !parts.names.is_empty();
                let name =
                    if is_own { compact(target.text) } else { array.shape.element(&array.name, position) };
                let column = *self.columns.entry(name).or_insert_with_key(|name| {
                    recorded.push((name.clone(), target.key.clone()));
                    recorded.len() - 1
                });
                records.push((column, array.values.node(self.graph, position)));
            }
        }
        records.sort_unstable();
        records.dedup();
        Ok(records)
    }
}

/// For a message: the values of a family's indices, such as " at i = 3, j = 0".
fn context(names: &[&str], indices: &[i64]) -> String {
    let values = Vec::from_iter(names.iter().zip(indices).map(|(name, value)| format!("{name} = {value}")));
    if values.is_empty() { String::new() } else { format!(" at {}", values.join(", ")) }
}
