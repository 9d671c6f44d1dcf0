//! Parsed TOML as a tree of values.
//!
//! The `toml` crate's own deserializer would refuse `1e999`, drop the sign of `-0` and pass dates off
//! as tables, which would change the meaning of files that load today.

use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::node::{Node, check_depth};
use crate::error::Step;
use crate::{InputError, Key};

/// Converts `value`, which lies inside `depth` lists and tables.
pub(super) fn convert(value: &DeValue<'_>, depth: usize) -> Result<Node, InputError> {
    check_depth(depth)?;
    let item = |(index, item): (usize, &Spanned<DeValue<'_>>)| {
        convert(item.get_ref(), depth + 1).map_err(|error| error.inside(Step::Index(index)))
    };
    let entry = |(name, value): (&Spanned<DeString<'_>>, &Spanned<DeValue<'_>>)| {
        let name: &str = name.get_ref();
        let value =
            convert(value.get_ref(), depth + 1).map_err(|error| error.inside(Step::Name(name.into())));
        Ok((name.into(), value?))
    };
    let node = match value {
        DeValue::String(text) => Some(Node::Text(text.as_ref().into())),
        DeValue::Integer(integer) => match u128::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(integer) => Some(u64::try_from(integer).map_or(Node::Float(integer as f64), Node::Unsigned)),
            // It is negative, or very long.
            Err(_) => integer.as_str().parse().ok().filter(|_| integer.radix() == 10).map(Node::Float),
        },
        DeValue::Float(float) => float.as_str().parse().ok().map(Node::Float),
        DeValue::Boolean(flag) => Some(Node::Bool(*flag)),
        DeValue::Datetime(_) => Some(Node::Date),
        DeValue::Array(items) => {
            Some(Node::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?))
        }
        DeValue::Table(table) => {
            Some(Node::Table(table.iter().map(entry).collect::<Result<_, InputError>>()?))
        }
    };
    node.ok_or_else(|| Key::default().invalid("the number has too many digits"))
}
