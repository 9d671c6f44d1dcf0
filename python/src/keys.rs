//! Python's dicts, lists and arrays as input for serde, so that they take the keys of the files.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyMemoryView, PyString, PyTuple};
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::error::invalid;

/// These stop the copy of a list that contains itself, or the same lists over and over. They are above the
/// libraries' own limits, which apply afterwards.
const MAX_DEPTH: usize = 128;
const MAX_VALUES: usize = 1 << 25;

/// A copy of a Python value, which can be read without the interpreter.
pub enum Keys {
    Null,
    Bool(bool),
    Unsigned(u64),
    Float(f64),
    Text(String),
    Numbers(Vec<f64>),
    List(Vec<Keys>),
    Table(Vec<(String, Keys)>),
}

impl Keys {
    /// Copies `value`. `simplify` is called with any object of another type than Python's own, such as an
    /// array, and gives one of those or a memoryview of `f64`.
    pub fn copy(value: &Bound<'_, PyAny>, simplify: &Bound<'_, PyAny>) -> PyResult<Self> {
        Copier { simplify, values: 0, path: Vec::new() }.copy(value, 0)
    }

    pub fn read<T: DeserializeOwned>(&self) -> PyResult<T> {
        T::deserialize(self).map_err(invalid)
    }
}

struct Copier<'a, 'py> {
    simplify: &'a Bound<'py, PyAny>,
    values: usize,
    /// The keys that lead to the value being copied.
    path: Vec<String>,
}

impl<'py> Copier<'_, 'py> {
    fn copy(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<Keys> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            self.path.truncate(2);
            return Err(self.invalid("the lists and dicts are too deep or too many, or contain themselves"));
        }
        Ok(if value.is_none() {
            Keys::Null
        } else if value.is_instance_of::<PyBool>() {
            Keys::Bool(value.extract()?)
        } else if value.is_instance_of::<PyFloat>() {
            Keys::Float(value.extract()?)
        } else if value.is_instance_of::<PyInt>() {
            let number = value.extract().map(Keys::Unsigned).or_else(|_| value.extract().map(Keys::Float));
            number.map_err(|_| self.invalid("the number is too large"))?
        } else if value.is_instance_of::<PyString>() {
            Keys::Text(value.extract().map_err(|_| self.invalid("the text is not Unicode"))?)
        } else if value.is_instance_of::<PyMemoryView>()
            && let Ok(buffer) = PyBuffer::get(value)
            && (buffer.format(), buffer.dimensions()) == (c"d", 1)
        {
            let numbers = buffer.to_vec(value.py())?;
            self.values += numbers.len();
            Keys::Numbers(numbers)
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            Keys::List(value.try_iter()?.map(|item| self.copy(&item?, depth + 1)).collect::<PyResult<_>>()?)
        } else if let Ok(table) = value.cast::<PyDict>() {
            // A copy, since `simplify` or another thread could change the dict on the way.
            let entries = table.copy()?.into_iter().map(|(key, value)| self.entry(&key, &value, depth + 1));
            Keys::Table(entries.collect::<PyResult<_>>()?)
        } else {
            self.copy(&self.simplify.call1((value, self.path.join(".")))?, depth + 1)?
        })
    }

    fn entry(
        &mut self,
        key: &Bound<'py, PyAny>,
        value: &Bound<'py, PyAny>,
        depth: usize,
    ) -> PyResult<(String, Keys)> {
        let Keys::Text(name) = self.copy(key, depth)? else {
            return Err(self.invalid(&format!("the key {key} is not a name")));
        };
        self.path.push(name.clone());
        let value = self.copy(value, depth)?;
        self.path.pop();
        Ok((name, value))
    }

    fn invalid(&self, cause: &str) -> PyErr {
        invalid(if self.path.is_empty() { cause.into() } else { format!("{}: {cause}", self.path.join(".")) })
    }
}

impl<'de> Deserializer<'de> for &'de Keys {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Keys::Null => visitor.visit_unit(),
            Keys::Bool(flag) => visitor.visit_bool(*flag),
            Keys::Unsigned(number) => visitor.visit_u64(*number),
            Keys::Float(number) => visitor.visit_f64(*number),
            Keys::Text(text) => visitor.visit_str(text),
            Keys::Numbers(numbers) => visitor.visit_seq(SeqDeserializer::new(numbers.iter().copied())),
            Keys::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Keys::Table(entries) => {
                visitor.visit_map(MapDeserializer::new(entries.iter().map(|(name, value)| (&**name, value))))
            }
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de> for &'de Keys {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
