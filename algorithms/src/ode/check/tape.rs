//! The numbers that a solver reads.

use crate::{Precision, Real};

/// Words and reals, while they are being gathered.
pub(in crate::ode) struct Tape {
    pub(in crate::ode) precision: Precision,
    pub(in crate::ode) words: Vec<u32>,
    pub(in crate::ode) data: Vec<f64>,
}

impl Tape {
    /// Adds `values`, and returns where they begin.
    pub(in crate::ode) fn reals(&mut self, values: impl IntoIterator<Item = f64>) -> u32 {
        let start = self.data.len();
        self.data.extend(values);
        start as u32
    }
}

/// Reals of either precision.
#[derive(Debug)]
pub(in crate::ode) enum Reals {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Reals {
    pub(in crate::ode) fn new(precision: Precision, values: impl IntoIterator<Item = f64>) -> Self {
        match precision {
            Precision::F32 => Self::F32(values.into_iter().map(|value| value as f32).collect()),
            Precision::F64 => Self::F64(values.into_iter().collect()),
        }
    }

    pub(in crate::ode) fn bytes(&self) -> &[u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice(values),
            Self::F64(values) => bytemuck::cast_slice(values),
        }
    }

    /// `T` must be their own type.
    pub(in crate::ode) fn as_slice<T: Real>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }
}
