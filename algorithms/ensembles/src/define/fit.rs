//! What a fit varies, and from how many starts.

/// `[fit]`, as it was written. `Fit`'s methods describe the fields.
#[derive(Clone, Debug)]
pub(crate) struct FitSettings {
    /// Parameters, initial states and arrays of them, each with its bounds.
    pub(crate) varied: Vec<(String, [f64; 2])>,
    pub(crate) starts: u64,
    pub(crate) seed: u64,
    pub(crate) max_iterations: u64,
}

impl Default for FitSettings {
    fn default() -> Self {
        Self { varied: Vec::new(), starts: 64, seed: 0, max_iterations: 500 }
    }
}
