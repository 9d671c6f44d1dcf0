//! Explicit Runge–Kutta methods.

use clotilla_codegen::ir::Array;

use super::tableau::Tableau;
use super::weights::Weights;
use super::{Attempt, Dense, Step, Stepper};
use crate::solver::right_side::{Point, RightSide};
use crate::solver::shell::Checkpoint;
use crate::solver::system::System;

pub(crate) struct Explicit<'a, 'b> {
    system: &'a System<'b>,
    right_side: &'a RightSide<'a, 'b>,
    tableau: &'static Tableau,
    /// The derivative at the start of the step, which is the last stage of the step before.
    first: Array<'b>,
}

impl<'a, 'b> Explicit<'a, 'b> {
    pub(super) fn new(
        right_side: &'a RightSide<'a, 'b>,
        tableau: &'static Tableau,
        checkpoint: &Checkpoint<'b>,
    ) -> Self {
        let system = right_side.system;
        Self { system, right_side, tableau, first: checkpoint.vector(system.states()) }
    }

    /// The states at which the stage with this number evaluates the derivative.
    fn states(&self, step: &Step<'b>, stage: usize, stages: &[Array<'b>]) -> Array<'b> {
        let (b, weights) = (self.system.b, Weights::new(self.tableau.stages[stage - 1].1));
        let scale = step.h * weights.scale;
        self.system.vector(|state| scale.mul_add(weights.sum(b, stages, state), step.y.get(state)))
    }

    /// Computes further stages, until there are `count`.
    fn add_stages(&self, step: &Step<'b>, stages: &mut Vec<Array<'b>>, count: usize) {
        for stage in stages.len()..count {
            let time = step.stage_time(self.tableau.stages[stage - 1].0);
            stages.push(self.right_side.rates((time, &self.states(step, stage, stages))));
        }
    }
}

impl<'b> Stepper<'b> for Explicit<'_, 'b> {
    fn error_order(&self) -> f64 {
        self.tableau.error_order
    }

    fn restart(&self, at: Point<'_, 'b>) -> Array<'b> {
        self.first.copy_from(&self.right_side.rates(at));
        self.first.clone()
    }

    fn attempt(&self, step: &Step<'b>) -> Attempt<'b> {
        let (Tableau { result, error, .. }, mut stages) = (self.tableau, vec![self.first.clone()]);
        self.add_stages(step, &mut stages, *result);
        let y = self.states(step, *result, &stages);
        if error.len() > *result {
            stages.push(self.right_side.rates((step.end, &y)));
        }
        let (b, weights) = (self.system.b, Weights::new(error));
        let scale = step.h * weights.scale;
        let error = self.system.vector(|state| scale * weights.sum(b, &stages, state));
        Attempt { y, error, is_reliable: b.mask(true), stages }
    }

    fn accept(&self, step: &Step<'b>, attempt: &mut Attempt<'b>) {
        if attempt.stages.len() == self.tableau.result {
            attempt.stages.push(self.right_side.rates((step.end, &attempt.y)));
        }
    }

    fn dense(&self, step: &Step<'b>, attempt: &Attempt<'b>) -> Dense<'b> {
        let (system, weights, mut stages) = (self.system, self.tableau.dense, attempt.stages.clone());
        self.add_stages(step, &mut stages, weights.len() + 1);
        // The weights are large and of both signs, so they lose less on differences than on stages.
        let difference = |stage: &Array<'b>| system.vector(|state| stage.get(state) - stages[0].get(state));
        let differences: Vec<_> = stages[1..].iter().map(difference).collect();
        let mut terms = vec![step.y.clone(), system.vector(|state| step.h * stages[0].get(state))];
        for power in 0..weights[weights.len() - 1].len() {
            let weights: Vec<_> =
                weights.iter().map(|stage| stage.get(power).copied().unwrap_or(0.0)).collect();
            let weights = Weights::new(&weights);
            let scale = step.h * weights.scale;
            terms.push(system.vector(|state| scale * weights.sum(system.b, &differences, state)));
        }
        Dense(terms)
    }

    fn advance(&self, attempt: &Attempt<'b>) {
        self.first.copy_from(&attempt.stages[self.tableau.result]);
    }
}
