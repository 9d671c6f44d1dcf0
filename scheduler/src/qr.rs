//! QR factorisations, and least squares for a dense matrix of any shape and rank. They run on the host device.
//!
//! ```
//! use clotilla::qr::LeastSquares;
//! use clotilla::{Matrix, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! // The line through (0, 0), (1, 2) and (2, 1) that fits best is 0.5 + 0.5·t.
//! let a = Matrix::from_row_major(3, 2, [1.0_f64, 0.0, 1.0, 1.0, 1.0, 2.0])?;
//! let (x, report) = scheduler.submit(LeastSquares::new(a, [0.0, 2.0, 1.0])).await?;
//! assert!(report.rank() == 2 && x.iter().all(|x| (x - 0.5).abs() < 1e-14));
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

pub use clotilla_linalg::decompose::{
    LeastSquares, LeastSquaresMany, LeastSquaresReport, PivotedQr, Pivoting, Qr,
};
