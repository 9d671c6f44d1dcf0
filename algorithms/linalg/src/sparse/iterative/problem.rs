//! The operands and settings of a checked iterative solve, and its cost.

use std::sync::Arc;

use clotilla_core::data::Dimensions;
use clotilla_core::data::csr::CsrArrays;
use clotilla_core::{Precision, Real};
use clotilla_device_actors::Operand;

use super::settings::{Method, Settings};
use crate::sparse::error::RunError;
use crate::sparse::precondition::{self, Inverse, Preconditioner};
use crate::sparse::site::Site;

/// It is not generic, so that the solvers are compiled here and not in every crate that submits a solve.
pub(super) struct Problem {
    pub(super) precision: Precision,
    /// A hash of the settings and the precision that determine the OpenCL program.
    pub(super) key: u128,
    pub(super) matrix: CsrArrays,
    /// The right sides, as columns.
    pub(super) b: Operand,
    /// The dimensions of `b` and of the result.
    pub(super) sides: Dimensions,
    pub(super) guess: Option<(Operand, Dimensions)>,
    /// The preconditioner, if the task was given one that is built already.
    pub(super) inverse: Option<Arc<Inverse>>,
    /// Whether `x` stays on the device.
    pub(super) keep: bool,
    pub(super) settings: Settings,
}

/// A preconditioner with steps of its own, as one run of a solve uses it.
pub(super) struct Preconditioning {
    pub(super) inverse: Arc<Inverse>,
    /// Whether it is for the user's matrix while cycles solve with divided rows. A vector must then be multiplied
    /// by the row maxima and the preconditioner's scale first.
    pub(super) undoes_division: bool,
}

impl Problem {
    /// A resident Jacobi preconditioner, unless cycles must multiply by more than that.
    pub(super) fn given_jacobi(&self) -> Option<&Operand> {
        self.inverse.as_ref()?.jacobi().filter(|_| !self.settings.divides_rows())
    }

    /// Whether the methods' own passes multiply by the inverse of a diagonal.
    pub(super) fn fuses_jacobi(&self) -> bool {
        self.settings.preconditioner == Preconditioner::Jacobi && !self.has_steps()
    }

    /// Whether the solve has a [`Preconditioning`].
    pub(super) fn has_steps(&self) -> bool {
        self.settings.has_steps() || (self.inverse.is_some() && self.given_jacobi().is_none())
    }

    /// The preconditioner's steps, which are built unless they were given.
    pub(super) async fn preconditioning<T: Real>(
        &self,
        site: &impl Site,
    ) -> Result<Option<Preconditioning>, RunError> {
        let (kind, divides_rows) = (self.settings.preconditioner, self.settings.divides_rows());
        if !self.has_steps() {
            return Ok(None);
        } else if let Some(inverse) = &self.inverse {
            return Ok(Some(Preconditioning { inverse: inverse.clone(), undoes_division: divides_rows }));
        }
        // The other kinds need the symmetry that dividing the rows would spoil.
        let is_divided = divides_rows && kind == Preconditioner::Ilu0;
        let inverse = Arc::new(precondition::build::<T>(kind, &self.matrix, is_divided, site).await?);
        Ok(Some(Preconditioning { inverse, undoes_division: divides_rows && !is_divided }))
    }

    /// The work and the launches of one application of the preconditioner's steps, or a guess at them.
    fn preconditioner_cost(&self) -> [f64; 2] {
        let (product, rows) = (self.matrix.metadata.product_work(), self.matrix.metadata.rows as f64);
        match (&self.inverse, self.settings.preconditioner) {
            _ if !self.has_steps() => [0.0; 2],
            (Some(inverse), _) => [inverse.work(), inverse.launches()],
            (None, Preconditioner::Amg) => [8.0 * product, 30.0],
            (None, _) => [2.0 * product, 4.0 * rows.sqrt()],
        }
    }

    /// The number of values that one iteration touches.
    pub(super) fn iteration_work(&self) -> f64 {
        let rows = self.matrix.metadata.rows as f64;
        let product = self.matrix.metadata.product_work() + self.preconditioner_cost()[0];
        match self.settings.method {
            Method::Cg => product + 5.0 * rows,
            Method::BiCgStab => 2.0 * product + 12.0 * rows,
            Method::Gmres => product + (5.0 + 1.5 * self.settings.restart as f64) * rows,
        }
    }

    /// The number of kernels that one iteration launches on an OpenCL device.
    pub(super) fn iteration_launches(&self) -> f64 {
        let [_, preconditioner] = self.preconditioner_cost();
        match self.settings.method {
            Method::Cg => 3.0 + preconditioner,
            Method::BiCgStab => 5.0 + 2.0 * preconditioner,
            Method::Gmres => 7.0 + preconditioner,
        }
    }
}

/// The first position and the stride of a column's values in a matrix of these dimensions.
pub(super) fn column_positions(dimensions: Dimensions, column: usize) -> [usize; 2] {
    let [row_stride, column_stride] = dimensions.strides();
    [column * column_stride, row_stride]
}
