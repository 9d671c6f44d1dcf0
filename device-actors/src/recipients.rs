//! Where a device delivers the results of a work order, which is a range of units of one job.

use std::any::Any;
use std::sync::Arc;

/// The result of a range of a job's units. Only the task that made the job knows its type.
pub type Part = Box<dyn Any + Send>;

/// A quota that resident data counts against for as long as it exists.
pub trait ResidentQuota: Send + Sync {
    /// Gives back the bytes of data that has been freed.
    fn release(&self, bytes: u64);
}

/// The tasks that wait for a work order's results: one recipient for each product of the job.
pub trait Recipients: Send + Sync {
    /// The number of recipients.
    fn count(&self) -> usize;

    /// Takes the exclusive right to end the work order, and returns whether this call was the first.
    ///
    /// A worker that was abandoned as stuck may wake and finish a work order that has since been run
    /// elsewhere. The worker claims before it delivers, and the router claims before it retries, so only
    /// one of them goes ahead and no result is delivered twice.
    fn claim(&self) -> bool;

    /// Makes this the run whose results count, unless another run of the same units is already. Returns
    /// whether it is.
    fn try_win(&self) -> bool;

    /// Whether the results of another run of the same units count instead.
    fn has_lost(&self) -> bool;

    /// Hands a result of a run that has won to the recipient with this index. Called on a device's thread, so
    /// it must not block.
    fn deliver(&self, recipient: usize, part: Part);

    /// Whether the run has lost or every recipient has been cancelled, so that the work can stop.
    fn are_cancelled(&self) -> bool;

    /// Counts a result of this many bytes that stays resident, and returns the quota that it counts against.
    /// If there is no room for it, the recipients fail and this gives `None`.
    fn charge_resident(&self, bytes: u64) -> Option<Arc<dyn ResidentQuota>>;
}
