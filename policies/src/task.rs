//! What a policy knows about a task, and about how each device would run it.

use smallvec::SmallVec;

/// Identifies a task while the planner holds it.
pub type TaskId = u64;

/// Identifies a tenant, whose tasks share one weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantId(pub u64);

/// All that decides a task's place in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// The task's tenant.
    pub tenant: TenantId,
    /// The task's priority.
    pub priority: Priority,
    /// The task's id, which orders it among those of its tenant and priority.
    pub task: TaskId,
}

/// How soon a task should run.
///
/// While several priorities of one tenant have work waiting, each gets 16 times the device time of the one
/// below it, so none starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Background work.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Goes ahead of waiting work.
    High,
}

impl std::fmt::Display for Priority {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        })
    }
}

/// A task as the planner sees it: a range of units, of which a device takes a chunk at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// The task name that routing rules match, such as `gemv`.
    pub name: &'static str,
    /// The size that routing rules match, in elements or members.
    pub size: u64,
    /// Equal for tasks that run the same code, and so share builds and measurements.
    pub key: u128,
    /// Equal for indivisible tasks that can be merged and run as one.
    pub merge_key: Option<u64>,
    /// How many units the task can be split into: at least 1.
    pub units: u64,
    /// An estimate of the arithmetic operations in one unit.
    pub work_per_unit: f64,
    /// How soon the task should run.
    pub priority: Priority,
    /// The tenant that is charged for the task's device time.
    pub tenant: TenantId,
    /// Whether a chunk may run on two devices at once, because a run has no effect other than its result.
    pub repeatable: bool,
    /// For a stream, how many units may be handed out beyond those that its reader has taken.
    pub window: Option<u64>,
    /// For each device, how it would run the task. `None` if it cannot, or the task is pinned elsewhere.
    pub offers: SmallVec<[Option<Offer>; 3]>,
}

impl Task {
    /// The place in a queue of this task, which has this `id`.
    pub fn ticket(&self, id: TaskId) -> Ticket {
        Ticket { tenant: self.tenant, priority: self.priority, task: id }
    }
}

/// How one device would run one task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    /// Chunks are best a multiple of this many units.
    pub granularity: u64,
    /// A chunk of fewer units leaves part of the device idle, and takes no less time.
    pub min_saturating_units: u64,
    /// The units in the smallest chunk that runs at full speed.
    pub min_efficient_units: u64,
    /// The most units in one chunk.
    pub max_units: u64,
    /// The device's speed on this code, as a factor of [`Device::rate`](crate::Device::rate).
    pub efficiency: f64,
    /// Bytes that the whole task would move to and from this device.
    pub traffic: f64,
    /// Bytes of the task's operands that are on this device already.
    pub resident: u64,
    /// Whether code must be built before the first chunk.
    pub needs_build: bool,
    /// Of the devices that are allowed and working, only those with the lowest rank are used. A higher rank
    /// makes this device a fallback.
    pub fallback_rank: u8,
}

impl Default for Offer {
    fn default() -> Self {
        Self {
            granularity: 1,
            min_saturating_units: 1,
            min_efficient_units: 1,
            max_units: u64::MAX,
            efficiency: 1.0,
            traffic: 0.0,
            resident: 0,
            needs_build: false,
            fallback_rank: 0,
        }
    }
}
