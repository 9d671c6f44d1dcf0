//! Values, with Rust's operators. Using one emits a statement.

use std::ops;

use super::{Builder, Op, Operand, Statement, Type};

/// A constant, a result or a variable. A variable is read where it is used, not where it is named.
#[derive(Clone, Copy)]
pub struct Value<'b> {
    builder: &'b Builder,
    pub(super) operand: Operand,
    pub kind: Type,
}

/// A value, or a Rust number that takes the type of the value that it meets.
pub trait IntoValue<'b> {
    fn into_value(self, builder: &'b Builder, kind: Type) -> Value<'b>;
}

impl<'b> IntoValue<'b> for Value<'b> {
    fn into_value(self, _: &'b Builder, _: Type) -> Self {
        self
    }
}

impl<'b> IntoValue<'b> for f64 {
    fn into_value(self, builder: &'b Builder, _: Type) -> Value<'b> {
        builder.real(self)
    }
}

impl<'b> IntoValue<'b> for bool {
    fn into_value(self, builder: &'b Builder, _: Type) -> Value<'b> {
        builder.mask(self)
    }
}

impl<'b> IntoValue<'b> for i32 {
    fn into_value(self, builder: &'b Builder, kind: Type) -> Value<'b> {
        if kind == Type::Index { builder.index(self as usize) } else { builder.int(self) }
    }
}

impl<'b> IntoValue<'b> for usize {
    fn into_value(self, builder: &'b Builder, kind: Type) -> Value<'b> {
        (self as i32).into_value(builder, kind)
    }
}

impl<'b> Value<'b> {
    pub(super) fn new(builder: &'b Builder, operand: Operand, kind: Type) -> Self {
        Self { builder, operand, kind }
    }

    fn like(self, other: impl IntoValue<'b>) -> Self {
        other.into_value(self.builder, self.kind)
    }

    /// `op` of this and `others`, with this one's type.
    pub fn apply(self, op: Op, others: &[Self]) -> Self {
        self.builder.emit(op, self.kind, &[&[self], others].concat())
    }

    pub fn convert(self, op: Op, kind: Type) -> Self {
        self.builder.emit(op, kind, &[self])
    }

    /// Assigns to a variable, in the lanes that are switched on.
    pub fn set(self, value: impl IntoValue<'b>) {
        let Operand::Register(to) = self.operand else { unreachable!("a constant was assigned") };
        debug_assert!(self.is_variable());
        self.builder.push(Statement::Let { to, op: Op::Copy, operands: vec![self.like(value).operand] });
    }

    fn is_variable(self) -> bool {
        matches!(self.operand, Operand::Register(register) if self.builder.registers.borrow()[register].1)
    }

    /// Its value now, which a later assignment does not change.
    pub fn fixed(self) -> Self {
        if self.is_variable() { self.apply(Op::Copy, &[]) } else { self }
    }

    /// The number that a constant index holds.
    pub fn constant(self) -> Option<usize> {
        if let Operand::Index(index) = self.operand { Some(index) } else { None }
    }

    /// An index as an int.
    pub fn spread(self) -> Self {
        self.constant()
            .map_or_else(|| self.convert(Op::Spread, Type::Int), |index| self.builder.int(index as i32))
    }

    pub fn as_real(self) -> Self {
        match self.kind {
            Type::Mask => self.select(self.builder.real(1.0), 0.0),
            Type::Int => self.convert(Op::ToReal, Type::Real),
            _ => self,
        }
    }

    pub fn as_mask(self) -> Self {
        if self.kind == Type::Mask { self } else { self.ne(0.0) }
    }

    /// `first` where this mask holds, or else `second`.
    pub fn select(self, first: Self, second: impl IntoValue<'b>) -> Self {
        if self.operand == Operand::Mask(true) {
            return first.fixed();
        }
        self.builder.emit(Op::Select, first.kind, &[self, first, first.like(second)])
    }

    /// `self · factor + term`, rounded once.
    pub fn mul_add(self, factor: impl IntoValue<'b>, term: impl IntoValue<'b>) -> Self {
        self.apply(Op::MulAdd, &[self.like(factor), self.like(term)])
    }

    fn compare(self, op: Op, other: Self) -> Self {
        self.builder.emit(op, Type::Mask, &[self, other])
    }

    pub fn lt(self, other: impl IntoValue<'b>) -> Self {
        self.compare(Op::Less, self.like(other))
    }

    pub fn le(self, other: impl IntoValue<'b>) -> Self {
        self.compare(Op::LessOrEqual, self.like(other))
    }

    pub fn gt(self, other: impl IntoValue<'b>) -> Self {
        self.like(other).lt(self)
    }

    pub fn eq(self, other: impl IntoValue<'b>) -> Self {
        self.compare(Op::Equal, self.like(other))
    }

    pub fn ne(self, other: impl IntoValue<'b>) -> Self {
        self.compare(Op::NotEqual, self.like(other))
    }

    pub fn abs(self) -> Self {
        self.apply(Op::Abs, &[])
    }

    /// −1, 1, or itself if it is zero or NaN.
    pub fn sign(self) -> Self {
        let b = self.builder;
        self.gt(0.0).select(b.real(1.0), self.lt(0.0).select(b.real(-1.0), self))
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// `other` if either is NaN.
    pub fn min(self, other: impl IntoValue<'b>) -> Self {
        let other = self.like(other);
        self.lt(other).select(self, other)
    }

    /// `other` if either is NaN.
    pub fn max(self, other: impl IntoValue<'b>) -> Self {
        let other = self.like(other);
        self.gt(other).select(self, other)
    }

    pub fn min_or_nan(self, other: Self) -> Self {
        (self.lt(other) | self.ne(self)).select(self, other)
    }

    pub fn max_or_nan(self, other: Self) -> Self {
        (self.gt(other) | self.ne(self)).select(self, other)
    }

    fn binary(self, op: Op, other: Self) -> Self {
        debug_assert_eq!(self.kind, other.kind, "{op:?}");
        match (&op, self.operand, other.operand) {
            (Op::Add, Operand::Index(a), Operand::Index(b)) => self.builder.index(a + b),
            (Op::Mul, Operand::Index(a), Operand::Index(b)) => self.builder.index(a * b),
            (Op::Add, _, Operand::Index(0)) => self,
            (Op::And, Operand::Mask(true), _) | (Op::Or, Operand::Mask(false), _) => other.fixed(),
            (Op::And, _, Operand::Mask(true)) | (Op::Or, _, Operand::Mask(false)) => self.fixed(),
            _ => self.apply(op, &[other]),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, T: IntoValue<'b>> ops::$trait<T> for Value<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Op::$op, self.like(other))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::Neg, &[])
    }
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(Op::Not, &[])
    }
}
