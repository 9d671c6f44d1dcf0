//! Resolving the names in a parsed expression, to add it to a graph.

use clotilla_input::{InputError, InputErrorKind, suggestion};

use super::graph::MAX_OPERATIONS;
use super::parse::Term;
use super::{Graph, Id, Node, Parsed};
use crate::Function::{self, Max, Min};
use crate::ir::TablePart;

/// What names mean.
pub trait Scope {
    /// The node that `name` stands for.
    fn value(&self, name: &str) -> Option<Id>;

    /// Every name of a value, for suggestions.
    fn names(&self) -> Vec<&str>;

    /// The names of the tables, in their order.
    fn tables(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl Parsed<'_> {
    /// Adds the expression to `graph`, with its names as `scope` defines them.
    pub fn build(&self, graph: &mut Graph, scope: &impl Scope) -> Result<Id, InputError> {
        let mut stack: Vec<Id> = Vec::new();
        for &(term, offset) in &self.terms {
            let count = match term {
                Term::Number(_) | Term::Name(_) => 0,
                Term::Call(_, count) => count,
                Term::Operator(function) | Term::Reversed(function) => function.arity(),
            };
            let operands = stack.split_off(stack.len() - count);
            let built = match term {
                Term::Number(value) => Ok(graph.constant(value)),
                Term::Name("pi") => Ok(graph.constant(std::f64::consts::PI)),
                Term::Name(name) => scope.value(name).ok_or_else(|| unknown_name(name, scope)),
                Term::Call(name, _) => call(graph, scope, name, &operands),
                Term::Operator(function) => Ok(graph.apply(function, &operands)),
                Term::Reversed(function) => Ok(graph.apply(function, &[operands[1], operands[0]])),
            };
            stack.push(built.map_err(|(kind, message)| self.key.byte(offset).error(kind, message))?);
            if graph.node_count() > MAX_OPERATIONS {
                let message =
                    format!("the expressions have more than the limit of {MAX_OPERATIONS} operations");
                return Err(self.key.error(InputErrorKind::Limit, message));
            }
        }
        Ok(stack[0])
    }
}

/// An error that has no place yet.
type Mistake = (InputErrorKind, String);

fn unknown_name(name: &str, scope: &impl Scope) -> Mistake {
    let hint = if scope.tables().contains(&name) {
        format!("; it is a table, so call it, as in `{name}(t)`")
    } else {
        suggestion(name, scope.names())
    };
    (InputErrorKind::Unknown, format!("unknown name `{name}`{hint}"))
}

fn call(graph: &mut Graph, scope: &impl Scope, name: &str, operands: &[Id]) -> Result<Id, Mistake> {
    let arity = |expected: &str| {
        (InputErrorKind::Invalid, format!("`{name}` takes {expected}, not {}", operands.len()))
    };
    // Tables come first, so that a function added later breaks no model.
    if let Some(table) = scope.tables().iter().position(|&table| table == name) {
        let &[at] = operands else { return Err(arity("1 argument")) };
        return Ok(graph.intern(Node::Table { table, part: TablePart::Value, at }));
    }
    let Some(&(_, function)) = Function::NAMED.iter().find(|&&(known, _)| known == name) else {
        let known = Function::NAMED.iter().map(|&(name, _)| name).chain(scope.tables());
        let hint = suggestion(name, known);
        return Err((InputErrorKind::Unknown, format!("unknown function `{name}`{hint}")));
    };
    match (function, operands) {
        (Min | Max, [first, others @ ..]) if !others.is_empty() => {
            Ok(others.iter().fold(*first, |best, &other| graph.apply(function, &[best, other])))
        }
        (Min | Max, _) => Err(arity("2 or more arguments")),
        _ if operands.len() == function.arity() => Ok(graph.apply(function, operands)),
        _ => Err(arity(["1 argument", "2 arguments", "3 arguments"][function.arity() - 1])),
    }
}
