//! Types for the fields of the structs that describe a file.
//!
//! They write themselves in a form that TOML and JSON can both hold. They are read only from a
//! [`Tree`](crate::Tree), which knows those forms.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Above this, JavaScript and many other readers of JSON round whole numbers.
pub(crate) const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// Any `f64`. One that is not finite is written as text, such as `"inf"`, since JSON has none.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct Number(pub f64);

impl Number {
    /// The number that is written as this word, such as `"inf"`.
    pub fn from_word(text: &str) -> Option<f64> {
        text.parse().ok().filter(|_| !text.contains(char::is_numeric))
    }

    /// These values, ready to be written.
    pub fn list(values: &[f64]) -> Vec<Self> {
        values.iter().copied().map(Self).collect()
    }

    /// The values of a list that was read.
    pub fn values<C: FromIterator<f64>>(numbers: &[Self]) -> C {
        numbers.iter().map(|number| number.0).collect()
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            return serializer.serialize_f64(self.0);
        }
        // A NaN keeps its sign, since a sweep's definition hashes the bits of long lists.
        let sign = if self.0.is_sign_negative() { "-" } else { "" };
        serializer.collect_str(&format_args!("{sign}{}", if self.0.is_nan() { "nan" } else { "inf" }))
    }
}

/// Any `u64`. One above 2⁵³ is written as text, since JSON's readers round it and TOML ends at 2⁶³.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct Count(pub u64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ..=MAX_EXACT_INTEGER => serializer.serialize_u64(self.0),
            _ => serializer.collect_str(&self.0),
        }
    }
}

/// A list of exactly two numbers.
#[derive(Clone, Copy, Debug)]
pub struct Pair(pub [f64; 2]);

impl Serialize for Pair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.map(Number))
    }
}

impl<'de> Deserialize<'de> for Pair {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<f64>::deserialize(deserializer)?.try_into().map(Self).map_err(|numbers: Vec<_>| {
            de::Error::custom(format_args!("expected two numbers, found {}", numbers.len()))
        })
    }
}

/// A table whose keys the user chooses, in the order in which they were written.
///
/// Where that order has a meaning, add the table to a [`KeyOrder`](crate::KeyOrder) when writing it.
#[derive(Clone, Debug)]
pub struct Named<T>(pub Vec<(String, T)>);

impl<T> Named<T> {
    /// A table with the names of `entries`, and their values as `convert` gives them.
    pub fn from_entries<U>(entries: &[(String, U)], convert: impl Fn(&U) -> T) -> Self {
        Self(entries.iter().map(|(name, value)| (name.clone(), convert(value))).collect())
    }

    /// The entries, with their values as `convert` gives them.
    pub fn into_entries<U>(self, convert: impl Fn(T) -> U) -> Vec<(String, U)> {
        self.0.into_iter().map(|(name, value)| (name, convert(value))).collect()
    }

    /// The keys, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// Whether there are no entries. It is here for `skip_serializing_if`, which needs a path.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Named<T> {
    type Target = Vec<(String, T)>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Named<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for NamedVisitor<T> {
    type Value = Named<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Named<T>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Named)
    }
}

/// A value that is read as a `T` if it is a table, and otherwise as an `O`.
///
/// Unlike an untagged enum, it reports the error of the form that was written, with its key.
#[derive(Clone, Debug, Deserialize)]
pub enum TableOr<T, O> {
    /// The value was a table.
    Table(T),
    /// The value was anything else.
    Other(O),
}

impl<T: Serialize, O: Serialize> Serialize for TableOr<T, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Table(table) => table.serialize(serializer),
            Self::Other(other) => other.serialize(serializer),
        }
    }
}

/// A value that is text, or else is read as an `O`, with the errors of an `O`.
#[derive(Clone, Debug, Deserialize)]
pub enum TextOr<O> {
    /// The value was text.
    Text(String),
    /// The value was anything else.
    Other(O),
}

impl<O: Serialize> Serialize for TextOr<O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Other(other) => other.serialize(serializer),
        }
    }
}

/// A value that is a list of `T`s, or else is read as an `O`, with the errors of an `O`.
#[derive(Clone, Debug, Deserialize)]
pub enum ListOr<T, O> {
    /// The value was a list.
    List(Vec<T>),
    /// The value was anything else.
    Other(O),
}

impl<T: Serialize, O: Serialize> Serialize for ListOr<T, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::List(list) => list.serialize(serializer),
            Self::Other(other) => other.serialize(serializer),
        }
    }
}

/// Two structs that are written as one table. [`Tree::split`](crate::Tree::split) parts them again.
#[derive(Debug, Serialize)]
pub struct Joined<A, B> {
    /// The struct whose keys come first.
    #[serde(flatten)]
    pub first: A,
    /// The struct whose keys follow.
    #[serde(flatten)]
    pub second: B,
}
