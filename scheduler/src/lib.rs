//! Every compute device in a machine, as one pool that async code can await.
//!
//! Start a [`Scheduler`], and [`submit`](Scheduler::submit) tasks to it from any thread. It uses
//! each OpenCL device that it finds, and the host's own cores, so it works with no driver at all.
//!
//! ```
//! use clotilla::{Gemv, Matrix, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! let matrix = Matrix::from_row_major(3, 2, vec![1.0; 6])?;
//! assert_eq!(scheduler.submit(Gemv::new(&matrix, [1.0, 2.0])).await?, [3.0; 3]);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```
//!
//! The scheduler has its own threads. Its futures are `Send + 'static`, need no particular
//! executor, and cancel their work when they are dropped.
#![forbid(unsafe_code)]

mod admission;
pub mod arrays;
pub mod batches;
mod builder;
mod completion;
mod configuration;
pub mod custom;
mod data;
mod deferred;
mod discover;
pub mod dosing;
pub mod eigen;
mod error;
pub mod events;
pub mod fit;
mod global;
pub mod graph;
mod inner;
#[cfg(feature = "metrics")]
mod metrics;
mod offers;
pub mod partition;
pub mod placement;
mod planning;
mod prepare;
pub mod qr;
mod recipients;
mod reconfigure;
mod report;
mod reserve;
mod router;
mod runtime;
#[cfg(feature = "sbml")]
pub mod sbml;
mod scheduler;
mod shutdown;
mod snapshot;
pub mod sparse;
mod spin;
mod submit;
mod tasks;
pub mod tenants;
#[cfg(feature = "tower")]
pub mod tower;

pub use builder::SchedulerBuilder;
pub use clotilla_arrays::Elementwise;
pub use clotilla_arrays::kernel::{Kernel, KernelCall, KernelOutputs, KernelTask, ThenOutput};
pub use clotilla_core::data::csr::{CsrMatrix, CsrOperand};
pub use clotilla_core::data::{
    AdoptedQueue, Download, Element, Export, IntoStorable, Keep, Layout, Matrix, MatrixOperand, Resident,
    SharedBuffer, Storable, Upload, Vector, VectorOperand,
};
pub use clotilla_core::{Precision, Real, StreamTask, Task};
pub use clotilla_device_actors::{DeviceInfo, DeviceKind, DeviceProblem};
pub use clotilla_ensembles::{
    AnySweep, Axis, Chunk, Column, ColumnKind, Distribution, Ensemble, Extreme, Histogram, Member, Members,
    Method, Occurrences, Quantity, Reduction, Rescue, Sample, Sampling, Schema, Statistics, Status, Sweep,
    Values,
};
pub use clotilla_input::{InputError, InputErrorKind, Location};
pub use clotilla_linalg::{
    Axpy, Batch, Cholesky, DirectSolve, DirectSolveMany, Dot, Factors, Gemm, GemmBatch, Gemv, IterativeSolve,
    Lu, Max, Min, Norm, Preconditioner, Scale, Solution, Spmv, StopReason, Sum, Triangular,
};
pub use clotilla_models::{Direction, Event, Formula, Model, ModelBuilder};
pub use clotilla_policies::Priority;
pub use clotilla_policies::config::{Config, MemoryLimit, Policy, Rule};
pub use error::{Error, TrySubmitError};
pub use report::{DeviceShare, Report};
pub use scheduler::Scheduler;
pub use shutdown::Shutdown;
pub use snapshot::{DeviceSnapshot, Health, Snapshot};
pub use submit::{Chunks, Submit, WithReport};

/// The settings of a sweep that has noise.
pub mod chance {
    pub use clotilla_ensembles::Calculus;
}

/// The parts of a sweep's [`Statistics`].
pub mod statistics {
    pub use clotilla_ensembles::{Point, SobolIndex};
}

/// The [`Elementwise`] tasks whose output is a matrix, several results or one number.
pub mod elementwise {
    pub use clotilla_arrays::{Map, MapOutput};
}

/// Test tasks, slow devices, injected faults and kernels' sources. Outside the compatibility promise.
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing {
    pub use clotilla_core::testing::{Probe, SlowToPlan};
    pub use clotilla_device_actors::Backend;
    pub use clotilla_device_actors::testing::{Fault, Faults};
    pub use clotilla_ensembles::{indices_source, quantiles_source, statistics_source};
}
