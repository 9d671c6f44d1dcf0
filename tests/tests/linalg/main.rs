//! Linear algebra, against plain loops.

mod dense;
mod direct;
mod gemm;
mod gemv;
mod vectors;
