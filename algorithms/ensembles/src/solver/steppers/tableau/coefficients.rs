//! The form of an explicit Runge–Kutta method.

/// A Butcher tableau with its dense output.
///
/// Stages are numbered from 0. Each method has one that is the derivative at the step's end, which
/// is also the next step's first. Any after that one serve only the dense output.
pub(crate) struct Tableau {
    /// The power of the step's length that its estimated error grows with.
    pub(crate) error_order: f64,
    /// For each stage from 1, its time as a fraction of the step, and its weights of the stages before it.
    pub(crate) stages: &'static [(f64, &'static [f64])],
    /// The number of the stage that is at the step's end.
    pub(crate) result: usize,
    /// The weights of the estimated error.
    pub(crate) error: &'static [f64],
    /// For each stage from 1, its weights in the dense output's terms in θ², θ³ and so on. Those of
    /// stage 0 follow, since each term's weights sum to zero.
    pub(crate) dense: &'static [&'static [f64]],
}
