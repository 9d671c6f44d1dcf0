//! A cache of built programs on disk. Whatever goes wrong here only means building the program again.
//!
//! A file's name is a hash of the device, the driver, the options and the source. The file holds a checksum
//! of its name and the binary, and then the binary. Drivers crash on damaged binaries, so no binary reaches
//! a driver unchecked.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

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
    pub(super) fn new(folder: PathBuf, device: &Capabilities, source: &Source) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in [&device.name, &device.vendor, &device.driver, &source.options, &source.text] {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        Self { folder, name: hasher.finalize() }
    }

    pub(super) fn load(&self) -> Option<Vec<u8>> {
        let contents = fs::read(self.path()).ok()?;
        let (checksum, binary) = contents.split_at_checked(blake3::OUT_LEN)?;
        (self.checksum(binary) == *checksum).then(|| binary.into())
    }

    /// Writes the file atomically, so that other processes never read half of it.
    pub(super) fn store(&self, binary: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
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
