//! How one varied name gets its values. `members.cl` does the same, step for step.

use super::normal::{OCTAVES, PIECE_BITS};
use super::sobol;
use clotilla_codegen::ir::host::Lane;

/// The words of one dimension's direction numbers.
const DIRECTION_WORDS: usize = 2 * sobol::BITS;

/// A log-uniform value is drawn from 2 to this power of geometrically spaced values.
pub(crate) const LOG_UNIFORM_BITS: u32 = 40;

/// The terms of the series for 2ˣ, which are right to 3e-10 for x up to one half.
pub(crate) const POWER_TERMS: u32 = 9;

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
    LogNormal,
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
    /// For a drawn name, the offset among the constant words of the numbers of the rules whose bits it uses.
    pub(crate) terms: u32,
    /// The offset among the constant reals of the weights of those rules' normal scores.
    pub(crate) weights: u32,
    /// How many values it can take, if they are numbered. Else how many terms its normal score has, or how
    /// many names are listed.
    pub(crate) count: u64,
    /// The members from one value to the next.
    pub(crate) period: u64,
    /// A drawn name's own seed.
    pub(crate) seed: u64,
    /// How many draws there are before they repeat.
    pub(crate) draws: u64,
    /// The consecutive members that share a listed row. Each row has its own draws.
    pub(crate) members_per_row: u64,
    /// Whether it draws by Saltelli's scheme, which a kernel knows when it is built. The direction numbers are then
    /// followed by those of the second point, the members in a draw, and the place there of the name's own member.
    pub(crate) is_saltelli: bool,
}

/// `members.cl`, after the constants that it shares with this file.
pub(crate) fn kernel_source() -> String {
    let sources = [Source::Grid, Source::Sobol, Source::Listed].map(|it| (format!("{it:?}"), it as u32));
    let shapes = [Shape::Linear, Shape::Geometric, Shape::Values, Shape::Uniform, Shape::Normal]
        .map(|it| (format!("{it:?}"), it as u32));
    let fields = Rule::WORDS.iter().map(|word| format!("rule_{word}")).zip(0..);
    let numbers = [
        ("rule_words", Rule::WORDS.len() as u32),
        ("direction_words", DIRECTION_WORDS as u32),
        ("octaves", OCTAVES),
        ("piece_bits", PIECE_BITS),
        ("log_uniform_bits", LOG_UNIFORM_BITS),
        ("power_terms", POWER_TERMS),
    ];
    let all =
        sources.into_iter().chain(shapes).chain(fields).chain(numbers.map(|(name, it)| (name.into(), it)));
    all.map(|(name, value)| format!("#define {} {value}\n", name.to_uppercase())).collect::<String>()
        + include_str!("members.cl")
}

impl Rule {
    /// The names of the words that describe a rule to a kernel, in the order of [`Self::to_words`].
    #[rustfmt::skip]
    pub(crate) const WORDS: [&str; 17] = [
        "source", "shape", "data", "quantiles", "directions", "terms", "weights",
        "count", "count_high", "period", "period_high", "seed", "seed_high", "draws", "draws_high",
        "members_per_row", "members_per_row_high",
    ];

    pub(crate) fn to_words(self) -> impl Iterator<Item = u32> {
        let Self { data, quantiles, directions, terms, weights, .. } = self;
        let words = [self.source as u32, self.shape as u32, data, quantiles, directions, terms, weights];
        let longs = [self.count, self.period, self.seed, self.draws, self.members_per_row];
        words.into_iter().chain(longs.into_iter().flat_map(|long| [long as u32, (long >> 32) as u32]))
    }

    pub(crate) fn new(source: Source, shape: Shape, data: u32) -> Self {
        let (quantiles, directions, terms, weights, count, seed) = Default::default();
        let (period, draws, members_per_row) = (1, 1, 1);
        Self {
            source,
            shape,
            data,
            quantiles,
            directions,
            terms,
            weights,
            count,
            period,
            seed,
            draws,
            members_per_row,
            is_saltelli: false,
        }
    }

    /// Which of `count` values, each of which lasts for the rule's period, a member has.
    #[inline]
    fn place(&self, member: u64, count: u64) -> u64 {
        if self.period == 1 && member < count { member } else { member / self.period % count }
    }

    /// A drawn name's 64 random bits, for one draw of a listed row.
    #[inline]
    fn bits(&self, words: &[u32], row: u64, mut draw: u64) -> u64 {
        let (mut seed, mut directions) = (self.seed, self.directions as usize);
        if self.is_saltelli {
            let [size, own] = [0, 1].map(|word| u64::from(words[directions + 2 * DIRECTION_WORDS + word]));
            if [1, own].contains(&(draw % size)) {
                (seed, directions) = (mix(seed, 0), directions + DIRECTION_WORDS);
            }
            draw /= size;
        }
        let mut bits = if row == 0 { seed } else { mix(!seed, row) };
        if self.source == Source::Random {
            return mix(bits, draw);
        }
        let mut code = draw ^ draw >> 1;
        while code != 0 {
            let at = directions + 2 * code.trailing_zeros() as usize;
            (bits, code) =
                (bits ^ (u64::from(words[at + 1]) << 32 | u64::from(words[at])), code & (code - 1));
        }
        bits
    }
}

/// A member's value of the varied name with this number, from the sweep's constants. It must not be listed.
#[inline]
pub(crate) fn value<T: Lane>(rules: &[Rule], name: usize, words: &[u32], data: &[T], member: u64) -> T {
    let rule = &rules[name];
    let own = &data[rule.data as usize..];
    if rule.source == Source::Grid {
        let index = rule.place(member, rule.count);
        return match rule.shape {
            // From the nearer end, so that both are exact.
            Shape::Linear if 2 * index < rule.count => T::from_f64(index as f64).fused(own[2], own[0]),
            Shape::Linear => (-T::from_f64((rule.count - 1 - index) as f64)).fused(own[2], own[1]),
            Shape::Geometric => geometric(own, index, rule.count),
            _ => own[index as usize],
        };
    }
    let row = if member < rule.members_per_row { 0 } else { member / rule.members_per_row };
    let draw = rule.place(member, rule.draws);
    let bits = |term: usize| rules[words[rule.terms as usize + term] as usize].bits(words, row, draw);
    match rule.shape {
        Shape::Geometric => geometric(own, bits(0) >> (64 - LOG_UNIFORM_BITS), rule.count),
        Shape::Uniform => {
            let value = unit::<T>(bits(0)).fused(own[2], own[0]);
            if value < own[1] { value } else { own[1] }
        }
        shape => {
            let (cubics, weights) = (&data[rule.quantiles as usize..], &data[rule.weights as usize..]);
            let score = (0..rule.count as usize)
                .fold(T::default(), |sum, term| normal_score(cubics, bits(term)).fused(weights[term], sum));
            if shape == Shape::Normal {
                return score.fused(own[1], own[0]);
            }
            let octaves = libm::rint((score * own[1]).into());
            let fraction = score.fused(own[1], T::from_f64(-octaves));
            let series = own[3..2 + POWER_TERMS as usize].iter();
            let power = series.fold(own[2], |sum, &coefficient| sum.fused(fraction, coefficient));
            T::from_f64(libm::ldexp((own[0] * power).into(), octaves as i32))
        }
    }
}

/// Value number `index` of `count`, from the two ends and a table of factors for each byte.
#[inline]
fn geometric<T: Lane>(own: &[T], index: u64, count: u64) -> T {
    if index > 0 && index == count - 1 {
        return own[1];
    }
    let factor = |byte: u32| own[2 + 256 * byte as usize + (index >> (8 * byte) & 255) as usize];
    (1..=index.max(1).ilog2() / 8).fold(factor(0), |product, byte| product * factor(byte))
}

/// The standard normal score that has the share `bits` / 2⁶⁴ below it.
#[inline]
pub(super) fn normal_score<T: Lane>(cubics: &[T], bits: u64) -> T {
    let is_upper = bits >> 63 == 1;
    let tail = if is_upper { !bits } else { bits }.max(1 << (63 - OCTAVES));
    let (octave, fraction) = (tail.leading_zeros() - 1, tail << tail.leading_zeros() << 1);
    let piece = (u64::from(octave) << PIECE_BITS | fraction >> (64 - PIECE_BITS)) as usize;
    let (cubic, theta) = (&cubics[4 * piece..], unit::<T>(fraction << PIECE_BITS));
    let score = cubic[3].fused(theta, cubic[2]).fused(theta, cubic[1]).fused(theta, cubic[0]);
    if is_upper { -score } else { score }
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
