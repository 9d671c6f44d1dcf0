//! Parsing the text of an expression into a flat list of terms, in postfix order.
//!
//! Only nesting recurses, so a sum of any length is safe.

use clotilla_input::{InputError, InputErrorKind, Key};

use crate::Function::{self, *};

/// The deepest nesting of parentheses, calls, signs and powers.
const MAX_DEPTH: usize = 100;

/// One item of an expression in postfix order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term<'a> {
    Number(f64),
    Name(&'a str),
    /// A function's name, and how many arguments it is given.
    Call(&'a str, usize),
    Operator(Function),
    /// An operator whose operands are to be swapped.
    Reversed(Function),
}

const COMPARISONS: [(&str, Term<'static>); 6] = [
    ("<=", Term::Operator(LessOrEqual)),
    (">=", Term::Reversed(LessOrEqual)),
    ("<", Term::Operator(Less)),
    (">", Term::Reversed(Less)),
    ("==", Term::Operator(Equal)),
    ("!=", Term::Operator(NotEqual)),
];

/// An expression with good syntax. Its names have not been looked up.
#[derive(Clone, Debug)]
pub struct Parsed<'a> {
    /// Where the expression was written, for errors.
    pub(super) key: Key,
    /// Each term with its offset in the text.
    pub(super) terms: Vec<(Term<'a>, usize)>,
}

/// Whether `text` is an identifier, in any script.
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
    /// Parses `text`. Errors are placed within the string at `key`.
    pub fn new(text: &'a str, key: Key) -> Result<Self, InputError> {
        let mut parser = Parser { text, at: 0, depth: 0, parsed: Self { key, terms: Vec::new() } };
        parser.comparison()?;
        if parser.rest().is_empty() { Ok(parser.parsed) } else { Err(parser.unexpected("an operator")) }
    }

    /// The names of values that it uses.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.terms.iter().filter_map(|(term, _)| if let Term::Name(name) = term { Some(*name) } else { None })
    }

    /// If the whole of it is a comparison, gives the operator as it was written.
    pub fn outer_comparison(&self) -> Option<&'static str> {
        let (last, _) = self.terms.last()?;
        COMPARISONS.iter().find(|(_, term)| term == last).map(|&(operator, _)| operator)
    }

    /// If the whole of it is a call with one argument, gives the function's name and that argument.
    pub fn split_call(mut self) -> Option<(&'a str, Self)> {
        if let Some((Term::Call(name, 1), _)) = self.terms.pop() { Some((name, self)) } else { None }
    }
}

/// A recursive-descent parser, with a method for each level of precedence.
struct Parser<'a> {
    text: &'a str,
    /// The offset of the next byte to read.
    at: usize,
    depth: usize,
    parsed: Parsed<'a>,
}

type Parse = Result<(), InputError>;

impl<'a> Parser<'a> {
    /// Skips spaces, and returns the text that is left.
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

    fn operator(&mut self, operators: &[(&str, Term<'a>)]) -> Option<(Term<'a>, usize)> {
        operators
            .iter()
            .find(|(token, _)| self.eat(token))
            .map(|&(token, term)| (term, self.at - token.len()))
    }

    fn comparison(&mut self) -> Parse {
        self.sum()?;
        let Some(term) = self.operator(&COMPARISONS) else { return Ok(()) };
        self.sum()?;
        self.parsed.terms.push(term);
        match self.operator(&COMPARISONS) {
            Some((_, offset)) => {
                Err(self.error(offset, "comparisons do not chain; write `(a < b) * (b < c)`"))
            }
            None => Ok(()),
        }
    }

    fn sum(&mut self) -> Parse {
        self.chain(&[("+", Term::Operator(Add)), ("-", Term::Operator(Sub))], Self::product)
    }

    fn product(&mut self) -> Parse {
        self.chain(&[("*", Term::Operator(Mul)), ("/", Term::Operator(Div))], Self::signed)
    }

    fn chain(&mut self, operators: &[(&str, Term<'a>)], operand: fn(&mut Self) -> Parse) -> Parse {
        operand(self)?;
        while let Some(term) = self.operator(operators) {
            operand(self)?;
            self.parsed.terms.push(term);
        }
        Ok(())
    }

    /// Parses signs and a power. Every kind of nesting passes through here, so this limits the depth.
    fn signed(&mut self) -> Parse {
        if self.depth > MAX_DEPTH {
            let message = format!("the expression is nested deeper than the limit of {MAX_DEPTH}");
            return Err(self.parsed.key.byte(self.at).error(InputErrorKind::Limit, message));
        }
        self.depth += 1;
        if let Some(term) = self.operator(&[("-", Term::Operator(Neg))]) {
            self.signed()?;
            self.parsed.terms.push(term);
        } else if self.eat("+") {
            self.signed()?;
        } else {
            self.atom()?;
            if let Some(term) = self.operator(&[("^", Term::Operator(Pow)), ("**", Term::Operator(Pow))]) {
                self.signed()?;
                self.parsed.terms.push(term);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Parse {
        let (rest, start) = (self.rest(), self.at);
        let term = if self.eat("(") {
            self.comparison()?;
            return self.close();
        } else if rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let text = &rest[..number_length(rest)];
            self.at += text.len();
            let value = text.parse().ok().filter(|value: &f64| value.is_finite());
            Term::Number(value.ok_or_else(|| self.error(start, format!("`{text}` is not a finite number")))?)
        } else if let length @ 1.. = name_length(rest) {
            self.at += length;
            if self.eat("(") {
                Term::Call(&rest[..length], self.arguments()?)
            } else {
                Term::Name(&rest[..length])
            }
        } else {
            return Err(self.unexpected("a number, a name or `(`"));
        };
        self.parsed.terms.push((term, start));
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
