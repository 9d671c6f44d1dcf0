//! One cursor over a table of measurements, whether it is a CSV file or `[data.columns]`.

use std::borrow::Cow;

use clotilla_input::csv::{self, Reader};
use clotilla_input::{InputError, InputErrorKind, Key, Named, Number, TextOr};

/// Text, or a number.
pub(super) type Cell = TextOr<Number>;

pub(super) enum Rows<'a> {
    /// A file's name, and its reader.
    File(&'a str, Box<Reader<'a>>),
    /// The columns, and how many rows have been reached.
    Inline(&'a Named<Vec<Cell>>, usize),
}

/// NONMEM writes an empty cell as `.`, R as `NA`, and NumPy as `nan`.
fn is_empty(text: &str) -> bool {
    matches!(text.trim(), "" | "." | "NA") || text.eq_ignore_ascii_case("nan")
}

pub(super) fn in_file(
    file: &str,
    kind: InputErrorKind,
    csv::Error { line, message }: csv::Error,
) -> InputError {
    Key::of(&["data", "file"]).error(kind, format!("{file}:{line}: {message}"))
}

impl<'a> Rows<'a> {
    pub(super) fn inline(columns: &'a Named<Vec<Cell>>) -> Result<Self, InputError> {
        if let Some((first, cells)) = columns.first()
            && let Some((name, other)) = columns.iter().find(|(_, other)| other.len() != cells.len())
        {
            let message = format!("`{name}` has {} values, but `{first}` has {}", other.len(), cells.len());
            return Err(Key::of(&["data", "columns", name]).error(InputErrorKind::Shape, message));
        }
        Ok(Self::Inline(columns, 0))
    }

    pub(super) fn headings(&self) -> Vec<String> {
        match self {
            Self::File(_, reader) => reader.names().into(),
            Self::Inline(columns, _) => columns.names().map(Into::into).collect(),
        }
    }

    /// Moves to the next row, and returns whether there is one.
    pub(super) fn advance(&mut self) -> Result<bool, InputError> {
        match self {
            Self::File(file, reader) => {
                reader.next_row().map_err(|error| in_file(file, InputErrorKind::Invalid, error))
            }
            Self::Inline(columns, reached) => {
                *reached += 1;
                Ok(columns.first().is_some_and(|(_, cells)| *reached <= cells.len()))
            }
        }
    }

    /// The current row's line, if the table is a file.
    pub(super) fn line(&mut self) -> Option<u32> {
        if let Self::File(_, reader) = self { Some(reader.line() as u32) } else { None }
    }

    /// The current row's text in `column`.
    pub(super) fn text(&self, column: usize) -> Cow<'_, str> {
        match self {
            Self::File(_, reader) => reader.cell(column).into(),
            Self::Inline(columns, reached) => match &columns[column].1[reached - 1] {
                Cell::Text(text) => text.into(),
                Cell::Other(Number(number)) if number.is_nan() => "".into(),
                Cell::Other(Number(number)) => number.to_string().into(),
            },
        }
    }

    /// Whether the current row has a number in `column`, unless that cell is empty.
    pub(super) fn is_number(&self, column: usize) -> Option<bool> {
        let text = self.text(column);
        (!is_empty(&text)).then(|| csv::parse_number(&text.replace(',', ".")).is_some())
    }

    /// The current row's number in `column`, or NaN if the cell is empty.
    pub(super) fn number(&mut self, column: usize) -> Result<f64, InputError> {
        const ADVICE: &str = "leave a cell empty where nothing was measured";
        match self {
            Self::File(_, reader) if is_empty(reader.cell(column)) => Ok(f64::NAN),
            Self::File(file, reader) => match reader.number(column) {
                Ok(number) => Ok(number.unwrap_or(f64::NAN)),
                Err(csv::Error { line, message }) => {
                    let error = csv::Error { line, message: format!("{message}; {ADVICE}") };
                    Err(in_file(file, InputErrorKind::Invalid, error))
                }
            },
            Self::Inline(columns, reached) => match &columns[column].1[*reached - 1] {
                &Cell::Other(Number(number)) => Ok(number),
                Cell::Text(text) if is_empty(text) => Ok(f64::NAN),
                Cell::Text(text) => Number::from_word(text).ok_or_else(|| {
                    let key = Key::of(&["data", "columns", &columns[column].0]).item(*reached - 1);
                    key.invalid(format!("expected a number, or nan for an empty cell, but found {text:?}"))
                }),
            },
        }
    }

    /// A mistake in the heading of `column`, or in the header as a whole.
    pub(super) fn header_error(
        &self,
        column: Option<usize>,
        kind: InputErrorKind,
        message: String,
    ) -> InputError {
        match self {
            Self::File(file, reader) => {
                in_file(file, kind, csv::Error { line: reader.header_line(), message })
            }
            Self::Inline(columns, _) => {
                let table = Key::of(&["data", "columns"]);
                column
                    .map_or_else(|| table.name(), |column| table.at(&columns[column].0).name())
                    .error(kind, message)
            }
        }
    }
}
