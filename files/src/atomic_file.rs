//! Files that appear complete or not at all, even if the process is interrupted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::error::{Error, Result, invalid_input};
use crate::location::{check_outside_run_directories, folder_of};

/// The end of a temporary file's name, which starts with a dot and the final name.
pub(crate) const TEMPORARY_SUFFIX: &str = ".tmp";

/// Every temporary file that this process is writing.
static TEMPORARY_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// An entry in `TEMPORARY_FILES`, which is removed on drop.
#[derive(Debug)]
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        TEMPORARY_FILES.lock().retain(|path| *path != self.0);
    }
}

/// A file that is written as `.NAME.*.tmp` beside its path, and takes that path when it is committed.
/// Dropping it first removes it, and leaves any older file as it was.
///
/// Its methods block, and its writes are not buffered.
#[derive(Debug)]
pub struct AtomicFile {
    file: NamedTempFile,
    _registration: Registration,
    /// As the caller spelt it, for errors.
    path: PathBuf,
    /// The path after following links.
    target: PathBuf,
}

impl AtomicFile {
    /// Begins a file. If `path` exists, the new file gets its permissions, and a link is kept.
    ///
    /// # Errors
    /// [`Error::Create`] if `path` cannot be written, is not a regular file, or is among the parts of a
    /// run directory. So call this before the work whose results it is for.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let create = || match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::create_unchecked(path),
            Err(error) => Err(error),
            Ok(existing) if !existing.is_file() => Err(invalid_input("it is not a regular file")),
            Ok(existing) => {
                // Renaming alone would replace a file that is read-only, and a link instead of its target.
                File::options().append(true).open(path)?;
                let atomic = Self::create_unchecked(&path.canonicalize()?)?;
                atomic.file.as_file().set_permissions(existing.permissions())?;
                Ok(Self { path: path.into(), ..atomic })
            }
        };
        check_outside_run_directories(path)
            .and_then(|()| create())
            .map_err(|cause| Error::create(path, cause))
    }

    /// Begins a file, whatever is at `target` now.
    pub(crate) fn create_unchecked(target: &Path) -> io::Result<Self> {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        // Short enough that any name which the file system takes has room for the rest.
        let prefix = format!(".{}.", &name[..name.floor_char_boundary(100)]);
        // The current directory may change before the commit.
        let absolute = std::path::absolute(target)?;
        let mut temporary_files = TEMPORARY_FILES.lock();
        // Opened by hand, for the usual permissions and for errors without the temporary name.
        let file = (tempfile::Builder::new().prefix(&prefix).suffix(TEMPORARY_SUFFIX))
            .make_in(folder_of(&absolute), |path| File::create_new(path))?;
        temporary_files.push(file.path().into());
        Ok(Self {
            _registration: Registration(file.path().into()),
            file,
            path: target.into(),
            target: absolute,
        })
    }

    /// The path that it was created with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Syncs the file, and gives it its path in place of any file that has it.
    ///
    /// # Errors
    /// [`Error::Write`]. The older file is then as it was.
    pub fn commit(self) -> Result<()> {
        self.commit_by(|file, target| file.persist(target))
    }

    /// As [`commit`](Self::commit), but never replaces a file.
    ///
    /// # Errors
    /// [`Error::Write`], also if the path exists.
    pub fn commit_new(self) -> Result<()> {
        self.commit_by(|file, target| file.persist_noclobber(target))
    }

    fn commit_by(
        self,
        rename: impl FnOnce(NamedTempFile, &Path) -> Result<File, tempfile::PersistError>,
    ) -> Result<()> {
        let synced = unless_unsupported(self.file.as_file().sync_all());
        let renamed = synced.and_then(|()| Ok(rename(self.file, &self.target)?));
        renamed.map_err(|cause| Error::write(&self.path, cause))?;
        // This makes the new name survive a power cut, on the file systems that can.
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Removes every file that this crate is writing in this process, and then calls `exit`, while no
    /// other can be begun. `exit` should end the process, and must not use this crate.
    ///
    /// It is for the thread that handles Ctrl-C, after which no destructor runs. It takes a lock, so
    /// it is not for a signal handler itself.
    pub fn discard_all(exit: impl FnOnce()) {
        let temporary_files = TEMPORARY_FILES.lock();
        temporary_files.iter().for_each(|path| _ = fs::remove_file(path));
        exit();
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Some file systems cannot sync, such as network shares on macOS. The data is written all the same.
fn unless_unsupported(synced: io::Result<()>) -> io::Result<()> {
    // On macOS `ENOTSUP` differs from `EOPNOTSUPP`, and has no `ErrorKind`.
    #[cfg(unix)]
    let is_unsupported = |error: &io::Error| {
        let codes = [libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOSYS, libc::EINVAL, libc::ENOTTY];
        error.raw_os_error().is_some_and(|code| codes.contains(&code))
    };
    #[cfg(not(unix))]
    let is_unsupported = |error: &io::Error| error.kind() == io::ErrorKind::Unsupported;
    synced.or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_file_system_that_cannot_sync_is_no_error_and_one_that_fails_to_is() {
        let (_, pipe) = io::pipe().unwrap();
        let synced = File::from(std::os::fd::OwnedFd::from(pipe)).sync_all();
        assert!(synced.is_err() && unless_unsupported(synced).is_ok());
        for (code, is_ok) in [(libc::ENOTSUP, true), (libc::EIO, false), (libc::ENOSPC, false)] {
            assert_eq!(unless_unsupported(Err(io::Error::from_raw_os_error(code))).is_ok(), is_ok);
        }
    }
}
