//! The numbers that a solver reads.

use clotilla_core::{Precision, Real};

/// Words and reals, while they are being gathered.
pub(crate) struct Tape {
    pub(crate) precision: Precision,
    pub(crate) words: Vec<u32>,
    pub(crate) data: Vec<f64>,
}

impl Tape {
    /// Adds `values`, and returns where they begin.
    pub(crate) fn reals(&mut self, values: impl IntoIterator<Item = f64>) -> u32 {
        let start = self.data.len();
        self.data.extend(values);
        start as u32
    }
}

/// Reals of either precision.
#[derive(Debug)]
pub(crate) enum Reals {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Reals {
    pub(crate) fn new(precision: Precision, values: impl IntoIterator<Item = f64>) -> Self {
        match precision {
            Precision::F32 => Self::F32(values.into_iter().map(|value| value as f32).collect()),
            _ => Self::F64(values.into_iter().collect()),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice(values),
            Self::F64(values) => bytemuck::cast_slice(values),
        }
    }

    /// `T` must be their own type.
    pub(crate) fn as_slice<T: Real>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }
}
