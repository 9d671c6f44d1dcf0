//! The files of a model: its own, and those beside it that hold its external submodels.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};

use clotilla_input::{InputErrorKind, Key, NamedFiles};
use roxmltree::Document;

use super::packages;
use super::xml::{self, Element};
use crate::limits::MODEL_BYTES;
use crate::sbml::fault::{At, Result};
use crate::sbml::limits;

/// The name and the text of each file that has been read. More can be added while those are borrowed.
pub(crate) struct Files([OnceCell<(Option<PathBuf>, String)>; limits::FILES]);

impl Files {
    /// With only the model's own file, which has no `name` if it came as text.
    pub(crate) fn new(text: String, name: Option<&Path>) -> Self {
        let mut files = std::array::from_fn(|_| OnceCell::new());
        files[0] = (name.map(Into::into), text).into();
        Self(files)
    }

    pub(crate) fn into_sources(self) -> impl Iterator<Item = (Option<PathBuf>, String)> {
        self.0.into_iter().map_while(OnceCell::into_inner)
    }

    fn iter(&self) -> impl Iterator<Item = &(Option<PathBuf>, String)> {
        self.0.iter().map_while(OnceCell::get)
    }
}

/// The document of each of the [`Files`].
pub(super) struct Parsed<'t>([OnceCell<Document<'t>>; limits::FILES]);

impl Default for Parsed<'_> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| OnceCell::new()))
    }
}

/// Reads and parses files as they are needed.
pub(super) struct Loader<'a, 't> {
    files: &'t Files,
    parsed: &'a Parsed<'t>,
    disk: &'a mut NamedFiles,
}

impl<'a, 't> Loader<'a, 't> {
    pub(super) fn new(files: &'t Files, parsed: &'a Parsed<'t>, disk: &'a mut NamedFiles) -> Self {
        Self { files, parsed, disk }
    }

    /// The `<sbml>` of the file with this number, which has been read.
    pub(super) fn root(&self, file: usize) -> Result<Element<'a>> {
        let element = |document: &'a Document<'t>| Element::root_of(document, file);
        if let Some(document) = self.parsed.0[file].get() {
            return Ok(element(document));
        }
        At { file, offset: 0 }.within(
            self.files.iter().map(|it| it.1.len()).sum(),
            MODEL_BYTES,
            "bytes of SBML",
        )?;
        let document = xml::parse(self.files.0[file].get().map_or("", |it| &it.1), file)?;
        let root = element(self.parsed.0[file].get_or_init(|| document));
        packages::check(root).map(|()| root)
    }

    /// The `<sbml>` of the file that an `<externalModelDefinition>` names.
    pub(super) fn external(&mut self, definition: Element<'a>) -> Result<Element<'a>> {
        let (source, at) = (definition.required("source")?, definition.at());
        let Some(folder) = self.files.0[definition.file].get().and_then(|file| file.0.as_deref()?.parent())
        else {
            return Err(at.invalid(format!("only a model that is read by its path may open {source:?}")));
        };
        let relative = source.strip_prefix("file:").unwrap_or(source).replace("%20", " ");
        let parts =
            Vec::from_iter(Path::new(&relative).components().filter(|&part| part != Component::CurDir));
        if relative.contains(':') || !parts.iter().all(|part| matches!(part, Component::Normal(_))) {
            let rule = "an external model must be a file in this model's folder, or below it";
            return Err(at.invalid(format!("{source:?} is not opened: {rule}")));
        }
        let name = folder.join(PathBuf::from_iter(parts));
        if let Some(file) = self.files.iter().position(|file| file.0.as_ref() == Some(&name)) {
            return self.root(file);
        }
        let file = self.files.iter().count();
        at.within(file + 1, limits::FILES, "files")?;
        let text = self.disk.read(&name, &Key::default(), MODEL_BYTES);
        let text = text.map_err(|error| at.error(InputErrorKind::Unreadable, error.message()))?;
        self.files.0[file].get_or_init(|| (Some(name), text));
        self.root(file)
    }
}
