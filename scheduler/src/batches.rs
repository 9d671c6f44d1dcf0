//! Factorisations, solves, inverses and determinants of many small matrices, as one task.
//!
//! Each task takes a [`Batch`](crate::Batch) of square matrices and runs on every device. Each matrix gets a
//! status of its own, so one that is singular spoils no other: its results are NaN, and the task succeeds.
//!
//! ```
//! use clotilla::batches::{MatrixStatus, SolveBatch};
//! use clotilla::{Batch, Layout, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! let a = Batch::new(2, 2, 2, Layout::RowMajor, [0.0, 2.0, 1.0, 0.0, 1.0, 2.0, 2.0, 4.0])?;
//! let b = Batch::new(2, 2, 1, Layout::RowMajor, [4.0, 3.0, 1.0, 1.0])?;
//! let (x, statuses) = scheduler.submit(SolveBatch::new(a, b)).await?;
//! assert_eq!(x[..2], [3.0, 2.0]);
//! assert_eq!(Vec::from_iter(statuses.failures()), [(1, MatrixStatus::Singular)]);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

pub use clotilla_linalg::batches::{
    BatchFactors, CholeskyBatch, DeterminantBatch, InverseBatch, LuBatch, MatrixStatus, SolveBatch, Statuses,
};
