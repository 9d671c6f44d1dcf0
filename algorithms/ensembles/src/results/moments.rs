//! Running totals of one quantity. `run/reduce.cl` keeps the same ones.

use serde::{Deserialize, Serialize};

/// Values are also summed at this scale, 2⁻⁶⁴, for when their deviations overflow.
const SMALL: f64 = 1.0 / 18_446_744_073_709_551_616.0;

/// The count, mean, spread and extremes of some values. With a count of 0 the other fields are 0 too.
/// Every field is finite, so that JSON can hold it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(C)]
pub(crate) struct Moments {
    pub(crate) count: u64,
    pub(crate) mean: f64,
    /// The sum of the squared deviations from the mean. The largest number stands for infinity.
    pub(crate) squares: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) min_member: u64,
    pub(crate) max_member: u64,
}

impl Moments {
    /// The moments of finite values, each with its member, in the members' order.
    #[inline]
    pub(crate) fn of(mut values: impl Iterator<Item = (u64, f64)>) -> Self {
        let Some((member, first)) = values.next() else { return Self::default() };
        let mut total = Self {
            count: 1,
            mean: 0.0,
            squares: 0.0,
            min: first,
            max: first,
            min_member: member,
            max_member: member,
        };
        // Deviations from the first value, so that a large mean costs no digits of the variance.
        let (mut sum, mut squares, mut small_sum) = (0.0, 0.0, first * SMALL);
        for (member, value) in values {
            let deviation = value - first;
            (total.count, sum, squares) = (total.count + 1, sum + deviation, squares + deviation * deviation);
            small_sum += value * SMALL;
            if value < total.min {
                (total.min, total.min_member) = (value, member);
            }
            if value > total.max {
                (total.max, total.max_member) = (value, member);
            }
        }
        let shift = sum / total.count as f64;
        let mean = if shift.is_finite() { first + shift } else { small_sum / total.count as f64 / SMALL };
        Self { mean, squares: squares - sum * shift, ..total }.bounded()
    }

    /// The moments of both sets of values, by the formula of T. F. Chan, G. H. Golub and R. J. LeVeque (1979).
    pub(crate) fn merged(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count.saturating_add(other.count);
        let (share, gap) = (other.count as f64 / count as f64, other.mean - self.mean);
        let lower = if (other.min, other.min_member) < (self.min, self.min_member) { other } else { self };
        let higher = if (-other.max, other.max_member) < (-self.max, self.max_member) { other } else { self };
        let squares = self.squares + other.squares + gap * gap * share * self.count as f64;
        let mean = if gap.is_finite() {
            self.mean + gap * share
        } else {
            self.mean * (1.0 - share) + other.mean * share
        };
        let (min, min_member, max, max_member) = (lower.min, lower.min_member, higher.max, higher.max_member);
        Self { count, mean, squares, min, max, min_member, max_member }.bounded()
    }

    /// Keeps the mean within the extremes, and the squares finite and not negative, despite rounding.
    pub(crate) fn bounded(self) -> Self {
        let squares = if self.squares.is_finite() { self.squares.max(0.0) } else { f64::MAX };
        Self { mean: self.mean.max(self.min).min(self.max), squares, ..self }
    }
}
