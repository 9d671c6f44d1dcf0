//! Numbers in a table's cells, which may have a decimal point or a decimal comma.

use super::lines::{Error, line_at};

/// A number with a decimal point. Its minus signs may be the typographic ones, `−` and `–`.
pub fn parse_number(text: &str) -> Option<f64> {
    text.parse().or_else(|_| text.replace(['−', '–'], "-").parse()).ok()
}

/// A cell that a message may quote.
struct Example {
    row_offset: usize,
    cell: String,
}

/// Parses a table's numbers. Whether their commas are decimal signs is known only after the last.
#[derive(Default)]
pub(super) struct NumberParser {
    first_with_point: Option<Example>,
    first_with_comma: Option<Example>,
    /// Whether some comma cannot be a thousands separator.
    comma_is_decimal: bool,
}

impl NumberParser {
    /// The number in `cell`, taking a comma as a decimal sign.
    pub(super) fn parse(&mut self, cell: &str, row_offset: usize) -> Option<f64> {
        let example = || Example { row_offset, cell: cell.into() };
        let Some((integer, fraction)) = cell.split_once(',') else {
            if cell.contains('.') {
                self.first_with_point.get_or_insert_with(example);
            }
            return parse_number(cell);
        };
        let digits = integer.trim_start_matches(|sign: char| !sign.is_ascii_digit());
        let may_be_thousands =
            (1..=3).contains(&digits.len()) && !digits.starts_with('0') && fraction.len() == 3;
        self.comma_is_decimal |= !may_be_thousands;
        self.first_with_comma.get_or_insert_with(example);
        parse_number(&format!("{integer}.{fraction}"))
    }

    /// Refuses the numbers so far if their commas could be read in two ways.
    pub(super) fn check_commas(&self, delimiter: char, text: &str) -> Result<(), Error> {
        let Some(Example { row_offset, cell: comma }) = &self.first_with_comma else { return Ok(()) };
        let cause = match &self.first_with_point {
            Some(Example { row_offset, cell: point }) => {
                let line = line_at(text, *row_offset);
                format!("`{comma}` has a comma, but `{point}` on line {line} has a point")
            }
            // Spreadsheets separate cells by semicolons where the comma is the decimal sign.
            None if self.comma_is_decimal || delimiter == ';' => return Ok(()),
            None => format!("the comma in `{comma}` could be a decimal sign or part thousands"),
        };
        let message = format!("{cause}; write numbers with a decimal point and no other separator");
        Err(Error { line: line_at(text, *row_offset), message })
    }
}
