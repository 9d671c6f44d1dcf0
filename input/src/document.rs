//! A TOML file's text, and the line and column of a key in it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::error::{Focus, Step};
use crate::spelling::{compact, same_word};
use crate::{InputError, InputErrorKind, Key, Location, Tree};

/// The largest sweep or configuration file.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The text of a TOML file, kept so that later errors can be placed in it.
#[derive(Debug, PartialEq, Eq)]
pub struct Document {
    file: Option<PathBuf>,
    text: String,
}

impl Document {
    /// Reads a file of at most [`MAX_FILE_BYTES`].
    pub fn from_path(path: &Path) -> Result<Self, InputError> {
        let mut text = String::new();
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)).map_err(
            |cause| {
                let message = format!("cannot read {}: {cause}", path.display());
                Key::default().error(InputErrorKind::Unreadable, message)
            },
        )?;
        Self::from_file_text(Some(path.into()), &text)
    }

    /// Takes text of at most [`MAX_FILE_BYTES`].
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        Self::from_file_text(None, text)
    }

    /// As [`from_text`](Self::from_text), for text that has been read from `file`.
    pub fn from_file_text(file: Option<PathBuf>, text: &str) -> Result<Self, InputError> {
        if text.len() as u64 > MAX_FILE_BYTES {
            let name = file.map_or("the text".into(), |file| file.display().to_string());
            let message = format!("{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Key::default().error(InputErrorKind::Limit, message));
        }
        Ok(Self { file, text: text.into() })
    }

    /// The file that it was read from, if any.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Parses the text and hands its values to `reader`, whose error gets its line and column.
    pub fn read<T>(&self, reader: impl FnOnce(Tree) -> Result<T, InputError>) -> Result<T, InputError> {
        let root = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        Tree::from_toml(&DeValue::Table(root.into_inner()))
            .and_then(reader)
            .map_err(|error| self.locate(error))
    }

    /// Gives `error` the place of its key, or of the nearest enclosing key that the text has.
    pub fn locate(&self, mut error: InputError) -> InputError {
        if error.0.location.is_none() {
            error.0.location = Some(self.location(self.offset(&error.0.key).unwrap_or(0)));
        }
        error
    }

    /// The byte of the text at which an error about `key` belongs.
    fn offset(&self, key: &Key) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut name_start, mut start) = (&root, 0, 0);
        for step in &key.path {
            let next = match (step, value) {
                (Step::Index(index), DeValue::Array(items)) => items.get(*index).map(|v| (v.span(), v)),
                (Step::Name(name), DeValue::Table(table)) => {
                    (table.iter().find(|(k, _)| k.get_ref() == name))
                        .or_else(|| table.iter().find(|(k, _)| same_word(k.get_ref(), name)))
                        .or_else(|| table.iter().find(|(k, _)| compact(k.get_ref()) == *name))
                        .map(|(k, v)| (k.span(), v))
                }
                _ => None,
            };
            let Some((name, next)) = next else { return Some(start) };
            (value, name_start, start) = (next.get_ref(), name.start, next.span().start);
        }
        Some(match (key.focus, value) {
            (Focus::Name, _) => name_start,
            // Escapes shift the text, and then the start of the string is the best place known.
            (Focus::Byte(offset), DeValue::String(text)) => (1..=5)
                .map(|quotes| start + quotes)
                .find(|&at| self.text.get(at..).is_some_and(|raw| raw.starts_with(text.as_ref())))
                .map_or(start, |at| at + offset),
            _ => start,
        })
    }

    fn syntax_error(&self, error: &toml::de::Error) -> InputError {
        let location = self.location(error.span().map_or(0, |span| span.start));
        let name = location.text.split('=').next().unwrap_or_default().trim();
        let mut message = error.message().to_owned();
        let is_element = name.ends_with(']') && name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        if is_element || message.contains("unquoted key") && !name.is_ascii() {
            message += &format!("; TOML wants this key in quotes: \"{name}\"");
        }
        let mut error = Key::default().error(InputErrorKind::Syntax, message);
        error.0.location = Some(location);
        error
    }

    fn location(&self, offset: usize) -> Location {
        location(self.path(), &self.text, offset)
    }
}

/// Gives `error` the place of a byte in a text of any format, in place of any that it had.
pub fn place(mut error: InputError, file: Option<&Path>, text: &str, offset: usize) -> InputError {
    error.0.location = Some(location(file, text, offset));
    error
}

fn location(file: Option<&Path>, text: &str, offset: usize) -> Location {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    Location {
        file: file.map(Into::into),
        line: before.matches('\n').count() + 1,
        column: before[line_start..].chars().count() + 1,
        text: text[line_start..].lines().next().unwrap_or_default().into(),
    }
}
