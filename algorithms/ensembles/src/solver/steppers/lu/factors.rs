//! What both ways of factorising share.

use clotilla_codegen::ir::{Array, Value};

/// A pivot below this share of the shift is bad, since it would magnify rounding errors.
pub(super) const MIN_PIVOT_OVER_SHIFT: f64 = 1.0 / 1024.0;
/// A pivot is bad if no more than this many roundings are left of the entry that it came from.
pub(super) const MIN_PIVOT_IN_ROUNDINGS: f64 = 32.0;

/// The factors of one matrix, inside a program.
pub(crate) trait Factors<'b> {
    /// Whether every pivot is good.
    fn is_reliable(&self) -> Value<'b>;

    /// Replaces a vector, which is a right side, with its solution.
    fn solve(&self, x: &Array<'b>);
}
