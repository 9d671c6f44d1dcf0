//! The operators and functions, and what they mean.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Function {
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    If,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Log,
    Log10,
    Sqrt,
    Abs,
    Sign,
    Floor,
    Min,
    Max,
    /// `1 / sqrt(x)`. Like the next, it has no name that users can write.
    Rsqrt,
    /// Its argument if that is finite, or else zero.
    FiniteOrZero,
}

use Function::*;

impl Function {
    /// Those that users call by name. The names of the transcendental ones are OpenCL's too.
    pub const NAMED: [(&str, Self); 21] = [
        ("if", If),
        ("sin", Sin),
        ("cos", Cos),
        ("tan", Tan),
        ("asin", Asin),
        ("acos", Acos),
        ("atan", Atan),
        ("atan2", Atan2),
        ("sinh", Sinh),
        ("cosh", Cosh),
        ("tanh", Tanh),
        ("exp", Exp),
        ("log", Log),
        ("log10", Log10),
        ("sqrt", Sqrt),
        ("abs", Abs),
        ("sign", Sign),
        ("floor", Floor),
        ("min", Min),
        ("max", Max),
        ("pow", Pow),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|&&(_, function)| function == self).map_or("", |&(name, _)| name)
    }

    pub fn arity(self) -> usize {
        match self {
            If => 3,
            Add | Sub | Mul | Div | Pow | Less | LessOrEqual | Equal | NotEqual | Atan2 | Min | Max => 2,
            _ => 1,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Less | LessOrEqual | Equal | NotEqual)
    }

    /// Arguments beyond its arity are ignored.
    #[inline]
    pub fn evaluate(self, [a, b, c]: [f64; 3]) -> f64 {
        let choose = |first: bool, x, y| if first { x } else { y };
        match self {
            Neg => -a,
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Pow => a.powf(b),
            Less => f64::from(a < b),
            LessOrEqual => f64::from(a <= b),
            Equal => f64::from(a == b),
            NotEqual => f64::from(a != b),
            If => choose(a != 0.0, b, c),
            Sin => a.sin(),
            Cos => a.cos(),
            Tan => a.tan(),
            Asin => a.asin(),
            Acos => a.acos(),
            Atan => a.atan(),
            Atan2 => a.atan2(b),
            Sinh => a.sinh(),
            Cosh => a.cosh(),
            Tanh => a.tanh(),
            Exp => a.exp(),
            Log => a.ln(),
            Log10 => a.log10(),
            Sqrt => a.sqrt(),
            Abs => a.abs(),
            Sign => choose(a > 0.0, 1.0, choose(a < 0.0, -1.0, a)),
            Floor => a.floor(),
            // Unlike C's, these keep a NaN, so that a member which has gone wrong says so.
            Min => choose(a < b || a.is_nan(), a, b),
            Max => choose(b < a || a.is_nan(), a, b),
            Rsqrt => 1.0 / a.sqrt(),
            FiniteOrZero => choose(a.is_finite(), a, 0.0),
        }
    }
}
