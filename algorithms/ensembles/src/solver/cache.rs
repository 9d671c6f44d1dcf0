//! The solvers that have been compiled, so that another sweep of a model compiles nothing.
//!
//! A model keeps its own latest solvers, and finds them without hashing its text. Behind those is a bounded
//! cache for the whole process, which serves a model that is read afresh for each sweep.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use clotilla_device_actors::fork::PerProcess;
use clotilla_input::InputError;
use clotilla_models::{Model, ModelExt};
use dashmap::DashMap;

use super::{Solver, SolverOptions};

/// How many solvers one model keeps.
const SOLVERS_IN_MODEL: usize = 16;
// Past either limit, the process's cache drops its least recently used solvers.
const MAX_SOLVERS: usize = 128;
const MAX_OPERATIONS: usize = 4_000_000;

static SOLVERS: PerProcess<SolverCache> = PerProcess::new();

impl Solver {
    /// The solver of `model` with these `options`, compiled only if no cache has it.
    pub(crate) fn cached(model: &Model, options: SolverOptions) -> Result<Arc<Self>, InputError> {
        let own = model.cache::<Mutex<VecDeque<Arc<Self>>>>();
        let lock = || own.map(|solvers| solvers.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(solver) = lock().and_then(|kept| kept.iter().find(|it| it.options == options).cloned()) {
            return Ok(solver);
        }
        let (cache, equations) = (SOLVERS.get(), model.equations());
        let solver = match cache.get(Self::key_of(equations, &options)) {
            Some(solver) => solver,
            // No lock is held meanwhile: racing threads may each compile, but none waits for another.
            None => cache.insert(Arc::new(Self::new(equations, options)?), MAX_OPERATIONS),
        };
        if let Some(mut solvers) = lock() {
            solvers.truncate(SOLVERS_IN_MODEL - 1);
            solvers.push_front(solver.clone());
        }
        Ok(solver)
    }
}

#[derive(Default)]
struct SolverCache {
    /// Each solver by its key, with the `clock` at its last use.
    solvers: DashMap<u128, (Arc<Solver>, AtomicU64)>,
    /// Counts uses.
    clock: AtomicU64,
}

impl SolverCache {
    fn get(&self, key: u128) -> Option<Arc<Solver>> {
        let entry = self.solvers.get(&key)?;
        entry.1.store(self.clock.fetch_add(1, Relaxed), Relaxed);
        Some(entry.0.clone())
    }

    /// Adds `solver` and returns it. The most recently used solver stays even if it alone is too large.
    fn insert(&self, solver: Arc<Solver>, max_operations: usize) -> Arc<Solver> {
        self.solvers.insert(solver.key, (solver.clone(), self.clock.fetch_add(1, Relaxed).into()));
        let mut by_age: Vec<_> = self
            .solvers
            .iter()
            .map(|entry| (entry.1.load(Relaxed), entry.0.key, operations(&entry.0)))
            .collect();
        by_age.sort_unstable();
        let mut total = 0;
        for (newer, (_, key, operations)) in by_age.into_iter().rev().enumerate() {
            total += operations;
            if newer >= MAX_SOLVERS || newer > 0 && total > max_operations {
                self.solvers.remove(&key);
            }
        }
        solver
    }
}

/// A measure of a solver's size: the operations of one step, and the entries of one program's tables.
fn operations(solver: &Solver) -> usize {
    solver.attempt_work as usize + solver.for_cpu.program.index_tables.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sweep;

    /// The solver of a freshly read model of decay at this rate.
    fn solver(rate: usize) -> Arc<Solver> {
        let text = format!("[states]\ny = 1\n[equations]\ny = \"-{rate}.125 * y\"\n[solve]\ntime = [0, 1]\n");
        Sweep::<f64>::from_toml(&text).unwrap().checked().unwrap().0.solver.clone()
    }

    #[test]
    fn a_model_that_is_read_again_is_compiled_once_until_the_cache_is_full() {
        let (first, second) = (solver(0), solver(1));
        assert!(Arc::ptr_eq(&first, &solver(0)) && first.key != second.key);
        for rate in 2..=MAX_SOLVERS {
            solver(rate);
            assert!(Arc::ptr_eq(&first, &solver(0)));
        }
        assert!(!Arc::ptr_eq(&second, &solver(1)));

        let (cache, size) = (SolverCache::default(), operations(&first));
        let kept = |rate, limit| {
            cache.insert(solver(rate), limit);
            cache.solvers.len()
        };
        assert_eq!([kept(0, 2 * size), kept(1, 2 * size), kept(2, 2 * size), kept(3, 0)], [1, 2, 2, 1]);
    }
}
