//! The coefficients of the explicit Runge–Kutta methods.

mod coefficients;
mod dopri5;
mod rk4;
mod tsit5;
mod vern7;

pub(super) use coefficients::Tableau;
pub(super) use dopri5::DOPRI5;
pub(super) use rk4::RK4;
pub(super) use tsit5::TSIT5;
pub(super) use vern7::VERN7;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_is_at_the_sum_of_its_weights_and_the_dense_output_ends_at_the_result() {
        for tableau in [&DOPRI5, &RK4, &TSIT5, &VERN7] {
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
