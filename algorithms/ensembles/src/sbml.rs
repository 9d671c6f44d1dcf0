//! [`Import`], an SBML model as a sweep file.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clotilla_core::Real;
use clotilla_input::{InputError, NamedFiles};
use clotilla_models::sbml::Translation;

use crate::Sweep;

/// An SBML model that has been checked, and translated to the language of sweep files. Clones are cheap.
#[derive(Clone)]
pub struct Import {
    translation: Arc<Translation>,
    files: Arc<[PathBuf]>,
}

impl Import {
    /// Reads an SBML file, and the files beside it from which it takes submodels.
    ///
    /// # Errors
    /// With the line and the cause, for any mistake, and for anything that is not supported.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        Translation::from_path(path.as_ref()).and_then(|(translation, files)| Self::new(translation, files))
    }

    /// Reads the text of an SBML file. It never opens a file, so its submodels must be in the text.
    ///
    /// # Errors
    /// As [`from_path`](Self::from_path).
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        Self::new(Translation::new(text.into(), None, &mut NamedFiles::default())?, Vec::new())
    }

    fn new(translation: Translation, files: Vec<PathBuf>) -> Result<Self, InputError> {
        let import = Self { translation: Arc::new(translation), files: files.into() };
        import.sweep::<f64>(0.0..1.0).map(|_| import)
    }

    /// The model as a sweep file, which is what `clotilla import` writes.
    pub fn as_toml(&self) -> &str {
        self.translation.text()
    }

    /// The files that were read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// One member of the model with its events, over this span of `time`, by [`Rodas5p`](crate::Method::Rodas5p).
    ///
    /// # Errors
    /// If the model does not suit the precision `T`.
    pub fn sweep<T: Real>(&self, time: Range<f64>) -> Result<Sweep<T>, InputError> {
        self.translation.read(|tree| Sweep::read(tree, None)).map(|sweep| sweep.time(time))
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import").field("files", &self.files).finish_non_exhaustive()
    }
}
