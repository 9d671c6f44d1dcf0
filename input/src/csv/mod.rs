//! `--members`: a CSV file with a column for each varied name, as programs and spreadsheets save it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use clotilla::Model;
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::failure::{Failure, Result};

const LARGEST_FILE: u64 = 1 << 30;
/// No name holds one, so the first of these that is in the header parts the cells.
const DELIMITERS: [char; 5] = [';', ',', '\t', '|', ' '];

pub struct Listed {
    /// The line of the header.
    pub line: usize,
    pub columns: Vec<(String, Vec<f64>)>,
}

/// A model's names, by their lower case.
struct Names<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Names<'a> {
    fn of(model: &'a Model) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for name in model.parameters().iter().chain(model.states()) {
            names.entry(name.to_lowercase()).or_default().push(name.as_str());
        }
        Self(names)
    }

    /// The name that `word` means. Letter case counts only between names that differ in nothing else.
    fn find(&self, word: &str) -> Option<&'a str> {
        let alike = self.0.get(&word.to_lowercase())?;
        alike.iter().copied().find(|&name| alike.len() == 1 || name == word)
    }
}

/// A cell, with the offset of its row, for a message.
type Example = Option<(usize, String)>;

/// How the file writes its numbers. That is known only once all of them have been seen.
#[derive(Default)]
struct Spelling {
    point: Example,
    comma: Example,
    /// Whether some comma cannot be one between thousands.
    comma_is_decimal: bool,
}

impl Spelling {
    fn read(&mut self, cell: &str, row: usize) -> Option<f64> {
        let Some((whole, fraction)) = cell.split_once(',') else {
            if cell.contains('.') {
                self.point.get_or_insert_with(|| (row, cell.into()));
            }
            return cell.parse().ok();
        };
        let digits = whole.trim_start_matches(['+', '-']);
        let may_be_thousands =
            (1..=3).contains(&digits.len()) && !digits.starts_with('0') && fraction.len() == 3;
        self.comma_is_decimal |= !may_be_thousands;
        self.comma.get_or_insert_with(|| (row, cell.into()));
        format!("{whole}.{fraction}").parse().ok()
    }

    /// The row and the cause, if the commas could be read in two ways.
    fn doubt(self, delimiter: char, text: &str) -> Option<(usize, String)> {
        let (row, comma) = self.comma?;
        let cause = match self.point {
            Some((other, point)) => {
                format!("`{comma}` has a comma, but `{point}` on line {} has a point", line_of(text, other))
            }
            // Semicolons part the cells where the comma is the decimal sign.
            None if self.comma_is_decimal || delimiter == ';' => return None,
            None => format!("the comma in `{comma}` could be a decimal sign or part thousands"),
        };
        Some((row, format!("{cause}; write numbers with a decimal point and no other separator")))
    }
}

/// If the header has a name that `model` lacks, the columns are left empty, for the sweep to refuse.
pub fn read(path: &Path, model: &Model) -> Result<Listed> {
    let text = text_of(path).map_err(|error| Failure::unreadable(path, error))?;
    parse(&text, &Names::of(model)).map_err(|(row, cause)| {
        Failure::Input(format!("{}:{}: {cause}", path.display(), line_of(&text, row)))
    })
}

fn text_of(path: &Path) -> io::Result<String> {
    let (file, mut text) = (File::open(path)?, String::new());
    if file.metadata()?.len() > LARGEST_FILE
        || file.take(LARGEST_FILE + 1).read_to_string(&mut text)? as u64 > LARGEST_FILE
    {
        return Err(io::Error::other(format!("it is larger than the limit of {} GiB", LARGEST_FILE >> 30)));
    }
    Ok(text)
}

/// An error is the offset of its row, and the cause.
fn parse(text: &str, known: &Names) -> Result<Listed, (usize, String)> {
    let (start, header) = find_header(text, known)
        .ok_or((0, "expected a header that names parameters or states, above the numbers".into()))?;
    let delimiter = DELIMITERS.into_iter().find(|&mark| header.trim().contains(mark)).unwrap_or(',');
    let mut reader = (ReaderBuilder::new().delimiter(delimiter as u8).has_headers(false))
        .flexible(true)
        .trim(Trim::All)
        .from_reader(&text.as_bytes()[start..]);
    let mut next = |record: &mut StringRecord| loop {
        let row = start + reader.position().byte() as usize;
        if !reader.read_record(record).map_err(|error| (row, error.to_string()))? {
            return Ok::<_, (usize, String)>(None);
        } else if delimiter == ' ' {
            *record = record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        if record.iter().any(|cell| !cell.is_empty()) {
            return Ok(Some(row));
        }
    };
    let (mut record, mut spelling, line) = (StringRecord::new(), Spelling::default(), line_of(text, start));
    next(&mut record)?;
    let column = |word| (known.find(word).unwrap_or(word).into(), Vec::new());
    let mut columns: Vec<(String, Vec<f64>)> = record.iter().map(column).collect();
    let all_known = record.iter().all(|name| name.is_empty() || known.find(name).is_some());
    while let Some(row) = next(&mut record)?.filter(|_| all_known) {
        for index in 0..record.len().max(columns.len()) {
            let cell = record.get(index).unwrap_or_default();
            match columns.get_mut(index).filter(|(name, _)| !name.is_empty()) {
                None if cell.is_empty() => {}
                // pandas and R number the rows, in a first column that has no name.
                None if index == 0 && cell.parse::<u64>().is_ok() => {}
                None => {
                    let cause = format!(
                        "{cell:?} is in column {}, which the header on line {line} does not name; \
                         a decimal comma needs semicolons between the cells",
                        index + 1,
                    );
                    return Err((row, cause));
                }
                Some((name, _)) if cell.is_empty() => return Err((row, format!("column `{name}` is empty"))),
                Some((name, values)) => {
                    let not_a_number = || (row, format!("column `{name}`: {cell:?} is not a number"));
                    values.push(spelling.read(cell, row).ok_or_else(not_a_number)?);
                }
            }
        }
    }
    columns.retain(|(name, _)| !name.is_empty());
    spelling.doubt(delimiter, text).map_or(Ok(Listed { line, columns }), Err)
}

/// Of the lines above the first row of numbers, the last of those with the largest share of known
/// names, and its offset. The others are titles or comments.
fn find_header<'a>(text: &'a str, known: &Names) -> Option<(usize, &'a str)> {
    let words = |line: &'a str| {
        line.split(DELIMITERS).map(|word| word.trim().trim_matches('"')).filter(|word| !word.is_empty())
    };
    let lines = text.split_inclusive(['\n', '\r']).scan(0, |end, whole| {
        // NumPy writes its header as a comment.
        let line = whole.trim_start_matches(['\u{feff}', '#', ' ']);
        *end += whole.len();
        Some((*end - line.len(), line))
    });
    let is_number = |word: &str| known.find(word).is_none() && word.parse::<f64>().is_ok();
    let share =
        |line| words(line).filter(|word| known.find(word).is_some()).count() * 1000 / words(line).count();
    lines
        .filter(|&(_, line)| words(line).next().is_some())
        .take_while(|&(_, line)| !words(line).all(is_number))
        .max_by_key(|&(_, line)| share(line))
}

/// The line of the row that follows `offset`, after any empty lines.
fn line_of(text: &str, offset: usize) -> usize {
    let before = &text[..text.len() - text[offset..].trim_start_matches(['\n', '\r']).len()];
    1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
}
