//! The value of a constant, a parameter or an initial state, as it is written.

use clotilla_input::csv::Matrix;
use clotilla_input::{InputError, InputErrorKind, Key, ListOr, NamedFiles, Number, TableOr};
use serde::{Deserialize, Serialize, Serializer};

use crate::formula::NumberOrText;
use crate::limits;

/// One value, or an array of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) enum Definition {
    One(NumberOrText),
    List(Vec<Self>),
    /// The name of a CSV file. Loading replaces it with the file's numbers.
    File(String),
}

type Written = TableOr<DefinitionTable, ListOr<Definition, NumberOrText>>;

#[derive(Deserialize)]
struct DefinitionTable {
    file: Option<String>,
    /// How [`NumberOrText`] writes a number that is not finite.
    number: Option<Number>,
}

impl TryFrom<Written> for Definition {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written {
            TableOr::Other(ListOr::Other(one)) => Ok(Self::One(one)),
            TableOr::Other(ListOr::List(items)) => Ok(Self::List(items)),
            TableOr::Table(DefinitionTable { file: Some(name), number: None }) => Ok(Self::File(name)),
            TableOr::Table(DefinitionTable { file: None, number: Some(number) }) => Ok(number.0.into()),
            TableOr::Table(_) => {
                Err("expected a number, an expression in quotes, a list, or { file = \"…\" }")
            }
        }
    }
}

impl Serialize for Definition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(one) => one.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::File(name) => serializer.collect_map([("file", name)]),
        }
    }
}

impl From<f64> for Definition {
    fn from(number: f64) -> Self {
        Self::One(NumberOrText::Number(number))
    }
}

impl Definition {
    /// Nested lists of these `lengths`, whose product is the number of `values`.
    pub(crate) fn nested(lengths: &[usize], values: &[f64]) -> Self {
        match lengths {
            _ if values.is_empty() => Self::List(Vec::new()),
            [] => values[0].into(),
            [length, inner @ ..] => Self::List(
                values.chunks(values.len() / length).map(|part| Self::nested(inner, part)).collect(),
            ),
        }
    }

    /// Replaces each file's name with its numbers. One row or one column is a plain list. `room` is how
    /// many more numbers may be loaded.
    pub(crate) fn load(
        &mut self,
        key: &Key,
        files: &mut NamedFiles,
        room: &mut usize,
    ) -> Result<(), InputError> {
        match self {
            Self::One(_) => {}
            Self::List(items) => {
                for (index, item) in
                    items.iter_mut().enumerate().filter(|(_, it)| !matches!(it, Self::One(_)))
                {
                    item.load(&key.item(index), files, room)?;
                }
            }
            Self::File(name) => {
                let key = key.at("file");
                let Matrix { columns, values } =
                    files.read_csv(name, &key, |text| Matrix::read(text, limits::ELEMENTS))?;
                *room = room.checked_sub(values.len()).ok_or_else(|| {
                    let message =
                        format!("the files have more than the limit of {} numbers", limits::ELEMENTS);
                    key.error(InputErrorKind::Limit, message)
                })?;
                *self = match [values.len() / columns, columns] {
                    [1, length] | [length, 1] => Self::nested(&[length], &values),
                    lengths => Self::nested(&lengths, &values),
                };
            }
        }
        Ok(())
    }

    /// The length of the list, of its first item, and so on.
    pub(crate) fn lengths(&self) -> Vec<usize> {
        let firsts = std::iter::successors(self.items(), |items| items.first()?.items());
        firsts.map(<[Self]>::len).collect()
    }

    fn items(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// Adds the values in the lists to `values`, if every list has its length among `lengths`.
    pub(crate) fn flatten<'a>(
        &'a self,
        key: &Key,
        lengths: &[usize],
        values: &mut Vec<&'a NumberOrText>,
    ) -> Result<(), InputError> {
        let describe =
            |length: Option<usize>| length.map_or("a single value".into(), |it| format!("a list of {it}"));
        match (self, lengths) {
            (Self::List(items), [length, inner @ ..]) if items.len() == *length => {
                for (index, item) in items.iter().enumerate() {
                    match item {
                        Self::One(value) if inner.is_empty() => values.push(value),
                        _ => item.flatten(&key.item(index), inner, values)?,
                    }
                }
                Ok(())
            }
            _ => {
                let [found, first] =
                    [self.items().map(<[Self]>::len), lengths.first().copied()].map(describe);
                let message = format!(
                    "this is {found}, but the first at its depth is {first}; an array's rows must be equally long"
                );
                Err(key.error(InputErrorKind::Shape, message))
            }
        }
    }
}
