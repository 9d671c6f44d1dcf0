//! A checked model, in the form that solvers read.

use std::collections::HashMap;
use std::hash::Hash;

use clotilla_codegen::expr::{Graph, Id, Scope};
use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

/// What a name in a model stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// `t`
    Time,
    /// The parameter with this number.
    Parameter(usize),
    /// The state with this number.
    State(usize),
    /// A named expression.
    Let,
}

/// A function of one argument, linear between its points and constant beyond them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The name by which expressions call it.
    pub name: String,
    /// The arguments at its points, increasing.
    pub x: Vec<f64>,
    /// The values at its points.
    pub y: Vec<f64>,
}

/// A model's expressions as one graph, with their names and numbers.
///
/// The graph's `Input::Parameter`s are the model's inputs: each parameter, and then each state's
/// initial value.
#[derive(Debug, Default)]
pub struct Equations {
    /// Every expression of the model.
    pub graph: Graph,
    /// What each name stands for, and its node in the graph.
    pub names: HashMap<String, (Name, Id)>,
    /// The names of the parameters, in order.
    pub parameters: Vec<String>,
    /// The names of the states, in order.
    pub states: Vec<String>,
    /// Default value of each parameter, then of each state. None if the state starts from an expression.
    pub defaults: Vec<Option<f64>>,
    /// Each state's initial value.
    pub initial: Vec<Id>,
    /// Each state's time derivative.
    pub rates: Vec<Id>,
    /// The tables, in the order in which the graph numbers them.
    pub tables: Vec<Table>,
    /// Every expression as it was written, under its key, such as `equations.x`.
    pub texts: Vec<(String, String)>,
}

impl Equations {
    /// All that generated code depends on. The values of parameters and of tables are not part of it.
    pub fn structure(&self) -> impl Hash {
        let tables: Vec<_> = self.tables.iter().map(|table| &table.name).collect();
        (&self.parameters, &self.states, tables, &self.texts)
    }

    /// The numbers of the states that `name` stands for.
    ///
    /// # Errors
    /// At `key`, if it stands for none.
    pub fn states_named(&self, name: &str, key: &Key) -> Result<Vec<usize>, InputError> {
        if let Some(&(Name::State(state), _)) = self.names.get(name) {
            return Ok(vec![state]);
        }
        let hint = suggestion(name, self.states.iter().map(String::as_str));
        Err(key.error(InputErrorKind::Unknown, format!("`{}` is not a state{hint}", name.escape_debug())))
    }
}

impl Scope for Equations {
    fn value(&self, name: &str) -> Option<Id> {
        self.names.get(name).map(|&(_, id)| id)
    }

    fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.names.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    fn tables(&self) -> Vec<&str> {
        self.tables.iter().map(|table| table.name.as_str()).collect()
    }
}
