//! Elementary functions without branches or tables, so that they vectorise and keep lanes apart.
//!
//! Each is written once, for any [`Real`]. The OpenCL back end runs it on the statement language's values
//! and prints the result, and the host's interpreter runs it on numbers as one instruction. Exponents and
//! special cases are handled in 32-bit integers, which a GPU computes beside its `f64` arithmetic.
//!
//! The reductions are those of J.-M. Muller, "Elementary Functions" (2016). `docs/accuracy.md` has the errors.

mod arithmetic;
mod coefficients;
mod exponential;
mod format;
mod logarithm;
mod power;
mod trigonometric;

pub(crate) use arithmetic::{Real, Word};
pub(crate) use exponential::{cosh, exp, sinh, tanh};
pub(crate) use logarithm::{log, log2_in_parts, log10};
pub(crate) use power::{exp2_of_product, pow};
pub(crate) use trigonometric::{cos, is_large_angle, sin};
