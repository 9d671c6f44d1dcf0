//! The text of a file that a person or a spreadsheet saved.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 1 << 30;

/// UTF-8, or UTF-16 after a byte-order mark. Other bytes become U+FFFD, which no name or number has.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Reads a file, and [`decode`]s it.
///
/// # Errors
/// If it cannot be read, or is larger than 1 GiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_within(path, MAX_BYTES)
}

/// As [`read_text`], with a `limit` of bytes that is a whole number of MiB.
pub(crate) fn read_text_within(path: &Path, limit: u64) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no length, so the bytes are counted too.
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let (size, unit) = if limit < 1 << 30 { (limit >> 20, "MiB") } else { (limit >> 30, "GiB") };
        let cause = format!("it is larger than the limit of {size} {unit}");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(decode(&bytes).into_owned())
}
