//! Formulas, as trees whose operators are those of the sweep language.

use std::rc::Rc;

use super::fault::Result;

/// A formula. Clones share their terms.
#[derive(Clone, Debug)]
pub(super) struct Math(Rc<Node>);

#[derive(Debug)]
struct Node {
    term: Term,
    operands: Vec<Math>,
    /// The number of terms, with shared ones counted each time.
    size: usize,
    depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term {
    Number(f64),
    /// `t` or `pi`.
    Word(&'static str),
    /// The value of the symbol with this number.
    Symbol(usize),
    /// In a function's body, its argument with this number.
    Argument(usize),
    /// An operator between two or more operands, which are combined from the left.
    Infix(&'static str),
    /// `-` or `!`.
    Prefix(&'static str),
    /// A function of the sweep language, or one that the writer defines.
    BuiltIn(&'static str),
    /// A call of the function that is the symbol with this number.
    Call(usize),
    /// The derivative of its operand by time.
    RateOf,
}

pub(super) const TIME: Term = Term::Word("t");

impl Math {
    pub(super) fn new(term: Term, operands: impl Into<Vec<Self>>) -> Self {
        let operands = operands.into();
        let size = operands.iter().fold(1, |size: usize, operand| size.saturating_add(operand.size()));
        let depth = 1 + operands.iter().map(Self::depth).max().unwrap_or(0);
        Self(Rc::new(Node { term, operands, size, depth }))
    }

    pub(super) fn number(value: f64) -> Self {
        Self::new(Term::Number(value), [])
    }

    pub(super) fn symbol(symbol: usize) -> Self {
        Self::new(Term::Symbol(symbol), [])
    }

    pub(super) fn built_in(name: &'static str, operands: impl Into<Vec<Self>>) -> Self {
        Self::new(Term::BuiltIn(name), operands)
    }

    /// `operands` with `operator` between them, or `identity` if there are none.
    pub(super) fn join(operator: &'static str, mut operands: Vec<Self>, identity: f64) -> Self {
        match operands.len() {
            0 | 1 => operands.pop().unwrap_or_else(|| Self::number(identity)),
            _ => Self::new(Term::Infix(operator), operands),
        }
    }

    pub(super) fn infix(self, operator: &'static str, other: Self) -> Self {
        Self::new(Term::Infix(operator), [self, other])
    }

    pub(super) fn prefix(self, operator: &'static str) -> Self {
        Self::new(Term::Prefix(operator), [self])
    }

    /// The product, without a factor of 1. A factor of 0 makes it 0, so it is not for a model's own products.
    pub(super) fn times(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(0.0), _) | (_, Some(1.0)) => self,
            (_, Some(0.0)) | (Some(1.0), _) => other,
            _ => self.infix("*", other),
        }
    }

    /// The quotient, simplified as [`times`](Self::times) is.
    pub(super) fn over(self, other: Self) -> Self {
        if self.value() == Some(0.0) || other.value() == Some(1.0) { self } else { self.infix("/", other) }
    }

    pub(super) fn term(&self) -> Term {
        self.0.term
    }

    pub(super) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    pub(super) fn size(&self) -> usize {
        self.0.size
    }

    pub(super) fn depth(&self) -> usize {
        self.0.depth
    }

    /// The number that it is, if it is a plain one.
    pub(super) fn value(&self) -> Option<f64> {
        if let Term::Number(value) = self.term() { Some(value) } else { None }
    }

    /// Whether `holds` is true of any of its terms.
    pub(super) fn any(&self, holds: &mut impl FnMut(Term) -> bool) -> bool {
        holds(self.term()) || self.operands().iter().any(|operand| operand.any(holds))
    }

    /// The number of the symbol in each of its values and calls.
    pub(super) fn symbols(&self) -> Vec<usize> {
        let mut symbols = Vec::new();
        self.any(&mut |term| {
            if let Term::Symbol(symbol) | Term::Call(symbol) = term {
                symbols.push(symbol);
            }
            false
        });
        symbols
    }

    /// The formula with each term replaced, from the leaves up, wherever `replace` gives another.
    pub(super) fn rewrite(&self, replace: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        let mut operands = Vec::with_capacity(self.operands().len());
        for operand in self.operands() {
            operands.push(operand.rewrite(replace)?);
        }
        let is_same = operands.iter().zip(self.operands()).all(|(new, old)| new.is(old));
        let math = if is_same { self.clone() } else { Self::new(self.term(), operands) };
        Ok(replace(&math)?.unwrap_or(math))
    }

    /// Whether it is `other` itself, as after a [`rewrite`](Self::rewrite) that replaced nothing.
    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
