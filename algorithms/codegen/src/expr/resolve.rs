//! Looking up the names in a parsed expression, once for all values of its indices.

use std::collections::HashMap;

use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

use super::parse::{Operator, Term, Terms};
use super::template::{Call, Code, Instruction, Reduction, Subscript, at_call};
use super::{Budget, Parsed, Scope, Template, UserFunction, Values};
use crate::Function::{self, Add, Max, Min, Mul};

/// Each reduction's name, its function, and its value over an empty range.
const REDUCTIONS: [(&str, Function, f64); 4] =
    [("sum", Add, 0.0), ("prod", Mul, 1.0), ("min", Min, f64::INFINITY), ("max", Max, f64::NEG_INFINITY)];

/// The function that keeps a value from the time of an event's cause.
const CAPTURE: &str = "at_trigger";

/// Which of a scope's names an expression may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    /// Any.
    Anything,
    /// Any, and `at_trigger(…)` too, as in a value that an event assigns.
    Captures,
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
        budget: &mut Budget,
    ) -> Result<Template<'a>, InputError> {
        let code = Resolver::new(&self.key, scope, indices, budget).code(&self.terms, allowed)?;
        Ok(Template { key: self.key.clone(), indices: indices.into(), code })
    }
}

impl UserFunction {
    /// Looks up the names in its body, so that a mistake is reported there, even if nothing calls it.
    pub fn check(&self, scope: &Scope, budget: &mut Budget) -> Result<(), InputError> {
        let parsed = Parsed::new(&self.body, self.key.clone())?;
        let mut resolver = Resolver::new(&self.key, scope, &[], budget);
        resolver.arguments = self.arguments.iter().map(|name| (name.as_str(), (false, 0))).collect();
        resolver.code(&parsed.terms, Allowed::Anything).map(drop)
    }
}

pub(super) struct Resolver<'a, 's> {
    key: &'s Key,
    scope: &'s Scope,
    /// The names of the indices that are in force, the outermost first.
    indices: Vec<&'a str>,
    /// Within a function's body: whether each argument varies, and its place among those that are alike.
    arguments: HashMap<&'a str, (bool, usize)>,
    /// How many constant and how many varying arguments the calls that are under way have.
    passed: [usize; 2],
    /// None within a call, which was charged for all the calls in it.
    budget: Option<&'s mut Budget>,
}

/// An error that has no place yet.
type Mistake = (InputErrorKind, String);

impl<'a, 's> Resolver<'a, 's> {
    pub(super) fn new(key: &'s Key, scope: &'s Scope, indices: &[&'a str], budget: &'s mut Budget) -> Self {
        Self {
            key,
            scope,
            indices: indices.into(),
            arguments: HashMap::new(),
            passed: [0; 2],
            budget: Some(budget),
        }
    }

    fn code(&mut self, terms: &Terms<'a>, allowed: Allowed) -> Result<Code, InputError> {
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
                Term::Call(name, arguments) if let Some(function) = self.scope.functions.get(*name) => {
                    self.inline(name, function, arguments, &key.byte(*offset), allowed)?
                }
                Term::Call(name, arguments) => {
                    let is_capture = *name == CAPTURE && allowed == Allowed::Captures;
                    for argument in arguments {
                        code.append(
                            self.code(argument, if is_capture { Allowed::Anything } else { allowed })?,
                        );
                    }
                    self.call(name, arguments.len(), allowed).map_err(place)?
                }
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
                _ => matches!(
                    instruction,
                    Instruction::Table(_) | Instruction::Capture | Instruction::VaryingArgument(_)
                ),
            };
            code.push(instruction, *offset, varies);
        }
        Ok(code)
    }

    /// The call of a user's function at `key`.
    fn inline(
        &mut self,
        name: &str,
        function: &UserFunction,
        arguments: &[Terms<'a>],
        key: &Key,
        allowed: Allowed,
    ) -> Result<Instruction, InputError> {
        check_arity(name, function.arguments.len(), arguments.len())
            .map_err(|(kind, cause)| key.error(kind, cause))?;
        self.budget.as_mut().map_or(Ok(()), |budget| budget.charge_call(function.length, key))?;
        let arguments = arguments.iter().map(|it| self.code(it, allowed)).collect::<Result<Vec<_>, _>>()?;
        let mut passed = self.passed;
        let place = |argument: &Code| {
            passed[usize::from(argument.varies)] += 1;
            (argument.varies, passed[usize::from(argument.varies)] - 1)
        };
        let mut inner = Resolver {
            key: &function.key,
            scope: self.scope,
            // The caller's indices keep their depths, but the body cannot name them.
            indices: vec![""; self.indices.len()],
            arguments: function
                .arguments
                .iter()
                .map(String::as_str)
                .zip(arguments.iter().map(place))
                .collect(),
            passed,
            budget: None,
        };
        let parsed = Parsed::new(&function.body, function.key.clone())?;
        let body = inner.code(&parsed.terms, allowed).map_err(|error| at_call(&error, name, key))?;
        Ok(Instruction::Call(Box::new(Call { name: name.into(), arguments, body })))
    }

    /// Looks up the ends of `subscripts`, each of which may use those before it. Their names stay in force.
    pub(super) fn subscripts(
        &mut self,
        subscripts: &[Subscript<&'a str, Terms<'a>>],
    ) -> Result<Vec<Subscript<String, Code>>, InputError> {
        let resolve = |Subscript { name, from, to, offset }: &Subscript<&'a str, Terms<'a>>| {
            let from = self.code(from, Allowed::Constants)?;
            let to = to.as_ref().map(|to| self.code(to, Allowed::Constants)).transpose()?;
            self.indices.push(name);
            Ok(Subscript { name: (*name).into(), from, to, offset: *offset })
        };
        subscripts.iter().map(resolve).collect()
    }

    fn is_constant(&self, array: usize) -> bool {
        matches!(self.scope.arrays()[array].values, Values::Constants(_))
    }

    /// What `name` means with `rank` indices after it. An element's indices are left to the caller.
    fn name(&self, name: &str, rank: usize, allowed: Allowed) -> Result<Instruction, Mistake> {
        match (self.indices.iter().rposition(|&index| index == name), self.scope.find(name)) {
            (Some(depth), _) if rank == 0 => Ok(Instruction::Index(depth)),
            _ if let Some(&(varies, place)) = self.arguments.get(name) => match (varies, allowed) {
                _ if rank > 0 => {
                    Err((InputErrorKind::Shape, format!("`{name}` is an argument, not an array")))
                }
                (true, Allowed::Constants) => Err(not_constant(name)),
                (true, _) => Ok(Instruction::VaryingArgument(place)),
                (false, _) => Ok(Instruction::ConstantArgument(place)),
            },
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
            .filter(|&(array, _)| allowed != Allowed::Constants || self.is_constant(array))
            .map(|(_, array)| array.name.as_str());
        let mut local: Vec<_> = self.indices.iter().chain(self.arguments.keys()).copied().collect();
        local.sort_unstable();
        let hint = suggestion(name, usable.chain(local.into_iter().filter(|it| !it.is_empty())));
        match allowed {
            Allowed::Constants => format!("`{name}` is neither a constant nor an index{hint}"),
            _ if self.scope.tables.iter().any(|table| table == name) => {
                format!("unknown name `{name}`; it is a table, so call it, as in `{name}(t)`")
            }
            _ if let Some(function) = self.scope.functions.get(name) => {
                let arguments = function.arguments.join(", ");
                format!("unknown name `{name}`; it is a function, so call it, as in `{name}({arguments})`")
            }
            _ => format!("unknown name `{name}`{hint}"),
        }
    }

    fn call(&self, name: &str, count: usize, allowed: Allowed) -> Result<Instruction, Mistake> {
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
            _ if name == CAPTURE && allowed == Allowed::Captures => (Instruction::Capture, 1),
            _ if name == CAPTURE => {
                let rule = "can be used only in an event's `set`, around a value that would otherwise be from its firing";
                return Err((InputErrorKind::Invalid, format!("`{name}` {rule}")));
            }
            _ => return Err((InputErrorKind::Unknown, self.unknown_function(name))),
        };
        check_arity(name, arity, count).map(|()| instruction)
    }

    fn unknown_function(&self, name: &str) -> String {
        let hint = if self.scope.find(name).is_some_and(|array| self.scope.arrays()[array].shape.rank() > 0) {
            format!("; it is an array, so write its indices in brackets, as in `{name}[i]`")
        } else if reduction(name).is_ok() {
            format!("; `{name}` needs a range, as in `{name}(x[i] for i in 0..n)`")
        } else {
            let functions = Function::NAMED.iter().map(|&(name, _)| name).chain(["mod"]);
            suggestion(
                name,
                functions
                    .chain(self.scope.tables.iter().chain(self.scope.functions.keys()).map(String::as_str)),
            )
        };
        format!("unknown function `{name}`{hint}")
    }
}

fn check_arity(name: &str, arity: usize, count: usize) -> Result<(), Mistake> {
    if count == arity {
        return Ok(());
    }
    let noun = if arity == 1 { "argument" } else { "arguments" };
    Err((InputErrorKind::Invalid, format!("`{name}` takes {arity} {noun}, not {count}")))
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
