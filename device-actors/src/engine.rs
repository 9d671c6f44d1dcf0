//! The interface between a device's actor and the threads that do its work, on the host or through OpenCL.

use std::sync::Arc;

use futures::channel::oneshot;

use crate::resident::FetchReply;
use crate::{Data, Job, WorkOrder};

/// Tells the opener of a device that the device's threads work, or why they do not.
pub(crate) type StartReply = oneshot::Sender<Result<(), String>>;

/// The threads of a running device, as its actor sees them. No method blocks, and dropping the engine tells
/// the threads to end.
pub(crate) trait Engine {
    /// Takes all of `orders`.
    fn run(&self, orders: &mut Vec<WorkOrder>);
    fn build(&self, job: Arc<dyn Job>, span: tracing::Span);
    /// Downloads a host copy of `data`. The host's own data always has one, so the host is never asked.
    fn fetch(&self, _data: Data, _reply: FetchReply) {}
    /// Looks for cancelled work orders now, instead of at their next event.
    fn check_cancellations(&self) {}
}
