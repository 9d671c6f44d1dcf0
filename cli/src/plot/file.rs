//! The file that a plot goes to.

use std::io::Write;
use std::path::Path;

use clotilla_files::AtomicFile;

use super::canvas::DrawResult;
use super::draw;
use super::picture::Picture;
use crate::failure::{Failure, Result};

pub struct PlotFile {
    file: AtomicFile,
    encode: fn(&[Picture], &str) -> DrawResult<Vec<u8>>,
}

impl PlotFile {
    /// Begins a file in the format that its extension names.
    pub fn create(path: &Path) -> Result<Self> {
        let encode = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "png" => draw::png,
            Some(extension) if extension == "svg" => draw::svg,
            _ => return Err(Failure::unwritable(path, "its name must end in .png or .svg")),
        };
        Ok(Self { file: AtomicFile::create(path)?, encode })
    }

    /// Completes the file, with a panel for each of the `pictures`.
    pub(super) fn draw(mut self, pictures: &[Picture], title: &str) -> Result<()> {
        let path = &self.file.path().to_owned();
        let bytes = (self.encode)(pictures, title).map_err(|error| Failure::write_failed(path, error))?;
        self.file.write_all(&bytes).map_err(|error| Failure::write_failed(path, error))?;
        Ok(self.file.commit()?)
    }
}
