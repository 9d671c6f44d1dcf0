//! Solving the constraints for the algebraic states, by Newton's method. It is damped by the natural
//! monotonicity test of P. Deuflhard, "Newton Methods for Nonlinear Problems", section 3.3, which does not
//! depend on how the constraints are scaled.

use clotilla_codegen::expr::{Graph, Id, Routine};
use clotilla_codegen::ir::{Array, Flags, Fold, Op, Type, Value};
use clotilla_input::InputError;

use super::weights::Weights;
use crate::Status;
use crate::solver::right_side::{Point, RightSide};
use crate::solver::shell::Shell;
use crate::solver::steppers::{Linear, Linearisation, Lineariser, Origin};
use crate::solver::system::Function;

/// From the far side, each iteration gains only one unit in the argument of an exponential.
const MAX_ITERATIONS: usize = 200;
const MAX_HALVINGS: usize = 60;
/// A guess from which no step helps is moved by this share of its size, and twice as far each next time.
const FIRST_PERTURBATION: f64 = 1.0 / 64.0;
/// With this perturbation the search is given up.
const LAST_PERTURBATION: f64 = 4.0;
/// A jump leaves a state alone if that is within this many tolerances of its solution, in the root mean square.
/// Correcting the error of the dense output could move it back across the threshold of the event that has just
/// fired. The next step corrects that much without being rejected.
const UNMOVED: f64 = 8.0;

/// A model's constraints, as routines.
pub(crate) struct Constraints {
    /// How many there are, without those of sensitivities.
    count: usize,
    /// For each state, whether it is a sensitivity. Those follow the others, and do not steer the iteration.
    is_sensitivity: Vec<bool>,
    weights: Weights,
    /// Gives the residual of each algebraic state, and zero for each other.
    residuals: Routine,
    linearisation: Linearisation,
}

impl Constraints {
    /// For these `blocks` of algebraic states, whose residuals are among `rates`. Only the switches in time
    /// may be frozen in those, since the others' branches change with the solution. The last states are
    /// sensitivities, with these `origins`.
    pub(crate) fn new(
        graph: &mut Graph,
        blocks: &[Vec<usize>],
        rates: &[Id],
        origins: &[Origin],
    ) -> Result<Self, InputError> {
        let (weights, algebraic) = (Weights::new(graph, blocks, rates), blocks.concat());
        let (rates, mut residuals) = (weights.apply(graph, rates), vec![graph.constant(0.0); rates.len()]);
        algebraic.iter().for_each(|&state| residuals[state] = rates[state]);
        let own = rates.len() - origins.len();
        Ok(Self {
            count: algebraic.iter().filter(|&&state| state < own).count(),
            is_sensitivity: (0..rates.len()).map(|state| state >= own).collect(),
            residuals: Routine::new(graph, &residuals),
            linearisation: Linearisation::of_constraints(graph, &residuals, &rates, &algebraic, origins)?,
            weights,
        })
    }

    /// The right side that a stepper must use in place of `rates`.
    pub(crate) fn weighted(&self, graph: &mut Graph, rates: &[Id]) -> Vec<Id> {
        self.weights.apply(graph, rates)
    }

    /// How many values the group `CONSTRAINT_WEIGHTS` has.
    pub(crate) fn held(&self) -> usize {
        self.weights.routine.outputs()
    }

    /// About how many operations they add to an attempt at a step.
    pub(crate) fn step_operations(&self) -> usize {
        self.weights.routine.operations()
    }

    /// About how many operations one of Newton's iterations takes.
    pub(crate) fn iteration_operations(&self) -> usize {
        self.step_operations() + self.linearisation.operations(3) + self.residuals.operations()
    }
}

/// A member's [`Constraints`].
pub(crate) struct Newton<'a, 'b> {
    shell: &'a Shell<'b>,
    constraints: &'b Constraints,
    residuals: RightSide<'a, 'b>,
    lineariser: Lineariser<'b>,
    is_sensitivity: Flags<'b>,
    /// The group `CONSTRAINT_WEIGHTS`, and the function that gives it.
    weights: (&'a Array<'b>, Function<'b>),
    /// The algebraic states' derivatives by the time, where the constraints were last solved.
    slopes: Array<'b>,
}

impl<'a, 'b> Newton<'a, 'b> {
    /// `right_side` must hold `weights`.
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        constraints: &'b Constraints,
        right_side: &'a RightSide<'a, 'b>,
        weights: &'a Array<'b>,
    ) -> Self {
        let routine = &constraints.weights.routine;
        Self {
            shell,
            constraints,
            residuals: right_side.with_rates(&constraints.residuals),
            lineariser: Lineariser::new(right_side, &constraints.linearisation),
            is_sensitivity: shell.b.flags(constraints.is_sensitivity.iter().copied()),
            weights: (weights, right_side.function(routine, (0..routine.outputs()).collect())),
            slopes: shell.b.vector(right_side.system.states()).into_variables(Type::Real),
        }
    }

    /// Prepares the right side for a linearisation at this point.
    pub(crate) fn weigh(&self, at: Point<'_, 'b>) {
        let (weights, function) = &self.weights;
        if !weights.is_empty() {
            weights.copy_from(&self.residuals.call(function, at));
        }
    }

    /// Replaces the first guesses in `y` with a solution, or fails the member.
    pub(crate) fn start(&self, at: Point<'_, 'b>) {
        self.solve(at, 0.0);
    }

    /// Solves the constraints again after the states or the equations have jumped, or fails the member.
    pub(crate) fn restore(&self, at: Point<'_, 'b>) {
        let own = at.1.len() - self.shell.memory.layout.counts.sensitivities;
        self.solve(at, UNMOVED * (own as f64 / self.constraints.count as f64).sqrt());
    }

    /// The derivative of every state, from the right side's `rates` where the constraints were last solved.
    pub(crate) fn derivatives(&self, rates: &Array<'b>) -> Array<'b> {
        let is_algebraic = self.lineariser.is_algebraic;
        self.residuals
            .system
            .vector(|state| is_algebraic.get(state).select(self.slopes.get(state), rates.get(state)))
    }

    /// Moves each state that is more than `unmoved` tolerances from its solution.
    fn solve(&self, (t, y): Point<'_, 'b>, unmoved: f64) {
        let (shell, b) = (self.shell, self.shell.b);
        let z = b.vector(y.len()).into_variables(Type::Real);
        z.copy_from(y);
        self.slopes.fill(|_| b.real(0.0));
        let (is_solved, perturbation) = (b.variable(b.mask(false)), b.variable(b.real(FIRST_PERTURBATION)));
        b.repeat(
            MAX_ITERATIONS,
            || !is_solved & perturbation.lt(LAST_PERTURBATION),
            || self.iterate((t, &z), is_solved, perturbation),
        );
        shell.end_if(!is_solved, Status::Inconsistent);
        y.fill(|state| {
            let (old, new) = (y.get(state), z.get(state));
            let is_far = (new - old).abs().gt(shell.memory.tolerance(state, old.abs()) * unmoved);
            (is_solved & (is_far | self.is_sensitivity.get(state))).select(new, old)
        });
    }

    fn iterate(&self, (t, z): Point<'_, 'b>, is_solved: Value<'b>, perturbation: Value<'b>) {
        let (shell, b, system) = (self.shell, self.shell.b, self.residuals.system);
        self.weigh((t, z));
        let Linear { rates: correction, by_time, factors } =
            self.lineariser.at(&self.residuals, (t, z), b.real(1.0));
        factors.solve(&correction);
        let squares = |vector: &Array<'b>| {
            vector.fold(Fold::Sum, |sum, state| {
                let size = z.get(state).apply(Op::MaxAbs, &[z.get(state) + correction.get(state)]);
                let scaled = vector.get(state) / shell.memory.tolerance(state, size);
                self.is_sensitivity.get(state).select(sum, scaled.mul_add(scaled, sum))
            })
        };
        let size = squares(&correction);
        let is_regular = factors.is_reliable() & size.is_finite();
        is_solved.set(is_regular & size.le(self.constraints.count as f64));
        if let Some(drift) = by_time {
            factors.solve(&drift);
            self.slopes.copy_from(&drift);
        }

        let (damping, is_closer) = (b.variable(b.real(1.0)), b.variable(is_solved));
        let damped = |state| damping.mul_add(correction.get(state), z.get(state));
        b.repeat(
            MAX_HALVINGS,
            || is_regular & !is_closer,
            || {
                let next = self.residuals.rates((t, &system.vector(damped)));
                factors.solve(&next);
                is_closer.set(squares(&next).lt(size * damping.mul_add(-0.5, 1.0)));
                damping.set(is_closer.select(damping, damping * 0.5));
                shell.charge(self.constraints.iteration_operations() / 4);
            },
        );
        z.fill(|state| {
            // Each state moves by a different amount, since a symmetric guess is often a singular one.
            let own = z.len() - shell.memory.layout.counts.sensitivities;
            let share = state.broadcast().as_real().mul_add(1.0 / own as f64, 1.0) * perturbation;
            let share = self.lineariser.is_algebraic.get(state).select(share, 0.0);
            let new =
                is_closer.select(damped(state), (z.get(state).abs() + 1.0).mul_add(share, z.get(state)));
            // A sensitivity's constraint is linear, so the last iteration alone solves it.
            (self.is_sensitivity.get(state) & !is_solved).select(z.get(state), new)
        });
        perturbation.set(is_closer.select(perturbation, perturbation * 2.0));
        shell.charge(self.constraints.iteration_operations());
    }
}
