//! What a sweep gives back.

mod block;
mod chunk;
mod ensemble;
mod member;
mod members;
mod moments;
mod quantity;
mod statistics;

pub(crate) use block::ResultBlock;
pub use chunk::{Chunk, Values};
pub use ensemble::Ensemble;
pub use member::{Member, Occurrences};
pub use members::Members;
pub(crate) use moments::Moments;
pub use quantity::{Extreme, Histogram, Quantity};
pub use statistics::Statistics;
