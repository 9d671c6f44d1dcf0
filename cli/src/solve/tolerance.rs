//! The rule by which `clotilla solve` accepts a solution: `--rtol`, on the plain or the scaled residual.

use clotilla::IterativeSolve;

use super::answer::Answer;

/// A scaled residual this many times the plain one shows that large rows hide the error in small ones.
const SUSPICIOUS_RATIO: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub rtol: f64,
    /// Whether `rtol` applies to the residual with each row divided by the matrix's largest entry in it.
    pub is_scaled: bool,
}

impl Tolerance {
    pub fn apply(self, task: IterativeSolve<f64>) -> IterativeSolve<f64> {
        let task = task.rtol(self.rtol);
        if self.is_scaled { task.stop_on_scaled_residual() } else { task }
    }

    /// The relative residual that `rtol` applies to.
    pub fn residual(self, answer: &Answer) -> f64 {
        if self.is_scaled { answer.scaled_residual } else { answer.residual }
    }

    /// A warning if an accepted solution meets `rtol` only in its largest rows.
    pub fn warning(self, answer: &Answer) -> Option<String> {
        let scaled = answer.scaled_residual;
        (scaled > self.rtol.max(SUSPICIOUS_RATIO * answer.residual)).then(|| {
            format!(
                "warning: the solution may be wrong: the matrix's largest rows hide the error in the others, \
                 and the scaled residual is {scaled:.3e}; use --scaled-residual to apply --rtol to that"
            )
        })
    }
}
