//! QR, least squares, eigenvalues and singular values of dense matrices.

mod eigen_task;
mod householder;
mod job;
mod least_squares;
mod qr_task;
mod scaled;
mod spectral;
mod truncated;

pub use eigen_task::{Eigenvalues, SingularValues, Svd, SymmetricEigen, SymmetricEigenvalues};
pub use householder::Pivoting;
pub use least_squares::LeastSquaresReport;
pub use qr_task::{LeastSquares, LeastSquaresMany, PivotedQr, Qr};
pub use truncated::{SvdConvergence, TruncatedSvd};
