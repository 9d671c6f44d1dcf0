//! The files that a sweep file names.

use std::path::{Path, PathBuf};

use crate::{InputError, InputErrorKind, Key, csv, within};

/// The most bytes in all the files that one sweep file names.
const MAX_BYTES: usize = 1 << 30;

/// Opens the files that an input names. The default opens none: input that arrives as text or through
/// serde, as in a service, must not be able to read the machine's files.
#[derive(Debug, Default)]
pub struct NamedFiles {
    /// The folder that names are relative to.
    folder: Option<PathBuf>,
    opened: Vec<PathBuf>,
    bytes: usize,
}

impl NamedFiles {
    /// For input that was read from the file at `path`.
    pub fn beside(path: &Path) -> Self {
        Self { folder: path.parent().map(Into::into), ..Self::default() }
    }

    /// Hands the text of the CSV file `name` to `parse`.
    ///
    /// # Errors
    /// At `key`, with the file's name, and its line if `parse` fails.
    pub fn read_csv<T>(
        &mut self,
        name: &str,
        key: &Key,
        parse: impl FnOnce(&str) -> Result<T, csv::Error>,
    ) -> Result<T, InputError> {
        parse(&self.read(name.as_ref(), key, MAX_BYTES)?).map_err(|csv::Error { line, message }| {
            key.invalid(format!(
                "{}:{line}: {message}",
                self.path(name.as_ref()).unwrap_or_default().display()
            ))
        })
    }

    /// The text of the file `name`, which may have `limit` bytes.
    ///
    /// # Errors
    /// At `key`, with the file's name.
    pub fn read(&mut self, name: &Path, key: &Key, limit: usize) -> Result<String, InputError> {
        let Some(path) = self.path(name) else {
            return Err(key.invalid(format!(
                "only a sweep that is read by its path may open {name:?}; write the file's values here instead"
            )));
        };
        let text = csv::read_text_within(&path, limit as u64).map_err(|cause| {
            key.error(InputErrorKind::Unreadable, format!("cannot read {}: {cause}", path.display()))
        })?;
        self.bytes += text.len();
        within(key, self.bytes, MAX_BYTES, "bytes in the named files")?;
        self.opened.push(path);
        Ok(text)
    }

    /// Where the file `name` is, if files may be opened.
    pub fn path(&self, name: &Path) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name))
    }

    /// The files that were opened, in order.
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.opened
    }
}
