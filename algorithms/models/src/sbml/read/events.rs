//! Events, and the constraints that a model asserts of itself.

use clotilla_input::InputErrorKind;

use super::mathml::formula;
use super::scope::{Local, Scope, Symbols};
use super::units::remark;
use super::xml::Element;
use crate::limits::EVENTS;
use crate::sbml::fault::Result;
use crate::sbml::limits::Budget;
use crate::sbml::network::{Event, Kind, Network, Role};

/// What follows an event's name in those of its columns.
const COLUMNS: [&str; 4] = ["", "_count", "_first", "_last"];

/// Adds the event that `element` is, unless it has no trigger.
pub(super) fn add_event<'a>(
    network: &mut Network,
    symbols: &Symbols<'_, 'a>,
    element: Element<'a>,
    budget: &mut Budget,
) -> Result<()> {
    let (hierarchy, scope) = (symbols.hierarchy, &Scope { symbols, local: Local::None });
    let mut part =
        |name| hierarchy.child(element, name).map_or(Ok(None), |part| formula(part, scope, budget));
    let (condition, delay, priority) = (part("trigger")?, part("delay")?, part("priority")?);
    let mut sets = Vec::new();
    for assignment in hierarchy.items(element, "listOfEventAssignments") {
        let id = assignment.required("variable")?;
        let target = symbols.meaning(assignment, id)?;
        let Some(value) = formula(assignment, scope, budget)? else { continue };
        if matches!(network.symbols[target.symbol].role, Role::Rule(_)) || target.kind == Kind::Function {
            return Err(assignment
                .at()
                .invalid(format!("an event cannot assign `{id}`, which a formula defines")));
        }
        sets.push((target.symbol, value.times(target.factor)));
    }
    let mut targets = Vec::from_iter(sets.iter().map(|set| set.0));
    targets.sort_unstable();
    if let Some(pair) = targets.windows(2).find(|pair| pair[0] == pair[1]) {
        let message = format!("the event assigns `{}` twice", network.symbols[pair[0]].name);
        return Err(element.at().error(InputErrorKind::Duplicate, message));
    }
    let (Some(trigger), Some(condition)) = (element.child("trigger"), condition) else { return Ok(()) };
    let time_factor = symbols.time_factor(element.instance)?;
    let event = Event {
        name: name(network, symbols, element)?,
        remark: remark(element, ""),
        at: element.at(),
        trigger: condition,
        delay: delay.map(|delay| delay.times(time_factor)),
        priority,
        is_persistent: trigger.flag("persistent", true)?,
        fires_at_start: !trigger.flag("initialValue", true)?,
        has_values_from_trigger: element.flag("useValuesFromTriggerTime", true)?,
        sets,
    };
    network.events.push(event);
    Ok(())
}

/// Adds an event that counts the violations of the `<constraint>` that `element` is.
pub(super) fn add_constraint<'a>(
    network: &mut Network,
    symbols: &Symbols<'_, 'a>,
    element: Element<'a>,
    budget: &mut Budget,
) -> Result<()> {
    let Some(condition) = formula(element, &Scope { symbols, local: Local::None }, budget)? else {
        return Ok(());
    };
    let event = Event {
        name: name(network, symbols, element)?,
        remark: "a constraint of the model: where this fires, its results are not valid".into(),
        at: element.at(),
        trigger: condition.prefix("!"),
        delay: None,
        priority: None,
        is_persistent: true,
        fires_at_start: true,
        has_values_from_trigger: false,
        sets: Vec::new(),
    };
    network.events.push(event);
    Ok(())
}

/// A name for the next event, with which none of its columns is taken.
fn name<'a>(network: &mut Network, symbols: &Symbols<'_, 'a>, element: Element<'a>) -> Result<String> {
    element.at().within(network.events.len() + 1, EVENTS, "events")?;
    let element = symbols.hierarchy.namesake(element);
    let prefix = &symbols.hierarchy.instances[element.instance].prefix;
    let mut name = match element.attribute("id") {
        Some(_) if !network.names.is_taken(&format!("{prefix}{}", element.id()?)) => {
            format!("{prefix}{}", element.id()?)
        }
        _ => format!("{prefix}{}_{}", element.name(), network.events.len() + 1),
    };
    while COLUMNS.iter().any(|column| network.names.is_taken(&format!("{name}{column}"))) {
        name.push('_');
    }
    COLUMNS.iter().for_each(|column| _ = network.names.take(format!("{name}{column}")));
    Ok(name)
}
