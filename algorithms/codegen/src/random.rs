//! Counter-based random numbers, in the statement language.
//!
//! The generator is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
//! 1, 2, 3" (2011). A block of four words is a function of a key and a counter alone, so a draw does not depend
//! on the device, on how work is divided, or on earlier draws. The key is the user's seed. Each use gives the
//! counter's last word a value of its own, so that two uses of one seed are independent.

use std::f64::consts::TAU;

use crate::ir::{Op, Type, Value};
use crate::{Float, Function};

/// The last word of the counter when an array is filled.
pub const ARRAY_STREAM: u32 = 0;
/// The last word of the counter when events of equal priority are ordered.
pub const EVENT_ORDER_STREAM: u32 = 1;
/// The lowest byte of the counter's last word, for the increments of a state's own Wiener process. Its upper 24
/// bits have the state's number. This stream and the next three have what one process needs.
pub const OWN_NOISE_STREAM: u32 = 4;
/// As [`OWN_NOISE_STREAM`], for a named process. The upper bits have its place among those.
pub const NAMED_NOISE_STREAM: u32 = 8;
/// The last word of the counter for the firings of reactions.
pub const REACTION_STREAM: u32 = 12;

/// Four random words. The words of `counter`, of `key` and of the result are all unsigned.
pub fn philox<'b>(counter: [Value<'b>; 4], key: [Value<'b>; 2]) -> [Value<'b>; 4] {
    let operands = [&counter[..], &key].concat();
    [0, 1, 2, 3].map(|word| key[0].builder.emit(Op::Philox(word), Type::Unsigned, &operands))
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

/// Two standard normal draws from two words, which reach 6.7 standard deviations. They are computed in `f32` in
/// either precision, to a millionth of their radius, and every device gives the same bits.
pub fn normal_pair<'b>(words: [Value<'b>; 2]) -> [Value<'b>; 2] {
    [0, 1].map(|draw| words[0].builder.emit(Op::Normal(draw), Type::Real, &words))
}

/// An exponential draw with the mean 1 from the first word of a block, computed as [`normal_pair`]'s are, and a
/// uniform one in [0, 1) from its second half. The two precisions draw the same, to within rounding.
pub fn exponential_and_uniform<'b>(block: [Value<'b>; 4]) -> [Value<'b>; 2] {
    let words = if block[0].builder.float == Float::F32 { &block[2..3] } else { &block[2..] };
    [block[0].convert(Op::Exponential, Type::Real), fraction(words)]
}
