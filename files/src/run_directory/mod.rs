//! Run directories: a sweep's results as Parquet parts, which survive a crash.
//!
//! Processes share one with no lock. The manifest fixes the parts, every file appears by a rename,
//! and so the worst that two processes can do is to solve a part twice.

mod directory;
mod manifest;
mod partition;
mod shard;
mod solve;
mod span;
mod status;
mod store;
mod summary;

pub use directory::RunDirectory;
pub use shard::{ParseShardError, Shard};
pub use solve::Solve;
pub use status::RunStatus;
pub(crate) use store::{PartState, PartStore};
pub use summary::{Progress, RunSummary};
