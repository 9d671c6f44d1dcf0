//! The values of one axis of a grid, or the times to save at.

use std::sync::Arc;

/// A list of numbers: the values that a name takes in a grid, or the times to save at.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis(pub(crate) Points);

/// How an [`Axis`] gives its numbers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Points {
    /// The two ends, and how many evenly spaced numbers there are.
    Linear([f64; 2], u64),
    /// The two ends, and how many numbers with equal ratios there are.
    Geometric([f64; 2], u64),
    Values(Arc<[f64]>),
}

impl Axis {
    /// `count` evenly spaced numbers. Both ends are exact, and a count of 1 gives `first`.
    pub fn linspace(first: f64, last: f64, count: u64) -> Self {
        Self(Points::Linear([first, last], count))
    }

    /// `count` numbers with equal ratios, between ends of one sign. Both ends are exact.
    pub fn geomspace(first: f64, last: f64, count: u64) -> Self {
        Self(Points::Geometric([first, last], count))
    }

    /// These numbers.
    pub fn values(values: impl IntoIterator<Item = f64>) -> Self {
        Self(Points::Values(values.into_iter().collect()))
    }

    pub(crate) fn count(&self) -> u64 {
        match &self.0 {
            Points::Linear(_, count) | Points::Geometric(_, count) => *count,
            Points::Values(values) => values.len() as u64,
        }
    }
}

impl From<Vec<f64>> for Axis {
    fn from(values: Vec<f64>) -> Self {
        Self::values(values)
    }
}

impl From<&[f64]> for Axis {
    fn from(values: &[f64]) -> Self {
        Self::values(values.iter().copied())
    }
}

impl<const N: usize> From<[f64; N]> for Axis {
    fn from(values: [f64; N]) -> Self {
        Self::values(values)
    }
}

impl From<&Vec<f64>> for Axis {
    fn from(values: &Vec<f64>) -> Self {
        values.as_slice().into()
    }
}

impl FromIterator<f64> for Axis {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self::values(values)
    }
}
