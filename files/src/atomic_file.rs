//! Files that appear whole or not at all, even if the command is interrupted.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::failure::{Failure, Result};

/// The end of the name of a file that is being written. It starts with a dot and the final name.
pub const SUFFIX: &str = ".tmp";

/// The files that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Makes Ctrl-C and `kill` remove the unfinished files, and then end the process as they usually do.
///
/// No destructor runs, so this does not wait for a driver that is compiling or stuck.
#[cfg(unix)]
pub fn remove_on_signal() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            // Held to the end, so that no other file is begun.
            let unfinished = UNFINISHED.lock();
            unfinished.iter().for_each(|path| _ = fs::remove_file(path));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn remove_on_signal() -> io::Result<()> {
    Ok(())
}

struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        UNFINISHED.lock().retain(|path| *path != self.0);
    }
}

/// A hidden file that takes its name when it is finished, and is removed if it is dropped first.
pub struct Whole {
    file: NamedTempFile,
    _listed: Listed,
    target: PathBuf,
}

impl Whole {
    /// For a path that the user gave. It is checked now, so that a mistake costs no work.
    pub fn output(path: &Path) -> Result<Self> {
        let create = || match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::create(path),
            Err(error) => Err(error),
            Ok(existing) if !existing.is_file() => Err(io::Error::other("it is not a regular file")),
            Ok(existing) => {
                // Renaming alone would replace a file that is read-only, and a link instead of its target.
                File::options().append(true).open(path)?;
                let whole = Self::create(&path.canonicalize()?)?;
                whole.file.as_file().set_permissions(existing.permissions())?;
                Ok(whole)
            }
        };
        create().map_err(|error| Failure::unwritable(path, error))
    }

    pub fn create(target: &Path) -> io::Result<Self> {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        // Short enough that any name which the file system takes has room for the rest.
        let prefix = OsString::from(format!(".{}.", &name[..name.floor_char_boundary(100)]));
        let mut unfinished = UNFINISHED.lock();
        // Opened by hand, for the usual permissions and for errors without the temporary name.
        let file = (tempfile::Builder::new().prefix(&prefix).suffix(SUFFIX))
            .make_in(folder_of(target), |path| File::create_new(path))?;
        unfinished.push(file.path().into());
        Ok(Self { _listed: Listed(file.path().into()), file, target: target.into() })
    }

    /// Gives it its name, in place of any file that has it.
    pub fn finish(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(&self.target)?;
        sync_folder_of(&self.target);
        Ok(())
    }

    /// Gives it its name, unless another file has it.
    pub fn finish_new(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.target)?;
        sync_folder_of(&self.target);
        Ok(())
    }
}

impl Write for Whole {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a new name survive a power cut, on the file systems that can.
fn sync_folder_of(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}
