//! The formats of a file of results.

use std::path::Path;

/// The format of a file of results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A header, and then each number in the fewest digits that read back exactly. NaN is an empty cell.
    Csv,
    /// Typed columns, compressed with Snappy. NaN is null.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    /// The extensions that name a format, for messages.
    pub(crate) const EXTENSIONS: &str = if cfg!(feature = "parquet") { ".csv or .parquet" } else { ".csv" };

    /// The format that the extension of `path` names, in any letter case.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            #[cfg(feature = "parquet")]
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}
