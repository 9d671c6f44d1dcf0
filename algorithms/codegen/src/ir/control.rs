//! Branches, loops and routines.

use super::program::{Operand, Statement};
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
        self.emit_loop(self.index(0), limit.into_value(self, Type::Index), |_| {
            self.push(Statement::BreakUnless(condition().snapshot().operand));
            body();
        });
    }

    /// Runs `body` for each index from `from` up to `to`.
    pub fn each<'b>(
        &'b self,
        from: impl IntoValue<'b>,
        to: impl IntoValue<'b>,
        mut body: impl FnMut(Value<'b>),
    ) {
        let (from, to) = (from.into_value(self, Type::Index), to.into_value(self, Type::Index));
        match (from.operand, to.operand) {
            (Operand::Index(from), Operand::Index(to)) if self.is_unrolled || to <= from + 1 => {
                (from..to).for_each(|index| body(self.index(index)));
            }
            _ => self.emit_loop(from, to, body),
        }
    }

    /// Whether `holds` is true for any index from `from` up to `to`.
    pub fn any<'b>(
        &'b self,
        from: usize,
        to: usize,
        mut holds: impl FnMut(Value<'b>) -> Value<'b>,
    ) -> Value<'b> {
        if self.is_unrolled || to <= from + 1 {
            return (from..to).fold(self.mask(false), |any, index| any | holds(self.index(index)));
        }
        let any = self.variable(self.mask(false));
        self.each(from, to, |index| any.set(any | holds(index)));
        any
    }

    fn emit_loop<'b>(&'b self, from: Value<'b>, to: Value<'b>, body: impl FnOnce(Value<'b>)) {
        let index = self.register(Type::Index, false);
        let body = self.nested(|| body(Value::new(self, Operand::Register(index), Type::Index)));
        self.push(Statement::For { index, from: from.operand, to: to.operand, body });
    }

    /// Writes a routine, and returns its number for [`call`](Self::call). It may use no value from
    /// outside, and call no other routine.
    pub fn routine(&self, body: impl FnOnce()) -> usize {
        let body = self.nested(body);
        let mut routines = self.routines.borrow_mut();
        routines.push(body);
        routines.len() - 1
    }

    /// Runs a routine in every lane, so a routine should write only workspaces.
    pub fn call(&self, routine: usize) {
        self.push(Statement::Call(routine));
    }
}
