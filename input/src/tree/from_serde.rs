//! The input of any self-describing serde format as a tree of values, within limits of depth and size.

use std::cell::Cell;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

use super::node::{Node, check_depth};
use crate::{Key, within};

/// The most numbers, strings, lists and tables in one input.
const MAX_VALUES: usize = 1 << 24;
/// The most bytes in all of one input's keys and strings.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// Collects a table. It asks for a map and not a struct, so that under `#[serde(flatten)]` a misspelt
/// key arrives here to be refused, instead of being dropped.
pub(super) fn collect<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
    deserializer.deserialize_map(Collector { depth: 0, values: &Cell::new(0), text_bytes: &Cell::new(0) })
}

/// Builds one value, and adds its size to the totals of the whole input.
#[derive(Clone, Copy)]
struct Collector<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    text_bytes: &'a Cell<usize>,
}

impl Collector<'_> {
    fn child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn text<E: Error>(self, text: &str) -> Result<Box<str>, E> {
        add(self.text_bytes, text.len(), MAX_TEXT_BYTES, "bytes of text")?;
        Ok(text.into())
    }
}

fn add<E: Error>(total: &Cell<usize>, amount: usize, limit: usize, what: &str) -> Result<(), E> {
    total.set(total.get() + amount);
    within(&Key::default(), total.get(), limit, what).map_err(E::custom)
}

impl<'de> DeserializeSeed<'de> for Collector<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        check_depth(self.depth).map_err(D::Error::custom)?;
        add(self.values, 1, MAX_VALUES, "values or more")?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Collector<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.depth == 0 {
            "a table"
        } else {
            "a number, text, true or false, a list or a table"
        })
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.child().deserialize(deserializer)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.child().deserialize(deserializer)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Bool(flag))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Node, E> {
        Ok(Node::Unsigned(integer))
    }

    fn visit_i64<E: Error>(self, integer: i64) -> Result<Node, E> {
        self.visit_i128(integer.into())
    }

    fn visit_i128<E>(self, integer: i128) -> Result<Node, E> {
        Ok(integer.try_into().map_or(Node::Float(integer as f64), Node::Unsigned))
    }

    fn visit_u128<E>(self, integer: u128) -> Result<Node, E> {
        Ok(integer.try_into().map_or(Node::Float(integer as f64), Node::Unsigned))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Node, E> {
        Ok(Node::Float(float))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Node, E> {
        self.text(text).map(Node::Text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| list.next_element_seed(self.child()).transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = table.next_key::<String>()? {
            entries.push((self.text(&name)?, table.next_value_seed(self.child())?));
        }
        Ok(Node::Table(entries.into()))
    }
}
