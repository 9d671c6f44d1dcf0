//! One line of a Matrix Market file: its fields, and errors that point at one of them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use clotilla_input::csv::parse_number;

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) path: Option<&'a Path>,
    /// From 1.
    pub(super) number: usize,
    pub(super) text: &'a str,
}

impl<'a> Line<'a> {
    /// The field at this position, or an empty one at the end of the line.
    pub(super) fn field(self, position: usize) -> &'a str {
        self.text.split_whitespace().nth(position).unwrap_or(self.end())
    }

    /// The empty text after the last character.
    pub(super) fn end(self) -> &'a str {
        &self.text[self.text.len()..]
    }

    /// A mistake at `field`, which must be a slice of this line.
    pub(super) fn error(self, field: &str, cause: impl Display) -> Error {
        let offset = field.as_ptr().addr() - self.text.as_ptr().addr();
        let column = Some(1 + self.text[..offset].chars().count());
        Error::Malformed {
            path: self.path.map(Into::into),
            line: self.number,
            column,
            message: cause.to_string(),
        }
    }

    /// Its fields, of which there must be `N`. `expected` says what they are.
    pub(super) fn fields<const N: usize>(self, expected: &str) -> Result<[&'a str; N]> {
        let mut rest = self.text.split_whitespace();
        let fields = [(); N].map(|()| rest.next().unwrap_or_default());
        if rest.next().is_none() && !fields[N - 1].is_empty() {
            return Ok(fields);
        }
        let found = self.text.split_whitespace().count();
        let plural = if found == 1 { "" } else { "s" };
        Err(self.error(self.field(N), format!("expected {expected}, but found {found} field{plural}")))
    }

    /// `field` as an integer in `range`. It may be spelt `3.0e+00`, by a program with one format for all.
    pub(super) fn integer(self, field: &str, noun: &str, range: RangeInclusive<usize>) -> Result<usize> {
        let as_real = || field.parse().ok().filter(|real: &f64| *real >= 0.0 && real.fract() == 0.0);
        let integer = field.parse().ok().or_else(|| as_real().map(|real| real as usize));
        integer.filter(|integer| range.contains(integer)).ok_or_else(|| {
            let (text, (least, most)) = (quoted(field), range.into_inner());
            let cause = format!(
                "the {noun} {text} is out of range: it must be a whole number from {least} to {most}"
            );
            self.error(field, cause)
        })
    }

    /// `field` as a finite number. Fortran writes its exponent with a D.
    pub(super) fn real(self, field: &str) -> Result<f64> {
        let real = parse_number(field).or_else(|| parse_number(&field.replace(['D', 'd'], "e")));
        real.filter(|real| real.is_finite())
            .ok_or_else(|| self.error(field, format!("{} is not a finite number", quoted(field))))
    }

    /// The keyword at this position, in any letter case, with its meaning.
    pub(super) fn keyword<T: Copy>(
        self,
        position: usize,
        noun: &str,
        valid: &[(&'static str, T)],
    ) -> Result<(&'static str, T)> {
        let field = self.field(position);
        valid.iter().copied().find(|(word, _)| word.eq_ignore_ascii_case(field)).ok_or_else(|| {
            let valid = valid.iter().map(|&(word, _)| word).collect::<Vec<_>>().join(", ");
            self.error(field, format!("the {noun} {} is not supported (valid: {valid})", quoted(field)))
        })
    }
}

fn quoted(field: &str) -> String {
    format!("`{}`", field.chars().take(40).collect::<String>().escape_debug())
}
