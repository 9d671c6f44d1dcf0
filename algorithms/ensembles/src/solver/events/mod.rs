//! Triggers, and what any event does when it fires. A few events with `when` are found by the observers
//! instead.
//!
//! - `causes` sorts the events by how they are found.
//! - `conditions` takes a trigger apart into comparisons, called *relations*, and the logic that joins them.
//! - `equalities` lets the other triggers see an equality in time.
//! - `plan` is all that the code depends on. `shapes`, `values` and `lists` hold it as a few pieces of code
//!   and tables.
//! - `curve` follows one relation along a step, and `search` finds the first relation that becomes true.
//! - `instant` does all that happens at one time: each event's `set`, and the cascade that follows.
//! - `queue` holds the firings that wait for a delay or for their priority, as `queue_plan` says.
//! - `tally` counts the firings, and `log` records them.
//!
//! A few events are unrolled. With more, each member looks up its own event's operands in tables, so members
//! whose events differ still share instructions.

mod causes;
mod conditions;
mod curve;
mod equalities;
mod instant;
mod lists;
mod log;
mod member;
mod plan;
mod queue;
mod queue_plan;
mod relation;
mod search;
mod shapes;
mod tally;
mod values;

pub(super) use causes::Causes;
pub(super) use instant::{Hooks, Marks, Timing};
pub(super) use lists::Lists;
pub(super) use member::MemberEvents;
pub(super) use plan::EventPlan;
pub(super) use search::Search;
pub(super) use shapes::{Shape, Shapes, plain};
