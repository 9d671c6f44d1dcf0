//! The range and spread of a column's values, and the axis scale and ticks that suit them.

/// The most different values that are remembered.
const MAX_DISTINCT: usize = 400;

/// What one pass over a column has seen of its finite values.
#[derive(Clone, Debug, Default)]
pub struct ColumnSummary {
    pub count: u64,
    range: Option<(f64, f64)>,
    least_positive: Option<f64>,
    sum: f64,
    sum_of_logs: f64,
    /// The different values, sorted. It stops growing once it has more than `MAX_DISTINCT`.
    distinct: Vec<f64>,
}

impl ColumnSummary {
    pub fn add(&mut self, value: f64) {
        if !value.is_finite() {
            return;
        }
        self.count += 1;
        self.range = Some(self.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
        self.sum += value;
        if value > 0.0 {
            self.least_positive = Some(self.least_positive.map_or(value, |least| least.min(value)));
            self.sum_of_logs += value.log10();
        }
        if self.distinct.len() <= MAX_DISTINCT
            && let Err(position) = self.distinct.binary_search_by(|other| other.total_cmp(&value))
        {
            self.distinct.insert(position, value);
        }
    }

    /// Its different values, rising, if they are few.
    pub fn distinct(&self) -> Option<&[f64]> {
        (self.distinct.len() <= MAX_DISTINCT).then_some(&self.distinct)
    }

    /// Whether the values are spread evenly on a logarithmic axis, and not on a linear one. CSV
    /// does not record how an axis was made, so the values have to tell.
    pub fn is_geometric(&self) -> bool {
        let Some((min, max)) = self.range.filter(|&(min, max)| min > 0.0 && max > min) else { return false };
        let asymmetry =
            |sum: f64, low: f64, high: f64| ((sum / self.count as f64 - low) / (high - low) - 0.5).abs();
        let (linear, log) =
            (asymmetry(self.sum, min, max), asymmetry(self.sum_of_logs, min.log10(), max.log10()));
        linear > 0.01 && log < 0.05 && log < linear / 3.0
    }

    /// An axis over all the values. A logarithmic one leaves out those that are not positive.
    pub fn scale(&self, log: bool) -> Scale {
        let (min, max) = self.range.unwrap_or((0.0, 1.0));
        let (low, high) = match self.least_positive {
            _ if !log => (min, max),
            Some(least) => (least.log10(), max.log10()),
            None => (0.0, 1.0),
        };
        let padding = if high - low > high.abs() * 1e-13 {
            0.0
        } else if low == 0.0 {
            1.0
        } else {
            low.abs() / 10.0
        };
        Scale { low: low - padding, high: high + padding, log }
    }
}

/// Maps values to positions along an axis. Its ends are logarithms if `log` is set.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
    log: bool,
}

impl Scale {
    /// Where `value` lies, from 0 to 1 if it is on the axis. Not finite if a logarithmic axis cannot show it.
    pub fn position(&self, value: f64) -> f64 {
        // Each term is halved, since the length of the axis may be more than the largest number.
        ((if self.log { value.log10() } else { value }) / 2.0 - self.low / 2.0)
            / (self.high / 2.0 - self.low / 2.0)
    }

    /// Longer at its two ends, by these shares of its length.
    pub fn widened(&self, below: f64, above: f64) -> Self {
        let more = |share: f64| self.high * share - self.low * share;
        Self {
            low: (self.low - more(below)).max(f64::MIN),
            high: (self.high + more(above)).min(f64::MAX),
            ..*self
        }
    }

    /// Round values to label.
    pub fn ticks(&self) -> Vec<f64> {
        if !self.log {
            return linear_ticks(self.low, self.high);
        }
        let on_axis = |value: &f64| (-1e-9..=1.0 + 1e-9).contains(&self.position(*value));
        let stride = ((self.high - self.low) / 9.0).ceil() as i32;
        let decades =
            (self.low.floor() as i32..=self.high.ceil() as i32).filter(|power| power % stride.max(1) == 0);
        let times = |factors: &'static [f64]| {
            let values = decades
                .clone()
                .flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)));
            Some(values.filter(on_axis).collect::<Vec<_>>()).filter(|ticks| ticks.len() >= 3)
        };
        let fallback = || linear_ticks(10f64.powf(self.low), 10f64.powf(self.high));
        times(&[1.0]).or_else(|| times(&[1.0, 2.0, 5.0])).unwrap_or_else(fallback)
    }
}

/// Up to ten round values, equally spaced from `low` to `high`.
fn linear_ticks(low: f64, high: f64) -> Vec<f64> {
    let least_step = high / 8.0 - low / 8.0;
    let decade = 10f64.powf(least_step.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter().find(|&step| step >= least_step);
    let step = step.unwrap_or(10.0 * decade);
    let first = (low / step - 1e-9).ceil();
    (0..10)
        .map(|index| (first + f64::from(index)) * step)
        .filter(|&tick| tick - high <= step * 1e-9)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(values: impl IntoIterator<Item = f64>) -> ColumnSummary {
        let mut summary = ColumnSummary::default();
        values.into_iter().for_each(|value| summary.add(value));
        summary
    }

    #[test]
    fn only_geometric_values_get_a_logarithmic_axis() {
        for count in [3, 10, 5000] {
            let fractions = || (0..count).map(|index| f64::from(index) / f64::from(count - 1));
            assert!(summary(fractions().map(|x| 0.1 * 3000f64.powf(x))).is_geometric());
            assert!(summary(fractions().map(|x| 2f64.powf(x))).is_geometric());
            assert!(!summary(fractions().map(|x| 0.1 + 300.0 * x)).is_geometric());
        }
        assert!(!summary([1.0, 1000.0]).is_geometric());
    }

    #[test]
    fn ticks_are_round_and_on_the_axis_whatever_its_range() {
        assert_eq!(summary([0.0, 21.0]).scale(false).ticks(), [0.0, 5.0, 10.0, 15.0, 20.0]);
        assert_eq!(summary([0.1, 300.0]).scale(true).ticks(), [0.1, 1.0, 10.0, 100.0]);
        for values in
            [[7.0, 7.0], [0.0, 0.0], [f64::MIN, f64::MAX], [1e-300, 1e300], [1.0, 1.0 + 1e-9], [f64::NAN; 2]]
        {
            for scale in [true, false].map(|log| summary(values).scale(log).widened(0.04, 0.04)) {
                let positions: Vec<_> = scale.ticks().iter().map(|&tick| scale.position(tick)).collect();
                assert!(
                    positions.len() >= 2 && positions.iter().all(|at| (-0.01..1.01).contains(at)),
                    "{scale:?}: {positions:?}"
                );
            }
        }
    }
}
