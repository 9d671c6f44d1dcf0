//! What users write: models and sweeps, with builders or in a file.

mod axis;
mod file;
mod method;
mod sample;
mod sweep;

pub use axis::Axis;
pub(super) use axis::Points;
pub(crate) use clotilla_models::{Direction, Equations, Event, Formula, Model, Name, check_name};
pub use method::{Method, Rescue};
pub(super) use sample::Law;
pub use sample::{Distribution, Sample, Sampling};
pub(super) use sweep::Settings;
pub use sweep::{AnySweep, Reduction, Sweep};
