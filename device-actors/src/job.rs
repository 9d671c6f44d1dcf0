//! The contract between an algorithm and a device.
//!
//! A job is a range of units, such as the members of a sweep or the rows of a product. A chunk is a
//! subrange that one device takes, and a run is one chunk's execution.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use crate::opencl::Session;
use crate::{Capabilities, Host, JobError, Operand, Part};

/// What the scheduler knows about a job, whichever device runs it.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The task name that routing rules match, such as `gemv`.
    pub name: &'static str,
    /// The size that routing rules match, in elements or members.
    pub size: u64,
    /// Equal for jobs that run the same code, and so share builds and measured costs.
    pub key: u128,
    /// Equal for single-unit jobs that [`Job::merge`] can join into one.
    pub merge_key: Option<u64>,
    /// How many units the job can be split into. A job of zero units is done without running.
    pub units: u64,
    /// An estimate of the arithmetic operations in one unit.
    pub work_per_unit: f64,
    /// Bytes of the operands that the job holds.
    pub input_bytes: u64,
    /// Bytes of one unit's result.
    pub output_bytes_per_unit: u64,
}

/// How a job would run on one device: the chunk sizes that suit it there, and what it would cost.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Chunks are best a multiple of this many units.
    pub granularity: u64,
    /// A chunk of fewer units leaves part of the device idle, and takes no less time.
    pub min_saturating_units: u64,
    /// The units in the smallest chunk that runs at full speed.
    pub min_efficient_units: u64,
    /// The most units in one chunk.
    pub max_units: u64,
    /// The speed of the job's code on this device, as a factor of [`Capabilities::rate`].
    pub efficiency: f64,
    /// Bytes of device memory that one unit needs.
    pub memory_per_unit: u64,
    /// Bytes that the whole job would transfer between host and device, not counting its [`Job::operands`].
    pub traffic: f64,
    /// Whether [`Job::build`] must run before the first chunk.
    pub needs_build: bool,
    /// Whether the device must be in the context of a queue that the application supplied.
    pub needs_adopted: bool,
    /// Of the devices that are allowed and working, only those with the lowest rank are used. A higher rank
    /// makes this device a fallback.
    pub fallback_rank: u8,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            granularity: 1,
            min_saturating_units: 1,
            min_efficient_units: 1,
            max_units: u64::MAX,
            efficiency: 1.0,
            memory_per_unit: 0,
            traffic: 0.0,
            needs_build: false,
            needs_adopted: false,
            fallback_rank: 0,
        }
    }
}

/// What a run made for one task.
pub enum Product {
    /// The result of the run's units.
    Part(Part),
    /// A single-unit job that is scheduled afresh, and whose result stands for the run's units.
    FollowUp(Arc<dyn Job>),
    /// Any number of single-unit jobs that are scheduled afresh. Of all the jobs that follow from a task's unit,
    /// exactly one must give its result.
    FollowUps(Vec<Arc<dyn Job>>),
}

/// The outcome of a successful run.
pub struct Done {
    /// One product, or for a merged job one for each of the original jobs, in their order.
    pub products: Vec<Product>,
    /// The arithmetic operations that the run really took, from which the scheduler learns device speeds.
    pub work: f64,
}

impl Done {
    /// A run with one result.
    pub fn part(part: impl Any + Send, work: f64) -> Self {
        Self { products: vec![Product::Part(Box::new(part))], work }
    }
}

/// Work that devices can run, a range of units at a time.
///
/// A range may be run again after a fault, so a run has no effect other than its result.
pub trait Job: Any + Send + Sync {
    /// The job's size and cost, whichever device runs it.
    fn profile(&self) -> Profile;

    /// How the job would run on `device`, or why it cannot, as in "it has no f64".
    fn shape(&self, device: &Capabilities) -> Result<Shape, String>;

    /// The operands that the job reads, so that it can be placed near them.
    fn operands(&self) -> Vec<&Operand> {
        Vec::new()
    }

    /// For a job on partitioned data, single-unit jobs that are scheduled in its place. Each stands for one of
    /// its units, and the last for any that are left.
    fn parts(&self) -> &[Arc<dyn Job>] {
        &[]
    }

    /// Whether a run has effects other than its result. It then gets no backup, and must itself refuse units
    /// that it is given again after a fault.
    fn has_side_effects(&self) -> bool {
        false
    }

    /// The code that the job would run on `device`, for people to read.
    fn listing(&self, _device: &Capabilities) -> Option<String> {
        None
    }

    /// Builds the job's kernels, so that no run has to wait for the compiler.
    fn build(self: Arc<Self>, _session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        futures::future::ok(()).boxed_local()
    }

    /// Runs the units in `range` on the host device.
    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>>;

    /// Runs the units in `range` on an OpenCL device.
    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>>;

    /// A job that does the work of this one and then of `others`, which have the same
    /// [`Profile::merge_key`]. A job that has a merge key must implement this.
    fn merge(self: Arc<Self>, _others: Vec<Arc<dyn Job>>) -> Option<Arc<dyn Job>> {
        None
    }
}
