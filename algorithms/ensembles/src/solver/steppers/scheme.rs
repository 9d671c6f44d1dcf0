//! From a [`Method`] to its stepper.

use clotilla_codegen::expr::{Graph, Id};
use clotilla_input::{InputError, Key};

use super::Stepper;
use super::explicit::Explicit;
use super::linearisation::Linearisation;
use super::lu::Origin;
use super::rosenbrock::{self, Rosenbrock};
use super::tableau::{self, Tableau};
use crate::define::Method;
use crate::solver::right_side::RightSide;
use crate::solver::shell::Checkpoint;

/// A method, with what it has derived from the equations.
pub(crate) enum Scheme {
    Explicit(&'static Tableau),
    Rosenbrock(Box<Linearisation>),
    /// Its stepper is among those of `chance`.
    Stochastic(StepCost),
}

/// What a step of a stochastic method needs.
pub(crate) struct StepCost {
    pub(crate) operations: usize,
    /// The vectors of states that it holds at once.
    pub(crate) vectors: usize,
    pub(crate) can_be_shared: bool,
}

impl Scheme {
    /// Prepares `method` for the equations whose right sides are `rates`. Those of the `algebraic` states are residuals.
    /// The last states are sensitivities, with these `origins`.
    pub(crate) fn new(
        method: Method,
        graph: &mut Graph,
        rates: &[Id],
        algebraic: &[usize],
        origins: &[Origin],
    ) -> Result<Self, InputError> {
        Ok(match method {
            // With no states there is nothing to factorise, and every method gives the same.
            _ if rates.is_empty() => Self::Explicit(&tableau::TSIT5),
            Method::Rodas5p => Self::Rosenbrock(Linearisation::new(graph, rates, algebraic, origins)?.into()),
            _ if !algebraic.is_empty() => {
                let message =
                    format!("`{method}` is explicit, and cannot keep constraints; use method = \"rodas5p\"");
                return Err(Key::of(&["solve", "method"]).invalid(message));
            }
            Method::Tsit5 => Self::Explicit(&tableau::TSIT5),
            Method::Rk4 => Self::Explicit(&tableau::RK4),
            Method::Dopri5 => Self::Explicit(&tableau::DOPRI5),
            Method::Vern7 => Self::Explicit(&tableau::VERN7),
            Method::EulerMaruyama | Method::Sriw1 | Method::Ssa => unreachable!("`{method}` is stochastic"),
        })
    }

    /// About how many operations an attempt takes, given the states and the operations in their rates.
    pub(crate) fn operations(&self, states: usize, rates: usize) -> usize {
        let (stages, linear_algebra) = match self {
            Self::Stochastic(cost) => return cost.operations,
            Self::Explicit(tableau) => (tableau.result, 0),
            Self::Rosenbrock(linearisation) => {
                (rosenbrock::STAGES, linearisation.operations(rosenbrock::STAGES))
            }
        };
        stages * (rates + states * (stages / 2 + 3)) + linear_algebra
    }

    /// About how many vectors of states an attempt holds at once.
    pub(crate) fn vectors(&self) -> usize {
        match self {
            Self::Explicit(tableau) => tableau.result + 2,
            Self::Rosenbrock(_) => rosenbrock::STAGES + 4,
            Self::Stochastic(cost) => cost.vectors,
        }
    }

    pub(crate) fn is_stochastic(&self) -> bool {
        matches!(self, Self::Stochastic(_))
    }

    /// Whether it factorises a matrix in each attempt.
    pub(crate) fn is_stiff(&self) -> bool {
        matches!(self, Self::Rosenbrock(_))
    }

    /// Whether several work-items can share an attempt.
    pub(crate) fn can_be_shared(&self) -> bool {
        match self {
            Self::Explicit(_) => true,
            Self::Rosenbrock(linearisation) => linearisation.can_be_shared(),
            Self::Stochastic(cost) => cost.can_be_shared,
        }
    }

    pub(crate) fn stepper<'a, 'b>(
        &'b self,
        right_side: &'a RightSide<'a, 'b>,
        checkpoint: &Checkpoint<'b>,
    ) -> Box<dyn Stepper<'b> + 'a> {
        match self {
            Self::Explicit(tableau) => Box::new(Explicit::new(right_side, tableau, checkpoint)),
            Self::Rosenbrock(linearisation) => Box::new(Rosenbrock::new(right_side, linearisation)),
            Self::Stochastic(_) => unreachable!("a stochastic stepper needs more than a right side"),
        }
    }
}
