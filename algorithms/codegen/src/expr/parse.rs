//! From text to a flat list of steps in postfix order, and from that to the graph.
//!
//! Only nesting recurses, so a sum of any length is safe.

use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

use super::Function::{self, *};
use super::{Graph, Id, Node};

/// The deepest nesting of parentheses, calls, signs and powers.
const MAX_DEPTH: usize = 100;
/// The most distinct operations in one graph.
pub(super) const MAX_OPERATIONS: usize = 500_000;

#[derive(Clone, Copy, Debug)]
enum Step<'a> {
    Number(f64),
    Name(&'a str),
    Call(&'a str, usize),
    Operator(Function),
    /// An operator whose operands are to be swapped.
    Reversed(Function),
}

/// An expression with good syntax. Its names have not been looked up.
#[derive(Clone, Debug)]
pub struct Parsed<'a> {
    key: Key,
    /// Each with its offset in the text.
    steps: Vec<(Step<'a>, usize)>,
}

/// What names mean.
pub trait Scope {
    fn value(&self, name: &str) -> Option<Id>;

    /// Every name of a value, for suggestions.
    fn names(&self) -> Vec<&str>;

    /// The names of the tables, in their order.
    fn tables(&self) -> Vec<&str> {
        Vec::new()
    }
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

fn name_length(text: &str) -> usize {
    if !text.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
        return 0;
    }
    text.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(text.len())
}

impl<'a> Parsed<'a> {
    /// Errors are placed in the string at `key`.
    pub fn new(text: &'a str, key: Key) -> Result<Self, InputError> {
        let mut parser = Parser { text, at: 0, depth: 0, parsed: Self { key, steps: Vec::new() } };
        parser.comparison()?;
        if parser.rest().is_empty() { Ok(parser.parsed) } else { Err(parser.unexpected("an operator")) }
    }

    /// The names of values that it uses.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.steps.iter().filter_map(|(step, _)| if let Step::Name(name) = step { Some(*name) } else { None })
    }

    /// If the whole of it is a call with one argument, gives the function's name and that argument.
    pub fn split_call(mut self) -> Option<(&'a str, Self)> {
        if let Some((Step::Call(name, 1), _)) = self.steps.pop() { Some((name, self)) } else { None }
    }

    pub fn build(&self, graph: &mut Graph, scope: &impl Scope) -> Result<Id, InputError> {
        let mut stack: Vec<Id> = Vec::new();
        for &(step, offset) in &self.steps {
            let count = match step {
                Step::Number(_) | Step::Name(_) => 0,
                Step::Call(_, count) => count,
                Step::Operator(function) | Step::Reversed(function) => function.arity(),
            };
            let operands = stack.split_off(stack.len() - count);
            let built = match step {
                Step::Number(value) => Ok(graph.constant(value)),
                Step::Name("pi") => Ok(graph.constant(std::f64::consts::PI)),
                Step::Name(name) => scope.value(name).ok_or_else(|| unknown_name(name, scope)),
                Step::Call(name, _) => call(graph, scope, name, &operands),
                Step::Operator(function) => Ok(graph.apply(function, &operands)),
                Step::Reversed(function) => Ok(graph.apply(function, &[operands[1], operands[0]])),
            };
            stack.push(built.map_err(|(kind, message)| self.key.byte(offset).error(kind, message))?);
            if graph.len() > MAX_OPERATIONS {
                let message =
                    format!("the expressions have more than the limit of {MAX_OPERATIONS} operations");
                return Err(self.key.error(InputErrorKind::Limit, message));
            }
        }
        Ok(stack[0])
    }
}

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
        return Ok(graph.intern(Node::Table { table, slope: false, at }));
    }
    let Some(&(_, function)) = Function::NAMED.iter().find(|&&(known, _)| known == name) else {
        let known = Function::NAMED.iter().map(|&(name, _)| name).chain(scope.tables());
        let hint = suggestion(if name == "ln" { "log" } else { name }, known);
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

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    parsed: Parsed<'a>,
}

type Parse = Result<(), InputError>;

impl<'a> Parser<'a> {
    /// What follows any spaces.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn operator(&mut self, operators: &[(&str, Step<'a>)]) -> Option<(Step<'a>, usize)> {
        operators
            .iter()
            .find(|(token, _)| self.eat(token))
            .map(|&(token, step)| (step, self.at - token.len()))
    }

    fn comparison(&mut self) -> Parse {
        const OPERATORS: [(&str, Step<'_>); 6] = [
            ("<=", Step::Operator(LessOrEqual)),
            (">=", Step::Reversed(LessOrEqual)),
            ("<", Step::Operator(Less)),
            (">", Step::Reversed(Less)),
            ("==", Step::Operator(Equal)),
            ("!=", Step::Operator(NotEqual)),
        ];
        self.sum()?;
        let Some(step) = self.operator(&OPERATORS) else { return Ok(()) };
        self.sum()?;
        self.parsed.steps.push(step);
        match self.operator(&OPERATORS) {
            Some((_, offset)) => {
                Err(self.error(offset, "comparisons do not chain; write `(a < b) * (b < c)`"))
            }
            None => Ok(()),
        }
    }

    fn sum(&mut self) -> Parse {
        self.chain(&[("+", Step::Operator(Add)), ("-", Step::Operator(Sub))], Self::product)
    }

    fn product(&mut self) -> Parse {
        self.chain(&[("*", Step::Operator(Mul)), ("/", Step::Operator(Div))], Self::signed)
    }

    fn chain(&mut self, operators: &[(&str, Step<'a>)], operand: fn(&mut Self) -> Parse) -> Parse {
        operand(self)?;
        while let Some(step) = self.operator(operators) {
            operand(self)?;
            self.parsed.steps.push(step);
        }
        Ok(())
    }

    /// Every kind of nesting passes through here.
    fn signed(&mut self) -> Parse {
        if self.depth > MAX_DEPTH {
            let message = format!("the expression is nested deeper than the limit of {MAX_DEPTH}");
            return Err(self.parsed.key.byte(self.at).error(InputErrorKind::Limit, message));
        }
        self.depth += 1;
        if let Some(step) = self.operator(&[("-", Step::Operator(Neg))]) {
            self.signed()?;
            self.parsed.steps.push(step);
        } else if self.eat("+") {
            self.signed()?;
        } else {
            self.atom()?;
            if let Some(step) = self.operator(&[("^", Step::Operator(Pow)), ("**", Step::Operator(Pow))]) {
                self.signed()?;
                self.parsed.steps.push(step);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Parse {
        let (rest, start) = (self.rest(), self.at);
        let step = if self.eat("(") {
            self.comparison()?;
            return self.close();
        } else if rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let text = &rest[..number_length(rest)];
            self.at += text.len();
            let value = text.parse().ok().filter(|value: &f64| value.is_finite());
            Step::Number(value.ok_or_else(|| self.error(start, format!("`{text}` is not a finite number")))?)
        } else if let length @ 1.. = name_length(rest) {
            self.at += length;
            if self.eat("(") {
                Step::Call(&rest[..length], self.arguments()?)
            } else {
                Step::Name(&rest[..length])
            }
        } else {
            return Err(self.unexpected("a number, a name or `(`"));
        };
        self.parsed.steps.push((step, start));
        Ok(())
    }

    fn arguments(&mut self) -> Result<usize, InputError> {
        let mut count = 0;
        while count == 0 || self.eat(",") {
            self.comparison()?;
            count += 1;
        }
        self.close().map(|()| count)
    }

    fn close(&mut self) -> Parse {
        if self.eat(")") { Ok(()) } else { Err(self.unexpected("an operator or `)`")) }
    }

    fn unexpected(&mut self, expected: &str) -> InputError {
        let rest = self.rest();
        let found = match (rest.chars().next(), name_length(rest)) {
            (None, _) => "the end".into(),
            (Some(first), 0) if !first.is_ascii() => {
                format!("`{}` (U+{:04X})", first.escape_debug(), first as u32)
            }
            (Some(first), 0) => format!("`{}`", first.escape_debug()),
            (_, length) => format!("`{}`", &rest[..length]),
        };
        self.error(self.at, format!("expected {expected}, found {found}"))
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> InputError {
        self.parsed.key.byte(offset).error(InputErrorKind::Syntax, message)
    }
}

fn number_length(text: &str) -> usize {
    let digits =
        |from: usize| from + text[from..].bytes().take_while(|&b| b.is_ascii_digit() || b == b'.').count();
    let mantissa = digits(0);
    match text.as_bytes()[mantissa..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(mantissa + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(mantissa + 2),
        _ => mantissa,
    }
}
