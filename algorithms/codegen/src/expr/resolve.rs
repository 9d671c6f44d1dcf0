//! Looking up the names in a parsed expression, once for all values of its indices.

use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

use super::parse::{Operator, Term, Terms};
use super::template::{Code, Instruction, Reduction, Subscript};
use super::{Parsed, Scope, Template, Values};
use crate::Function::{self, Add, Max, Min, Mul};

/// Each reduction's name, its function, and its value over an empty range.
const REDUCTIONS: [(&str, Function, f64); 4] =
    [("sum", Add, 0.0), ("prod", Mul, 1.0), ("min", Min, f64::INFINITY), ("max", Max, f64::NEG_INFINITY)];

/// Which of a scope's names an expression may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    /// Any.
    Anything,
    /// Only constants.
    Constants,
}

impl<'a> Parsed<'a> {
    /// Looks up its names: first among `indices`, and then in `scope`. Every branch is looked up, so a
    /// misspelt name is found even where no element would use it.
    pub fn resolve(
        &self,
        scope: &Scope,
        indices: &[&'a str],
        allowed: Allowed,
    ) -> Result<Template<'a>, InputError> {
        let code = Resolver { key: &self.key, scope, indices: indices.into() }.code(&self.terms, allowed)?;
        Ok(Template { key: self.key.clone(), indices: indices.into(), code })
    }
}

pub(super) struct Resolver<'a, 's> {
    pub(super) key: &'s Key,
    pub(super) scope: &'s Scope,
    /// The names of the indices that are in force, the outermost first.
    pub(super) indices: Vec<&'a str>,
}

/// An error that has no place yet.
type Mistake = (InputErrorKind, String);

impl<'a> Resolver<'a, '_> {
    fn code(&mut self, terms: &Terms<'a>, allowed: Allowed) -> Result<Code<'a>, InputError> {
        let (mut code, key) = (Code::default(), self.key);
        for (term, offset) in terms {
            let place = |(kind, message): Mistake| key.byte(*offset).error(kind, message);
            let instruction = match term {
                Term::Number(value) => Instruction::Number(*value),
                Term::Name(name, indices) => {
                    let mut instruction = self.name(name, indices.len(), allowed).map_err(place)?;
                    if let Instruction::Element(_, codes) = &mut instruction {
                        for index in indices {
                            codes.push(self.code(index, Allowed::Constants)?);
                        }
                    }
                    instruction
                }
                Term::Call(name, count) => self.call(name, *count, allowed).map_err(place)?,
                Term::Operator(Operator::Plain(function)) => Instruction::Apply(*function),
                Term::Operator(Operator::Reversed(function)) => Instruction::Reversed(*function),
                Term::Choice(parts) => {
                    let [condition, first, second] = parts.each_ref().map(|part| self.code(part, allowed));
                    Instruction::Choice(Box::new([condition?, first?, second?]))
                }
                Term::Reduction(name, ranges, body) => {
                    let (function, identity) = reduction(name).map_err(place)?;
                    let (outer, ranges) = (self.indices.len(), self.subscripts(ranges)?);
                    let body = self.code(body, allowed)?;
                    self.indices.truncate(outer);
                    Instruction::Reduction(Box::new(Reduction { function, identity, ranges, body }))
                }
            };
            let varies = match instruction {
                Instruction::Element(array, _) => !self.is_constant(array),
                _ => matches!(instruction, Instruction::Table(_)),
            };
            code.push(instruction, *offset, varies);
        }
        Ok(code)
    }

    /// Looks up the ends of `subscripts`, each of which may use those before it. Their names stay in force.
    pub(super) fn subscripts(
        &mut self,
        subscripts: &[Subscript<'a, Terms<'a>>],
    ) -> Result<Vec<Subscript<'a, Code<'a>>>, InputError> {
        let resolve = |Subscript { name, from, to, offset }: &Subscript<'a, Terms<'a>>| {
            let from = self.code(from, Allowed::Constants)?;
            let to = to.as_ref().map(|to| self.code(to, Allowed::Constants)).transpose()?;
            self.indices.push(name);
            Ok(Subscript { name, from, to, offset: *offset })
        };
        subscripts.iter().map(resolve).collect()
    }

    fn is_constant(&self, array: usize) -> bool {
        matches!(self.scope.arrays()[array].values, Values::Constants(_))
    }

    /// What `name` means with `rank` indices after it. An element's indices are left to the caller.
    fn name(&self, name: &str, rank: usize, allowed: Allowed) -> Result<Instruction<'a>, Mistake> {
        match (self.indices.iter().rposition(|&index| index == name), self.scope.find(name)) {
            (Some(depth), _) if rank == 0 => Ok(Instruction::Index(depth)),
            _ if name == "pi" && rank == 0 => Ok(Instruction::Number(std::f64::consts::PI)),
            (_, Some(array)) if allowed == Allowed::Constants && !self.is_constant(array) => {
                Err(not_constant(name))
            }
            (_, Some(array)) => match &self.scope.arrays()[array].shape {
                shape if shape.rank() == rank => Ok(Instruction::Element(array, Vec::with_capacity(rank))),
                shape => Err((InputErrorKind::Shape, shape.wrong_rank(name, rank))),
            },
            (Some(_), None) => Err((InputErrorKind::Shape, format!("`{name}` is an index, not an array"))),
            (None, None) => Err((InputErrorKind::Unknown, self.unknown_name(name, allowed))),
        }
    }

    fn unknown_name(&self, name: &str, allowed: Allowed) -> String {
        let usable = (self.scope.arrays().iter().enumerate())
            .filter(|&(array, _)| allowed == Allowed::Anything || self.is_constant(array))
            .map(|(_, array)| array.name.as_str());
        let hint = suggestion(name, usable.chain(self.indices.iter().copied().filter(|it| !it.is_empty())));
        match allowed {
            Allowed::Constants => format!("`{name}` is neither a constant nor an index{hint}"),
            _ if self.scope.tables.iter().any(|table| table == name) => {
                format!("unknown name `{name}`; it is a table, so call it, as in `{name}(t)`")
            }
            _ => format!("unknown name `{name}`{hint}"),
        }
    }

    fn call(&self, name: &str, count: usize, allowed: Allowed) -> Result<Instruction<'a>, Mistake> {
        // Tables come first, so that a function added later breaks no model.
        let table = self.scope.tables.iter().position(|table| table == name);
        let (instruction, arity) = match (table, Function::NAMED.iter().find(|&&(known, _)| known == name)) {
            (Some(_), _) if allowed == Allowed::Constants => return Err(not_constant(name)),
            (Some(table), _) => (Instruction::Table(table), 1),
            (_, Some(&(_, function @ (Min | Max)))) if count >= 2 => {
                (Instruction::Fold(function, count), count)
            }
            (_, Some((_, Min | Max))) => {
                return Err((InputErrorKind::Invalid, format!("`{name}` takes 2 or more arguments, not 1")));
            }
            (_, Some(&(_, function))) => (Instruction::Apply(function), function.arity()),
            _ if name == "mod" => (Instruction::Modulo, 2),
            _ => return Err((InputErrorKind::Unknown, self.unknown_function(name))),
        };
        if count != arity {
            let expected = ["1 argument", "2 arguments", "3 arguments"][arity - 1];
            return Err((InputErrorKind::Invalid, format!("`{name}` takes {expected}, not {count}")));
        }
        Ok(instruction)
    }

    fn unknown_function(&self, name: &str) -> String {
        let hint = if self.scope.find(name).is_some_and(|array| self.scope.arrays()[array].shape.rank() > 0) {
            format!("; it is an array, so write its indices in brackets, as in `{name}[i]`")
        } else if reduction(name).is_ok() {
            format!("; `{name}` needs a range, as in `{name}(x[i] for i in 0..n)`")
        } else {
            let functions = Function::NAMED.iter().map(|&(name, _)| name).chain(["mod"]);
            suggestion(name, functions.chain(self.scope.tables.iter().map(String::as_str)))
        };
        format!("unknown function `{name}`{hint}")
    }
}

fn not_constant(name: &str) -> Mistake {
    let message = format!("`{name}` is not a constant, and only constants and indices can be used here");
    (InputErrorKind::Invalid, message)
}

/// The function of the reduction with this name, and its value over an empty range.
fn reduction(name: &str) -> Result<(Function, f64), Mistake> {
    let found = REDUCTIONS.iter().find(|&&(known, ..)| known == name);
    found.map(|&(_, function, identity)| (function, identity)).ok_or_else(|| {
        (InputErrorKind::Unknown, format!("`for` goes with sum, prod, min or max, and not with `{name}`"))
    })
}
