//! How a device delivers a work order's results to the tasks that wait for them, without passing through
//! the router.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use clotilla_device_actors::{Part, Recipients};
use clotilla_policies::TaskId;
use smallvec::SmallVec;

use crate::completion::{Completion, Delivery};

/// The tasks that wait for one work order's results. The router and the device share this.
pub(crate) struct OrderRecipients {
    pub(crate) tasks: SmallVec<[TaskRecipient; 1]>,
    /// Set by whichever comes first: the device ending the work order, or the router taking it back.
    claimed: AtomicBool,
}

/// One task's part in a work order.
pub(crate) struct TaskRecipient {
    /// The planner's id of the task. For a follow-up job, it differs from the completion's id.
    pub(crate) task: TaskId,
    pub(crate) completion: Arc<Completion>,
    pub(crate) origin: ChunkOrigin,
}

/// The units that a result stands for, and where and when they were first run. A follow-up job inherits
/// these.
#[derive(Clone)]
pub(crate) struct ChunkOrigin {
    pub(crate) range: Range<u64>,
    pub(crate) device: usize,
    pub(crate) started: Instant,
}

impl FromIterator<TaskRecipient> for OrderRecipients {
    fn from_iter<I: IntoIterator<Item = TaskRecipient>>(recipients: I) -> Self {
        Self { tasks: recipients.into_iter().collect(), claimed: AtomicBool::new(false) }
    }
}

impl Recipients for OrderRecipients {
    fn count(&self) -> usize {
        self.tasks.len()
    }

    fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::AcqRel)
    }

    fn deliver(&self, recipient: usize, part: Part) {
        let ChunkOrigin { range, device, started } = self.tasks[recipient].origin.clone();
        self.tasks[recipient].completion.deliver(Delivery { range, device, started, part });
    }

    fn are_cancelled(&self) -> bool {
        self.tasks.iter().all(|recipient| recipient.completion.has_ended())
    }
}
