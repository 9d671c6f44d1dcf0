//! Branches, loops and routines.

use std::collections::HashSet;

use super::program::{Operand, Statement, Subroutine, walk};
use super::{Builder, IntoValue, Type, Value};

impl Builder {
    /// Runs `body` where `condition` holds. Only variables carry anything out of it.
    pub fn when(&self, condition: Value<'_>, body: impl FnOnce()) {
        match condition.snapshot().operand {
            Operand::Mask(false) => {}
            Operand::Mask(true) => body(),
            condition => self.push(Statement::If { condition, body: self.nested(body) }),
        }
    }

    /// Runs `body` while `condition` holds, and at most `limit` times. Once the condition fails in a
    /// lane it must stay false there, so it may depend only on variables.
    pub fn repeat<'b>(
        &'b self,
        limit: impl IntoValue<'b>,
        condition: impl FnOnce() -> Value<'b>,
        body: impl FnOnce(),
    ) {
        self.repeat_with(limit, || (condition(), ()), |()| body());
    }

    /// As [`repeat`](Self::repeat), where `condition` also gives `body` what it has computed on the way.
    pub fn repeat_with<'b, T>(
        &'b self,
        limit: impl IntoValue<'b>,
        condition: impl FnOnce() -> (Value<'b>, T),
        body: impl FnOnce(T),
    ) {
        self.emit_loop(self.index(0), limit.into_value(self, Type::Index), 1, |_| {
            let (holds, computed) = condition();
            self.push(Statement::BreakUnless(holds.snapshot().operand));
            body(computed);
        });
    }

    /// Runs `body` for each index from `from` up to `to`. The parts of a lane divide the indices among them,
    /// so where there are several, `body` may assign only its own entries of arrays.
    pub fn each<'b>(&'b self, from: impl IntoValue<'b>, to: impl IntoValue<'b>, body: impl FnMut(Value<'b>)) {
        let (from, to) = (from.into_value(self, Type::Index), to.into_value(self, Type::Index));
        if self.form.parts == 1 || self.context.get().is_divided || self.runs_now(from, to).is_some() {
            return self.each_in_turn(from, to, body);
        }
        self.divided(|| self.deal(from, to, body));
    }

    /// A loop in which the parts take the indices from `from` up to `to` in turn. It must be divided.
    pub fn deal<'b>(&'b self, from: Value<'b>, to: Value<'b>, body: impl FnOnce(Value<'b>)) {
        self.emit_loop(self.part() + from, to, self.form.parts, body);
    }

    /// As [`each`](Self::each), but every part takes every index, in order.
    pub fn each_in_turn<'b>(
        &'b self,
        from: impl IntoValue<'b>,
        to: impl IntoValue<'b>,
        mut body: impl FnMut(Value<'b>),
    ) {
        let (from, to) = (from.into_value(self, Type::Index), to.into_value(self, Type::Index));
        match self.runs_now(from, to) {
            Some(indices) => indices.for_each(|index| body(self.index(index))),
            None => self.emit_loop(from, to, 1, body),
        }
    }

    /// The indices of a counted loop, if it runs while the program is written.
    pub(super) fn runs_now(&self, from: Value<'_>, to: Value<'_>) -> Option<std::ops::Range<usize>> {
        Some(from.constant()?..to.constant()?).filter(|indices| self.is_unrolled() || indices.len() <= 1)
    }

    fn emit_loop<'b>(&'b self, from: Value<'b>, to: Value<'b>, step: usize, body: impl FnOnce(Value<'b>)) {
        let index = self.register(Type::Index, false);
        let body = self.within(
            |context| context.loops = context.loops.map(|loops| loops + 1),
            || self.nested(|| body(Value::new(self, Operand::Register(index), Type::Index))),
        );
        self.push(Statement::For { index, from: from.operand, to: to.operand, step, body });
    }

    /// Writes a routine, and returns its number for [`call`](Self::call). It reads values from outside as
    /// they are at each call, and must not assign them, use a buffer or call another routine.
    pub fn routine(&self, body: impl FnOnce()) -> usize {
        let body = self.within(|context| context.loops = None, || self.nested(body));
        let (mut known, mut parameters) = (HashSet::new(), Vec::new());
        walk(&body, &mut |statement| {
            parameters.extend(statement.operands().into_iter().filter(|operand| match *operand {
                Operand::Register(register) => known.insert(Ok(register)),
                Operand::Uniform(slot) => known.insert(Err(slot)),
                _ => false,
            }));
            if let Statement::Let { to: register, .. } | Statement::For { index: register, .. } = statement {
                known.insert(Ok(*register));
            }
        });
        let mut routines = self.routines.borrow_mut();
        routines.push(Subroutine { parameters, body });
        routines.len() - 1
    }

    /// Runs a routine in every lane, so a routine should write only workspaces.
    pub fn call(&self, routine: usize) {
        self.push(Statement::Call { routine, arguments: self.routines.borrow()[routine].parameters.clone() });
    }
}
