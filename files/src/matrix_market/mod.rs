//! Reading Matrix Market files, by nalgebra-sparse.
//!
//! Its parser needs hundreds of bytes for each entry, panics on a bad index, and names no line. So it
//! gets batches of lines whose indices have been checked, and a batch that it refuses is searched.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::path::Path;

use nalgebra_sparse::io::{MatrixMarketErrorKind, load_coo_from_matrix_market_str};
use rayon::prelude::*;

use crate::failure::{Failure, Result};
use crate::layout::count;

/// The most rows or columns, as in a `CsrMatrix`.
const LARGEST: u64 = i32::MAX as u64;
const BATCH: usize = 4096;
const BATCHES_AT_ONCE: usize = 64;

pub type Triplet = (usize, usize, f64);

/// What a file holds, with symmetry written out and indices from 0.
pub struct Contents {
    pub rows: usize,
    pub columns: usize,
    pub triplets: Vec<Triplet>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    path: &'a Path,
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn fields(self) -> impl Iterator<Item = &'a str> {
        self.text.split_whitespace()
    }

    /// A mistake in the field at this position, or after the last.
    fn error(self, field: usize, cause: impl Display) -> Failure {
        let offset = self
            .fields()
            .nth(field)
            .map_or(self.text.len(), |field| field.as_ptr().addr() - self.text.as_ptr().addr());
        let column = 1 + self.text[..offset].chars().count();
        Failure::Input(format!("{}:{}:{column}: {cause}", self.path.display(), self.number))
    }

    fn quoted(self, field: usize) -> String {
        format!(
            "`{}`",
            self.fields().nth(field).unwrap_or_default().chars().take(40).collect::<String>().escape_debug()
        )
    }

    fn expect(self, fields: usize, what: &str) -> Result<()> {
        match self.fields().count() {
            found if found == fields => Ok(()),
            found => {
                Err(self
                    .error(fields, format!("expected {what}, but found {}", count(found as u64, "field"))))
            }
        }
    }

    fn whole(self, field: usize, noun: &str, range: std::ops::RangeInclusive<u64>) -> Result<usize> {
        let number = self
            .fields()
            .nth(field)
            .and_then(|text| text.parse().ok().or_else(|| whole_real(text)))
            .filter(|number| range.contains(number));
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| {
            let (text, (least, most)) = (self.quoted(field), range.into_inner());
            self.error(
                field,
                format!(
                    "the {noun} {text} is out of range: it must be a whole number from {least} to {most}"
                ),
            )
        })
    }

    fn word(self, field: usize, noun: &str, valid: &[&'static str]) -> Result<&'static str> {
        let given = self.fields().nth(field).unwrap_or_default();
        valid.iter().copied().find(|word| word.eq_ignore_ascii_case(given)).ok_or_else(|| {
            self.error(
                field,
                format!("the {noun} {} is not supported (valid: {})", self.quoted(field), valid.join(", ")),
            )
        })
    }
}

/// As in `3.0000e+00`, from programs that save a whole table in one format.
fn whole_real(text: &str) -> Option<u64> {
    text.parse().ok().filter(|real: &f64| *real >= 0.0 && real.fract() == 0.0).map(|real| real as u64)
}

struct Header {
    is_array: bool,
    field: &'static str,
    symmetry: &'static str,
    rows: usize,
    columns: usize,
    /// The lines of entries that it promises.
    stored: u64,
    /// Whether it has the upper triangle of a symmetric matrix, where the format asks for the lower.
    is_upper: bool,
}

/// A line, and its row and column from 1 if the file is an array.
type Entry<'a> = (Line<'a>, Option<(usize, usize)>);

impl Header {
    fn new(banner: Line<'_>, size: Option<Line<'_>>) -> Result<Self> {
        banner.word(1, "object", &["matrix"])?;
        let is_array = banner.word(2, "format", &["coordinate", "array"])? == "array";
        let field = banner.word(3, "field", &["real", "integer", "pattern"][..3 - usize::from(is_array)])?;
        let symmetry = banner.word(4, "symmetry", &["general", "symmetric", "skew-symmetric"])?;
        let size =
            size.ok_or_else(|| banner.error(5, "the file is truncated: the line with the sizes is missing"))?;
        if is_array {
            size.expect(2, "rows and columns")
        } else {
            size.expect(3, "rows, columns and entries")
        }?;
        let (rows, columns) =
            (size.whole(0, "row count", 0..=LARGEST)?, size.whole(1, "column count", 0..=LARGEST)?);
        if symmetry != "general" && rows != columns {
            return Err(size.error(0, format!("a {symmetry} matrix must be square, not {rows} × {columns}")));
        }
        let all = rows as u64 * columns as u64;
        let stored = match symmetry {
            _ if !is_array => size.whole(2, "entry count", 0..=LARGEST)? as u64,
            "general" => all,
            "symmetric" => (all + rows as u64) / 2,
            _ => (all - rows as u64) / 2,
        };
        Ok(Self { is_array, field, symmetry, rows, columns, stored, is_upper: false })
    }

    /// Where an array's values go: down each column, from the diagonal if it is symmetric.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        (1..=self.columns).flat_map(move |column| {
            let first = if self.symmetry == "general" {
                1
            } else {
                column + usize::from(self.symmetry != "symmetric")
            };
            (first..=self.rows).map(move |row| (row, column))
        })
    }

    fn parse(&self, entries: &[Entry<'_>]) -> Result<Vec<Triplet>> {
        let Self { field, symmetry, rows, columns, .. } = *self;
        let mut text =
            format!("%%MatrixMarket matrix coordinate real {symmetry}\n{rows} {columns} {}\n", entries.len());
        let value_at = if self.is_array { 0 } else { 2 };
        for &(line, place) in entries {
            match (place, field) {
                (Some(_), _) => line.expect(1, "one value")?,
                (_, "pattern") => line.expect(2, "a row and a column")?,
                _ => line.expect(3, "a row, a column and a value")?,
            }
            let (row, column) = match place {
                Some(place) => place,
                None => {
                    (line.whole(0, "row", 1..=rows as u64)?, line.whole(1, "column", 1..=columns as u64)?)
                }
            };
            let (row, column) = if self.is_upper { (column, row) } else { (row, column) };
            // A pattern's entries are ones. Fortran writes exponents with a D.
            let value = line.fields().nth(value_at).unwrap_or("1").replace(['D', 'd'], "e");
            let _ = writeln!(text, "{row} {column} {value}");
        }
        let parsed = load_coo_from_matrix_market_str::<f64>(&text).map_err(|error| error.kind());
        match (parsed, entries) {
            (Ok(matrix), _) if matrix.values().iter().all(|value| value.is_finite()) => {
                // An array's zeros are not entries of a sparse matrix.
                let entries = matrix.triplet_iter().filter(|&(.., &value)| !self.is_array || value != 0.0);
                let triplet = |(row, column, &value)| {
                    if self.is_upper { (column, row, value) } else { (row, column, value) }
                };
                Ok(entries.map(triplet).collect())
            }
            (Err(MatrixMarketErrorKind::NotLowerTriangle), [(line, _)]) => Err(line
                .error(0, format!("a {symmetry} file has one triangle, and this entry is in the other; if it has both, call it general"))),
            (Err(MatrixMarketErrorKind::DiagonalError), [(line, _)]) => {
                Err(line.error(0, "this entry is on the diagonal, which a skew-symmetric file leaves out"))
            }
            (_, [(line, _)]) => {
                Err(line.error(value_at, format!("{} is not a finite number", line.quoted(value_at))))
            }
            _ => {
                let (first, second) = entries.split_at(entries.len() / 2);
                Ok([self.parse(first)?, self.parse(second)?].concat())
            }
        }
    }
}

/// With line feeds between lines, and spaces between fields. The line of sizes has no fractions, so a
/// comma there is a separator, and not a decimal mark.
fn with_plain_separators(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains('\n') {
        text = text.replace('\r', "\n").into();
    }
    let mut after_banner = text.lines().map(str::trim_start).skip_while(|line| !line.starts_with('%'));
    let sizes = after_banner.find(|line| line.starts_with(|first: char| first.is_ascii_digit()));
    match sizes.and_then(|line| line.chars().find(|character| ",;".contains(*character))) {
        Some(separator) => text.replace(separator, " ").into(),
        None => text,
    }
}

pub fn read(path: &Path) -> Result<Contents> {
    let bytes = std::fs::read(path).map_err(|error| Failure::unreadable(path, error))?;
    let text = with_plain_separators(encoding_rs::UTF_8.decode(&bytes).0);
    let mut lines = (1..).zip(text.lines()).map(|(number, text)| Line { path, number, text });
    let is_banner = |line: &Line<'_>| {
        line.fields()
            .next()
            .is_some_and(|word| word.trim_start_matches('%').eq_ignore_ascii_case("MatrixMarket"))
    };
    let banner = lines.find(is_banner).ok_or_else(|| {
        let cause = "it has no line like `%%MatrixMarket matrix coordinate real general`; if it is compressed, unpack it";
        Failure::unreadable(path, cause)
    })?;
    let mut lines = lines.filter(|line| line.fields().next().is_some_and(|word| !word.starts_with('%')));
    let size = lines.next();
    let mut header = Header::new(banner, size)?;
    if !header.is_array && header.symmetry != "general" {
        let index = |line: Line<'_>, field| line.whole(field, "index", 0..=LARGEST).ok();
        let mut places = lines.clone().map(|line| (index(line, 0), index(line, 1)));
        header.is_upper =
            places.find(|(row, column)| row != column).is_some_and(|(row, column)| row < column);
    }

    // Counted first, so that nothing is sized by what the header claims.
    let (found, last) = lines.clone().fold((0, size.unwrap_or(banner)), |(found, _), line| (found + 1, line));
    if found != header.stored {
        let verdict = if found < header.stored {
            "is truncated, or its header is wrong"
        } else {
            "has too many entries"
        };
        let cause =
            format!("the file {verdict}: the header promises {}, and there are {found}", header.stored);
        return Err(last.error(usize::MAX, cause));
    }
    let (mut places, mut triplets) = (header.places(), Vec::new());
    let mut entries = lines.map(|line| (line, if header.is_array { places.next() } else { None })).peekable();
    while entries.peek().is_some() {
        let some: Vec<_> = entries.by_ref().take(BATCH * BATCHES_AT_ONCE).collect();
        // Collected in order, so that the first mistake is the one that is named.
        for batch in some.par_chunks(BATCH).map(|batch| header.parse(batch)).collect::<Vec<_>>() {
            triplets.extend(batch?);
        }
    }
    Ok(Contents { rows: header.rows, columns: header.columns, triplets })
}

/// Writes `values` as an array of one column, which reads back exactly.
pub fn write(to: impl std::io::Write, values: &[f64]) -> std::io::Result<()> {
    use std::io::Write;
    let mut to = std::io::BufWriter::new(to);
    writeln!(to, "%%MatrixMarket matrix array real general\n{} 1", values.len())?;
    values.iter().try_for_each(|value| writeln!(to, "{value:e}"))?;
    to.flush()
}
