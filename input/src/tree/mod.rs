//! Input of any format as one tree of values, from which file-shaped structs are deserialised.

mod field_names;
mod from_serde;
mod from_toml;
mod node;
mod reader;
mod reorder;

use serde::Deserializer;
use serde::de::{self, DeserializeOwned};
use toml::de::DeValue;

use self::field_names::field_names;
use self::node::Node;
use self::reader::match_fields;
use crate::InputError;
use crate::spelling::same_word;

/// The values of a file, or of the input of a serde format. It knows no path, so whatever is read from
/// it alone cannot open a file.
#[derive(Debug)]
pub struct Tree(Node);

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
