//! The method, the preconditioner and the stopping rule of an iterative solve.

use crate::sparse::precondition::Preconditioner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Cg,
    BiCgStab,
    Gmres,
}

impl Method {
    /// The task's name in a policy's rules.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cg => "cg",
            Self::BiCgStab => "bicgstab",
            Self::Gmres => "gmres",
        }
    }
}

/// The settings of a solve, once they are checked and the defaults are chosen.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) method: Method,
    pub(super) preconditioner: Preconditioner,
    pub(super) rtol: f64,
    pub(super) atol: f64,
    /// Whether the tolerances apply to the scaled residual, whose rows are divided by the matrix's row
    /// maxima.
    pub(super) stops_on_scaled: bool,
    pub(super) max_iterations: u64,
    /// The number of iterations in a cycle of GMRES.
    pub(super) restart: usize,
    /// The power of two by which cycles multiply their matrix, to bring its largest entry near 1.
    pub(super) scale: f64,
    /// The machine epsilon of the solve's precision.
    pub(super) epsilon: f64,
}

impl Settings {
    /// Whether the preconditioner has steps of its own. Jacobi is fused into the methods' passes instead.
    pub(super) fn has_steps(&self) -> bool {
        !matches!(self.preconditioner, Preconditioner::None | Preconditioner::Jacobi)
    }

    /// Whether cycles solve the system whose rows are divided by their largest entries. That system's
    /// residual is the scaled residual, so BiCGStab and GMRES then reduce the norm that the solve is judged
    /// by.
    pub(super) fn divides_rows(&self) -> bool {
        self.stops_on_scaled && self.method != Method::Cg
    }

    /// Whether cycles solve the system as it is, and divide the residual's rows only to measure it. CG does,
    /// since dividing the matrix's rows would make it unsymmetric.
    pub(super) fn measures_scaled(&self) -> bool {
        self.stops_on_scaled && self.method == Method::Cg
    }
}
