//! What a sweep gives back.

mod chunk;
mod ensemble;
mod member;
mod members;
mod moments;
mod solved;
mod statistics;
mod status;

pub use chunk::{Chunk, Values};
pub use ensemble::Ensemble;
pub use member::{Member, Occurrences};
pub use members::Members;
pub(super) use moments::Moments;
pub(super) use solved::{Geometry, Solved, failures};
pub use statistics::{Extreme, Histogram, Quantity, Statistics};
pub use status::Status;
pub(super) use status::{Outcome, RUNNING};
