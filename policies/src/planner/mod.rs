//! The planner holds the state of all waiting and running work. It is told what happened, and asked what to
//! do next.

mod builds;
mod candidates;
mod decision;
mod dispatch;
mod events;
mod history;
mod load;
mod progress;
mod queue;
mod state;
mod tasks;
#[cfg(test)]
mod tests;

pub use decision::{Decision, Failure, OrderId, Outcome, WorkOrder};
pub use state::Planner;
