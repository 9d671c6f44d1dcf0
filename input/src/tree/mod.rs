//! Input of any format as one tree of values, from which file-shaped structs are deserialised.

mod field_names;
mod from_serde;
mod from_toml;
mod node;
mod reader;
mod reorder;
mod sections;
mod to_serde;

use serde::de::{self, DeserializeOwned};
use serde::{Deserializer, Serialize};
use toml::de::DeValue;

use self::field_names::field_names;
use self::node::Node;
use self::reader::match_fields;
use crate::InputError;
use crate::error::Step;
use crate::spelling::same_word;

/// The values of a file, or of the input of a serde format. It knows no path, so whatever is read from
/// it alone cannot open a file.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Tree(Node);

impl Default for Tree {
    /// A table with no keys.
    fn default() -> Self {
        Self(Node::Table(Box::default()))
    }
}

impl Tree {
    pub(crate) fn from_toml(root: &DeValue<'_>) -> Result<Self, InputError> {
        Self::new(from_toml::convert(root, 0)?)
    }

    fn new(mut root: Node) -> Result<Self, InputError> {
        reorder::apply_key_order(&mut root)?;
        Ok(Self(root))
    }

    /// Takes a table from any self-describing format, and hands it to `reader`. This is the body of a
    /// public type's `Deserialize`.
    ///
    /// # Errors
    /// The format's own, the text of `reader`'s, or that the input is too deep or too large.
    pub fn deserialize_with<'de, D: Deserializer<'de>, T>(
        deserializer: D,
        reader: impl FnOnce(Self) -> Result<T, InputError>,
    ) -> Result<T, D::Error> {
        Self::new(from_serde::collect(deserializer)?).and_then(reader).map_err(de::Error::custom)
    }

    /// Deserialises a `T` in the way that people write files.
    ///
    /// Keys and an enum's words match in any letter case, with `-` and `_` alike. An unknown one is
    /// refused with a suggestion, and the enum's serde name is the noun in that message. `1e6` is a
    /// whole number, and a key whose value is null is absent. `T` must not use `flatten` or `untagged`,
    /// which lose all that: see [`split`](Self::split) and [`TableOr`](crate::TableOr).
    ///
    /// # Errors
    /// With the key of the value at fault.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, InputError> {
        reader::read(&self.0)
    }

    /// Like [`read`](Self::read), for keys that were taken out of the top-level table `section`.
    ///
    /// # Errors
    /// With the key of the value at fault, inside `section`.
    pub fn read_as_section<T: DeserializeOwned>(&self, section: &str) -> Result<T, InputError> {
        reader::read(&self.0).map_err(|error| error.inside(Step::Name(section.into())))
    }

    /// The text that is reached through the table entries of `path`, if there is any.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        let node = path.iter().try_fold(&self.0, |node, key| {
            node.entries().ok()?.iter().find(|(name, _)| same_word(name, key)).map(|(_, value)| value)
        });
        node?.text().ok()
    }

    /// Takes all keys but the `kept` ones out of the table at `path`, if there is such a table.
    pub fn take_keys(&mut self, path: &[&str], kept: &[&str]) -> Self {
        let node = path.iter().try_fold(&mut self.0, |node, key| {
            let Node::Table(entries) = node else { return None };
            entries.iter_mut().find(|(name, _)| same_word(name, key)).map(|(_, value)| value)
        });
        let Some(Node::Table(entries)) = node else { return Self::default() };
        let is_kept = |(name, _): &node::Entry| kept.iter().any(|key| same_word(name, key));
        let (left, taken): (Vec<_>, Vec<_>) = std::mem::take(entries).into_iter().partition(is_kept);
        *entries = left.into();
        Self(Node::Table(taken.into()))
    }

    /// The keys of the top-level table `section`, if there is such a table.
    pub fn names(&self, section: &str) -> Option<Vec<&str>> {
        let (_, table) = self.0.entries().ok()?.iter().find(|(name, _)| same_word(name, section))?;
        Some(table.entries().ok()?.iter().map(|(name, _)| &**name).collect())
    }

    /// Divides the top-level keys into those of the struct `A` and those of the struct `B`.
    ///
    /// # Errors
    /// For a key that neither has, or one that is given twice.
    pub fn split<A: DeserializeOwned, B: DeserializeOwned>(self) -> Result<(Self, Self), InputError> {
        let (first, second) = (field_names::<A>(), field_names::<B>());
        let Node::Table(entries) = self.0 else { return Err(self.0.expected("a table")) };
        let fields = match_fields(&entries, &[first, second].concat())?;
        let (mut a, mut b) = (Vec::new(), Vec::new());
        for (entry, field) in entries.into_iter().zip(fields) {
            if first.contains(&field) { a.push(entry) } else { b.push(entry) }
        }
        Ok((Self(Node::Table(a.into())), Self(Node::Table(b.into()))))
    }
}
