//! Eigenvalues and singular values of dense matrices. Those of sparse matrices are in `clotilla::sparse`.
//!
//! [`TruncatedSvd`] runs on every device. The other tasks run faer's algorithms on the host device.
//!
//! ```
//! use clotilla::eigen::SymmetricEigen;
//! use clotilla::{Matrix, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! let a = Matrix::from_row_major(2, 2, [2.0_f64, 1.0, 1.0, 2.0])?;
//! let (values, vectors) = scheduler.submit(SymmetricEigen::new(a)).await?;
//! assert!((values[1] - 3.0).abs() < 1e-14 && vectors.columns() == 2);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

pub use clotilla_linalg::decompose::{
    Eigenvalues, SingularValues, Svd, SvdConvergence, SymmetricEigen, SymmetricEigenvalues, TruncatedSvd,
};
