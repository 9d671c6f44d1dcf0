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
    let before = &text[..text.len() - text[offset..].trim_start_matches(['\n', '\r']).len()];
    1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
}
