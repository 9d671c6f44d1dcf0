//! The error for bad input, and the key that names the value at fault.

use std::fmt;
use std::path::{Path, PathBuf};

/// The ways in which input can be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InputErrorKind {
    /// The file could not be read as text.
    Unreadable,
    /// Malformed TOML or a malformed expression.
    Syntax,
    /// A key, name or word that means nothing here.
    Unknown,
    /// Something required is absent.
    Missing,
    /// A name is defined twice, or clashes with a reserved one.
    Duplicate,
    /// Definitions depend on each other in a circle.
    Cycle,
    /// A value of the wrong type or out of range.
    Invalid,
    /// Operands whose shapes do not fit each other.
    Shape,
    /// A stated limit of size or nesting is exceeded.
    Limit,
    /// An operand that belongs to another scheduler, or to another OpenCL context.
    Foreign,
    /// A matrix that must be finite has an infinity or a NaN.
    NotFinite,
    /// A matrix has no inverse, exactly or to working precision.
    Singular,
    /// A matrix that must be positive definite is not.
    NotPositiveDefinite,
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) text: String,
}

impl Location {
    /// The file, unless the text came from a string.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The whole text of the line.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{}:{}:{}", file.display(), self.line, self.column),
            None => write!(f, "line {}, column {}", self.line, self.column),
        }
    }
}

/// A model, sweep, operand or configuration that cannot be used, with the cause and the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError(pub(crate) Box<Details>);

/// The fields of an [`InputError`], which boxes them so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Details {
    kind: InputErrorKind,
    message: String,
    pub(crate) key: Key,
    pub(crate) location: Option<Location>,
}

impl InputError {
    /// What sort of mistake it is.
    pub fn kind(&self) -> InputErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The value at fault as a file would name it, such as `solve.rtol`.
    pub fn key(&self) -> Option<String> {
        (!self.0.key.path.is_empty()).then(|| self.0.key.to_string())
    }

    /// Where in the file, if the input came from one.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// Turns a key that is relative to a table's entry or a list's item into one relative to its parent.
    pub(crate) fn inside(mut self, step: Step) -> Self {
        self.0.key.path.insert(0, step);
        self
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        if let Some(key) = self.key() {
            match (self.0.key.focus, self.location()) {
                (Focus::Byte(offset), None) => write!(f, "{key}, at offset {offset}: ")?,
                _ => write!(f, "{key}: ")?,
            }
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for InputError {}

/// One level of a [`Key`]'s path: an entry of a table, or an item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Name(String),
    Index(usize),
}

/// The part of `name = value` that an error's column points at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Focus {
    #[default]
    Value,
    Name,
    /// This offset into a string value, such as an expression.
    Byte(usize),
}

/// The path to a value, whether it was given in a file or to a builder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub(crate) path: Vec<Step>,
    pub(crate) focus: Focus,
}

impl Key {
    /// The key that is reached through these table entries.
    pub fn of(names: &[&str]) -> Self {
        Self { path: names.iter().map(|&name| Step::Name(name.into())).collect(), focus: Focus::Value }
    }

    /// An entry of this table.
    pub fn at(&self, name: &str) -> Self {
        self.then(Step::Name(name.into()))
    }

    /// An item of this list.
    pub fn item(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// Points at the entry's name instead of its value.
    pub fn name(&self) -> Self {
        Self { path: self.path.clone(), focus: Focus::Name }
    }

    /// Points at one byte of a string value. A key that points at its entry's name stays there.
    pub fn byte(&self, offset: usize) -> Self {
        let focus = if self.focus == Focus::Name { Focus::Name } else { Focus::Byte(offset) };
        Self { path: self.path.clone(), focus }
    }

    /// An error about this value.
    pub fn error(&self, kind: InputErrorKind, message: impl Into<String>) -> InputError {
        InputError(Box::new(Details { kind, message: message.into(), key: self.clone(), location: None }))
    }

    /// An [`InputErrorKind::Invalid`] error about this value.
    pub fn invalid(&self, message: impl Into<String>) -> InputError {
        self.error(InputErrorKind::Invalid, message)
    }

    /// The entry of a section that `error` is about, or is inside.
    pub fn entry_of(error: &InputError) -> Self {
        Self { path: error.0.key.path.iter().take(2).cloned().collect(), focus: Focus::Value }
    }

    /// `error`, with this key in place of its [entry's](Self::entry_of).
    pub fn adopt(&self, mut error: InputError) -> InputError {
        let path = &mut error.0.key.path;
        path.splice(..path.len().min(2), self.path.iter().cloned());
        error
    }

    fn then(&self, step: Step) -> Self {
        Self { path: self.path.iter().cloned().chain([step]).collect(), focus: Focus::Value }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.path.iter().enumerate() {
            match step {
                Step::Name(name) if position == 0 => write!(f, "{}", name.escape_debug())?,
                Step::Name(name) => write!(f, ".{}", name.escape_debug())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// Refuses a `count` of `what` above `limit`.
///
/// # Errors
/// At `key`, naming both numbers.
pub fn within<T: PartialOrd + fmt::Display>(
    key: &Key,
    count: T,
    limit: T,
    what: &str,
) -> Result<(), InputError> {
    if count <= limit {
        return Ok(());
    }
    Err(key.error(InputErrorKind::Limit, format!("there are {count} {what}, and the limit is {limit}")))
}
