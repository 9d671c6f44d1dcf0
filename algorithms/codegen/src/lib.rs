//! Implementation detail of `clotilla`: expressions, the statement language and its back ends.
#![forbid(unsafe_code)]

pub mod expr;
mod float;
pub mod ir;

pub use float::Float;
