//! An order, and the one way in which it ends.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use crate::error::panic_message;
use crate::{Done, Job, JobError, Part, Product};

/// Whoever waits for an order's results: one recipient for each product.
pub trait Recipients: Send + Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// Takes the right to settle the order, and returns whether this call was the first.
    ///
    /// A worker that was given up for dead may wake and finish an order that has since been run
    /// elsewhere. It claims before it delivers, and the router claims before it retries.
    fn claim(&self) -> bool;

    /// Takes one's result. Called on a device's thread, so it must not block.
    fn deliver(&self, recipient: usize, part: Part);

    /// Whether none of them wants results any longer.
    fn are_cancelled(&self) -> bool;
}

/// Some units of a job, for one device.
pub struct Order {
    /// Comes back in [`Event::Ended`](crate::Event::Ended).
    pub id: u64,
    /// What to run.
    pub job: Arc<dyn Job>,
    /// Which units.
    pub range: Range<u64>,
    /// Where its results go.
    pub recipients: Arc<dyn Recipients>,
    /// The most operations that one launch should do.
    pub launch_work: f64,
    /// Entered while the job's code runs, and closed when the order ends.
    pub span: tracing::Span,
}

/// How an order ended.
pub enum Ending {
    /// Its results were delivered.
    Done {
        /// The operations that it took.
        work: f64,
        /// Jobs that stand in for results, each with the index of its recipient.
        follow_ups: Vec<(usize, Arc<dyn Job>)>,
    },
    /// Nobody wanted it any more.
    Cancelled,
    /// It failed, and the device is sound.
    Failed(JobError),
}

impl Order {
    /// Delivers what the run made. Returns nothing if the router has taken the order back.
    pub(crate) fn settle(self, result: Option<Result<Done, JobError>>) -> Option<Ending> {
        let Self { recipients, span, job, .. } = self;
        // Before the caller wakes, so that it finds the operands free and the span closed.
        drop((span, job));
        if !recipients.claim() {
            return None;
        }
        Some(match result {
            None => Ending::Cancelled,
            Some(Err(error)) => Ending::Failed(error),
            Some(Ok(done)) if done.products.len() != recipients.count() => {
                Ending::Failed(JobError::Refused("the job gave the wrong number of results".into()))
            }
            Some(Ok(Done { products, work })) => {
                let mut follow_ups = Vec::new();
                for (index, product) in products.into_iter().enumerate() {
                    match product {
                        Product::Part(part) => recipients.deliver(index, part),
                        Product::FollowUp(job) => follow_ups.push((index, job)),
                    }
                }
                Ending::Done { work, follow_ups }
            }
        })
    }
}

/// Makes and runs a job's future. A panic in either is the job's fault, not the device's.
pub(crate) async fn contain<T, F>(start: impl FnOnce() -> F) -> Result<T, JobError>
where
    F: Future<Output = Result<T, JobError>>,
{
    // The job's state is dropped with its future, so nothing half-changed is seen again.
    let outcome = AssertUnwindSafe(async move { start().await }).catch_unwind().await;
    outcome.unwrap_or_else(|payload| Err(JobError::Panic(panic_message(&*payload))))
}
