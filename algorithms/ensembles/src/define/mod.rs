//! What users write: sweeps, with builders, in a file, or through serde.

mod axis;
mod data;
pub(crate) mod file;
mod fit;
mod gradients;
mod method;
mod records;
mod sample;
mod settings;
mod summary;

pub use axis::Axis;
pub(super) use axis::Points;
pub(crate) use clotilla_models::{Dose, Event, Model};
pub use data::Data;
pub(super) use data::{DataColumn, ID, LOSS, Sigma};
pub(super) use fit::FitSettings;
pub(super) use gradients::GradientSettings;
pub use method::{Calculus, Method, Rescue};
pub use records::{DoseRecord, DoseRecords};
pub(super) use records::{RecordedDose, cell_key};
pub(super) use sample::Law;
pub use sample::{Distribution, Sample, Sampling};
pub(super) use settings::Settings;
pub(super) use summary::SummaryDefinition;
