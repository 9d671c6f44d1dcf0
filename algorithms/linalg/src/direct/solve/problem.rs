//! The operands of a checked solve with factors.

use clotilla_core::Precision;
use clotilla_core::data::Dimensions;
use clotilla_device_actors::Operand;

use crate::direct::factorisation::Factorisation;
use crate::direct::triangle::Triangle;

pub(super) struct SolveProblem {
    pub(super) precision: Precision,
    pub(super) factors: Factorisation,
    /// The right sides, one in each column.
    pub(super) b: Operand,
    /// The dimensions of `b`, which are also those of the solutions.
    pub(super) dimensions: Dimensions,
    /// Whether the solutions stay on the device.
    pub(super) keep: bool,
}

impl SolveProblem {
    /// The dimensions under which the stored factors read as the matrix that `triangle` is part of.
    pub(super) fn dimensions_for(&self, triangle: Triangle) -> Dimensions {
        if triangle.transposed { self.factors.dimensions.transposed() } else { self.factors.dimensions }
    }
}
