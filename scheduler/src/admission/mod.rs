//! Admission control: the bounds on the number and bytes of admitted tasks, in all and for each tenant. An
//! actor's mailbox gives no such bound.
//!
//! Any tenant may fill the queue while nobody else wants it. A tenant below its fair share is admitted even
//! then, because the tasks that fill the queue may run for minutes. The queue can so exceed its limits, by at
//! most as much again, and admits nobody above their share until it is back within them.

mod account;
mod ledger;
mod permit;
mod refusal;
mod sole_tenant;
mod state;
mod tenant;

pub(crate) use permit::{Permit, Waiter};
pub(crate) use refusal::Denied;
pub use refusal::{Limit, Refusal};
pub(crate) use state::Admission;
pub(crate) use tenant::Tenant;
