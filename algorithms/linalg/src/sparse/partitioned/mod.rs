//! Work on a sparse matrix that is partitioned over devices.
//!
//! It is a series of steps, each of which runs on all parts at once. Between two steps the host adds up a few
//! sums, and passes each part the values of its ghosts. No step overwrites a vector, so any can run again or
//! elsewhere.

mod device;
mod host;
mod job;
mod parts;
mod product;
mod step;

pub(super) use parts::{Outcome, Parts, can_divide};
pub(super) use product::product;
pub(super) use step::Step;
