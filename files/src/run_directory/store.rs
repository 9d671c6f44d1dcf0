//! Run directories: a sweep's results as Parquet parts, which survive a crash.
//!
//! Processes share one with no lock. The manifest fixes the parts, every file appears by a rename,
//! and so the worst that two processes can do is to solve a part twice.

mod manifest;
mod shard;

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use clotilla::Statistics;
pub use manifest::Manifest;
use rayon::prelude::*;
pub use shard::Shard;

use crate::failure::{Failure, Result};
use crate::layout::some_of;
use crate::table::Batch;
use crate::table::parquet::{Encoder, Reader};
use crate::whole::{self, Whole};

const MANIFEST: &str = "_manifest.json";
const STATISTICS: &str = "clotilla.statistics";
const CHECKSUM: &str = "clotilla.checksum";
/// The start of a checksum. Its last appearance in a file is the file's own.
const CHECKSUM_TAG: &str = "blake3:";
const CHECKSUM_DIGITS: usize = 2 * blake3::OUT_LEN;

/// Which of a part's two files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Finished,
    /// Its first members, kept while a slow part is under way.
    Partial,
}

/// A file that has passed its checksum.
pub struct Stored(pub Reader<Bytes>);

impl Stored {
    pub fn statistics(&self) -> Option<Statistics> {
        serde_json::from_str(self.0.annotation(STATISTICS)?).ok()
    }
}

pub struct RunDirectory {
    pub path: PathBuf,
    pub manifest: Manifest,
    encoder: Encoder,
}

impl RunDirectory {
    pub fn exists_at(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = path.join(MANIFEST);
        let text = fs::read(&file).map_err(|error| {
            Failure::Input(format!(
                "{} is not a run directory: cannot read {MANIFEST}: {error}",
                path.display()
            ))
        })?;
        let damaged = |error: serde_json::Error| Failure::unreadable(&file, error);
        let value: serde_json::Value = serde_json::from_slice(&text).map_err(damaged)?;
        if let Some(format) = value["format"].as_u64().filter(|&format| format != manifest::FORMAT) {
            let cause =
                format!("it has format {format}, and this release knows only format {}", manifest::FORMAT);
            return Err(Failure::unreadable(&file, cause));
        }
        let manifest: Manifest = serde_json::from_value(value).map_err(damaged)?;
        let encoder = Encoder::new(&manifest.heading).map_err(|error| Failure::unreadable(&file, error))?;
        Ok(Self { path: path.into(), manifest, encoder })
    }

    /// Begins the run that `wanted` describes, or takes it up again.
    pub fn begin(path: &Path, wanted: &Manifest) -> Result<Self> {
        let create = || {
            fs::create_dir_all(path)?;
            // Made even to resume, since it shows that the folder can be written.
            let mut file = Whole::create(&path.join(MANIFEST))?;
            let stranger = names_in(path)?
                .into_iter()
                .find(|name| !name.starts_with(['.', '_']) && name != "lost+found");
            // Looked for after the listing: another process writes its manifest before any part.
            if Self::exists_at(path) {
                return Ok(());
            } else if let Some(name) = stranger {
                return Err(io::Error::other(format!(
                    "it is not a run directory, and holds other files, such as {name:?}"
                )));
            }
            file.write_all(&serde_json::to_vec_pretty(wanted)?)?;
            file.finish_new().or_else(|error| if Self::exists_at(path) { Ok(()) } else { Err(error) })
        };
        create().map_err(|error| Failure::unwritable(path, error))?;
        let directory = Self::open(path)?;
        let (found, differences) = (&directory.manifest, directory.manifest.differences(wanted));
        if !differences.is_empty() {
            let differences = some_of(&differences, "\n  ");
            return Err(Failure::Input(format!(
                "{} holds a different sweep:\n  {differences}",
                path.display()
            )));
        }
        if (&found.fingerprint, found.members, &found.heading.columns)
            != (&wanted.fingerprint, wanted.members, &wanted.heading.columns)
        {
            return Err(Failure::unreadable(
                &path.join(MANIFEST),
                "it does not agree with its own definition",
            ));
        }
        Ok(directory)
    }

    /// The file, if it is there and sound.
    pub fn load(&self, part: u64, stage: Stage) -> Option<Stored> {
        let name = self.name_of(part, stage);
        let mut bytes = fs::read(self.path.join(&name)).ok()?;
        let digits = checksum_in(&bytes)?;
        let claimed = bytes[digits.clone()].to_vec();
        self.seal(&name, &mut bytes, digits.clone());
        let reader = (bytes[digits] == claimed).then(|| Reader::new(bytes.into()).ok())??;
        let expected = self.manifest.heading.columns.iter().map(|column| &column.name);
        reader.names().iter().eq(expected).then_some(Stored(reader))
    }

    pub fn store(&self, part: u64, stage: Stage, batch: &Batch, statistics: &Statistics) -> Result<()> {
        let name = self.name_of(part, stage);
        let path = self.path.join(&name);
        let store = || -> io::Result<()> {
            let mut writer = self.encoder.writer(Vec::new())?;
            writer.append(self.encoder.encode(batch)?)?;
            writer.annotate(STATISTICS, serde_json::to_string(statistics)?);
            writer.annotate(CHECKSUM, format!("{CHECKSUM_TAG}{:0CHECKSUM_DIGITS$}", 0));
            let mut bytes = writer.finish()?;
            let digits = checksum_in(&bytes).ok_or_else(|| io::Error::other("its footer has no checksum"))?;
            self.seal(&name, &mut bytes, digits);
            let mut file = Whole::create(&path)?;
            file.write_all(&bytes)?;
            file.finish()?;
            if stage == Stage::Finished {
                let _ = fs::remove_file(self.path.join(self.name_of(part, Stage::Partial)));
            }
            Ok(())
        };
        match store() {
            // Another process has finished the part, and tidied this one's file away.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && self.load(part, Stage::Finished).is_some() =>
            {
                Ok(())
            }
            Err(error) => {
                let cause =
                    format!("{error}\nThe finished parts are kept, and the same command goes on from them.");
                Err(Failure::writing(&path, cause))
            }
            Ok(()) => Ok(()),
        }
    }

    /// The parts that have a file, sound or not.
    pub fn present(&self, stage: Stage) -> Result<BTreeSet<u64>> {
        let names = names_in(&self.path).map_err(|error| Failure::unreadable(&self.path, error))?;
        let part =
            |name: &String| self.manifest.part_in(name).filter(|&part| *name == self.name_of(part, stage));
        Ok(names.iter().filter_map(part).collect())
    }

    /// The parts that are there and sound. This reads them all.
    pub fn finished(&self) -> Result<BTreeSet<u64>> {
        Ok(self
            .present(Stage::Finished)?
            .into_par_iter()
            .filter(|&part| self.load(part, Stage::Finished).is_some())
            .collect())
    }

    /// The members that `finished` leaves out, in words, unless there are none.
    pub fn describe_missing(&self, finished: &BTreeSet<u64>) -> Option<String> {
        let held = finished.iter().map(|&part| self.manifest.members_of(part));
        let (mut next, mut count, mut gaps) = (0, 0, Vec::new());
        for members in held.chain(std::iter::once(self.manifest.members..self.manifest.members)) {
            if next < members.start {
                count += members.start - next;
                gaps.push(format!("{next}-{}", members.start - 1));
            }
            next = members.end;
        }
        let (path, members) = (self.path.display(), self.manifest.members);
        let gaps = (count > 0).then(|| some_of(&gaps, ", "))?;
        Some(format!("{path} is incomplete: {count} of {members} members are missing or damaged: {gaps}"))
    }

    /// Removes what was left on the way to the parts that are now finished, by this process or others.
    pub fn tidy(&self) {
        let is_leftover = |name: &&String| name.ends_with(whole::SUFFIX) || name.ends_with(".partial");
        for name in names_in(&self.path).unwrap_or_default().iter().filter(is_leftover) {
            let is_finished = |part| self.load(part, Stage::Finished).is_some();
            if self.manifest.part_in(name).map_or(name.starts_with(&format!(".{MANIFEST}.")), is_finished) {
                let _ = fs::remove_file(self.path.join(name));
            }
        }
    }

    fn name_of(&self, part: u64, stage: Stage) -> String {
        match stage {
            Stage::Finished => self.manifest.name_of(part),
            Stage::Partial => format!("_{}.partial", self.manifest.name_of(part)),
        }
    }

    /// Writes the checksum at `digits`. It covers the sweep and the name too, so that a part from
    /// elsewhere never passes.
    fn seal(&self, name: &str, bytes: &mut [u8], digits: Range<usize>) {
        bytes[digits.clone()].fill(b'0');
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.manifest.fingerprint.as_bytes()).update(name.as_bytes()).update(bytes);
        bytes[digits].copy_from_slice(hasher.finalize().to_hex().as_bytes());
    }
}

fn checksum_in(bytes: &[u8]) -> Option<Range<usize>> {
    let start = bytes.windows(CHECKSUM_TAG.len()).rposition(|window| window == CHECKSUM_TAG.as_bytes())?;
    let digits = start + CHECKSUM_TAG.len()..start + CHECKSUM_TAG.len() + CHECKSUM_DIGITS;
    (digits.end <= bytes.len()).then_some(digits)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
