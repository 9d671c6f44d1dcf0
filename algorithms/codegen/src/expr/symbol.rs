//! Writing a graph with Rust's operators.

use std::cell::RefCell;
use std::ops;

use super::{Graph, Id, Input, Node};
use crate::Function::{self, *};
use crate::ir::TablePart;

/// A graph that [`Symbol`]s add to.
pub struct Symbols<'g>(RefCell<&'g mut Graph>);

/// A node. Each operation on it adds another to its graph. A condition is a node that is 1 or 0.
#[derive(Clone, Copy)]
pub struct Symbol<'s, 'g> {
    symbols: &'s Symbols<'g>,
    /// Its place in the graph.
    pub id: Id,
}

/// A symbol, or a number that becomes a constant.
pub trait IntoSymbol<'s, 'g> {
    /// The symbol.
    fn into_symbol(self, symbols: &'s Symbols<'g>) -> Symbol<'s, 'g>;
}

impl<'s, 'g> IntoSymbol<'s, 'g> for Symbol<'s, 'g> {
    fn into_symbol(self, _: &'s Symbols<'g>) -> Self {
        self
    }
}

impl<'s, 'g> IntoSymbol<'s, 'g> for f64 {
    fn into_symbol(self, symbols: &'s Symbols<'g>) -> Symbol<'s, 'g> {
        symbols.constant(self)
    }
}

impl<'g> Symbols<'g> {
    /// Starts adding to `graph`.
    pub fn new(graph: &'g mut Graph) -> Self {
        Self(RefCell::new(graph))
    }

    /// The symbol of a node that the graph has.
    pub fn of(&self, id: Id) -> Symbol<'_, 'g> {
        Symbol { symbols: self, id }
    }

    /// The symbol of a number.
    pub fn constant(&self, value: f64) -> Symbol<'_, 'g> {
        self.of(self.0.borrow_mut().constant(value))
    }

    /// The symbol of an input.
    pub fn input(&self, input: Input) -> Symbol<'_, 'g> {
        self.of(self.0.borrow_mut().input(input))
    }

    /// The node `id`, with each operand replaced by what `operand` gives for it.
    pub fn rebuild<'s>(&'s self, id: Id, operand: impl Fn(Id) -> Symbol<'s, 'g>) -> Symbol<'s, 'g> {
        let node = self.of(id).node();
        let operands: Vec<_> = node.operands().iter().map(|&id| operand(id).id).collect();
        self.of(self.0.borrow_mut().with_operands(id, &operands))
    }
}

impl<'s, 'g> Symbol<'s, 'g> {
    /// What it is computed from.
    pub fn node(self) -> Node {
        self.symbols.0.borrow().node(self.id)
    }

    /// The number that it is, if it is a constant.
    pub fn value(self) -> Option<f64> {
        self.symbols.0.borrow().value(self.id)
    }

    /// A function of this alone.
    pub fn apply(self, function: Function) -> Self {
        self.symbols.of(self.symbols.0.borrow_mut().apply(function, &[self.id]))
    }

    /// A function of this and `other`.
    pub fn with(self, function: Function, other: impl IntoSymbol<'s, 'g>) -> Self {
        let other = other.into_symbol(self.symbols);
        self.symbols.of(self.symbols.0.borrow_mut().apply(function, &[self.id, other.id]))
    }

    /// A part of the table with this number, at this argument.
    pub fn look_up(self, table: usize, part: TablePart) -> Self {
        self.symbols.of(self.symbols.0.borrow_mut().intern(Node::Table { table, part, at: self.id }))
    }

    /// `first` where this condition holds, and otherwise `second`.
    pub fn select(self, first: impl IntoSymbol<'s, 'g>, second: impl IntoSymbol<'s, 'g>) -> Self {
        let [first, second] = [first.into_symbol(self.symbols).id, second.into_symbol(self.symbols).id];
        let id = if first == second {
            first
        } else {
            self.symbols.0.borrow_mut().apply(If, &[self.id, first, second])
        };
        self.symbols.of(id)
    }

    /// `self < other`
    pub fn lt(self, other: impl IntoSymbol<'s, 'g>) -> Self {
        self.with(Less, other)
    }

    /// `self > other`
    pub fn gt(self, other: impl IntoSymbol<'s, 'g>) -> Self {
        other.into_symbol(self.symbols).lt(self)
    }

    /// `self ≤ other`
    pub fn le(self, other: impl IntoSymbol<'s, 'g>) -> Self {
        self.with(LessOrEqual, other)
    }

    /// `|self|`
    pub fn abs(self) -> Self {
        self.apply(Abs)
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// The smaller value. If one is NaN, the other.
    pub fn min_number(self, other: impl IntoSymbol<'s, 'g>) -> Self {
        self.with(MinNumber, other)
    }

    /// The larger value. If one is NaN, the other.
    pub fn max_number(self, other: impl IntoSymbol<'s, 'g>) -> Self {
        self.with(MaxNumber, other)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<'s, 'g, T: IntoSymbol<'s, 'g>> ops::$trait<T> for Symbol<'s, 'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with($trait, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl ops::Neg for Symbol<'_, '_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Neg)
    }
}
