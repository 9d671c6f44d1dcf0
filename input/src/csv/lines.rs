//! Line numbers in a table's text, and the error that has one.

/// A mistake in a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line, from 1.
    pub line: usize,
    /// The cause, without the line.
    pub message: String,
}

/// The line of the row that starts at byte `offset`, or after the empty lines there.
///
/// This scans the text, so rows are known by their offsets until a message needs a line.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    line_from(text, [0, 1], offset)[1]
}

/// The byte at which the row after `offset` starts, and its line, from those of an earlier row.
pub(super) fn line_from(text: &str, [earlier, line]: [usize; 2], offset: usize) -> [usize; 2] {
    let start = text.len() - text[offset..].trim_start_matches(['\n', '\r']).len();
    let between = &text[earlier..start];
    [start, line + between.matches(['\n', '\r']).count() - between.matches("\r\n").count()]
}
