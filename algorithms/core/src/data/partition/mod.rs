//! Vectors and matrices, dense or sparse, whose parts lie on several devices, and the jobs that run on each part there.
//!
//! A task that knows nothing of partitions still works: the parts are then gathered on one device.

mod combined;
mod job;
mod ranges;
mod rounds;
mod sparse;
mod upload;

pub use combined::keep_combined;
pub use job::Partition;
pub use ranges::{Part, slice};
pub use rounds::{Rounds, in_rounds};
pub use upload::{Distribute, Partitionable, distribute};
