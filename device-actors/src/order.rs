//! A work order: a range of one job's units, given to one device. Every work order ends through
//! [`WorkOrder::complete`].

use std::ops::Range;
use std::sync::Arc;

use crate::{Dependencies, Done, Job, JobError, Product, Recipients};

/// A range of one job's units, for one device to run.
pub struct WorkOrder {
    /// Identifies the work order in [`DeviceEvent::Ended`](crate::DeviceEvent::Ended).
    pub id: u64,
    /// The job to run.
    pub job: Arc<dyn Job>,
    /// The units of the job to run.
    pub range: Range<u64>,
    /// The tasks that get the results.
    pub recipients: Arc<dyn Recipients>,
    /// The most arithmetic operations that one kernel launch should do.
    pub launch_work: f64,
    /// Whether the device measures how much of its time the order takes, which costs some overlap.
    pub is_timed: bool,
    /// Entered while the job's code runs, and closed when the work order ends.
    pub span: ChunkSpan,
    /// How the work order depends on others, and they on it.
    pub dependencies: Dependencies,
}

/// A work order's tracing span. Dropping it records how the order ended, in the span's field `outcome`.
pub struct ChunkSpan {
    pub(crate) span: tracing::Span,
    outcome: &'static str,
}

impl From<tracing::Span> for ChunkSpan {
    fn from(span: tracing::Span) -> Self {
        // A work order that is never completed was on a device that failed or stopped.
        Self { span, outcome: "abandoned" }
    }
}

impl Drop for ChunkSpan {
    fn drop(&mut self) {
        self.span.record("outcome", self.outcome);
    }
}

/// How a work order ended.
pub enum OrderOutcome {
    /// The results were delivered.
    Done {
        /// The arithmetic operations that the run took.
        work: f64,
        /// Jobs whose results will stand in for this run's, each with the index of its recipient.
        follow_ups: Vec<(usize, Arc<dyn Job>)>,
    },
    /// Every recipient was cancelled, or another run of the same units has won.
    Cancelled,
    /// The job failed, and the device still works.
    Failed(JobError),
}

impl WorkOrder {
    /// Delivers the products of a run, whose `result` is `None` if it was cancelled. Returns `None` if the
    /// router has already taken the work order back.
    pub(crate) fn complete(self, result: Option<Result<Done, JobError>>) -> Option<OrderOutcome> {
        let Self { recipients, mut span, job, .. } = self;
        if !recipients.claim() {
            return None;
        }
        let result = match result {
            Some(Ok(done)) if done.products.len() != recipients.count() => {
                Some(Err(JobError::Refused("the job gave the wrong number of results".into())))
            }
            result => result,
        };
        let has_lost =
            if matches!(result, Some(Ok(_))) { !recipients.try_win() } else { recipients.has_lost() };
        span.outcome = match &result {
            _ if has_lost => "superseded",
            None => "cancelled",
            Some(Err(_)) => "failed",
            Some(Ok(done)) if matches!(done.products[..], [Product::FollowUp(_) | Product::FollowUps(_)]) => {
                "continued"
            }
            Some(Ok(_)) => "delivered",
        };
        // Dropped before any delivery wakes the caller, so that it finds the operands free and the span
        // closed.
        drop((span, job));
        Some(match result.filter(|_| !has_lost) {
            None => OrderOutcome::Cancelled,
            Some(Err(error)) => OrderOutcome::Failed(error),
            Some(Ok(Done { products, work })) => {
                let mut follow_ups = Vec::new();
                for (index, product) in products.into_iter().enumerate() {
                    match product {
                        Product::Part(part) => recipients.deliver(index, part),
                        Product::FollowUp(job) => follow_ups.push((index, job)),
                        Product::FollowUps(jobs) => {
                            follow_ups.extend(jobs.into_iter().map(|job| (index, job)))
                        }
                    }
                }
                OrderOutcome::Done { work, follow_ups }
            }
        })
    }
}
