//! The contract between an algorithm and a device.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use crate::opencl::Session;
use crate::{Capabilities, Host, JobError, Operand};

/// The result of some units. Only the task that made the job knows its type.
pub type Part = Box<dyn Any + Send>;

/// What the scheduler knows about a job, whatever the device.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The name that rules use.
    pub name: &'static str,
    /// The size that rules use, in elements or members.
    pub size: u64,
    /// Equal for jobs that run the same code.
    pub key: u128,
    /// Equal for jobs of one unit that [`Job::merge`] can join.
    pub merge_key: Option<u64>,
    /// How many parts it can be split into. With none, it is done without running.
    pub units: u64,
    /// A guess at the arithmetic operations in a unit.
    pub work_per_unit: f64,
    /// Bytes of the operands that it holds.
    pub input_bytes: u64,
    /// Bytes of a unit's result.
    pub output_bytes_per_unit: u64,
}

/// How a job would run on one device.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Chunks are best a multiple of this many units.
    pub granularity: u64,
    /// Fewer units than this leave part of the device idle, and take no less time.
    pub min_saturating_units: u64,
    /// The smallest chunk that runs at full speed.
    pub min_efficient_units: u64,
    /// The largest chunk.
    pub max_units: u64,
    /// The speed of this code, as a factor of [`Capabilities::rate`].
    pub efficiency: f64,
    /// Bytes of device memory that a unit needs.
    pub memory_per_unit: u64,
    /// Bytes that the whole job would move between host and device, beside its [`Job::operands`].
    pub traffic: f64,
    /// Whether [`Job::build`] must run before the first chunk.
    pub needs_build: bool,
    /// Whether the device must be on the application's own queue.
    pub needs_adopted: bool,
    /// Of the devices that are allowed and working, only those where this is lowest are used.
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

/// What a run made.
pub enum Product {
    /// The result of its units.
    Part(Part),
    /// A job of one unit, to be placed afresh, whose result stands for these units.
    FollowUp(Arc<dyn Job>),
}

/// A finished run.
pub struct Done {
    /// One product, or one for each job that was merged, in their order.
    pub products: Vec<Product>,
    /// The arithmetic operations that it really took.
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
    /// What the scheduler needs to know.
    fn profile(&self) -> Profile;

    /// How it would run on `device`, or why it cannot, as in "it has no f64".
    fn shape(&self, device: &Capabilities) -> Result<Shape, String>;

    /// What it reads, so that it can be placed near that.
    fn operands(&self) -> Vec<&Operand> {
        Vec::new()
    }

    /// The code that it would run on `device`, for people to read.
    fn listing(&self, _device: &Capabilities) -> Option<String> {
        None
    }

    /// Builds its kernels, so that no run has to wait for the compiler.
    fn build(self: Arc<Self>, _session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        futures::future::ok(()).boxed_local()
    }

    /// Runs `range` on the host device.
    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>>;

    /// Runs `range` on an OpenCL device.
    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>>;

    /// One job that does this one and then `others`, which have its [`Profile::merge_key`].
    /// A job that gives such a key must implement this.
    fn merge(self: Arc<Self>, _others: Vec<Arc<dyn Job>>) -> Option<Arc<dyn Job>> {
        None
    }
}
