//! Reading a table a row at a time, each cell as text or as a number.

use ::csv::{ReaderBuilder, StringRecord, Trim};

use super::header;
use super::lines::{Error, line_at, line_from};
use super::numbers::NumberParser;

/// A cursor over the rows of a table. Its columns are those that the header names, numbered from 0.
pub struct Reader<'a> {
    text: &'a str,
    records: ::csv::Reader<&'a [u8]>,
    delimiter: char,
    header_offset: usize,
    names: Vec<String>,
    /// For each named column, the position of its cell in a row. Ascending.
    positions: Vec<usize>,
    row: StringRecord,
    row_offset: usize,
    /// The byte and the line at which a row starts, as far as lines have been counted.
    counted: [usize; 2],
    numbers: NumberParser,
}

impl<'a> Reader<'a> {
    /// Reads the header, which `is_known` tells from any titles by the names that it should have.
    ///
    /// # Errors
    /// If the text starts with numbers or is empty. The message says that a header names `expected`.
    pub fn new(text: &'a str, expected: &str, is_known: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let (header_offset, delimiter) = header::find(text, is_known).ok_or_else(|| Error {
            line: line_at(text, 0),
            message: format!("expected a header that names {expected}, above the numbers"),
        })?;
        let records = (ReaderBuilder::new().delimiter(delimiter as u8).has_headers(false))
            .flexible(true)
            .trim(Trim::All)
            .from_reader(&text.as_bytes()[header_offset..]);
        let (names, positions, row, row_offset, numbers) = Default::default();
        let mut reader = Self {
            text,
            records,
            delimiter,
            header_offset,
            names,
            positions,
            row,
            row_offset,
            counted: [0, 1],
            numbers,
        };
        reader.read_record()?;
        let names = header::rejoin(reader.row.iter(), delimiter).into_iter();
        (reader.positions, reader.names) = names.enumerate().filter(|(_, name)| !name.is_empty()).unzip();
        Ok(reader)
    }

    /// The names of the columns, as the header spells them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The line of the header, from 1.
    pub fn header_line(&self) -> usize {
        line_at(self.text, self.header_offset)
    }

    /// Moves to the next row that is not empty, and returns whether there is one.
    ///
    /// # Errors
    /// If the row has a cell that no name is above. After the last row, if the commas in the
    /// [`number`](Self::number)s could be read in two ways, so trust none of them before that.
    pub fn next_row(&mut self) -> Result<bool, Error> {
        if !self.read_record()? {
            return self.numbers.check_commas(self.delimiter, self.text).map(|()| false);
        }
        // pandas and R number the rows, in a first column that has no name.
        let is_row_number = |position, cell: &str| position == 0 && cell.parse::<u64>().is_ok();
        let unnamed = self.row.iter().enumerate().find(|&(position, cell)| {
            !cell.is_empty()
                && self.positions.binary_search(&position).is_err()
                && !is_row_number(position, cell)
        });
        let Some((position, cell)) = unnamed else { return Ok(true) };
        Err(self.error(format!(
            "{cell:?} is in column {}, which the header on line {} does not name; \
             a decimal comma needs semicolons between the cells",
            position + 1,
            self.header_line(),
        )))
    }

    /// The current row's text in `column`, which is empty if the row ends before it.
    pub fn cell(&self, column: usize) -> &str {
        self.row.get(self.positions[column]).unwrap_or_default()
    }

    /// The current row's number in `column`, or `None` if the cell is empty.
    ///
    /// # Errors
    /// If the cell holds anything else.
    pub fn number(&mut self, column: usize) -> Result<Option<f64>, Error> {
        let Some(cell) = self.row.get(self.positions[column]).filter(|cell| !cell.is_empty()) else {
            return Ok(None);
        };
        let number = self.numbers.parse(cell, self.row_offset).map(Some);
        number.ok_or_else(|| self.error(format!("column `{}`: {cell:?} is not a number", self.names[column])))
    }

    /// The line of the current row, from 1.
    pub fn line(&mut self) -> usize {
        self.counted = line_from(self.text, self.counted, self.row_offset);
        self.counted[1]
    }

    /// A mistake in the current row.
    pub fn error(&self, message: String) -> Error {
        Error { line: line_at(self.text, self.row_offset), message }
    }

    /// Reads the next record that has any text into `row`, and returns whether there is one.
    fn read_record(&mut self) -> Result<bool, Error> {
        loop {
            self.row_offset = self.header_offset + self.records.position().byte() as usize;
            if !self.records.read_record(&mut self.row).map_err(|error| self.error(error.to_string()))? {
                return Ok(false);
            } else if self.delimiter == ' ' {
                self.row = self.row.iter().filter(|cell| !cell.is_empty()).collect();
            }
            if self.row.iter().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_may_mix_text_numbers_and_empty_cells() {
        let text = "Doses, by site\n\n;ID;AMT;CMT\n0;a.1;2,5;gut\n;;;\n1;b;;\"left; arm\"\n2;c;−1\n";
        let mut reader = Reader::new(text, "doses", |name| ["ID", "AMT", "CMT"].contains(&name)).unwrap();
        assert_eq!((reader.names().join(" "), reader.header_line()), ("ID AMT CMT".into(), 3));
        for (id, amount, site) in [("a.1", Some(2.5), "gut"), ("b", None, "left; arm"), ("c", Some(-1.0), "")]
        {
            assert_eq!((reader.next_row(), reader.number(1)), (Ok(true), Ok(amount)));
            assert_eq!([reader.cell(0), reader.cell(2)], [id, site]);
        }
        assert_eq!(reader.number(0).unwrap_err().line, 7);
        assert_eq!(reader.next_row(), Ok(false));
    }
}
