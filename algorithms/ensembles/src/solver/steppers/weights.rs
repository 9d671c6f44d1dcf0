//! Weighted sums of stages, which are most of a small system's work.

use clotilla_codegen::ir::{Array, Builder, Value};

/// Weights as a `scale` times ratios, the first of which is 1. The scale joins a factor that all states
/// share, such as the step's length, which saves a product for each state.
pub(crate) struct Weights {
    pub(crate) scale: f64,
    ratios: Vec<f64>,
}

impl Weights {
    pub(crate) fn new(weights: &[f64]) -> Self {
        let scale = weights.iter().copied().find(|&weight| weight != 0.0).unwrap_or(1.0);
        Self { scale, ratios: weights.iter().map(|weight| weight / scale).collect() }
    }

    /// The sum for one state, without the scale.
    pub(crate) fn sum<'b>(&self, b: &'b Builder, stages: &[Array<'b>], state: Value<'b>) -> Value<'b> {
        b.combine(self.ratios.iter().zip(stages).map(|(&ratio, stage)| (ratio, stage.get(state))))
    }
}
