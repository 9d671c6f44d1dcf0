//! The operators and functions, and what they mean.

/// An operator or a function, of the arguments `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Function {
    /// `−a`
    Neg,
    /// `a + b`
    Add,
    /// `a − b`
    Sub,
    /// `a·b`
    Mul,
    /// `a / b`
    Div,
    /// `aᵇ`
    Pow,
    /// 1 if `a < b`, and otherwise 0.
    Less,
    /// 1 if `a ≤ b`, and otherwise 0.
    LessOrEqual,
    /// 1 if `a = b`, and otherwise 0.
    Equal,
    /// 1 if `a ≠ b`, and otherwise 0.
    NotEqual,
    /// `c` if `a` is zero, and otherwise `b`.
    If,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The angle of the point (`b`, `a`).
    Atan2,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent.
    Tanh,
    /// `eᵃ`
    Exp,
    /// The natural logarithm.
    Log,
    /// The logarithm to base 10.
    Log10,
    /// `√a`
    Sqrt,
    /// `|a|`
    Abs,
    /// −1 or 1. Zero and NaN stay as they are.
    Sign,
    /// `⌊a⌋`
    Floor,
    /// The smaller argument, or NaN if either is.
    Min,
    /// The larger argument, or NaN if either is.
    Max,
    /// `⌈a⌉`. A graph holds its spelling with [`Floor`], so that it switches as that does.
    Ceil,
    /// The nearest whole number, with halves away from zero. A graph spells it with [`Floor`] too.
    Round,
    /// The logarithm to base 2.
    Log2,
    /// `ln(1 + a)`
    Log1p,
    /// `eᵃ − 1`
    Expm1,
    /// `(eᵃ − 1) / a`, and 1 at zero.
    Exprel,
    /// `√(a² + b²)`
    Hypot,
    /// The error function.
    Erf,
    /// `ln |Γ(a)|`
    Lgamma,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,

    // Users cannot name the rest.
    /// `1 / √a`
    Rsqrt,
    /// `a` if that is finite, and otherwise zero.
    FiniteOrZero,
    /// The smaller argument. If one is NaN, the other.
    MinNumber,
    /// The larger argument. If one is NaN, the other.
    MaxNumber,
    /// 2 to the power of `a·(b + c)`, where `b` is not zero and `c` is far smaller.
    Exp2OfProduct,
    /// The derivative of [`Exprel`].
    ExprelSlope,
    /// The derivative of [`Lgamma`].
    Digamma,
}

use Function::*;

use crate::special;

impl Function {
    /// The functions that users call by name. Those in libraries have the same names in OpenCL C.
    pub const NAMED: [(&str, Self); 33] = [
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
        ("ceil", Ceil),
        ("round", Round),
        ("log2", Log2),
        ("log1p", Log1p),
        ("expm1", Expm1),
        ("exprel", Exprel),
        ("hypot", Hypot),
        ("erf", Erf),
        ("lgamma", Lgamma),
        ("asinh", Asinh),
        ("acosh", Acosh),
        ("atanh", Atanh),
    ];

    /// The name that users call it by, or nothing if it has none.
    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|&&(_, function)| function == self).map_or("", |&(name, _)| name)
    }

    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        match self {
            If | Exp2OfProduct => 3,
            Add | Sub | Mul | Div | Pow | Less | LessOrEqual | Equal | NotEqual | Atan2 => 2,
            Min | Max | MinNumber | MaxNumber | Hypot => 2,
            _ => 1,
        }
    }

    /// Whether it is one of the functions that back ends compute without their mathematical library.
    pub fn is_elementary(self) -> bool {
        matches!(self, Exp | Log | Log10 | Pow | Exp2OfProduct | Sinh | Cosh | Tanh | Sin | Cos)
    }

    /// Whether back ends have it in their mathematical library.
    pub fn is_in_libraries(self) -> bool {
        matches!(
            self,
            Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Exp | Log | Log10
        ) || matches!(self, Log2 | Log1p | Expm1 | Hypot | Erf | Lgamma | Asinh | Acosh | Atanh)
    }

    /// Whether it compares its arguments, giving 1 or 0.
    pub fn is_comparison(self) -> bool {
        matches!(self, Less | LessOrEqual | Equal | NotEqual)
    }

    /// Its value. Arguments beyond its arity are ignored.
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
            // Unlike C's, these keep a NaN, so that a computation that has gone wrong shows it.
            Min => choose(a < b || a.is_nan(), a, b),
            Max => choose(b < a || a.is_nan(), a, b),
            Rsqrt => 1.0 / a.sqrt(),
            FiniteOrZero => choose(a.is_finite(), a, 0.0),
            MinNumber => a.min(b),
            MaxNumber => a.max(b),
            Exp2OfProduct => (a * (b + c)).exp2(),
            Ceil => a.ceil(),
            Round => a.round(),
            Log2 => a.log2(),
            Log1p => a.ln_1p(),
            Expm1 => a.exp_m1(),
            Exprel => special::exprel(a),
            ExprelSlope => special::exprel_slope(a),
            Hypot => a.hypot(b),
            Erf => libm::erf(a),
            Lgamma => libm::lgamma(a),
            Digamma => special::digamma(a),
            Asinh => libm::asinh(a),
            Acosh => choose(a < 1.0, f64::NAN, libm::acosh(a)),
            Atanh => libm::atanh(a),
        }
    }
}
