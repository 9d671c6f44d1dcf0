//! Translating SBML Levels 2 and 3 into the text of a sweep file.
//!
//! `read` turns the XML, with any submodels, into one flat `Network`. `lower` rewrites what the sweep
//! language has no word for, and `write` prints the rest. Solving always goes through that text, so an
//! imported file cannot differ from its XML.

mod fault;
mod limits;
mod lower;
mod math;
mod network;
mod print;
mod read;
mod write;

use std::path::{Path, PathBuf};

use clotilla_input::{Document, InputError, InputErrorKind, Key, NamedFiles, Tree, place};

use self::fault::{At, Fault};
use self::limits::Budget;
use self::read::Files;

/// An SBML model as the text of a sweep file, with the place in the XML that each line came from.
pub struct Translation {
    document: Document,
    /// The origin of each line of the document.
    origins: Vec<At>,
    /// The path and the text of each XML file.
    sources: Vec<(Option<PathBuf>, String)>,
    /// The names whose values the model needs and does not give.
    unset: Vec<(String, At)>,
}

impl Translation {
    /// Translates `text`. If it is that of the file `name` among `files`, it may take submodels from others.
    ///
    /// # Errors
    /// With the line and the cause, for any mistake in the SBML and for anything that is not supported.
    pub fn new(text: String, name: Option<&Path>, files: &mut NamedFiles) -> Result<Self, InputError> {
        let (xml, budget) = (Files::new(text, name), &mut Budget::default());
        let written = read::network(&xml, files, budget).and_then(|mut network| {
            let unset = lower::lower(&mut network, budget)?;
            Ok((write::sweep_file(&network)?, unset))
        });
        let path = |name: Option<PathBuf>| files.path(&name?);
        let sources = Vec::from_iter(xml.into_sources().map(|(name, text)| (path(name), text)));
        let ((text, origins), unset) = written.map_err(|Fault { kind, message, at }| {
            place_at(&sources, Key::default().error(kind, message), at)
        })?;
        Ok(Self { document: Document::from_text(&text)?, origins, sources, unset })
    }

    /// Translates the file at `path`, and gives the paths of all the files that it read.
    ///
    /// # Errors
    /// As [`new`](Self::new), or if it cannot be read.
    pub fn from_path(path: &Path) -> Result<(Self, Vec<PathBuf>), InputError> {
        // Names are relative to the working folder, as `path` is.
        let mut files = NamedFiles::beside(Path::new("."));
        let text = files.read(path, &Key::default(), crate::limits::MODEL_BYTES)?;
        Ok((Self::new(text, Some(path), &mut files)?, files.into_paths()))
    }

    /// The sweep file.
    pub fn text(&self) -> &str {
        self.document.text()
    }

    /// Parses the sweep file and hands its values to `reader`, whose error gets its place in the XML.
    ///
    /// # Errors
    /// Those of `reader`.
    pub fn read<T>(&self, reader: impl FnOnce(Tree) -> Result<T, InputError>) -> Result<T, InputError> {
        self.document.read(reader).map_err(|error| {
            match error.location().and_then(|place| self.origins.get(place.line() - 1)) {
                Some(&at) => place_at(&self.sources, error, at),
                None => error,
            }
        })
    }

    /// Refuses a model that needs a value which it does not have, unless that `is_given` elsewhere.
    pub(crate) fn check_values(&self, is_given: impl Fn(&str) -> bool) -> Result<(), InputError> {
        self.unset.iter().find(|(name, _)| !is_given(name)).map_or(Ok(()), |(name, at)| {
            let message = format!("`{name}` has no value; give it one in the sweep file, under [parameters]");
            Err(place_at(&self.sources, Key::default().error(InputErrorKind::Missing, message), *at))
        })
    }
}

fn place_at(sources: &[(Option<PathBuf>, String)], error: InputError, at: At) -> InputError {
    let (path, text) = &sources[at.file];
    place(error, path.as_deref(), text, at.offset)
}
