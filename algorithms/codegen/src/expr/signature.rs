//! Parsing the key of a user's function.

use std::collections::HashSet;

use clotilla_input::{InputError, InputErrorKind, Key};

use super::parse::Parser;

/// A function's name and those of its arguments, as in `hill(x, half, n)`.
#[derive(Debug)]
pub struct Signature<'a> {
    /// The name before the parentheses.
    pub name: &'a str,
    /// At least one, and all different.
    pub arguments: Vec<&'a str>,
}

impl<'a> Signature<'a> {
    /// Parses `text`. Errors are placed at `key`.
    pub fn new(text: &'a str, key: &Key) -> Result<Self, InputError> {
        let mut parser = Parser::new(text, key.clone());
        let name = parser.name().ok_or_else(|| parser.unexpected("a name"))?;
        if !parser.eat("(") {
            return Err(parser.unexpected(&format!("the arguments, as in \"{name}(x, y)\"")));
        }
        let (mut arguments, mut seen) = (Vec::new(), HashSet::new());
        while arguments.is_empty() || parser.eat(",") {
            let argument = parser.name().ok_or_else(|| parser.unexpected("the name of an argument"))?;
            if !seen.insert(argument) {
                return Err(
                    key.error(InputErrorKind::Duplicate, format!("the argument `{argument}` is given twice"))
                );
            }
            arguments.push(argument);
        }
        if !parser.eat(")") {
            return Err(parser.unexpected("`,` or `)`"));
        }
        parser.finish("nothing after the arguments").map(|()| Self { name, arguments })
    }
}
