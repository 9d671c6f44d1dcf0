//! A table that is a block of numbers, whose headings and labels are optional and mean nothing.

use ::csv::{ReaderBuilder, StringRecord, Trim};

use super::lines::{Error, line_at};
use super::numbers::{NumberParser, parse_number};

/// A block of numbers.
#[derive(Debug, Default, PartialEq)]
pub struct Matrix {
    /// How many numbers a row has. It is at least 1.
    pub columns: usize,
    /// The numbers, row by row.
    pub values: Vec<f64>,
}

impl Matrix {
    /// Reads at most `limit` numbers. Titles, headings, rows' labels, comments after `#` and empty rows
    /// are left out, and so are the row and column numbers that pandas and R write.
    ///
    /// # Errors
    /// For a row of another length, a cell that is empty or no number, and what could be read in two ways.
    pub fn read(text: &str, limit: usize) -> Result<Self, Error> {
        // Titles may hold anything, so the last row tells what a row of numbers looks like.
        let mut lines = text.rsplit(['\n', '\r']).filter(|line| !line.trim().starts_with('#'));
        let last = lines.find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
        let delimiter = delimiter(last);
        let last = Rows::new(last, delimiter).next()?.unwrap_or_default();
        let mut rows = Rows::new(text, delimiter);
        let (first, start) = first_row(&mut rows, &last)?;
        let (first_line, labels_are_numbers) = (line_at(text, rows.offset), has_number(&first[..start]));

        let mut matrix = Self { columns: first.len() - start, values: Vec::new() };
        let (mut numbers, mut decimals) = (NumberParser::default(), 0);
        let mut next = Some(first.clone());
        while let Some(cells) = next {
            let error = |message| Error { line: line_at(text, rows.offset), message };
            if cells.len() != first.len() {
                let (found, columns) = (cells.len().saturating_sub(start), matrix.columns);
                return Err(error(format!(
                    "the row has {found} numbers, and line {first_line} has {columns}"
                )));
            } else if !labels_are_numbers && has_number(&cells[..start]) {
                return Err(error(format!("the row has a number where line {first_line} has no number")));
            }
            for (column, cell) in (1..).zip(&cells).skip(start) {
                let cause = || {
                    if cell.is_empty() { "it is empty".into() } else { format!("{cell:?} is not a number") }
                };
                let number = numbers.parse(cell, rows.offset);
                matrix.values.push(number.ok_or_else(|| error(format!("column {column}: {}", cause())))?);
                decimals += usize::from(cell.contains('.'));
            }
            if matrix.values.len() > limit {
                return Err(error(format!("there are more numbers than the limit of {limit}")));
            }
            next = rows.next()?;
        }
        numbers.check_commas(delimiter, text)?;

        // Headings that are whole numbers: pandas' 0, 1, 2 above decimals, or those of a labelled square.
        let headings: Vec<u64> = first[start..].iter().map_while(|cell| cell.parse().ok()).collect();
        let below = matrix.values.len() - matrix.columns;
        let is_pandas = headings.iter().copied().eq(0..matrix.columns as u64) && decimals == below;
        let is_square = start > 0 && is_word(&first[start - 1]) && below == matrix.columns.pow(2);
        let rises = headings.len() == matrix.columns && headings.is_sorted_by(|a, b| a < b);
        if matrix.columns > 1 && below > 0 && rises && (is_pandas && start == 0 || is_square) {
            let message =
                "this row could be numbers or headings; remove it, or give one a decimal point".into();
            return Err(Error { line: first_line, message });
        }
        Ok(matrix)
    }
}

/// The mark that separates the cells in a `row` of numbers.
fn delimiter(row: &str) -> char {
    let unquoted: String = row.trim().split('"').step_by(2).collect();
    // In `1,5 2,5` the commas are decimal signs.
    let has_spaced_numbers = unquoted.split(',').any(has_several_numbers);
    let marks = [';', '\t', '|', if has_spaced_numbers { ' ' } else { ',' }, ' '];
    marks.into_iter().find(|&mark| unquoted.contains(mark)).unwrap_or(if row.contains('\t') {
        '\t'
    } else {
        ','
    })
}

/// Skips titles and headings. Gives the first row of numbers, and how many cells before them are labels.
fn first_row(rows: &mut Rows<'_>, last: &[String]) -> Result<(Vec<String>, usize), Error> {
    // Whether a heading has an empty cell above the first column, which then holds labels.
    let mut has_corner = false;
    while let Some(cells) = rows.next()? {
        let start = cells.iter().position(|cell| is_number(cell)).unwrap_or(cells.len());
        let [numbers, words] =
            [is_number, is_word].map(|test| cells[start..].iter().filter(|cell| test(cell)).count());
        let is_like_last = cells.len() == last.len();
        if is_like_last && cells[0].is_empty() && !last[0].is_empty() {
            // Numbers beside an empty cell are headings only if they count up, or the rows have labels.
            let counts_up = |from| {
                cells[1..].iter().map(|cell| cell.parse().ok()).eq((from..).take(numbers).map(Some::<u64>))
            };
            let is_heading = numbers == 0 || words > 0 || is_word(&last[0]) || counts_up(0) || counts_up(1);
            if is_heading {
                has_corner = true;
                continue;
            }
        }
        // A word among mostly numbers is a mistake in the row, and makes no heading of it.
        let is_numeric = numbers > words || start == 0 && numbers == words;
        let is_row =
            is_numeric && (is_like_last || numbers > cells.iter().filter(|cell| is_word(cell)).count());
        // Numbers with another delimiter are no title either.
        if is_row || is_word(&cells[0]) && cells.len() == 1 && has_several_numbers(&cells[0]) {
            let start = start.max(has_corner.into()).min(cells.len() - 1);
            return Ok((cells, start));
        }
    }
    Err(Error { line: 1, message: "there is no row of numbers".into() })
}

fn is_number(cell: &str) -> bool {
    parse_number(&cell.replacen(',', ".", 1)).is_some()
}

fn is_word(cell: &str) -> bool {
    !cell.is_empty() && !is_number(cell)
}

fn has_several_numbers(cell: &str) -> bool {
    let parts = cell.split([' ', ',', ';', '\t', '|']).filter(|part| !part.is_empty());
    parts.clone().nth(1).is_some() && parts.clone().all(is_number)
}

fn has_number(cells: &[String]) -> bool {
    cells.iter().any(|cell| is_number(cell))
}

/// A cursor over the rows that have any text.
struct Rows<'a> {
    text: &'a str,
    records: ::csv::Reader<&'a [u8]>,
    delimiter: char,
    /// The offset of the latest row.
    offset: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, delimiter: char) -> Self {
        let records = (ReaderBuilder::new().delimiter(delimiter as u8).has_headers(false))
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes());
        Self { text, records, delimiter, offset: 0 }
    }

    /// The next row's cells, without the empty ones at its end.
    fn next(&mut self) -> Result<Option<Vec<String>>, Error> {
        let mut row = StringRecord::new();
        loop {
            self.offset = self.records.position().byte() as usize;
            let error = |error: ::csv::Error| Error {
                line: line_at(self.text, self.offset),
                message: error.to_string(),
            };
            if !self.records.read_record(&mut row).map_err(error)? {
                return Ok(None);
            }
            let mut cells: Vec<_> =
                row.iter().filter(|cell| self.delimiter != ' ' || !cell.is_empty()).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            if cells.first().is_some_and(|cell| !cell.starts_with('#')) {
                return Ok(Some(cells.into_iter().map(String::from).collect()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_is_the_same_however_it_was_saved() {
        let forms = [
            "1,2.5,-3\n4,5,6",
            "1, 2.5, −3,\r\n\r\n\"4\",5,6e0,\r\n,,,\r\n",
            "Contacts, by age; 2024\n\n1;2,5;-3\n4;5;6\n",
            "Table 1,,\n2024 survey,,\n1,2.5,-3\n4,5,6\n",
            "# made by NumPy\n 1.0e+00   2.5e+00 -3.0e+00\n 4.0e+00   5.0e+00  6.0e+00\n# end 1\n",
            "1 2,5 -3\n4 5 6,0\n",
            "1\t2,5\t-3\r4\t5\t6\r",
            "young|adult|old\n1|2.5|-3\n4|5|6\n",
            "age,0-17,18-64,65+\nyoung,1,2.5,-3\n\"old, retired\",4,5,6\n",
            "young people,1,2.5,-3\nold people,4,5,6\n",
            ",0,1,2\n0,1.0,2.5,-3.0\n1,4.0,5.0,6.0\n",
            "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,2.5,-3\n\"2\",4,5,6\n",
            ",,,\n,a,b,c\n,1,2.5,-3\n,4,5,6\n",
            ",,1,2.5,-3\n,,4,5,6\n",
        ];
        for text in forms {
            assert_eq!(
                Matrix::read(text, 6),
                Ok(Matrix { columns: 3, values: vec![1.0, 2.5, -3.0, 4.0, 5.0, 6.0] }),
                "{text}"
            );
        }
        assert_eq!(Matrix::read("Sizes, in all\npeople\n200\n500\n", 6).unwrap().values, [200.0, 500.0]);
        assert_eq!(Matrix::read("0,1\n1,2\n2,0\n", 6).unwrap().values.len(), 6);
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_refused_with_its_line() {
        let cases = [
            ("", 1, "no row of numbers"),
            ("1,2\n\n3\n", 3, "line 1 has 2"),
            ("1 2 3\n4,5,6\n", 1, "is not a number"),
            ("young,1,2\nold,4,5,6\n", 2, "line 1 has 2"),
            ("1,2,3\n4,,6\n", 2, "column 2: it is empty"),
            ("1,2,x\n4,5,6\n", 1, "column 3: \"x\" is not a number"),
            ("1,2\n3,4\ntotal,6\n", 3, "\"total\" is not a number"),
            ("l,2,3\n4,5,6\n", 2, "line 1 has no number"),
            ("1;2,5\n3;4.5\n", 1, "has a point"),
            ("0,1\n0.5,1.5\n2.5,3.5\n", 1, "headings"),
            ("age,0,18\nyoung,1,2\nold,3,4\n", 1, "headings"),
            (",2,3\n4,5,6\n", 2, "line 1 has no number"),
            ("1,2,3,4\n5,6,7,8\n", 2, "limit of 6"),
        ];
        for (text, line, cause) in cases {
            let error = Matrix::read(text, 6).expect_err(text);
            assert!(error.line == line && error.message.contains(cause), "{text}: {error:?}");
        }
    }
}
