//! Powers on the host, where small whole exponents are multiplied out.
//!
//! An exponent that is a parameter is not known when a program is written, and is mostly such a number, as Hill
//! coefficients are. Each lane's result depends on its own operands alone.

use super::{Lane, elementary};
use crate::Function;

/// The greatest exponent that is multiplied out.
const MAX_EXPONENT: f64 = 16.0;
/// Every register has a whole number of vectors of this many lanes, and at most this many lanes in all.
const VECTOR: usize = 8;
const MAX_LANES: usize = 128;

/// Replaces each of `values` with its power to that lane of `exponents`.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))]
pub(super) fn apply<T: Lane>(values: &mut [T], exponents: &[T]) {
    let is_small = |n: T| (n >= T::from_f64(1.0)) & (n <= T::from_f64(MAX_EXPONENT)) & (n.round_down() == n);
    let (mut has_small, mut are_equal) = (false, true);
    for &exponent in exponents {
        (has_small, are_equal) = (has_small | is_small(exponent), are_equal & (exponent == exponents[0]));
    }
    if !has_small {
        return elementary::apply(Function::Pow, values, exponents, &[]);
    }
    let products = &mut [T::from_f64(f64::NAN); MAX_LANES][..values.len()];
    if are_equal {
        for (product, bases) in products.as_chunks_mut::<VECTOR>().0.iter_mut().zip(values.as_chunks().0) {
            *product = multiplied(*bases, exponents[0]);
        }
    } else {
        for lane in (0..values.len()).filter(|&lane| is_small(exponents[lane])) {
            [products[lane]] = multiplied([values[lane]], exponents[lane]);
        }
    }
    if products.iter().fold(false, |any, product| any | product.is_nan()) {
        elementary::apply(Function::Pow, values, exponents, &[]);
    }
    for (value, &product) in values.iter_mut().zip(&*products) {
        *value = if product.is_nan() { *value } else { product };
    }
}

/// The powers of `bases`, to little more than half a unit in the last place, since each product's rounding error
/// is carried along. NaN stands for one that is not finite, or so small that its errors would underflow.
#[inline(always)]
fn multiplied<T: Lane, const N: usize>(bases: [T; N], exponent: T) -> [T; N] {
    let (zero, nan) = (T::default(), T::from_f64(f64::NAN));
    let (mut high, mut low) = (bases, [zero; N]);
    for _ in 1..exponent.into() as u32 {
        for lane in 0..N {
            let product = high[lane] * bases[lane];
            low[lane] = low[lane].fused(bases[lane], high[lane].fused(bases[lane], -product));
            high[lane] = product;
        }
    }
    let least = T::of_bits(T::int(2 * T::FRACTION_BITS as i32) << T::FRACTION_BITS);
    for lane in 0..N {
        let power = if high[lane].magnitude() >= least { high[lane] + low[lane] } else { nan };
        high[lane] = if bases[lane] == zero { high[lane] } else { power };
    }
    high
}
