//! Linear algebra, against plain loops.

mod conversions;
mod dense;
mod direct;
mod gemm;
mod gemv;
mod vectors;
