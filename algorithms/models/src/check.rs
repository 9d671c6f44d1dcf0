//! From a model as it was written to its checked [`Equations`].

use std::collections::{HashMap, HashSet};

use clotilla_codegen::expr::{Id, Input, Parsed, is_name};
use clotilla_input::{InputError, InputErrorKind, Key, Number, Tree, suggestion, within};

use crate::file::{ModelFile, TableFile};
use crate::formula::NumberOrText;
use crate::order::topological_order;
use crate::{Equations, Name, Table, limits};
use crate::{STATES, TIME};

/// Checks `file`, and builds the graph of its expressions.
pub(crate) fn equations(file: &ModelFile) -> Result<Equations, InputError> {
    let ModelFile { parameters, states, lets, tables, .. } = file;
    let derivatives = derivatives(file)?;
    let lets: Vec<_> = lets.iter().map(|(name, value)| (name.clone(), value.to_text())).collect();
    let table = |(name, TableFile { x, y }): &(String, TableFile)| Table {
        name: name.clone(),
        x: Number::values(x),
        y: Number::values(y),
    };
    let tables: Vec<_> = tables.iter().map(table).collect();
    if states.is_empty() {
        return Err(Key::of(&["states"]).error(InputErrorKind::Missing, "a model needs at least one state"));
    }
    within(&Key::of(&["states"]), states.len(), limits::STATES, "states")?;
    within(&Key::of(&["parameters"]), parameters.len(), limits::PARAMETERS, "parameters")?;
    check_tables(&tables)?;

    let mut model = Equations { tables, ..Equations::default() };
    let time = model.graph.input(Input::Variable(TIME, 0));
    model.names.insert("t".into(), (Name::Time, time));
    for (index, (name, value)) in parameters.iter().enumerate() {
        let id = model.graph.input(Input::Parameter(index));
        declare(&mut model, "parameters", name, Name::Parameter(index), id)?;
        model.parameters.push(name.clone());
        model.defaults.push(Some(value.0));
    }
    for (index, name) in states.names().enumerate() {
        let id = model.graph.input(Input::Variable(STATES, index));
        declare(&mut model, "states", name, Name::State(index), id)?;
    }
    // Every named expression is declared before any is built, so that a name which is given twice is
    // reported as a duplicate and not as a cycle.
    lets.iter().try_for_each(|(name, _)| declare(&mut model, "let", name, Name::Let, time))?;
    for index in topological_order(&lets)? {
        let (name, text) = &lets[index];
        let id = add_expression(&mut model, "let", name, text)?;
        model.names.insert(name.clone(), (Name::Let, id));
    }
    for ((name, initial), derivative) in states.iter().zip(derivatives) {
        let number = initial.number();
        let initial = match number {
            Some(_) => model.graph.input(Input::Parameter(model.defaults.len())),
            None => add_expression(&mut model, "states", name, &initial.to_text())?,
        };
        let changes_with_time = |input: &Input| !matches!(input, Input::Parameter(_));
        if number.is_none() && model.graph.inputs(&[initial]).iter().any(changes_with_time) {
            let message = "an initial value may depend on parameters, but not on states or `t`";
            return Err(Key::of(&["states", name]).invalid(message));
        }
        let rate = add_expression(&mut model, "equations", name, &derivative.to_text())?;
        model.defaults.push(number);
        model.initial.push(initial);
        model.rates.push(rate);
        model.states.push(name.clone());
    }
    Ok(model)
}

/// Refuses an equation whose name is no state's. This runs before the values are read: where a section's
/// heading was forgotten, its keys land in `[equations]`, and their names tell more than their types.
pub(crate) fn equation_names(tree: &Tree) -> Result<(), InputError> {
    let (Some(states), Some(equations)) = (tree.names("states"), tree.names("equations")) else {
        return Ok(());
    };
    let known: HashSet<_> = states.iter().collect();
    let Some(name) = equations.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let message = format!("`{name}` is not a state{}", suggestion(name, states));
    Err(Key::of(&["equations", name]).name().error(InputErrorKind::Unknown, message))
}

/// Each state's entry under `[equations]`, in the order of the states.
fn derivatives(file: &ModelFile) -> Result<Vec<&NumberOrText>, InputError> {
    let by_state: HashMap<_, _> = file.equations.iter().map(|(name, rate)| (name.as_str(), rate)).collect();
    let missing = |name| {
        let message = format!("the state `{name}` has no equation under [equations]");
        Key::of(&["states", name]).name().error(InputErrorKind::Missing, message)
    };
    file.states.names().map(|name| by_state.get(name).copied().ok_or_else(|| missing(name))).collect()
}

/// Refuses a `name` that an expression could not refer to.
///
/// # Errors
/// At `key`, with the rule for names.
pub fn check_name(key: &Key, name: &str) -> Result<(), InputError> {
    let rule = "a name is a letter or `_`, and then letters, digits and `_`";
    is_name(name).then_some(()).ok_or_else(|| key.invalid(format!("{name:?} is not a name: {rule}")))
}

/// Makes `name`, from the file's `section`, stand for the node `id`, unless the name is taken.
fn declare(model: &mut Equations, section: &str, name: &str, kind: Name, id: Id) -> Result<(), InputError> {
    let key = Key::of(&[section, name]).name();
    check_name(&key, name)?;
    let taken_by = match model.names.insert(name.into(), (kind, id)) {
        _ if name == "pi" => "the number π",
        None => return Ok(()),
        Some((Name::Time, _)) => "the time",
        Some((Name::Parameter(_), _)) => "a parameter",
        Some((Name::State(_), _)) => "a state",
        Some((Name::Let, _)) => "a named expression",
    };
    Err(key.error(InputErrorKind::Duplicate, format!("`{name}` is {taken_by} already")))
}

/// Parses `text`, the entry `name` of the file's `section`, into the model's graph.
fn add_expression(model: &mut Equations, section: &str, name: &str, text: &str) -> Result<Id, InputError> {
    let (key, mut graph) = (Key::of(&[section, name]), std::mem::take(&mut model.graph));
    model.texts.push((key.to_string(), text.into()));
    let built = Parsed::new(text, key)?.build(&mut graph, model);
    model.graph = graph;
    built
}

fn check_tables(tables: &[Table]) -> Result<(), InputError> {
    within(&Key::of(&["tables"]), tables.len(), limits::TABLES, "tables")?;
    let points = tables.iter().map(|table| table.x.len()).sum::<usize>();
    within(&Key::of(&["tables"]), points, limits::TABLE_POINTS, "points in tables")?;
    for (position, Table { name, x, y }) in tables.iter().enumerate() {
        let key = Key::of(&["tables", name]);
        check_name(&key.name(), name)?;
        if tables[..position].iter().any(|other| other.name == *name) {
            return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is a table already")));
        }
        if x.is_empty() || x.len() != y.len() {
            let message = format!(
                "x has {} values and y has {}; they need the same number, at least 1",
                x.len(),
                y.len()
            );
            return Err(key.error(InputErrorKind::Shape, message));
        }
        for (axis, values) in [("x", x), ("y", y)] {
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                return Err(key.at(axis).item(index).invalid(format!("{} is not finite", values[index])));
            }
        }
        if let Some(index) = (1..x.len()).find(|&index| x[index] <= x[index - 1]) {
            let message = format!("x must increase, but {} follows {}", x[index], x[index - 1]);
            return Err(key.at("x").item(index).invalid(message));
        }
    }
    Ok(())
}
