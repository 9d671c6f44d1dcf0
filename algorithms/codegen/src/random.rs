//! Counter-based random numbers, in the statement language.
//!
//! The generator is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
//! 1, 2, 3" (2011). A block of four words is a function of a key and a counter alone, so a draw does not depend
//! on the device, on how work is divided, or on earlier draws. The key is the user's seed. Each use gives the
//! counter's last word a value of its own, so that two uses of one seed are independent.

use std::f64::consts::TAU;

use crate::ir::{Op, Value};
use crate::{Float, Function};

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The last word of the counter when an array is filled.
pub const ARRAY_STREAM: u32 = 0;
/// The last word of the counter when events of equal priority are ordered.
pub const EVENT_ORDER_STREAM: u32 = 1;

/// Four random words. The words of `counter`, of `key` and of the result are all unsigned.
pub fn philox<'b>(counter: [Value<'b>; 4], key: [Value<'b>; 2]) -> [Value<'b>; 4] {
    let b = counter[0].builder;
    let multipliers = MULTIPLIERS.map(|multiplier| b.unsigned(multiplier));
    (0..ROUNDS).fold(counter, |[w0, w1, w2, w3], round| {
        let [k0, k1] = [0, 1].map(|half| key[half] + b.unsigned(KEY_STEPS[half].wrapping_mul(round)));
        [
            w2.apply(Op::MulHigh, &[multipliers[1]]) ^ w1 ^ k0,
            w2 * multipliers[1],
            w0.apply(Op::MulHigh, &[multipliers[0]]) ^ w3 ^ k1,
            w0 * multipliers[0],
        ]
    })
}

/// The words that one real takes: one in `f32` and two in `f64`.
fn draws<'a, 'b>(block: &'a [Value<'b>; 4]) -> std::slice::Chunks<'a, Value<'b>> {
    block.chunks(if block[0].builder.float == Float::F32 { 1 } else { 2 })
}

/// The leading 24 or 53 bits of one or two `words`, as a fraction. No step rounds.
fn fraction<'b>(words: &[Value<'b>]) -> Value<'b> {
    match *words {
        [high, low] => (low >> 11).as_real().mul_add(2f64.powi(-53), high.as_real() * 2f64.powi(-32)),
        _ => (words[0] >> 8).as_real() * 2f64.powi(-24),
    }
}

/// All the bits of one or two `words`, and a half, as a fraction in (0, 1].
fn positive_fraction<'b>(words: &[Value<'b>]) -> Value<'b> {
    let half = words[0].builder.real(0.5);
    words.iter().rev().fold(half, |below, word| (word.as_real() + below) * 2f64.powi(-32))
}

/// Uniform draws from [0, 1): four from a block in `f32`, and two in `f64`. Every device gives the same bits.
pub fn uniforms<'b>(block: [Value<'b>; 4]) -> Vec<Value<'b>> {
    draws(&block).map(fraction).collect()
}

/// Standard normal draws, by Box and Muller's method: four from a block in `f32`, which reach 6.7 standard
/// deviations, and two in `f64`, which reach 9.4. Devices may differ in the rounding of the square root.
pub fn normals<'b>(block: [Value<'b>; 4]) -> Vec<Value<'b>> {
    let call = |function, argument: Value<'b>| argument.apply(Op::Elementary(function), &[]);
    let pair = |draws: &[&[Value<'b>]]| {
        let radius = (call(Function::Log, positive_fraction(draws[0])) * -2.0).apply(Op::Sqrt, &[]);
        let angle = (fraction(draws[1]) - 0.5) * TAU;
        [Function::Cos, Function::Sin].map(|function| radius * call(function, angle))
    };
    Vec::from_iter(draws(&block)).chunks(2).flat_map(pair).collect()
}
