//! Summing a member's squared residuals at the measured times.

use clotilla_codegen::expr::{Budget, Graph, Id, Input, Parsed, Routine, Scope, Symbols};
use clotilla_codegen::ir::Value;
use clotilla_input::{InputError, Key};

use super::cursor::Cursor;
use crate::solver::DataPlan;
use crate::solver::groups::{MEASURED, STATES, TIME};
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};
use crate::solver::system::System;

/// What the loss adds for each row of data.
pub(crate) struct LossTerms {
    /// From the time, the states and [`MEASURED`], gives a term of each sum.
    pub(crate) routine: Routine,
    /// The place of each sum among the summaries.
    pub(crate) summaries: Vec<usize>,
}

/// The squared residuals of one row. `observed` has the name and the expression of each column.
pub(crate) fn squared_residuals(
    graph: &mut Graph,
    scope: &Scope,
    observed: &[(String, String)],
) -> Result<Id, InputError> {
    let (budget, mut nodes) = (&mut Budget::default(), Vec::new());
    for (name, text) in observed {
        nodes.push(Parsed::new(text, Key::of(&["data", "observe", name]))?.build(graph, scope, budget)?);
    }
    let symbols = Symbols::new(graph);
    let sum = nodes.into_iter().enumerate().fold(symbols.constant(0.0), |sum, (column, node)| {
        let [measured, weight] =
            [0, 1].map(|part| symbols.input(Input::Variable(MEASURED, 2 * column + part)));
        let residual = (symbols.of(node) - measured) * weight;
        // Where nothing was measured, the expression may be undefined.
        sum + weight.gt(0.0).select(residual * residual, 0.0)
    });
    let sum = sum.id;
    Ok(graph.balance(&[sum])[0])
}

/// One member's sums over its rows of data.
pub(super) struct Loss<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    terms: &'a LossTerms,
    /// The reals that follow the time in a row.
    cells: usize,
    pub(super) cursor: Cursor<'b>,
    sums: Vec<Value<'b>>,
}

impl<'a, 'b> Loss<'a, 'b> {
    pub(super) fn new(
        shell: &'a Shell<'b>,
        system: &'a System<'b>,
        plan: &DataPlan,
        terms: &'a LossTerms,
    ) -> Self {
        let sums = terms.summaries.iter().map(|_| shell.checkpoint.variable(shell.b.real(0.0))).collect();
        Self {
            shell,
            system,
            terms,
            cells: plan.row_width() - 1,
            cursor: Cursor::over_data(shell, plan),
            sums,
        }
    }

    /// Adds the current row, at whose time the member is at this point.
    fn add(&self, (t, y): Point<'_, 'b>) {
        let b = self.shell.b;
        let row = b.map(self.cells, |index| self.cursor.cell(index));
        let arguments = [(TIME, &b.list(&[t])), (STATES, y), (MEASURED, &row)];
        let terms = self.system.evaluate(&self.terms.routine, &arguments);
        self.sums.iter().enumerate().for_each(|(index, &sum)| sum.set(sum + terms.get(index)));
    }

    /// Adds the rows in `step` before `limit`.
    pub(super) fn add_before(&self, step: &Step<'b>, dense: &Dense<'b>, limit: Value<'b>) {
        self.cursor.visit_before(step, limit, |theta| {
            self.add((self.cursor.time(), &self.system.vector(|state| dense.at(theta, state)[0])));
        });
    }

    /// Stores the sums of a member that has ended. They are NaN if it failed, or stopped before its last row.
    pub(super) fn finish(&self, end: Point<'_, 'b>) {
        let memory = self.shell.memory;
        self.cursor.visit_while(|| self.cursor.was_reached(end.0), || self.add(end));
        let is_whole = !self.cursor.time().is_finite() & !self.shell.has_failed();
        for (&summary, &sum) in self.terms.summaries.iter().zip(&self.sums) {
            memory.store(memory.layout.summaries.at(summary), is_whole.select(sum, f64::NAN));
        }
    }
}
