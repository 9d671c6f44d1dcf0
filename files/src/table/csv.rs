//! Results as CSV. Names are identifiers and the rest are numbers and words, so nothing is quoted.

use std::fs::File;
use std::path::Path;

use ::csv::{Reader, ReaderBuilder, StringRecord};
use clotilla::Status;

use super::{Batch, Column, Values};
use crate::failure::{Failure, Result};

pub fn header(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(",") + "\n"
}

/// Each number in the fewest digits that read back exactly.
pub fn encode(batch: &Batch) -> Vec<u8> {
    let mut text = Vec::with_capacity(batch.rows() * batch.0.len() * 16);
    let (mut integer, mut real) = (itoa::Buffer::new(), zmij::Buffer::new());
    for row in 0..batch.rows() {
        for values in &batch.0 {
            let cell = match values {
                Values::Integer(values) => integer.format(values[row]),
                Values::F32(values) if !values[row].is_nan() => real.format(values[row]),
                Values::F64(values) if !values[row].is_nan() => real.format(values[row]),
                Values::F32(_) | Values::F64(_) => "",
                Values::Status(values) => values[row].as_str(),
            };
            text.extend_from_slice(cell.as_bytes());
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

/// The reader, the names, and the delimiter, which a spreadsheet may have changed.
fn open(path: &Path) -> Result<(Reader<File>, Vec<String>, u8)> {
    for delimiter in *b",;\t" {
        let mut builder = ReaderBuilder::new();
        let opened = builder.delimiter(delimiter).flexible(true).from_path(path).and_then(|mut reader| {
            let names: Vec<String> = reader.headers()?.iter().map(|name| name.trim().into()).collect();
            Ok((reader, names))
        });
        let (reader, names) = opened.map_err(|error| Failure::unreadable(path, error))?;
        if names.iter().any(|name| name == "member") {
            return Ok((reader, names, delimiter));
        }
    }
    Err(Failure::unreadable(path, "its first line is not a header of results, with a column `member`"))
}

pub fn names(path: &Path) -> Result<Vec<String>> {
    Ok(open(path)?.1)
}

/// Calls `each` with the `wanted` columns of each row, as [`Values::number`] gives them.
pub fn read_numbers(path: &Path, wanted: &[usize], mut each: impl FnMut(&[f64])) -> Result<()> {
    let (mut reader, names, delimiter) = open(path)?;
    let (mut record, mut row) = (StringRecord::new(), Vec::new());
    while reader.read_record(&mut record).map_err(|error| Failure::unreadable(path, error))? {
        let line = record.position().map_or(0, ::csv::Position::line);
        let at = |cause| Failure::Input(format!("{}:{line}: {cause}", path.display()));
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        } else if record.len() != names.len() {
            return Err(at(format!("the row has {} cells, and the header {}", record.len(), names.len())));
        }
        row.clear();
        for &column in wanted {
            let (name, cell) = (&names[column], record[column].trim());
            let number = match cell {
                "" => Some(f64::NAN),
                _ if name == "status" => cell.parse().ok().map(|status: Status| status.is_failure().into()),
                _ if delimiter == b';' => cell.replace(',', ".").parse().ok(),
                _ => cell.parse().ok(),
            };
            row.push(number.ok_or_else(|| at(format!("{cell:?} is no value of `{name}`")))?);
        }
        each(&row);
    }
    Ok(())
}
