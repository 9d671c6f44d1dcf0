//! The states that a sweep writes to its results.

use clotilla_codegen::ir::{Builder, IndexTable, Value};

/// Maps the results' columns of states to the states that they hold.
#[derive(Clone, Copy)]
pub(crate) struct WrittenStates<'b> {
    b: &'b Builder,
    count: usize,
    /// The state of each column. None if every column has the state of its own number.
    table: Option<IndexTable>,
}

impl<'b> WrittenStates<'b> {
    /// `states` has the state of each column.
    pub(crate) fn new(b: &'b Builder, states: &[usize]) -> Self {
        let is_in_order = states.iter().copied().eq(0..states.len());
        Self { b, count: states.len(), table: (!is_in_order).then(|| b.index_table(states.iter().copied())) }
    }

    /// Runs `body` with the index of each column and that of its state.
    pub(crate) fn each(self, mut body: impl FnMut(Value<'b>, Value<'b>)) {
        self.b.each(0, self.count, |column| {
            body(column, self.table.map_or(column, |table| self.b.look_up(table, column)));
        });
    }
}
