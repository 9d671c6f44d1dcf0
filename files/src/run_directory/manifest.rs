//! `_manifest.json`: which sweep a run directory holds, and how it is divided.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::table::Heading;

pub const FORMAT: u64 = 1;

/// The most values in a part, unless one member has more.
const PART_VALUES: u64 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    /// The hash of `definition`.
    pub fingerprint: String,
    pub members: u64,
    /// The members in each part but the last.
    pub part_members: std::num::NonZeroU64,
    /// Everything that determines the results.
    pub definition: BTreeMap<String, String>,
    #[serde(flatten)]
    pub heading: Heading,
}

impl Manifest {
    pub fn new(
        heading: Heading,
        definition: BTreeMap<String, String>,
        members: u64,
        rows_per_member: u64,
    ) -> Self {
        let mut hasher = blake3::Hasher::new();
        for text in definition.iter().flat_map(|(key, value)| [key, value]) {
            hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
        }
        // Enough parts to share among many jobs, without a file for every few members.
        let for_sharing = members.div_ceil(256).max(members.div_ceil(32).min(256));
        let for_memory = PART_VALUES / rows_per_member.saturating_mul(heading.columns.len() as u64).max(1);
        let part_members = for_sharing.min(for_memory).try_into().unwrap_or(std::num::NonZeroU64::MIN);
        Self {
            format: FORMAT,
            fingerprint: hasher.finalize().to_string(),
            members,
            part_members,
            definition,
            heading,
        }
    }

    pub fn parts(&self) -> u64 {
        self.members.div_ceil(self.part_members.get())
    }

    /// The part's first member, or the number of members if there is no such part.
    pub fn first_of(&self, part: u64) -> u64 {
        part.saturating_mul(self.part_members.get()).min(self.members)
    }

    pub fn members_of(&self, part: u64) -> Range<u64> {
        self.first_of(part)..self.first_of(part.saturating_add(1))
    }

    /// Zero-padded, so that the order of names is the order of members.
    pub fn name_of(&self, part: u64) -> String {
        let (members, width) = (self.members_of(part), self.members.to_string().len());
        format!("members-{:0width$}-{:0width$}.parquet", members.start, members.end - 1)
    }

    /// The part whose name is somewhere in this file's.
    pub fn part_in(&self, file: &str) -> Option<u64> {
        let first: u64 = file.split('-').nth(1)?.parse().ok()?;
        Some(first / self.part_members)
            .filter(|&part| first < self.members && file.contains(&self.name_of(part)))
    }

    /// One line for each thing in which `other` differs.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let new = other.definition.keys().filter(|key| !self.definition.contains_key(*key));
        let difference = |key: &String| {
            let [was, is] = [self, other].map(|manifest| manifest.definition.get(key));
            let show = |text: Option<&String>| match text {
                None => "absent".into(),
                Some(text) if text.len() > 100 => format!("{}…", &text[..text.floor_char_boundary(100)]),
                Some(text) => text.clone(),
            };
            (was != is).then(|| format!("{key} was {}, and is now {}", show(was), show(is)))
        };
        self.definition.keys().chain(new).filter_map(difference).collect()
    }
}
