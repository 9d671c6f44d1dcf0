//! What `clotilla solve` found for each right side, by any method.

use clotilla::{Preconditioner, Solution, StopReason};

/// The solution for one right side.
pub struct Answer {
    pub x: Vec<f64>,
    /// Whether it is good enough to be written.
    pub converged: bool,
    /// The true `‖b − Ax‖ / ‖b‖`.
    pub residual: f64,
    /// The same, with each row divided by the matrix's largest entry in it.
    pub scaled_residual: f64,
    /// `None` for a direct method.
    pub iterations: Option<Iterations>,
}

#[derive(Clone, Copy)]
pub struct Iterations {
    pub count: u64,
    pub stop_reason: StopReason,
    pub preconditioner: Preconditioner,
}

impl From<Solution<Vec<f64>>> for Answer {
    fn from(solution: Solution<Vec<f64>>) -> Self {
        Self::new(solution.x().clone(), &solution)
    }
}

impl Answer {
    /// The answer `x`, which has converged as far as `solution` says.
    pub fn new<V>(x: Vec<f64>, solution: &Solution<V>) -> Self {
        Self {
            converged: solution.converged(),
            residual: solution.relative_residual(),
            scaled_residual: solution.scaled_residual(),
            iterations: Some(Iterations {
                count: solution.iterations(),
                stop_reason: solution.stop_reason(),
                preconditioner: solution.preconditioner(),
            }),
            x,
        }
    }
}

/// A solve that ran to its end, whether or not it converged.
pub struct Attempt {
    /// One for each right side.
    pub answers: Vec<Answer>,
    /// The matrix's numerical rank, if the method finds it.
    pub rank: Option<usize>,
    /// The id of the device that solved it, or that factorised the matrix.
    pub device: String,
    pub seconds: f64,
}

impl Attempt {
    /// The largest `value` of any answer.
    pub fn largest(&self, value: impl Fn(&Answer) -> f64) -> f64 {
        self.answers.iter().map(value).fold(0.0, f64::max)
    }

    /// The iterations of the first right side that did not converge, or else of the one that took the most.
    pub fn iterations(&self) -> Option<Iterations> {
        let failed = self.answers.iter().find(|answer| !answer.converged);
        failed.or(self.answers.iter().max_by_key(|answer| answer.iterations.map(|it| it.count)))?.iterations
    }
}

/// The id of the first device that worked on a task.
pub fn device_of(report: &clotilla::Report) -> String {
    report.shares().first().map(|share| share.device().id().to_owned()).unwrap_or_default()
}
