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
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no length, so the bytes are counted too.
    if file.metadata()?.len() > MAX_BYTES
        || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES
    {
        let cause = format!("it is larger than the limit of {} GiB", MAX_BYTES >> 30);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(decode(&bytes).into_owned())
}
