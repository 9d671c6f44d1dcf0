//! The types that each operation takes and gives.

use crate::ir::Type::{Index, Int, Mask, Real, Unsigned};
use crate::ir::{Op, Type};

/// Whether every back end has a form of `op` with these types.
pub(super) fn exists(op: &Op, operands: &[Type], result: Type) -> bool {
    // `count` operands and the result, all of the same type, which is one of `allowed`.
    let uniform = |count: usize, allowed: &[Type]| {
        operands.len() == count && operands.iter().all(|&kind| kind == result) && allowed.contains(&result)
    };
    match op {
        Op::Copy => operands == [result],
        Op::Add | Op::Mul => uniform(2, &[Real, Int, Unsigned, Index]),
        Op::Sub => uniform(2, &[Real, Int, Unsigned]),
        Op::Neg | Op::Abs | Op::Floor | Op::Sqrt | Op::Rsqrt => uniform(1, &[Real]),
        Op::Reciprocal | Op::RoughReciprocal | Op::Table { .. } => uniform(1, &[Real]),
        Op::Div | Op::MaxAbs | Op::MinNumber | Op::MaxNumber => uniform(2, &[Real]),
        Op::MulAdd | Op::MulSub | Op::NegMulAdd => uniform(3, &[Real]),
        Op::Combine(factors) => !factors.is_empty() && uniform(factors.len(), &[Real]),
        Op::Library(function) => function.is_in_libraries() && uniform(function.arity(), &[Real]),
        Op::Elementary(function) => function.is_elementary() && uniform(function.arity(), &[Real]),
        Op::HighWord | Op::LowWord => matches!((operands, result), ([Real], Unsigned)),
        Op::WithHighWord => matches!((operands, result), ([Real, Unsigned], Real)),
        Op::Less | Op::LessOrEqual | Op::Equal | Op::NotEqual => {
            matches!((operands, result), ([Real, Real] | [Int, Int] | [Unsigned, Unsigned], Mask))
        }
        Op::And | Op::Or => uniform(2, &[Mask, Unsigned]),
        Op::Not | Op::Vote => uniform(1, &[Mask]),
        Op::Xor | Op::MulHigh => uniform(2, &[Unsigned]),
        Op::Philox(word) => *word < 4 && uniform(6, &[Unsigned]),
        Op::Normal(draw) => *draw < 2 && matches!((operands, result), ([Unsigned, Unsigned], Real)),
        Op::Exponential => matches!((operands, result), ([Unsigned], Real)),
        Op::ShiftLeft(bits) => *bits < 32 && uniform(1, &[Unsigned]),
        Op::ShiftRight(bits) => *bits < 32 && uniform(1, &[Int, Unsigned]),
        Op::Select => operands == [Mask, result, result] && result != Index,
        Op::Log2 => matches!((operands, result), ([Real], Int)),
        Op::Exp2 => matches!((operands, result), ([Int], Real)),
        Op::Broadcast => matches!((operands, result), ([Index], Int)),
        Op::ToReal => matches!((operands, result), ([Int | Unsigned], Real)),
        Op::Reinterpret => matches!((operands, result), ([Int], Unsigned) | ([Unsigned], Int)),
        Op::ToInt => matches!((operands, result), ([Real], Int)),
        Op::Word => uniform(1, &[Index]),
        Op::LookUp(_) => uniform(1, &[Index, Int]),
        Op::Data | Op::Literal(_) => matches!((operands, result), ([Index | Int], Real)),
        Op::Read(_) => matches!((operands, result), ([Index | Int], Real | Int)),
        Op::Load(_) if operands == [Int] => result == Real,
        Op::Load(_) => matches!((operands, result), ([Index], Real | Int)),
        Op::Argument(_) | Op::Part => uniform(0, &[Index]),
    }
}
