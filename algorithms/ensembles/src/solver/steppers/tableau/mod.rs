//! The coefficients of the explicit Runge–Kutta methods.

mod dopri5;
mod rk4;
mod tsit5;
mod vern7;

use crate::Method;

/// Stages are numbered from 0. Each method has one that is the derivative at the step's end, which
/// is also the next step's first. Any after that one serve only the dense output.
pub(super) struct Tableau {
    /// The power of the step's length that its estimated error grows with.
    pub(super) error_order: f64,
    /// For each stage from 1, its place in the step and its weights of the stages before it.
    pub(super) stages: &'static [(f64, &'static [f64])],
    /// The stage at the step's end.
    pub(super) result: usize,
    /// The weights of the estimated error.
    pub(super) error: &'static [f64],
    /// For each stage from 1, its weights in the dense output's terms in θ², θ³ and so on. Those of
    /// stage 0 follow, since each term's weights sum to zero.
    pub(super) dense: &'static [&'static [f64]],
}

pub(super) fn of(method: Method) -> Option<&'static Tableau> {
    match method {
        Method::Tsit5 => Some(&tsit5::TABLEAU),
        Method::Rk4 => Some(&rk4::TABLEAU),
        Method::Dopri5 => Some(&dopri5::TABLEAU),
        Method::Vern7 => Some(&vern7::TABLEAU),
        Method::Rodas5p => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_is_at_the_sum_of_its_weights_and_the_dense_output_ends_at_the_result() {
        for tableau in Method::ALL.iter().filter_map(|&method| of(method)) {
            let sum = |weights: &[f64]| weights.iter().sum::<f64>();
            assert!(tableau.stages.iter().all(|&(place, weights)| (sum(weights) - place).abs() < 1e-13));
            assert!(sum(tableau.error).abs() < 1e-15);
            for (stage, terms) in (1..).zip(tableau.dense) {
                let weight = tableau.stages[tableau.result - 1].1.get(stage).unwrap_or(&0.0);
                assert!((sum(terms) - weight).abs() < 1e-12, "stage {stage}");
            }
        }
    }
}
