//! The methods. Each is a [`Stepper`], and `scheme` says which one a `Method` is.

mod explicit;
mod linearisation;
mod lu;
mod rosenbrock;
mod scheme;
mod stepper;
mod tableau;
mod weights;

pub(super) use linearisation::{Linear, Linearisation, Lineariser};
pub(super) use lu::Origin;
pub(super) use scheme::{Scheme, StepCost};
pub(super) use stepper::{Attempt, Dense, Step, Stepper};
