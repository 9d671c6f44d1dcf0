//! What users write: models and sweeps, with builders or in a file.

mod axis;
mod event;
mod file;
mod formula;
mod method;
mod model;
mod model_builder;
mod sample;
mod sweep;

pub use axis::Axis;
pub(super) use axis::Points;
pub use event::{Direction, Event};
pub use formula::Formula;
pub use method::{Method, Rescue};
pub use model::Model;
pub(super) use model::{Equations, Name};
pub use model_builder::ModelBuilder;
pub(super) use model_builder::check_name;
pub(super) use sample::Law;
pub use sample::{Distribution, Sample, Sampling};
pub(super) use sweep::Settings;
pub use sweep::{AnySweep, Reduction, Sweep};
