//! How long each kind of custom task's closure took lately, in any scheduler of the process.
//!
//! A built-in task knows how many of its units are worth a chunk, or another thread. A closure's cost is known
//! only once it has run. These are hints alone, so kinds that share an entry cost a little time and no more.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Each entry has 32 bits of a kind's key, and then the bits of an `f32`.
static ENTRIES: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

fn entry_and_tag(key: u128) -> (&'static AtomicU64, u64) {
    (&ENTRIES[key as usize % ENTRIES.len()], (key >> 96) as u64)
}

/// The seconds that one thread took for each estimated operation of the tasks with this key, if any has run.
pub(super) fn seconds_per_operation(key: u128) -> Option<f64> {
    let (entry, tag) = entry_and_tag(key);
    let bits = Some(entry.load(Relaxed)).filter(|&bits| bits >> 32 == tag && bits != 0)?;
    Some(f32::from_bits(bits as u32).into())
}

pub(super) fn record(key: u128, seconds_per_operation: f64) {
    // Callers read the entry for every task, and each store evicts it from their caches.
    if self::seconds_per_operation(key)
        .is_some_and(|known| (0.5..2.0).contains(&(known / seconds_per_operation)))
    {
        return;
    }
    let (entry, tag) = entry_and_tag(key);
    entry.store(tag << 32 | u64::from((seconds_per_operation as f32).to_bits()), Relaxed);
}
