//! The elementary functions on the host's numbers.

use std::ops;

use super::Lane;
use crate::elementary::{self, Real, Word};
use crate::{Float, Function};

/// Two numbers that go through a function together. One alone would wait for each operation's result.
#[derive(Clone, Copy)]
struct Pair<T>(T, T);

/// A pair of what the expression gives for the first and for the second number of each pair that it names.
macro_rules! both {
    (|$($pair:ident),*| $value:expr) => {
        Pair({ $(let $pair = $pair.0;)* $value }, { $(let $pair = $pair.1;)* $value })
    };
}

macro_rules! operators {
    ($($trait:ident $method:ident for [$($bounds:tt)*] $type:ty: |$($pair:ident),*| $value:expr;)*) => {$(
        operators!(@one $trait $method [$($bounds)*] $type, $($pair)*, $value);
    )*};
    (@one $trait:ident $method:ident [$($bounds:tt)*] $type:ty, $a:ident $($b:ident)?, $value:expr) => {
        impl<$($bounds)*> ops::$trait for Pair<$type> {
            type Output = Self;

            #[inline(always)]
            fn $method(self $(, $b: Self)?) -> Self {
                let $a = self;
                both!(|$a $(, $b)?| $value)
            }
        }
    };
}

operators! {
    Add add for [T: Lane] T: |a, b| a + b;
    Sub sub for [T: Lane] T: |a, b| a - b;
    Mul mul for [T: Lane] T: |a, b| a * b;
    Div div for [T: Lane] T: |a, b| a / b;
    Neg neg for [T: Lane] T: |a| -a;
    Add add for [] u32: |a, b| a.wrapping_add(b);
    Sub sub for [] u32: |a, b| a.wrapping_sub(b);
    BitAnd bitand for [] u32: |a, b| a & b;
    BitOr bitor for [] u32: |a, b| a | b;
    BitXor bitxor for [] u32: |a, b| a ^ b;
    BitAnd bitand for [] bool: |a, b| a & b;
    BitOr bitor for [] bool: |a, b| a | b;
    Not not for [] bool: |a| !a;
}

impl ops::Shl<u32> for Pair<u32> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        Self(self.0 << bits, self.1 << bits)
    }
}

impl<T: Copy> Pair<T> {
    #[inline(always)]
    fn or_where(self, mask: Pair<bool>, other: Self) -> Self {
        let a = self;
        both!(|a, mask, other| std::hint::select_unpredictable(mask, other, a))
    }
}

impl Word for Pair<u32> {
    type Mask = Pair<bool>;

    #[inline(always)]
    fn below(self, other: Self) -> Pair<bool> {
        Pair(self.0 < other.0, self.1 < other.1)
    }

    #[inline(always)]
    fn unless(self, mask: Pair<bool>, other: Self) -> Self {
        self.or_where(mask, other)
    }
}

macro_rules! methods {
    ($($name:ident($a:ident $(, $other:ident: $type:ty)*) -> $result:ty = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: $type)*) -> $result {
            let $a = self;
            both!(|$a $(, $other)*| $value)
        }
    )*};
}

impl<T: Lane> Real for Pair<T> {
    type Word = Pair<u32>;

    methods! {
        fused(a, factor: Self, term: Self) -> Self = a.fused(factor, term);
        magnitude(a) -> Self = a.magnitude();
        round_down(a) -> Self = a.round_down();
        reciprocal(a) -> Self = T::from_f64(1.0) / a;
        less(a, other: Self) -> Pair<bool> = a < other;
        equals(a, other: Self) -> Pair<bool> = a == other;
        high_word(a) -> Pair<u32> = a.high_word();
        low_word(a) -> Pair<u32> = a.to_u32();
        with_high_word(a, word: Pair<u32>) -> Self = a.with_high_word(word);
    }

    #[inline(always)]
    fn float(self) -> Float {
        if size_of::<T>() == size_of::<f32>() { Float::F32 } else { Float::F64 }
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self(T::from_f64(value), T::from_f64(value))
    }

    #[inline(always)]
    fn word(self, value: u32) -> Pair<u32> {
        Pair(value, value)
    }

    #[inline(always)]
    fn unless(self, mask: Pair<bool>, other: Self) -> Self {
        self.or_where(mask, other)
    }

    #[inline(always)]
    fn of_signed(word: Pair<u32>, shift: u32) -> Self {
        both!(|word| T::from_f64((word as i32 >> shift).into()))
    }
}

/// Replaces each of `values` with `function` of it, and of that lane of `b` and `c` if it takes more
/// arguments. The number of lanes must be even.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))]
pub(super) fn apply<T: Lane>(function: Function, values: &mut [T], b: &[T], c: &[T]) {
    let is_large = |x: T| elementary::is_large_angle(Pair(x, x)).0;
    let has_large_angle = matches!(function, Function::Sin | Function::Cos)
        && values.iter().fold(false, |any, &x| any | is_large(x));
    let angles = if has_large_angle { values.to_vec() } else { Vec::new() };

    let half = values.len() / 2;
    let (first, second) = values.split_at_mut(half);
    let second = &mut second[..half];
    macro_rules! each {
        ($function:ident($($other:ident),*)) => {{
            $(let $other = Pair(&$other[..half], &$other[half..][..half]);)*
            for lane in 0..half {
                let a = Pair(first[lane], second[lane]);
                Pair(first[lane], second[lane]) = elementary::$function(a $(, both!(|$other| $other[lane]))*);
            }
        }};
    }
    match function {
        Function::Exp => each!(exp()),
        Function::Log => each!(log()),
        Function::Log10 => each!(log10()),
        Function::Pow => each!(pow(b)),
        Function::Exp2OfProduct => each!(exp2_of_product(b, c)),
        Function::Sinh => each!(sinh()),
        Function::Cosh => each!(cosh()),
        Function::Tanh => each!(tanh()),
        Function::Sin => each!(sin()),
        Function::Cos => each!(cos()),
        _ => unreachable!("{function:?} is not elementary"),
    }
    for (value, angle) in values.iter_mut().zip(angles).filter(|&(_, angle)| is_large(angle)) {
        *value = T::from_f64(function.evaluate([angle.into(); 3]));
    }
}

/// `log₂ x` of a positive, finite `x`, as a part that an `f32` holds exactly and the rest.
pub(crate) fn split_log2(x: f64) -> [f64; 2] {
    let [whole, fraction, rest] = elementary::log2_in_parts(Pair(x, x)).map(|pair| pair.0);
    let high = Float::F32.round(whole + fraction);
    [high, (whole - high) + fraction + rest]
}
