//! The solvers that a model keeps, so that another sweep of it compiles nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use clotilla_input::InputError;
use clotilla_models::{Model, ModelExt};

use super::{Solver, SolverOptions};

/// How many solvers one model keeps.
const CAPACITY: usize = 16;

impl Solver {
    /// The solver of `model` with these `options`, compiled only if the model does not have it yet.
    pub(crate) fn cached(model: &Model, options: SolverOptions) -> Result<Arc<Self>, InputError> {
        let cache = model.cache::<Mutex<VecDeque<Arc<Self>>>>();
        let lock = || cache.map(|solvers| solvers.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(solver) = lock().and_then(|kept| kept.iter().find(|it| it.options == options).cloned()) {
            return Ok(solver);
        }
        // The lock is not held meanwhile: racing threads may each compile, but none waits for another.
        let solver = Arc::new(Self::new(model.equations(), options)?);
        if let Some(mut solvers) = lock() {
            solvers.truncate(CAPACITY - 1);
            solvers.push_front(solver.clone());
        }
        Ok(solver)
    }
}
