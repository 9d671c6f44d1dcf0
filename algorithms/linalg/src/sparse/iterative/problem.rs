//! The operands and settings of a checked iterative solve, and its cost.

use clotilla_core::Precision;
use clotilla_core::data::csr::CsrArrays;
use clotilla_device_actors::Operand;

use super::settings::{Method, Settings};

/// It is not generic, so that the solvers are compiled here and not in every crate that submits a solve.
pub(super) struct Problem {
    pub(super) precision: Precision,
    /// A hash of the settings and the precision that determine the OpenCL program.
    pub(super) key: u128,
    pub(super) matrix: CsrArrays,
    pub(super) b: Operand,
    pub(super) guess: Option<Operand>,
    /// Whether `x` stays on the device.
    pub(super) keep: bool,
    pub(super) settings: Settings,
}

impl Problem {
    /// The number of values that one iteration touches.
    pub(super) fn iteration_work(&self) -> f64 {
        let (product, rows) = (self.matrix.metadata.product_work(), self.matrix.metadata.rows as f64);
        match self.settings.method {
            Method::Cg => product + 5.0 * rows,
            Method::BiCgStab => 2.0 * product + 12.0 * rows,
            Method::Gmres => product + (5.0 + 1.5 * self.settings.restart as f64) * rows,
        }
    }

    /// The number of kernels that one iteration launches on an OpenCL device.
    pub(super) fn iteration_launches(&self) -> f64 {
        match self.settings.method {
            Method::Cg => 3.0,
            Method::BiCgStab => 5.0,
            Method::Gmres => 7.0,
        }
    }
}
