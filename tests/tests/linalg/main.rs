//! Dense linear algebra, checked against plain loops.

mod batches;
mod conversions;
mod direct;
mod eigen;
mod factorising;
mod gemm;
mod gemv;
mod hard;
mod qr;
mod scaling;
mod support;
mod truncated_svd;
mod vectors;
