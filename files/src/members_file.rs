//! Members files: CSV with a column for each varied name or label, and a row for each member.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use clotilla::{InputErrorKind, Model, Real, Sweep};
use clotilla_input::{compact, csv, misspelt_input};

use crate::error::{Error, Result};

const NOT_UTF_8: &str = "the text is not UTF-8; save the file as \"CSV UTF-8\"";

/// A CSV file whose header names parameters or initial states, and whose other rows are members.
///
/// Its other columns become [labels](Sweep::label), unless one looks like a misspelt parameter or state.
///
/// It may be as a spreadsheet, NumPy, pandas or R saved it: the delimiter, the decimal sign, titles and
/// empty rows make no difference. What could be read in two ways is refused.
///
/// ```
/// # use clotilla::{Model, Sweep};
/// # use clotilla_files::MembersFile;
/// let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
/// let members = MembersFile::from_bytes("k;y\n0,5;1\n1,25;-2\n");
/// let sweep = members.apply_to(Sweep::<f64>::new(decay, 0.0..1.0))?;
/// assert_eq!(sweep.schema()?.member_count(), 2);
/// # Ok::<(), clotilla_files::Error>(())
/// ```
#[derive(Clone)]
pub struct MembersFile {
    path: Option<PathBuf>,
    text: String,
}

impl MembersFile {
    /// Reads a file, and blocks meanwhile. It is parsed by [`apply_to`](Self::apply_to), since only a
    /// model's names tell a header from a title.
    ///
    /// # Errors
    /// [`Error::Read`] if it cannot be read, or is larger than 1 GiB.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self {
            text: csv::read_text(path).map_err(|cause| Error::read(path, cause))?,
            path: Some(path.into()),
        })
    }

    /// Takes a file's contents: UTF-8, or UTF-16 with a byte-order mark.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self { path: None, text: csv::decode(bytes.as_ref()).into_owned() }
    }

    /// Gives `sweep` the file's members.
    ///
    /// # Errors
    /// [`Error::Malformed`] for a mistake in the file, or if the file does not suit the sweep.
    /// [`Error::Sweep`] if the sweep is wrong by itself.
    pub fn apply_to<T: Real>(&self, sweep: Sweep<T>) -> Result<Sweep<T>> {
        // Checked alone first, so that any later mistake is known to be the file's. Doses and data may await members.
        if let Err(error) = sweep.schema()
            && !matches!(
                (error.kind(), error.key().as_deref()),
                (InputErrorKind::Missing, Some("dose_records" | "data"))
            )
        {
            return Err(error.into());
        }
        let on_line = |line, message| Error::on_line(self.path.as_deref(), line, message);
        let (header_line, columns) = parse(&self.text, &ModelNames::new(sweep.model()))
            .map_err(|error| on_line(error.line, error.message))?;
        let sweep = columns.into_iter().fold(sweep, |sweep, (name, cells)| match cells {
            Cells::Values(values) => sweep.list(name, values),
            Cells::Labels(texts) => sweep.label(name, texts),
        });
        sweep.schema().map_err(|error| on_line(header_line, error.message().into()))?;
        Ok(sweep)
    }
}

impl fmt::Debug for MembersFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MembersFile").field("path", &self.path).finish_non_exhaustive()
    }
}

/// A model's parameters and states, by their names in lower case.
struct ModelNames<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> ModelNames<'a> {
    fn new(model: &'a Model) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for name in model.parameters().iter().chain(model.states()).chain(model.discrete()) {
            names.entry(name.to_lowercase()).or_default().push(name.as_str());
        }
        Self(names)
    }

    /// The name that `word` means. Spaces in an element's brackets never count, and letter case counts
    /// only between names that differ in nothing else.
    fn find(&self, word: &str) -> Option<&'a str> {
        let word = compact(word);
        let alike = self.0.get(&word.to_lowercase())?;
        alike.iter().copied().find(|&name| alike.len() == 1 || name == word)
    }

    /// Why a column of numbers with this heading cannot be a label.
    fn misspelt(&self, heading: &str) -> Option<String> {
        let arrays: BTreeSet<_> =
            self.0.values().flatten().filter_map(|name| name.split('[').next()).collect();
        misspelt_input(heading, arrays.iter().copied())
    }
}

/// Each member's entry in one column.
enum Cells {
    Values(Vec<f64>),
    Labels(Vec<String>),
}

impl Cells {
    /// For each of a label's cells that is not empty, whether it is a number.
    fn are_numbers(&self) -> impl Iterator<Item = bool> {
        let texts = if let Self::Labels(texts) = self { &texts[..] } else { &[] };
        let texts = texts.iter().filter(|text| !text.is_empty());
        texts.map(|text| csv::parse_number(&text.replace(',', ".")).is_some())
    }
}

/// Whether the last row of `columns` is labelled as a total, and has one of the `sums` of the rows above it.
fn is_total(columns: &[(String, Cells)], sums: &[f64]) -> bool {
    const WORDS: [&str; 5] = ["total", "totals", "grand total", "subtotal", "sum"];
    let says_total = |(_, cells): &(String, Cells)| {
        let Cells::Labels(texts) = cells else { return false };
        let last = texts.last().map_or("", |text| text.trim_end_matches(':'));
        WORDS.iter().any(|word| last.eq_ignore_ascii_case(word))
    };
    let is_sum = |((_, cells), sum): (&(String, Cells), &f64)| {
        let Cells::Values(values) = cells else { return false };
        // A spreadsheet may have rounded it.
        matches!(values[..], [_, _, .., last] if (sum - last).abs() < 1e-3 * last.abs())
    };
    columns.iter().any(says_total) && columns.iter().zip(sums).any(is_sum)
}

/// The header's line, and each column with its name.
fn parse(text: &str, names: &ModelNames<'_>) -> Result<(usize, Vec<(String, Cells)>), csv::Error> {
    let is_known = |word: &str| names.find(word).is_some() || word.eq_ignore_ascii_case("ID");
    let mut reader = csv::Reader::new(text, "parameters or states", is_known)?;
    let column = |word: &String| match names.find(word) {
        Some(name) => (name.to_owned(), Cells::Values(Vec::new())),
        None => (word.clone(), Cells::Labels(Vec::new())),
    };
    let mut columns: Vec<_> = reader.names().iter().map(column).collect();
    let mut sums = vec![0.0; columns.len()];
    while reader.next_row()? {
        for (index, (name, cells)) in columns.iter_mut().enumerate() {
            match cells {
                Cells::Values(values) => {
                    sums[index] += values.last().unwrap_or(&0.0);
                    values.push(
                        reader
                            .number(index)?
                            .ok_or_else(|| reader.error(format!("column `{name}` is empty")))?,
                    );
                }
                Cells::Labels(_) if reader.cell(index).contains(char::REPLACEMENT_CHARACTER) => {
                    return Err(reader.error(format!("column `{name}`: {NOT_UTF_8}")));
                }
                Cells::Labels(texts) => texts.push(reader.cell(index).into()),
            }
        }
        if is_total(&columns, &sums) {
            return Err(
                reader.error("this row is a total of those above it, and no member; remove it".into())
            );
        }
    }

    let line = reader.header_line();
    for (name, cells) in &columns {
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(csv::Error { line, message: format!("column `{name}`: {NOT_UTF_8}") });
        } else if cells.are_numbers().any(|is_number| is_number)
            && let Some(message) = names.misspelt(name)
        {
            return Err(csv::Error { line, message });
        }
    }
    // A file of nothing but numbers, none of which the model takes, is probably that of another model.
    let is_unused = |(name, cells): &(String, Cells)| !is_known(name) && cells.are_numbers().all(|is| is);
    if let Some((name, _)) = columns.first().filter(|_| columns.iter().all(is_unused)) {
        let message = format!(
            "unknown parameter or state `{}`; the header names none of the model's, and no `ID`",
            name.escape_debug()
        );
        return Err(csv::Error { line, message });
    }
    Ok((line, columns))
}
