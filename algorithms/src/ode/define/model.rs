use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use clotilla_policies::input::InputError;

use super::ModelBuilder;
use crate::expr::{Graph, Id, Scope};
use crate::ode::solver::{Form, Solver};

/// How many forms of sweep a model keeps its solvers for.
const SOLVERS_KEPT: usize = 16;

/// A checked system of ordinary differential equations, with its parameters and initial state.
///
/// Clones are cheap and share what has been compiled, so build a model once and sweep it often.
///
/// ```
/// # use clotilla_algorithms::ode::Model;
/// let pendulum = Model::builder()
///     .parameter("length", 2.0)
///     .define("ω2", "9.81 / length")
///     .state("angle", "pi / 4", "speed")
///     .state("speed", 0.0, "-ω2 * sin(angle)")
///     .build()?;
/// assert_eq!(pendulum.states(), ["angle", "speed"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(in crate::ode) equations: Arc<Equations>,
    solvers: Arc<Mutex<VecDeque<Arc<Solver>>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ode) enum Name {
    Time,
    Parameter(usize),
    State(usize),
    Let,
}

/// Its inputs of the kind `Parameter` are the parameters, and then an initial value for each state.
#[derive(Debug, Default)]
pub(in crate::ode) struct Equations {
    pub(in crate::ode) graph: Graph,
    pub(in crate::ode) names: HashMap<String, (Name, Id)>,
    pub(in crate::ode) parameters: Vec<String>,
    pub(in crate::ode) states: Vec<String>,
    /// For each of those inputs. A state that starts from an expression has none.
    pub(in crate::ode) numbers: Vec<Option<f64>>,
    pub(in crate::ode) initial: Vec<Id>,
    pub(in crate::ode) rates: Vec<Id>,
    /// Each with its x and its y.
    pub(in crate::ode) tables: Vec<(String, [Vec<f64>; 2])>,
    /// Every expression as it was written, under its key.
    pub(in crate::ode) texts: Vec<(String, String)>,
    /// Equal for models that differ only in their numbers.
    pub(in crate::ode) key: u128,
}

impl Model {
    /// A model with nothing in it yet.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// The names of its parameters, in their order.
    pub fn parameters(&self) -> &[String] {
        &self.equations.parameters
    }

    /// The names of its states, in their order.
    pub fn states(&self) -> &[String] {
        &self.equations.states
    }

    pub(super) fn new(equations: Equations) -> Self {
        Self { equations: Arc::new(equations), solvers: Arc::default() }
    }

    pub(in crate::ode) fn solver(&self, form: Form) -> Result<Arc<Solver>, InputError> {
        let solvers = || self.solvers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(solver) = solvers().iter().find(|solver| solver.form == form) {
            return Ok(solver.clone());
        }
        // Unlocked meanwhile: racing threads may each write one, but none waits for another's.
        let (solver, mut solvers) = (Arc::new(Solver::new(&self.equations, form)?), solvers());
        solvers.truncate(SOLVERS_KEPT - 1);
        solvers.push_front(solver.clone());
        Ok(solver)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields.field("parameters", &self.parameters()).field("states", &self.states()).finish_non_exhaustive()
    }
}

impl Scope for Equations {
    fn value(&self, name: &str) -> Option<Id> {
        self.names.get(name).map(|&(_, id)| id)
    }

    fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.names.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    fn tables(&self) -> Vec<&str> {
        self.tables.iter().map(|(name, _)| name.as_str()).collect()
    }
}
