//! How one varied name gets its values. `members.cl` does the same, step for step.

use super::normal::{OCTAVES, PIECE_BITS};
use clotilla_codegen::ir::host::Lane;

/// A log-uniform value is drawn from 2 to this power of geometrically spaced values.
pub(crate) const LOG_UNIFORM_BITS: u32 = 40;

/// What makes a member's number into an index, or into 64 random bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Grid,
    Sobol,
    Random,
    Listed,
}

/// What makes a [`Source`]'s index or bits into a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Linear,
    Geometric,
    Values,
    Uniform,
    Normal,
}

/// How one varied name gets its value from a member's number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) source: Source,
    pub(crate) shape: Shape,
    /// The offset of its own constant reals, such as the ends of an axis.
    pub(crate) data: u32,
    /// The offset among the constant reals of the normal distribution's quantiles.
    pub(crate) quantiles: u32,
    /// The offset among the constant words of Sobol's direction numbers.
    pub(crate) directions: u32,
    /// How many values it can take, if they are numbered.
    pub(crate) count: u64,
    /// In a grid, the members from one value to the next. In a sample, this name's seed.
    pub(crate) stride: u64,
}

/// `members.cl`, after the constants that it shares with this file.
pub(crate) fn kernel_source() -> String {
    let sources = [Source::Grid, Source::Sobol, Source::Random].map(|it| (format!("{it:?}"), it as u32));
    let shapes = [Shape::Linear, Shape::Geometric, Shape::Values, Shape::Uniform]
        .map(|it| (format!("{it:?}"), it as u32));
    let fields = Rule::WORDS.iter().map(|word| format!("rule_{word}")).zip(0..);
    let numbers = [
        ("rule_words", Rule::WORDS.len() as u32),
        ("octaves", OCTAVES),
        ("piece_bits", PIECE_BITS),
        ("log_uniform_bits", LOG_UNIFORM_BITS),
    ];
    let all =
        sources.into_iter().chain(shapes).chain(fields).chain(numbers.map(|(name, it)| (name.into(), it)));
    all.map(|(name, value)| format!("#define {} {value}\n", name.to_uppercase())).collect::<String>()
        + include_str!("members.cl")
}

impl Rule {
    /// The names of the words that describe a rule to a kernel, in the order of [`Self::to_words`].
    pub(crate) const WORDS: [&str; 9] = [
        "source",
        "shape",
        "data",
        "quantiles",
        "directions",
        "count",
        "count_high",
        "stride",
        "stride_high",
    ];

    pub(crate) fn to_words(self) -> [u32; Self::WORDS.len()] {
        let [[count, count_high], [stride, stride_high]] =
            [self.count, self.stride].map(|long| [long as u32, (long >> 32) as u32]);
        [
            self.source as u32,
            self.shape as u32,
            self.data,
            self.quantiles,
            self.directions,
            count,
            count_high,
            stride,
            stride_high,
        ]
    }

    pub(crate) fn new(source: Source, shape: Shape, data: u32) -> Self {
        Self { source, shape, data, quantiles: 0, directions: 0, count: 0, stride: 0 }
    }

    /// The value for the member with this number, from the sweep's constants. Members must not be listed.
    #[inline]
    pub(crate) fn value<T: Lane>(&self, words: &[u32], data: &[T], member: u64) -> T {
        let index = match self.source {
            Source::Sobol => {
                let (mut bits, mut code) = (self.stride, member ^ member >> 1);
                while code != 0 {
                    let at = self.directions as usize + 2 * code.trailing_zeros() as usize;
                    (bits, code) =
                        (bits ^ (u64::from(words[at + 1]) << 32 | u64::from(words[at])), code & (code - 1));
                }
                bits
            }
            Source::Random => mix(self.stride, member),
            _ if self.stride == 1 && member < self.count => member,
            _ => member / self.stride % self.count,
        };
        let own = &data[self.data as usize..];
        match self.shape {
            // From the nearer end, so that both are exact.
            Shape::Linear if 2 * index < self.count => T::from_f64(index as f64).fused(own[2], own[0]),
            Shape::Linear => (-T::from_f64((self.count - 1 - index) as f64)).fused(own[2], own[1]),
            Shape::Geometric => {
                let index =
                    if self.source == Source::Grid { index } else { index >> (64 - LOG_UNIFORM_BITS) };
                if index > 0 && index == self.count - 1 {
                    return own[1];
                }
                let factor = |byte: u32| own[2 + 256 * byte as usize + (index >> (8 * byte) & 255) as usize];
                (1..=index.max(1).ilog2() / 8).fold(factor(0), |product, byte| product * factor(byte))
            }
            Shape::Values => own[index as usize],
            Shape::Uniform => {
                let value = unit::<T>(index).fused(own[2], own[0]);
                if value < own[1] { value } else { own[1] }
            }
            Shape::Normal => {
                let is_upper = index >> 63 == 1;
                let tail = if is_upper { !index } else { index }.max(1 << (63 - OCTAVES));
                let (octave, fraction) = (tail.leading_zeros() - 1, tail << tail.leading_zeros() << 1);
                let piece = (u64::from(octave) << PIECE_BITS | fraction >> (64 - PIECE_BITS)) as usize;
                let (cubic, theta) =
                    (&data[self.quantiles as usize + 4 * piece..], unit::<T>(fraction << PIECE_BITS));
                let score = cubic[3].fused(theta, cubic[2]).fused(theta, cubic[1]).fused(theta, cubic[0]);
                if is_upper { -score } else { score }.fused(own[1], own[0])
            }
        }
    }
}

/// Output number `counter` of SplitMix64: G. L. Steele, D. Lea and C. H. Flood, "Fast splittable
/// pseudorandom number generators", OOPSLA 2014.
pub(crate) fn mix(seed: u64, counter: u64) -> u64 {
    let mut bits = seed.wrapping_add((counter + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

/// The leading bits as a number strictly between 0 and 1, with no rounding.
fn unit<T: Lane>(bits: u64) -> T {
    T::from_f64((bits >> (63 - T::FRACTION_BITS) | 1) as f64 / (2u64 << T::FRACTION_BITS) as f64)
}
