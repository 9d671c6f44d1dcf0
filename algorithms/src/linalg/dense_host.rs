//! Dense products on the host, by faer.

use std::ops::Range;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use clotilla_device_actors::JobError;
use faer::{Accum, MatMut, MatRef, Par};

use crate::data::{Dimensions, Element, Layout};
use crate::{Precision, Real};

/// Zeros, or an error where `vec!` would abort.
pub(crate) fn zeros<T: Element>(len: usize) -> Result<Vec<T>, JobError> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| JobError::OutOfMemory)
}

pub(super) fn view<T>(values: &[T], Dimensions { rows, columns, layout }: Dimensions) -> MatRef<'_, T> {
    match layout {
        Layout::RowMajor => MatRef::from_row_major_slice(values, rows, columns),
        Layout::ColumnMajor => MatRef::from_column_major_slice(values, rows, columns),
    }
}

pub(super) fn parallelism(threads: usize) -> Par {
    if threads > 1 { Par::rayon(threads) } else { Par::Seq }
}

/// Some rows of `A·B`, as a matrix of their own.
pub(super) struct Product {
    pub(super) a: Dimensions,
    pub(super) b: Dimensions,
    pub(super) rows: Range<usize>,
    pub(super) layout: Layout,
    pub(super) threads: usize,
}

impl Product {
    pub(super) fn add_to<T: Real>(&self, c: &mut [T], alpha: T, a: &[T], b: &[T]) {
        match T::PRECISION {
            Precision::F32 => self.add_f32(cast_slice_mut(c), cast(alpha), cast_slice(a), cast_slice(b)),
            Precision::F64 => self.add_f64(cast_slice_mut(c), cast(alpha), cast_slice(a), cast_slice(b)),
        }
    }

    // These two keep faer's code in this crate, instead of in every crate that submits a product.
    #[inline(never)]
    fn add_f32(&self, c: &mut [f32], alpha: f32, a: &[f32], b: &[f32]) {
        self.add(c, alpha, a, b);
    }

    #[inline(never)]
    fn add_f64(&self, c: &mut [f64], alpha: f64, a: &[f64], b: &[f64]) {
        self.add(c, alpha, a, b);
    }

    fn add<T: faer::traits::ComplexField>(&self, c: &mut [T], alpha: T, a: &[T], b: &[T]) {
        let (rows, columns) = (self.rows.len(), self.b.columns);
        let c = match self.layout {
            Layout::RowMajor => MatMut::from_column_major_slice_mut(c, columns, rows).transpose_mut(),
            Layout::ColumnMajor => MatMut::from_column_major_slice_mut(c, rows, columns),
        };
        let (a, b) = (view(a, self.a).subrows(self.rows.start, rows), view(b, self.b));
        faer::linalg::matmul::matmul(c, Accum::Add, a, b, alpha, parallelism(self.threads));
    }
}
