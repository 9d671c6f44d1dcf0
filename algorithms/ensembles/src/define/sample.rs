//! Samples, and the distributions that their members are drawn from.

use serde::{Deserialize, Serialize};

/// Members that are drawn from distributions.
///
/// A member's values depend only on the seed, its number and the order of the names, so a larger
/// sample begins with the members of a smaller one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Sample {
    pub(crate) count: u64,
    pub(crate) method: Sampling,
    pub(crate) seed: u64,
    pub(crate) varied: Vec<(String, Distribution)>,
    /// Pairs of names, each with the correlation of their underlying normals.
    pub(crate) correlations: Vec<([String; 2], f64)>,
}

/// How a [`Sample`] is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "method", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sampling {
    /// Sobol's sequence, shifted by the seed. It covers the space more evenly than chance does,
    /// above all when the count is a power of two.
    #[default]
    Sobol,
    /// Independent pseudorandom numbers.
    Random,
    /// Saltelli's scheme, which gives [Sobol indices](crate::Statistics::indices). Each draw is two points of
    /// Sobol's sequence, A and B, and then A with each name from B in turn. So there are `count` × (names + 2)
    /// members.
    Saltelli,
}

impl Sampling {
    /// Its word in a sweep file.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Sobol => "sobol",
            Self::Random => "random",
            Self::Saltelli => "saltelli",
        }
    }
}

impl Sample {
    /// `count` members, by [`Sampling::Sobol`] with a seed of 0.
    pub fn new(count: u64) -> Self {
        Self { count, method: Sampling::default(), seed: 0, varied: Vec::new(), correlations: Vec::new() }
    }

    /// How many members each draw gives.
    pub(crate) fn draw_size(&self) -> u64 {
        if self.method == Sampling::Saltelli { self.varied.len() as u64 + 2 } else { 1 }
    }

    /// How to draw the members.
    pub fn method(self, method: Sampling) -> Self {
        Self { method, ..self }
    }

    /// The same seed gives the same members in every release.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Draws a parameter or an initial state.
    pub fn vary(mut self, name: impl Into<String>, distribution: Distribution) -> Self {
        self.varied.push((name.into(), distribution));
        self
    }

    /// Correlates two normal or log-normal names. For a log-normal one, `correlation` is that of its
    /// logarithm. Pairs that are not given have none, and together they must be positive definite.
    pub fn correlation(
        mut self,
        first: impl Into<String>,
        second: impl Into<String>,
        correlation: f64,
    ) -> Self {
        self.correlations.push(([first.into(), second.into()], correlation));
        self
    }
}

/// What a name in a [`Sample`] is drawn from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distribution {
    pub(crate) law: Law,
    /// The two ends, or the mean and the standard deviation, or the median and sigma.
    pub(crate) numbers: [f64; 2],
}

/// The family of a [`Distribution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Law {
    Uniform,
    LogUniform,
    Normal,
    LogNormal,
}

impl Law {
    /// Its key in a sweep file.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::LogUniform => "loguniform",
            Self::Normal => "normal",
            Self::LogNormal => "lognormal",
        }
    }
}

impl Distribution {
    /// Equally likely anywhere from `low` to `high`.
    pub fn uniform(low: f64, high: f64) -> Self {
        Self { law: Law::Uniform, numbers: [low, high] }
    }

    /// With a uniform logarithm, between ends of one sign.
    pub fn log_uniform(low: f64, high: f64) -> Self {
        Self { law: Law::LogUniform, numbers: [low, high] }
    }

    /// Gaussian, with this mean and standard deviation.
    pub fn normal(mean: f64, deviation: f64) -> Self {
        Self { law: Law::Normal, numbers: [mean, deviation] }
    }

    /// With this median, and a Gaussian natural logarithm whose standard deviation is `sigma`.
    pub fn log_normal(median: f64, sigma: f64) -> Self {
        Self { law: Law::LogNormal, numbers: [median, sigma] }
    }
}
