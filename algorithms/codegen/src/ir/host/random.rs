//! Random words on the host, and draws made of them. `ir/opencl/random.cl` has the same operations.
//!
//! Users' results follow from these bits, so no constant and no rounding here may ever change.

use super::Lane;
use super::register::Register;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

// Polynomials, from their highest power down.
/// `−2 ln(1 + f) / f`, for `1 + f` between √½ and √2.
const LOGARITHM: [f32; 8] =
    [0.20695978, -0.3255798, 0.3440312, -0.39787993, 0.4994677, -0.6667018, 1.0000057, -2.0];
/// `cos(πx/2)` in powers of `x²`, for `|x| ≤ 1`.
const COSINE: [f32; 5] = [0.00085819064, -0.020810628, 0.25365075, -1.2336982, 0.99999994];
/// `sin(πx/2) / x` in powers of `x²`, for `|x| ≤ 1`.
#[expect(clippy::approx_constant, reason = "the last is fitted, and is not the nearest number to π/2")]
const SINE: [f32; 5] = [0.00015082056, -0.004672228, 0.07968848, -0.6459634, 1.5707963];

#[inline(always)]
fn polynomial(coefficients: &[f32], x: f32) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// `−2 ln u`, where `u` is `word` and a half as a fraction. Near 1, an `f32` has few digits of `1 − u`.
#[inline(always)]
fn minus_twice_log(word: u32, keeps_digits_near_one: bool) -> f32 {
    const UNIT: f32 = 1.0 / (1u64 << 32) as f32;
    let fraction = |word: u32| (word as f32).mul_add(UNIT, UNIT / 2.0);
    // `u` is a power of two times 1 + f. The constant has the bits of √½.
    let uniform = fraction(word).to_bits();
    let exponent = uniform.wrapping_sub(0x3F35_04F3) & 0xFF80_0000;
    let rounded = f32::from_bits(uniform.wrapping_sub(exponent)) - 1.0;
    let f =
        std::hint::select_unpredictable(keeps_digits_near_one && exponent == 0, -fraction(!word), rounded);
    (exponent as i32 as f32).mul_add(-1.3862944 / 8388608.0, polynomial(&LOGARITHM, f) * f)
}

/// As [`Op::Exponential`](crate::ir::Op::Exponential).
#[inline(always)]
pub(super) fn exponential(word: u32) -> f32 {
    minus_twice_log(word, true) * 0.5
}

/// As [`Op::Normal`](crate::ir::Op::Normal). It has only sums and products, which every device rounds alike.
#[inline(always)]
fn normal_pair(for_radius: u32, for_angle: u32) -> [f32; 2] {
    let square = minus_twice_log(for_radius, false);
    // Halving and negating the exponent estimates 1/√square, and two of Newton's steps follow.
    let inverse = f32::from_bits(0x5F1F_FFF9u32.wrapping_sub(square.to_bits() >> 1));
    let rough = square * inverse;
    let factor = (rough * inverse).mul_add(-0.70395225, 1.6819141);
    let better = rough * factor;
    let root = better * (better * (inverse * factor)).mul_add(-0.5, 1.5000004);

    // The lowest 23 bits give an angle on half of the circle, and the highest chooses the half.
    let radius = f32::from_bits(root.to_bits() ^ (for_angle & 0x8000_0000));
    let x = f32::from_bits((for_angle & 0x7F_FFFF) | 0x4000_0000) - 3.0;
    [radius * polynomial(&COSINE, x * x), radius * (polynomial(&SINE, x * x) * x)]
}

/// The results of the last operation that has several. Each is then moved to its register if it is used.
pub(super) struct Drawn<const W: usize, const V: usize>([[[u32; W]; V]; 4]);

impl<const W: usize, const V: usize> Drawn<W, V> {
    pub(super) fn new() -> Self {
        Self([[[0; W]; V]; 4])
    }

    /// Draws four words, from those of a counter and of a key.
    pub(super) fn draw_words<T: Lane>(&mut self, operands: [&Register<T, W, V>; 6]) {
        draw_words(&mut self.0, operands);
    }

    /// Draws two normals, from two words.
    pub(super) fn draw_normals<T: Lane>(&mut self, operands: [&Register<T, W, V>; 2]) {
        draw_normals(&mut self.0, operands);
    }

    /// Sets each lane of `to` to what `convert` makes of the result with this `number`.
    #[inline(always)]
    pub(super) fn take<T: Lane>(&self, number: usize, to: &Register<T, W, V>, convert: impl Fn(u32) -> T) {
        for (cell, words) in to.0.iter().zip(&self.0[number]) {
            let mut lanes = [T::default(); W];
            for lane in 0..W {
                lanes[lane] = convert(words[lane]);
            }
            cell.set(lanes);
        }
    }
}

/// The unsigned integer in each lane.
#[inline(always)]
fn unpack<T: Lane, const W: usize, const V: usize>(register: &Register<T, W, V>, to: &mut [[u32; W]; V]) {
    for (cell, words) in register.0.iter().zip(to) {
        let lanes = cell.get();
        for lane in 0..W {
            words[lane] = lanes[lane].to_u32();
        }
    }
}

#[inline(always)]
fn high_half(a: u32, b: u32) -> u32 {
    (u64::from(a).wrapping_mul(u64::from(b)) >> 32) as u32
}

/// As [`Op::Philox`](crate::ir::Op::Philox).
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))]
fn draw_words<T: Lane, const W: usize, const V: usize>(
    words: &mut [[[u32; W]; V]; 4],
    operands: [&Register<T, W, V>; 6],
) {
    let ([w0, w1, w2, w3], [k0, k1]) = (words, &mut [[[0; W]; V]; 2]);
    for (register, to) in operands.into_iter().zip([&mut *w0, w1, w2, w3, k0, k1]) {
        unpack(register, to);
    }
    // Taking a round of all lanes at a time, with each half of a product apart, is what vectorises best.
    for round in 0..ROUNDS {
        let added = [KEY_STEPS[0].wrapping_mul(round), KEY_STEPS[1].wrapping_mul(round)];
        for vector in 0..V {
            let (first, second) = (w0[vector], w2[vector]);
            for lane in 0..W {
                let key = [k0[vector][lane].wrapping_add(added[0]), k1[vector][lane].wrapping_add(added[1])];
                w0[vector][lane] = high_half(second[lane], MULTIPLIERS[1]) ^ w1[vector][lane] ^ key[0];
                w2[vector][lane] = high_half(first[lane], MULTIPLIERS[0]) ^ w3[vector][lane] ^ key[1];
                w1[vector][lane] = second[lane].wrapping_mul(MULTIPLIERS[1]);
                w3[vector][lane] = first[lane].wrapping_mul(MULTIPLIERS[0]);
            }
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))]
fn draw_normals<T: Lane, const W: usize, const V: usize>(
    words: &mut [[[u32; W]; V]; 4],
    operands: [&Register<T, W, V>; 2],
) {
    let [first, second, ..] = words;
    unpack(operands[0], first);
    unpack(operands[1], second);
    for (first, second) in first.as_flattened_mut().iter_mut().zip(second.as_flattened_mut()) {
        let [cosine, sine] = normal_pair(*first, *second);
        (*first, *second) = (cosine.to_bits(), sine.to_bits());
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use super::*;

    #[test]
    fn exponential_draws_are_right_at_every_scale() {
        let scales = (0..32_000).map(|step| (f64::from(step) / 1000.0).exp2() as u32 - 1);
        for word in scales.flat_map(|word| [word, !word]) {
            let exact = -((f64::from(word) + 0.5) / 2f64.powi(32)).ln();
            assert!((f64::from(exponential(word)) / exact - 1.0).abs() < 1e-6, "{word}");
        }
    }

    #[test]
    fn normal_draws_follow_the_exact_transform_out_to_their_farthest() {
        let mut farthest = 0.0f64;
        // Every scale of the uniform draw, and each word in the farthest tail.
        let scales = (0..32_000).map(|step| (f64::from(step) / 1000.0).exp2() as u32);
        for (for_radius, count) in (0..4_096).chain(scales).chain([u32::MAX]).zip(0u32..) {
            let for_angle = count.wrapping_mul(KEY_STEPS[0]);
            let uniform = f64::from(((f64::from(for_radius as f32) + 0.5) / 2f64.powi(32)) as f32);
            let radius = (-2.0 * uniform.ln()).sqrt() * if for_angle >> 31 == 1 { -1.0 } else { 1.0 };
            let angle = (f64::from(for_angle & 0x7F_FFFF) / 2f64.powi(22) - 1.0) * FRAC_PI_2;
            for (ours, exact) in
                normal_pair(for_radius, for_angle).into_iter().zip([angle.cos(), angle.sin()])
            {
                let error = (f64::from(ours) - radius * exact).abs();
                assert!(error <= 1e-6 * radius.abs(), "{for_radius}, {for_angle}: {ours} is off by {error}");
            }
            farthest = farthest.max(radius.abs());
        }
        assert!((farthest - 6.764).abs() < 1e-3, "{farthest}");
    }
}
