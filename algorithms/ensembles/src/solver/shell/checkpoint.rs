//! The variables that a member keeps from one launch to the next.

use std::cell::RefCell;

use clotilla_codegen::ir::{Array, Builder, Space, Type, Value};

pub(super) struct Carried<'b> {
    b: &'b Builder,
    reals: RefCell<Vec<Value<'b>>>,
    ints: RefCell<Vec<Value<'b>>>,
    arrays: RefCell<Vec<Array<'b>>>,
}

impl<'b> Carried<'b> {
    pub(super) fn new(b: &'b Builder) -> Self {
        Self { b, reals: RefCell::default(), ints: RefCell::default(), arrays: RefCell::default() }
    }

    pub(super) fn variable(&self, initial: Value<'b>) -> Value<'b> {
        let variable = self.b.variable(initial);
        if initial.kind == Type::Real { &self.reals } else { &self.ints }.borrow_mut().push(variable);
        variable
    }

    pub(super) fn array(&self, len: usize) -> Array<'b> {
        let array = self.b.variables(len);
        self.arrays.borrow_mut().push(array.clone());
        array
    }

    pub(super) fn load(&self) {
        let load = |kind, column| self.b.load(Space::Scratch, kind, column);
        self.visit(
            |column, variable| variable.set(load(variable.kind, self.b.index(column))),
            |first, array| array.fill(|index| load(Type::Real, index + first)),
        );
    }

    /// Returns how many columns of reals and of ints that takes.
    pub(super) fn store(&self) -> [usize; 2] {
        let b = self.b;
        self.visit(
            |column, variable| b.store(Space::Scratch, column, variable),
            |first, array| {
                b.each(0, array.len(), |index| b.store(Space::Scratch, index + first, array.get(index)))
            },
        )
    }

    fn visit(&self, variable: impl Fn(usize, Value<'b>), array: impl Fn(usize, &Array<'b>)) -> [usize; 2] {
        let (reals, ints) = (self.reals.borrow(), self.ints.borrow());
        reals
            .iter()
            .enumerate()
            .chain(ints.iter().enumerate())
            .for_each(|(column, &value)| variable(column, value));
        let mut column = reals.len();
        for each in self.arrays.borrow().iter() {
            array(column, each);
            column += each.len();
        }
        [column, ints.len()]
    }
}
