//! What a reduction knows about some of its values, and how the host finds that.

use bytemuck::pod_read_unaligned;

use crate::dense_host::{Dense, fold, larger};
use clotilla_core::{Precision, Real};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Dot,
    Sum,
    L1,
    L2,
    Largest,
    Min,
    Max,
}

/// A Euclidean norm is kept as three sums of squares, after J. L. Blue, "A portable Fortran program to
/// find the Euclidean norm of a vector", ACM TOMS 4 (1978). Values whose squares would underflow or
/// overflow are first scaled by a power of two, and go into sums of their own.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Partial {
    /// Where the least or greatest value is.
    pub(super) index: Option<usize>,
    pub(super) value: f64,
    small: f64,
    large: f64,
}

/// The limits of the middle sum, and the scales of the other two, as `vector.cl` has them.
fn ranges(precision: Precision) -> [f64; 4] {
    let exponents = if precision == Precision::F32 { [-63, 52, 86, -76] } else { [-511, 486, 537, -538] };
    exponents.map(|exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52))
}

impl Partial {
    /// Of one that a kernel wrote.
    pub(super) fn size<T>() -> usize {
        size_of::<u64>() + 4 * size_of::<T>()
    }

    /// One that a kernel wrote, for values that begin at `first`.
    pub(super) fn read<T: Real>(bytes: &[u8], first: usize) -> Self {
        let (index, values) = bytes.split_at(size_of::<u64>());
        let [value, small, large, _] = pod_read_unaligned::<[T; 4]>(values).map(Into::into);
        let index = Some(pod_read_unaligned::<u64>(index)).filter(|&index| index != u64::MAX);
        Self { index: index.map(|index| first + index as usize), value, small, large }
    }

    pub(super) fn euclidean_norm(&self, precision: Precision) -> f64 {
        let [.., up, down] = ranges(precision);
        if self.value.is_nan() {
            return f64::NAN;
        }
        (self.small.sqrt() / up).hypot(self.value.sqrt()).hypot(self.large.sqrt() / down)
    }
}

impl Operation {
    pub(super) fn kernel(self) -> &'static str {
        match self {
            Self::Dot => "reduce_dot",
            Self::Sum => "reduce_sum",
            Self::L1 => "reduce_l1",
            Self::L2 => "reduce_l2",
            Self::Largest => "reduce_largest",
            Self::Min => "reduce_min",
            Self::Max => "reduce_max",
        }
    }

    /// The values of `a` must come before those of `b`.
    pub(super) fn join(self, a: Partial, b: Partial) -> Partial {
        let first_unless =
            |is_beaten| if b.index.is_some() && (a.index.is_none() || is_beaten) { b } else { a };
        let only_b_is_nan = b.value.is_nan() && !a.value.is_nan();
        match self {
            Self::Min => first_unless(b.value < a.value || only_b_is_nan),
            Self::Max => first_unless(b.value > a.value || only_b_is_nan),
            Self::Largest => Partial { value: larger(a.value, b.value), ..a },
            _ => {
                Partial { value: a.value + b.value, small: a.small + b.small, large: a.large + b.large, ..a }
            }
        }
    }

    /// Of values that begin at `first` and come after those of `before`. They must be few enough to
    /// add up in their own precision.
    pub(super) fn extend<T: Dense>(self, before: Partial, first: usize, x: &[T], y: &[T]) -> Partial {
        let (zero, add) = (T::default(), |a: T, b: T| a + b);
        let value = match self {
            Self::Dot => fold(x, y, zero, |x, y| x * y, add).into(),
            Self::Sum => fold(x, x, zero, |x, _| x, add).into(),
            Self::L1 => fold(x, x, zero, |x, _| x.magnitude(), add).into(),
            Self::L2 => return self.join(before, squares(x)),
            Self::Largest => T::largest_magnitude(x),
            Self::Min => -fold(x, x, T::nearest(f64::NEG_INFINITY), |x, _| -x, larger).into(),
            Self::Max => fold(x, x, T::nearest(f64::NEG_INFINITY), |x, _| x, larger).into(),
        };
        let is_extreme = matches!(self, Self::Min | Self::Max);
        let joined =
            self.join(before, Partial { value, index: is_extreme.then_some(first), ..Partial::default() });
        if joined.index != Some(first) {
            return joined;
        }
        // Only values that hold a new extreme are searched for it.
        let at = x.iter().position(|&x| x.into() == value || x.into().is_nan()).unwrap_or(0);
        Partial { index: Some(first + at), value: x[at].into(), ..joined }
    }
}

fn squares<T: Dense>(x: &[T]) -> Partial {
    let [small, large, up, down] = ranges(T::PRECISION);
    let value: f64 = fold(x, x, T::default(), |x, _| x * x, |a, b| a + b).into();
    // Then nothing overflowed, and whatever underflowed does not count.
    if (small..large * large).contains(&value) || T::largest_magnitude(x) == 0.0 {
        return Partial { value, ..Partial::default() };
    }
    let mut sums = Partial::default();
    for x in x.iter().map(|&x| x.into().abs()) {
        match x {
            _ if x < small => sums.small += (x * up).powi(2),
            _ if x > large => sums.large += (x * down).powi(2),
            _ => sums.value += x * x,
        }
    }
    sums
}
