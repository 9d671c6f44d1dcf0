//! Comparing a model with measurements.

pub use clotilla_ensembles::Data;
