//! What a sweep gives back.

mod block;
mod chunk;
mod draw_sums;
mod ensemble;
mod firing;
mod indices;
mod member;
mod members;
mod moments;
mod packed;
mod point;
mod quantity;
mod sketch;
mod statistics;
mod totals;

pub(crate) use block::{ResultBlock, widen};
pub use chunk::{Chunk, Values};
pub(crate) use draw_sums::DrawSums;
pub use ensemble::Ensemble;
pub use firing::Firing;
pub(crate) use indices::Indices;
pub use indices::SobolIndex;
pub use member::{Member, Occurrences};
pub use members::Members;
pub(crate) use moments::Moments;
pub use point::Point;
pub use quantity::{Extreme, Histogram, Quantity};
pub(crate) use sketch::{Entry, Sketch};
pub use statistics::Statistics;
pub(crate) use totals::Totals;
