//! `[output.gradients]` as it was written.

use serde::{Deserialize, Serialize};

/// The gradients that a sweep asks for, before any check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GradientSettings {
    /// States, discrete values, values and summaries.
    pub(crate) of: Vec<String>,
    /// Parameters, and the variables whose initial values are meant.
    pub(crate) by: Vec<String>,
}
