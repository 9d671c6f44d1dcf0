//! A value that is either a number or an expression, in builders and in files.

use clotilla_codegen::expr::{Allowed, Budget, Parsed, Scope, Template};
use clotilla_input::{InputError, Key, Number, TableOr, TextOr};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A number, or the text of an expression. Builders take either.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula(pub(crate) NumberOrText);

/// The text of an expression with the value of `formula`. It is no method, so that it stays out of the public API.
pub fn formula_text(formula: impl Into<Formula>) -> String {
    formula.into().0.to_text()
}

/// The inside of a [`Formula`], which files read and write.
#[derive(Clone, Debug, PartialEq)]
pub enum NumberOrText {
    /// A number.
    Number(f64),
    /// The text of an expression.
    Text(String),
}

impl NumberOrText {
    /// Its number, unless it is text.
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = *self { Some(number) } else { None }
    }

    /// The number that it is where only constants can be named. There `"inf"` and `"nan"` are numbers.
    pub(crate) fn literal(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => Number::from_word(text),
        }
    }

    /// Its template, in a family with these `indices`. It was written at `key`.
    pub(crate) fn resolve<'a>(
        &'a self,
        key: &Key,
        scope: &Scope,
        indices: &[&'a str],
        allowed: Allowed,
        budget: &mut Budget,
    ) -> Result<Template<'a>, InputError> {
        let number = if allowed == Allowed::Constants { self.literal() } else { self.number() };
        match self {
            Self::Text(text) if number.is_none() => {
                Parsed::new(text, key.clone())?.resolve(scope, indices, allowed, budget)
            }
            _ => Ok(Template::of_number(number.unwrap_or_default(), key.clone())),
        }
    }

    /// As [`to_text`](Self::to_text), for where `inf` would be a name.
    pub(crate) fn to_expression(&self) -> String {
        match *self {
            Self::Number(number) if number.is_infinite() => format!("{} / 0", number.signum()),
            _ => self.to_text(),
        }
    }

    /// The text of an expression with this value.
    pub fn to_text(&self) -> String {
        match self {
            Self::Number(number) => format!("{number:?}"),
            Self::Text(text) => text.clone(),
        }
    }
}

/// `{ number = "inf" }`. JSON has no infinity, and the text `"inf"` alone would be an expression that
/// names a parameter.
#[derive(Serialize, Deserialize)]
struct NotFinite {
    number: Number,
}

impl Serialize for NumberOrText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Number(number) if number.is_finite() => number.serialize(serializer),
            Self::Number(number) => NotFinite { number: Number(number) }.serialize(serializer),
            Self::Text(ref text) => text.serialize(serializer),
        }
    }
}

/// It replaces every error, so a required field names it in `deserialize_with` to keep that for a missing key.
impl<'de> Deserialize<'de> for NumberOrText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Deserialize::deserialize(deserializer) {
            Ok(TextOr::Text(text)) => Ok(Self::Text(text)),
            Ok(TextOr::Other(TableOr::Table(NotFinite { number }) | TableOr::Other(number))) => {
                Ok(Self::Number(number.0))
            }
            Err(_) => Err(de::Error::custom("expected a number, or an expression in quotes")),
        }
    }
}

impl From<f64> for Formula {
    fn from(number: f64) -> Self {
        Self(NumberOrText::Number(number))
    }
}

impl From<&str> for Formula {
    fn from(text: &str) -> Self {
        Self(NumberOrText::Text(text.into()))
    }
}

impl From<String> for Formula {
    fn from(text: String) -> Self {
        Self(NumberOrText::Text(text))
    }
}

impl From<&String> for Formula {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<i32> for Formula {
    fn from(number: i32) -> Self {
        f64::from(number).into()
    }
}

impl From<usize> for Formula {
    fn from(number: usize) -> Self {
        (number as f64).into()
    }
}
