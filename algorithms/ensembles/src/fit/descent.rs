//! The way of one start: it proposes a point, is told of the residuals there, and proposes the next.

use clotilla_core::{Precision, PrecisionExt};

use super::StartStatus;
use super::parameter::Parameter;
use super::triangle::Triangle;
use super::trust_region::{Freedom, step};
use crate::Status;

/// On a log scale, a step of length 1 changes a value by a factor of e.
const FIRST_RADIUS: f64 = 1.0;
/// Longer steps tend to land where a parameter no longer matters, and from there nothing leads back.
const MAX_RADIUS: f64 = 4.0;
/// A start has converged when a step would lessen its loss by less than this share, or is shorter than this.
const TOLERANCE: f64 = 1e-10;
/// A start that ends this near a point that cannot be solved, and would go further, has not converged.
const BESIDE_FAULT: f64 = 1e-3;
/// A change in the model's values matters if it is these shares of the residuals and of the data.
const NOTICEABLE: [f64; 2] = [0.1, 0.001];

/// The residuals at one point, and their derivatives by the parameters' coordinates.
pub(super) struct Linearisation {
    pub(super) loss: f64,
    pub(super) problem: Triangle,
}

/// Why a point has no residuals: a member failed, or stopped before its last measurement. With [`Status::Ok`], an
/// observed value or its gradient was not finite.
pub(super) type Fault = Status;

/// What all the starts of a fit share.
pub(super) struct Space {
    pub(super) parameters: Vec<Parameter>,
    pub(super) precision: Precision,
    /// The length of the vector of all measurements over their sigmas.
    pub(super) data_norm: f64,
    pub(super) max_iterations: u64,
}

pub(super) struct Descent {
    pub(super) initial: Vec<f64>,
    /// The best point so far, and the residuals there unless it is the first and has none yet.
    pub(super) values: Vec<f64>,
    pub(super) current: Option<Linearisation>,
    /// The point to solve next.
    pub(super) trial: Vec<f64>,
    /// The length of the step to `trial`, and by how much it should lessen the loss.
    length: f64,
    predicted: f64,
    radius: f64,
    /// How many steps have been tried.
    pub(super) iterations: u64,
    /// Why the last point that had no residuals had none, and at most how far that is from the best one.
    pub(super) fault: Option<Fault>,
    fault_distance: f64,
    /// `None` until it has ended.
    pub(super) status: Option<StartStatus>,
}

impl Descent {
    pub(super) fn new(initial: Vec<f64>) -> Self {
        let (current, length, predicted, iterations, fault, fault_distance, status) = Default::default();
        let (values, trial, radius) = (initial.clone(), initial.clone(), FIRST_RADIUS);
        Self {
            initial,
            values,
            current,
            trial,
            length,
            predicted,
            radius,
            iterations,
            fault,
            fault_distance,
            status,
        }
    }

    pub(super) fn loss(&self) -> Option<f64> {
        self.current.as_ref().map(|current| current.loss)
    }

    /// Takes what was `found` at the trial point, and ends or chooses the next.
    pub(super) fn advance(&mut self, space: &Space, found: Result<Linearisation, Fault>) {
        let ratio = match (self.loss(), &found) {
            (Some(loss), Ok(found)) => (loss - found.loss) / self.predicted,
            (None, Ok(_)) => 1.0,
            (_, Err(_)) => 0.0,
        };
        if ratio < 0.25 {
            self.radius = self.length * if ratio > 0.0 { 0.5 } else { 0.25 };
        } else if ratio > 0.75 {
            self.radius = self.radius.max(2.0 * self.length).min(MAX_RADIUS);
        }
        if let Err(fault) = found {
            (self.fault, self.fault_distance) = (Some(fault), self.length);
        } else if ratio > 0.0 {
            self.fault_distance += self.length;
            self.current = found.ok();
            self.values.clone_from(&self.trial);
        }
        self.status = self.propose(space);
    }

    /// Chooses the next trial point, or gives the reason to end.
    fn propose(&mut self, space: &Space) -> Option<StartStatus> {
        let Some(Linearisation { loss, problem }) = &self.current else { return Some(StartStatus::Failed) };
        let (parameters, noticeable) = (
            space.parameters.iter().zip(&self.values),
            (NOTICEABLE[0] * loss.sqrt()).max(NOTICEABLE[1] * space.data_norm),
        );
        let freedom = |(column, (parameter, &value)): (usize, (&Parameter, &f64))| Freedom {
            unit: parameter.unit(value, noticeable / problem.column_norm(column)),
            room: parameter.room(value),
        };
        let step = step(problem, &Vec::from_iter(parameters.clone().enumerate().map(freedom)), self.radius);
        (self.length, self.predicted) = (step.length, problem.reduction(&step.changes));
        let moved =
            parameters.zip(step.changes).map(|((parameter, &value), change)| parameter.moved(value, change));
        self.trial = moved.map(|value| space.precision.round(value)).collect();

        let tolerance = TOLERANCE.max(space.precision.epsilon());
        if !self.predicted.is_finite() {
            Some(StartStatus::Stalled)
        } else if self.predicted <= tolerance * loss || self.length <= tolerance || self.trial == self.values
        {
            Some(if step.is_damped && self.fault.is_some() && self.fault_distance < BESIDE_FAULT {
                StartStatus::Stalled
            } else {
                StartStatus::Converged
            })
        } else if self.iterations == space.max_iterations {
            Some(StartStatus::MaxIterations)
        } else {
            self.iterations += 1;
            None
        }
    }
}
