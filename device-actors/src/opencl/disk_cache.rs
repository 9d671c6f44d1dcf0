//! A cache of built programs on disk. Whatever goes wrong here only means building the program again.
//!
//! A file's name is a hash of the device, the driver, the options and the source. The file holds a checksum
//! of its name and the binary, and then the binary. Drivers crash on damaged binaries, so no binary reaches
//! a driver unchecked.
//!
//! Anybody can compute a checksum, and a CPU driver runs a binary inside this process. So no folder or
//! file is used if another user could have written it.

use std::fs;
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Source;
use crate::Capabilities;

const EXTENSION: &str = "clbin";
/// The size of the cache above which the oldest files are removed.
const LIMIT_BYTES: u64 = 256 << 20;

/// The cache's file for one program on one device, whether or not the file exists.
pub(super) struct Entry {
    folder: PathBuf,
    name: blake3::Hash,
}

impl Entry {
    /// Creates the cache's folder if it is missing, and fails if no folder can be trusted.
    pub(super) fn new(folder: &Path, device: &Capabilities, source: &Source) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        for part in [&device.name, &device.vendor, &device.driver, &source.options, &source.text] {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        Ok(Self { folder: private_folder(folder)?, name: hasher.finalize() })
    }

    pub(super) fn load(&self) -> Option<Vec<u8>> {
        // The open file is checked, since the folder may have been replaced after its own check.
        let (mut file, mut contents) = (fs::File::open(self.path()).ok()?, Vec::new());
        file.metadata().ok().filter(is_private)?;
        file.read_to_end(&mut contents).ok()?;
        let (checksum, binary) = contents.split_at_checked(blake3::OUT_LEN)?;
        (self.checksum(binary) == *checksum).then(|| binary.into())
    }

    /// Writes the file atomically, so that other processes never read half of it.
    pub(super) fn store(&self, binary: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(self.checksum(binary).as_bytes())?;
        file.write_all(binary)?;
        file.persist(self.path())?;
        self.prune()
    }

    fn prune(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.flatten();
        let ours =
            entries.filter(|entry| entry.path().extension().is_some_and(|extension| extension == EXTENSION));
        let mut files: Vec<_> =
            ours.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > LIMIT_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn checksum(&self, binary: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.name.as_bytes(), binary)
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", self.name.to_hex()))
    }
}

/// `folder` if it is private, and otherwise this user's own folder inside it.
#[cfg(unix)]
fn private_folder(folder: &Path) -> io::Result<PathBuf> {
    let own = folder.join(format!("user-{}", user()));
    for candidate in [folder, &own] {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(candidate)?;
        if is_private(&fs::metadata(candidate)?) {
            return Ok(candidate.into());
        }
    }
    Err(io::Error::other(format!("other users may write {}", own.display())))
}

/// Whether only this user, or root, may write a file or folder.
#[cfg(unix)]
fn is_private(metadata: &fs::Metadata) -> bool {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    [user(), 0].contains(&metadata.uid()) && metadata.mode() & WRITABLE_BY_OTHERS == 0
}

#[cfg(unix)]
fn user() -> u32 {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// On Windows the user's cache folder is private by its access list, which is not checked.
#[cfg(not(unix))]
fn private_folder(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder).map(|()| folder.into())
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
