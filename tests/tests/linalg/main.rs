//! Dense linear algebra, checked against plain loops.

mod conversions;
mod direct;
mod gemm;
mod gemv;
mod scaling;
mod support;
mod vectors;
