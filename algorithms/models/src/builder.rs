use std::collections::HashMap;

use clotilla_input::{InputError, InputErrorKind, Key};

use super::{Equations, Formula, Model, Name, Table};
use crate::limits;
use clotilla_codegen::expr::{Id, Input, Parsed, is_name};
use clotilla_input::within;

/// The parts of a [`Model`], in any order. Mistakes are reported by [`build`](Self::build).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    parameters: Vec<(String, f64)>,
    states: Vec<(String, Formula, String)>,
    lets: Vec<(String, String)>,
    tables: Vec<Table>,
}

impl Model {
    /// A model with nothing in it yet.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }
}

impl ModelBuilder {
    /// Adds a parameter, with the value that it has unless a sweep sets or varies it.
    pub fn parameter(mut self, name: impl Into<String>, value: f64) -> Self {
        self.parameters.push((name.into(), value));
        self
    }

    /// Adds a state, with its time derivative. It starts from a number or an expression of parameters.
    pub fn state(
        mut self,
        name: impl Into<String>,
        initial: impl Into<Formula>,
        derivative: impl Into<Formula>,
    ) -> Self {
        self.states.push((name.into(), initial.into(), derivative.into().into_text()));
        self
    }

    /// Names an expression, as a file does under `[let]`.
    pub fn define(mut self, name: impl Into<String>, expression: impl Into<Formula>) -> Self {
        self.lets.push((name.into(), expression.into().into_text()));
        self
    }

    /// Adds a function of one argument, which is linear between these points and constant beyond them.
    pub fn table(mut self, name: impl Into<String>, x: impl Into<Vec<f64>>, y: impl Into<Vec<f64>>) -> Self {
        self.tables.push(Table { name: name.into(), x: x.into(), y: y.into() });
        self
    }

    /// Checks the model.
    ///
    /// # Errors
    /// For a malformed expression, a name that is unknown or given twice, definitions that form a
    /// cycle, a table whose x does not increase, or a size beyond a limit.
    pub fn build(self) -> Result<Model, InputError> {
        let Self { parameters, states, lets, tables } = self;
        if states.is_empty() {
            return Err(
                Key::of(&["states"]).error(InputErrorKind::Missing, "a model needs at least one state")
            );
        }
        within(&Key::of(&["states"]), states.len(), limits::STATES, "states")?;
        within(&Key::of(&["parameters"]), parameters.len(), limits::PARAMETERS, "parameters")?;
        check_tables(&tables)?;

        let mut model = Equations { tables, ..Equations::default() };
        let time = model.graph.input(Input::Time);
        model.names.insert("t".into(), (Name::Time, time));
        for (index, (name, value)) in parameters.into_iter().enumerate() {
            let id = model.graph.input(Input::Parameter(index));
            declare(&mut model, "parameters", &name, Name::Parameter(index), id)?;
            model.parameters.push(name);
            model.defaults.push(Some(value));
        }
        for (index, (name, ..)) in states.iter().enumerate() {
            let id = model.graph.input(Input::State(index));
            declare(&mut model, "states", name, Name::State(index), id)?;
        }
        // Declared before any is built, so that a clash is reported as one and not as a cycle.
        lets.iter().try_for_each(|(name, _)| declare(&mut model, "let", name, Name::Let, time))?;
        for index in in_order_of_use(&lets)? {
            let (name, text) = &lets[index];
            let id = build(&mut model, "let", name, text)?;
            model.names.insert(name.clone(), (Name::Let, id));
        }
        for (name, initial, derivative) in states {
            let number = initial.number();
            let initial = match number {
                Some(_) => model.graph.input(Input::Parameter(model.defaults.len())),
                None => build(&mut model, "states", &name, &initial.into_text())?,
            };
            let changes = |input: &Input| !matches!(input, Input::Parameter(_));
            if number.is_none() && model.graph.inputs(&[initial]).iter().any(changes) {
                let message = "an initial value may depend on parameters, but not on states or `t`";
                return Err(Key::of(&["states", &name]).invalid(message));
            }
            let rate = build(&mut model, "equations", &name, &derivative)?;
            model.defaults.push(number);
            model.initial.push(initial);
            model.rates.push(rate);
            model.states.push(name);
        }
        Ok(Model::new(model))
    }
}

#[doc(hidden)]
pub fn check_name(key: &Key, name: &str) -> Result<(), InputError> {
    let rule = "a name is a letter or `_`, and then letters, digits and `_`";
    is_name(name).then_some(()).ok_or_else(|| key.invalid(format!("{name:?} is not a name: {rule}")))
}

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

fn build(model: &mut Equations, section: &str, name: &str, text: &str) -> Result<Id, InputError> {
    let (key, mut graph) = (Key::of(&[section, name]), std::mem::take(&mut model.graph));
    model.texts.push((key.to_string(), text.into()));
    let built = Parsed::new(text, key)?.build(&mut graph, model);
    model.graph = graph;
    built
}

/// The indices of `lets`, each after those that it uses. A chain of any length is safe.
fn in_order_of_use(lets: &[(String, String)]) -> Result<Vec<usize>, InputError> {
    let indices: HashMap<&str, usize> =
        lets.iter().enumerate().map(|(index, (name, _))| (&**name, index)).collect();
    let mut unvisited = Vec::with_capacity(lets.len());
    for (name, text) in lets {
        let parsed = Parsed::new(text, Key::of(&["let", name]))?;
        unvisited.push(parsed.names().filter_map(|used| indices.get(used).copied()).collect::<Vec<_>>());
    }
    let (mut order, mut entered, mut done) = (Vec::new(), vec![false; lets.len()], vec![false; lets.len()]);
    for first in 0..lets.len() {
        let mut path = if done[first] { Vec::new() } else { vec![first] };
        while let Some(&index) = path.last() {
            entered[index] = true;
            match unvisited[index].pop() {
                Some(used) if done[used] => {}
                Some(used) if entered[used] => {
                    let cycle = path.iter().skip_while(|&&step| step != used).chain([&used]);
                    let mut names: Vec<_> = cycle.map(|&step| lets[step].0.as_str()).collect();
                    if names.len() > 12 {
                        names.splice(6..names.len() - 2, ["…"]);
                    }
                    let message = format!("the definitions form a cycle: {}", names.join(" → "));
                    return Err(Key::of(&["let", names[0]]).error(InputErrorKind::Cycle, message));
                }
                Some(used) => path.push(used),
                None => {
                    done[index] = true;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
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
