//! The elementary functions as programs of their own, which are printed once however often they are called.

use crate::elementary::{self, Real, Word};
use crate::ir::program::Operand;
use crate::ir::{Buffer, Builder, Form, Interface, Op, Program, Type, Value};
use crate::{Float, Function};

/// A program that takes the arguments of `function` as its uniforms, and ends by storing the result.
pub(super) fn definition(function: Function, float: Float, lanes: usize) -> Program {
    let builder = &Builder::new(float, Form::unshared(true), 0);
    let [a, b, c] = [0, 1, 2].map(|slot| builder.data(slot.min(function.arity() - 1)));
    let result = match function {
        Function::Exp => elementary::exp(a),
        Function::Log => elementary::log(a),
        Function::Log10 => elementary::log10(a),
        Function::Pow => elementary::pow(a, b),
        Function::Exp2OfProduct => elementary::exp2_of_product(a, b, c),
        Function::Sinh => elementary::sinh(a),
        Function::Cosh => elementary::cosh(a),
        Function::Tanh => elementary::tanh(a),
        // With one lane, a driver's own is as fast as ours could be.
        Function::Sin | Function::Cos if lanes == 1 => a.apply(Op::Library(function), &[]),
        Function::Sin | Function::Cos => {
            let result =
                builder
                    .variable(if function == Function::Sin { elementary::sin } else { elementary::cos }(a));
            builder.when(elementary::is_large_angle(a), || result.set(a.apply(Op::Library(function), &[])));
            result
        }
        _ => unreachable!("{function:?} is not elementary"),
    };
    builder.store(0, 0usize, result);
    let buffers = vec![Buffer { name: "result", element: Type::Real, columns: 1 }];
    builder.finish(Interface { buffers, data: function.arity(), ..Interface::default() })
}

impl Word for Value<'_> {
    type Mask = Self;

    fn below(self, other: Self) -> Self {
        self.lt(other)
    }

    fn unless(self, mask: Self, other: Self) -> Self {
        mask.select(other, self)
    }
}

impl Real for Value<'_> {
    type Word = Self;

    fn float(self) -> Float {
        self.builder.float
    }

    fn constant(self, value: f64) -> Self {
        self.builder.real(value)
    }

    fn word(self, value: u32) -> Self {
        self.builder.unsigned(value)
    }

    fn fused(self, factor: Self, term: Self) -> Self {
        if factor.operand == Operand::Real(1.0) { self + term } else { self.mul_add(factor, term) }
    }

    fn magnitude(self) -> Self {
        self.abs()
    }

    fn round_down(self) -> Self {
        self.apply(Op::Floor, &[])
    }

    fn reciprocal(self) -> Self {
        self.apply(Op::Reciprocal, &[])
    }

    fn less(self, other: Self) -> Self {
        self.lt(other)
    }

    fn equals(self, other: Self) -> Self {
        self.eq(other)
    }

    fn unless(self, mask: Self, other: Self) -> Self {
        mask.select(other, self)
    }

    fn high_word(self) -> Self {
        self.convert(Op::HighWord, Type::Unsigned)
    }

    fn low_word(self) -> Self {
        self.convert(Op::LowWord, Type::Unsigned)
    }

    fn with_high_word(self, word: Self) -> Self {
        self.apply(Op::WithHighWord, &[word])
    }

    fn of_signed(word: Self, shift: u32) -> Self {
        (word.convert(Op::Reinterpret, Type::Int) >> shift).as_real()
    }
}
