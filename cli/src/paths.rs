//! Refusing outputs that would replace an input or each other, however their paths are spelt.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};

/// The most links that are followed from a path, as on Linux.
const MAX_LINKS: usize = 40;

/// The files and run directories that a command reads and writes.
#[derive(Default)]
pub struct Paths<'a> {
    inputs: Vec<&'a Path>,
    outputs: Vec<&'a Path>,
}

impl<'a> Paths<'a> {
    /// Adds an input, unless it is `None`.
    pub fn input(mut self, path: impl Into<Option<&'a PathBuf>>) -> Self {
        self.inputs.extend(path.into().map(PathBuf::as_path));
        self
    }

    /// Adds an output, unless it is `None`.
    pub fn output(mut self, path: impl Into<Option<&'a PathBuf>>) -> Self {
        self.outputs.extend(path.into().map(PathBuf::as_path));
        self
    }

    /// Refuses an output that is an input, is another output, or is inside a run directory that is one.
    pub fn check(&self) -> Result<()> {
        for (index, &output) in self.outputs.iter().enumerate() {
            let refuse = |cause: String| Err(Failure::unwritable(output, cause));
            if let Some(input) = self.inputs.iter().find(|input| is_same_file(input, output)) {
                return refuse(format!("that would replace an input, {}", input.display()));
            }
            for other in &self.outputs[..index] {
                if is_same_file(other, output) || resolve(other) == resolve(output) {
                    return refuse(format!("that would replace another output, {}", other.display()));
                }
                // Readers of a run directory skip the names that start with a dot or an underscore.
                let inside =
                    resolve(output).strip_prefix(resolve(other)).map(|rest| rest.display().to_string());
                if inside.is_ok_and(|rest| rest == "_manifest.json" || !rest.starts_with(['.', '_'])) {
                    return refuse(format!("it is inside another output, {}", other.display()));
                }
            }
        }
        Ok(())
    }
}

/// Whether both exist and are one file, as hard links are, or names in two cases on some file systems.
#[cfg(unix)]
fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

#[cfg(not(unix))]
fn is_same_file(a: &Path, b: &Path) -> bool {
    a.exists() && resolve(a) == resolve(b)
}

/// `path` with its links followed and its folder made canonical. The file itself need not exist.
fn resolve(path: &Path) -> PathBuf {
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = std::iter::successors(std::path::absolute(path).ok(), target);
    let last = chain.take(MAX_LINKS).last().unwrap_or_else(|| path.into());
    let in_canonical_folder = || Some(last.parent()?.canonicalize().ok()?.join(last.file_name()?));
    last.canonicalize().ok().or_else(in_canonical_folder).unwrap_or(last)
}
