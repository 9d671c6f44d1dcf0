//! Formulas as the text of expressions, with no more parentheses than they need.

use clotilla_input::{MAX_FILE_BYTES, Number};

use super::math::{Math, Term};
use super::network::{Role, Symbol};

/// The functions of MathML that the sweep language lacks: each one's name, signature and body.
pub(super) const HELPERS: [(&str, &str, &str); 3] = [
    ("factorial", "factorial(n)", "round(exp(lgamma(n + 1)))"),
    ("quotient", "quotient(a, b)", "sign(a / b) * floor(abs(a / b))"),
    ("rem", "rem(a, b)", "a - b * sign(a / b) * floor(abs(a / b))"),
];

/// How tightly an expression's outermost operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// A number as TOML spells it, which for a finite one is how an expression does too.
pub(super) fn number(value: f64) -> String {
    match value {
        _ if value.is_nan() => "nan".into(),
        _ if value.fract() == 0.0 && value.abs() < 1e9 => format!("{value}"),
        _ if value.fract() == 0.0 => format!("{value:e}"),
        _ => format!("{value:?}"),
    }
}

/// Prints formulas, and notes which helpers they call.
pub(super) struct Printer<'n> {
    symbols: &'n [Symbol],
    pub(super) uses_helper: [bool; HELPERS.len()],
    /// For each symbol, whether it is a function that gives only 1 or 0.
    is_predicate: Vec<bool>,
    /// The bytes printed so far. Past the size of a sweep file, printing gives nothing.
    printed: usize,
}

impl<'n> Printer<'n> {
    pub(super) fn new(symbols: &'n [Symbol]) -> Self {
        let mut is_predicate = vec![false; symbols.len()];
        for (number, symbol) in symbols.iter().enumerate() {
            if let Role::Function(_, body) = &symbol.role {
                is_predicate[number] = is_condition(body, &is_predicate);
            }
        }
        Self { symbols, uses_helper: Default::default(), is_predicate, printed: 0 }
    }

    /// The text of `math`. If it is a function's body, that has these `arguments`.
    pub(super) fn text(&mut self, math: &Math, arguments: &[String]) -> String {
        let mut text = String::new();
        self.print(math, Precedence::Or, arguments, &mut text);
        self.printed += text.len();
        // Alone, a name such as `inf` would be read as a number.
        if Number::from_word(&text).is_some() { format!("({text})") } else { text }
    }

    /// The text of `math` as a condition: SBML takes any number but 0 as true.
    pub(super) fn condition(&mut self, math: &Math) -> String {
        if is_condition(math, &self.is_predicate) {
            self.text(math, &[])
        } else {
            self.text(&math.clone().infix("!=", Math::number(0.0)), &[])
        }
    }

    /// Prints `math`, in parentheses if it binds less tightly than `least`.
    fn print(&mut self, math: &Math, least: Precedence, arguments: &[String], text: &mut String) {
        if (self.printed + text.len()) as u64 > MAX_FILE_BYTES {
            return;
        }
        let (own, symbols) = (precedence(math.term()), self.symbols);
        // The first operand's least precedence, the others', and what stands between them.
        let (mut first, mut rest, mut separator) = (Precedence::Or, Precedence::Or, ", ");
        text.extend((own < least).then_some('('));
        match math.term() {
            Term::Number(value) if value.is_nan() => text.push_str("0 / 0"),
            Term::Number(value) if value.is_infinite() => *text += &format!("{} / 0", value.signum()),
            Term::Number(value) => text.push_str(&number(value)),
            Term::Word(word) => text.push_str(word),
            Term::Symbol(symbol) | Term::Call(symbol) => text.push_str(&symbols[symbol].name),
            Term::Argument(argument) => text.push_str(&arguments[argument]),
            Term::BuiltIn(name) => {
                HELPERS.iter().zip(&mut self.uses_helper).for_each(|(it, is_used)| *is_used |= it.0 == name);
                text.push_str(name);
            }
            Term::RateOf => text.push_str("rateOf"),
            Term::Prefix(operator) => {
                text.push_str(operator);
                first = Precedence::Power;
            }
            Term::Infix(operator) => {
                separator = operator;
                [first, rest] = match own {
                    Precedence::Or | Precedence::And => [Precedence::Comparison; 2],
                    Precedence::Comparison => [Precedence::Sum; 2],
                    Precedence::Sum => [own, Precedence::Product],
                    Precedence::Product => [own, Precedence::Sign],
                    _ => [Precedence::Atom; 2],
                };
            }
        }
        let is_call = matches!(math.term(), Term::BuiltIn(_) | Term::Call(_) | Term::RateOf);
        let space = (!is_call && own != Precedence::Power).then_some(" ");
        text.extend(is_call.then_some('('));
        for (place, operand) in math.operands().iter().enumerate() {
            if place > 0 {
                text.extend([space, Some(separator), space].into_iter().flatten());
            }
            self.print(operand, if place == 0 { first } else { rest }, arguments, text);
        }
        text.extend(is_call.then_some(')'));
        text.extend((own < least).then_some(')'));
    }
}

fn precedence(term: Term) -> Precedence {
    match term {
        Term::Number(value) if !value.is_finite() => Precedence::Product,
        Term::Number(value) if value.is_sign_negative() => Precedence::Sign,
        Term::Prefix(_) => Precedence::Sign,
        Term::Infix("||") => Precedence::Or,
        Term::Infix("&&") => Precedence::And,
        Term::Infix("+" | "-") => Precedence::Sum,
        Term::Infix("*" | "/") => Precedence::Product,
        Term::Infix("^") => Precedence::Power,
        Term::Infix(_) => Precedence::Comparison,
        _ => Precedence::Atom,
    }
}

/// Whether `math` can only be 1 or 0, as far as its form shows.
fn is_condition(math: &Math, is_predicate: &[bool]) -> bool {
    match math.term() {
        Term::Number(value) => value == 0.0 || value == 1.0,
        Term::Prefix(operator) => operator == "!",
        Term::BuiltIn("if") => math.operands()[1..].iter().all(|branch| is_condition(branch, is_predicate)),
        Term::Call(function) => is_predicate[function],
        term => precedence(term) <= Precedence::Comparison,
    }
}
