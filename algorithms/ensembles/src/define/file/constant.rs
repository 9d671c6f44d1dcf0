//! Numbers in a sweep file that may be written as expressions of the model's constants.

use clotilla_codegen::expr::Budget;
use clotilla_input::{Count, InputError, InputErrorKind, Key, Number, TextOr};
use clotilla_models::Equations;
use serde::{Deserialize, Deserializer, Serialize, de};

/// A number, or an expression of constants. It is always written as a number.
pub(super) type Constant = TextOr<Number>;

pub(super) fn constant(value: f64) -> Constant {
    TextOr::Other(Number(value))
}

/// A list of exactly two [`Constant`]s.
#[derive(Serialize)]
pub(super) struct ConstantPair(Vec<Constant>);

impl From<[f64; 2]> for ConstantPair {
    fn from(values: [f64; 2]) -> Self {
        Self(values.map(constant).into())
    }
}

impl<'de> Deserialize<'de> for ConstantPair {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Vec::deserialize(deserializer)? {
            pair if pair.len() == 2 => Ok(Self(pair)),
            list => Err(de::Error::custom(format_args!("expected two numbers, found {}", list.len()))),
        }
    }
}

/// Evaluates the expressions of constants in one file.
pub(super) struct Evaluator<'a> {
    model: &'a Equations,
    budget: Budget,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(model: &'a Equations) -> Self {
        Self { model, budget: Budget::default() }
    }

    /// `key` is called only for an expression, so that a long list of numbers builds no keys.
    pub(super) fn number(&mut self, value: &Constant, key: impl FnOnce() -> Key) -> Result<f64, InputError> {
        match value {
            TextOr::Other(Number(number)) => Ok(*number),
            TextOr::Text(text) if let Some(number) = Number::from_word(text) => Ok(number),
            TextOr::Text(text) => self.model.evaluate(text, key(), &mut self.budget),
        }
    }

    pub(super) fn list(&mut self, values: &[Constant], key: &Key) -> Result<Vec<f64>, InputError> {
        values.iter().enumerate().map(|(index, value)| self.number(value, || key.item(index))).collect()
    }

    pub(super) fn pair(&mut self, pair: &ConstantPair, key: &Key) -> Result<[f64; 2], InputError> {
        self.list(&pair.0, key).map(|values| [values[0], values[1]])
    }

    pub(super) fn count(&mut self, count: &TextOr<Count>, key: &Key) -> Result<u64, InputError> {
        match count {
            TextOr::Other(Count(count)) => Ok(*count),
            TextOr::Text(text) if let Ok(count) = text.parse() => Ok(count),
            TextOr::Text(text) => match self.model.evaluate(text, key.clone(), &mut self.budget)? {
                count if count >= u64::MAX as f64 => {
                    Err(key.error(InputErrorKind::Limit, format!("{count:e} does not fit in 64 bits")))
                }
                count if count >= 0.0 && count.fract() == 0.0 => Ok(count as u64),
                count => {
                    Err(key.invalid(format!("expected a whole number that is not negative, found {count}")))
                }
            },
        }
    }
}
