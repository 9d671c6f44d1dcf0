//! What is read off the steps at given times: the saved states and values, and the loss.

use clotilla_codegen::ir::{Array, Op, Value};

use super::cursor::{Cursor, ROUNDINGS};
use super::loss::Loss;
use super::{LossTerms, Written};
use crate::solver::SolverOptions;
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};

/// How far one member has got through its saved times and its measured ones.
pub(crate) struct Saves<'a, 'b> {
    shell: &'a Shell<'b>,
    written: Written<'a, 'b>,
    saved: Option<Cursor<'b>>,
    loss: Option<Loss<'a, 'b>>,
}

impl<'a, 'b> Saves<'a, 'b> {
    /// None if the sweep has neither saved times nor a loss.
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        written: Written<'a, 'b>,
        options: &SolverOptions,
        loss: Option<&'a LossTerms>,
    ) -> Option<Self> {
        let saved = options.has_saves.then(|| match &options.data {
            Some(plan) if plan.observed.is_none() => Cursor::over_data(shell, plan),
            _ => Cursor::over_saved_times(shell),
        });
        let loss = options
            .data
            .as_ref()
            .zip(loss)
            .map(|(plan, terms)| Loss::new(shell, written.system, plan, terms));
        (saved.is_some() || loss.is_some()).then_some(Self { shell, written, saved, loss })
    }

    fn cursors(&self) -> impl Iterator<Item = &Cursor<'b>> {
        self.saved.iter().chain(self.loss.iter().map(|loss| &loss.cursor))
    }

    /// The first time that has not been read yet, if time runs forwards. It may be infinite.
    pub(crate) fn next_time(&self) -> Value<'b> {
        self.cursors().fold(self.shell.b.real(f64::INFINITY), |first, cursor| cursor.time().min(first))
    }

    /// Whether a time that is not yet saved comes before `t`.
    pub(crate) fn is_due(&self, t: Value<'b>) -> Value<'b> {
        self.cursors().fold(self.shell.b.mask(false), |is_due, cursor| is_due | cursor.is_due(t))
    }

    /// A little before `t`, which is the time of an event in `step`.
    pub(crate) fn just_before(&self, step: &Step<'b>, t: Value<'b>) -> Value<'b> {
        (step.t.apply(Op::MaxAbs, &[step.end]) * self.shell.memory.direction())
            .mul_add(-ROUNDINGS * self.shell.b.float.epsilon(), t)
    }

    /// Saves the times in `step` before `limit`.
    pub(crate) fn save_before(&self, step: &Step<'b>, dense: &Dense<'b>, limit: Value<'b>) {
        if let Some(saved) = &self.saved {
            saved.visit_before(step, limit, |theta| {
                let state = |state| dense.at(theta, state)[0];
                let store = |column, value| self.shell.memory.store_saved(saved.passed, column, value);
                self.written.each(&step.y, state, &self.written.values_from(saved.time(), state), store);
            });
        }
        self.loss.iter().for_each(|loss| loss.add_before(step, dense, limit));
    }

    /// Saves the remaining times of a member that has ended, with these `values`. Those that it did not reach
    /// are NaN.
    pub(crate) fn finish(&self, (t, y): Point<'_, 'b>, values: &Array<'b>) {
        if let Some(saved) = &self.saved {
            let save = || {
                let was_reached = saved.was_reached(t);
                let store = |column, value| {
                    self.shell.memory.store_saved(saved.passed, column, was_reached.select(value, f64::NAN));
                };
                self.written.each(y, |state| y.get(state), values, store);
            };
            saved.visit_while(|| saved.passed.lt(saved.count.broadcast()), save);
        }
        self.loss.iter().for_each(|loss| loss.finish((t, y)));
    }
}
