//! Parsing the equation of a reaction, such as `A + 2 B[i] -> C`.

use clotilla_input::{InputError, Key};

use super::parse::{Parser, Term, Terms};
use super::{Parsed, is_name};

const ARROWS: [&str; 3] = ["->", "-->", "→"];
const REVERSIBLE_ARROWS: [&str; 5] = ["<->", "<-->", "<=>", "⇌", "↔"];

/// A species on one side of a reaction, with its coefficient.
#[derive(Debug)]
pub struct Participant<'a> {
    /// The species' name, without indices.
    pub name: &'a str,
    /// Points at the species.
    pub key: Key,
    /// The species, with its indices.
    pub species: Parsed<'a>,
    /// How many of it take part.
    pub coefficient: Parsed<'a>,
}

impl<'a> Participant<'a> {
    /// The reactants and the products of the equation `text`. Errors are placed within the string at `key`.
    pub fn sides(text: &'a str, key: Key) -> Result<[Vec<Self>; 2], InputError> {
        let mut parser = Parser::new(text, key);
        let reactants = parser.side()?;
        if REVERSIBLE_ARROWS.iter().any(|arrow| parser.rest().starts_with(arrow)) {
            return Err(parser
                .error(parser.at, "write a reversible reaction as two, each with `->` and its own rate"));
        } else if !ARROWS.iter().any(|arrow| parser.eat(arrow)) {
            return Err(parser.unexpected("`+` or `->`"));
        }
        let products = parser.side()?;
        parser.finish("`+` or the end")?;
        if reactants.is_empty() && products.is_empty() {
            return Err(parser.error(0, "a reaction needs a species on at least one side"));
        }
        Ok([reactants, products])
    }
}

impl<'a> Parser<'a> {
    fn side(&mut self) -> Result<Vec<Participant<'a>>, InputError> {
        let ends_side = |rest: &str| {
            rest.is_empty() || ARROWS.iter().chain(&REVERSIBLE_ARROWS).any(|arrow| rest.starts_with(arrow))
        };
        let (rest, mut side) = (self.rest(), Vec::new());
        let after_nothing = rest.strip_prefix(['0', '∅']).unwrap_or(rest);
        if ends_side(after_nothing.trim_start()) {
            self.at += rest.len() - after_nothing.len();
            return Ok(side);
        }
        while side.is_empty() || self.eat("+") {
            side.push(self.participant()?);
        }
        Ok(side)
    }

    fn participant(&mut self) -> Result<Participant<'a>, InputError> {
        let coefficient = self.coefficient()?;
        let (_, offset) = (self.rest(), self.at);
        let name = self.name().ok_or_else(|| self.unexpected("a species"))?;
        let species = vec![(Term::Name(name, self.indices()?), offset)];
        let [species, coefficient] =
            [species, coefficient].map(|terms| Parsed { key: self.key.clone(), terms, depth: 1 });
        Ok(Participant { name, key: self.key.byte(offset), species, coefficient })
    }

    /// Parses what stands before a species: a number, a constant, an expression in parentheses, or nothing.
    fn coefficient(&mut self) -> Result<Terms<'a>, InputError> {
        let (rest, start) = (self.rest(), self.at);
        // A number has no exponent here, since `2E1` is two of `E1`.
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len())];
        let terms = if self.eat("(") {
            let terms = self.separate()?;
            self.close().map(|()| terms)?
        } else if let Ok(number) = digits.parse() {
            self.at += digits.len();
            vec![(Term::Number(number), start)]
        } else {
            let name = self.name().ok_or_else(|| self.unexpected("a species"))?;
            let indices = self.indices()?;
            if !self.rest().starts_with(|c: char| c == '*' || is_name(c.encode_utf8(&mut [0; 4]))) {
                self.at = start;
                return Ok(vec![(Term::Number(1.0), start)]);
            }
            vec![(Term::Name(name, indices), start)]
        };
        self.eat("*");
        Ok(terms)
    }
}
