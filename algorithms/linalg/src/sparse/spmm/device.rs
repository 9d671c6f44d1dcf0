//! Launching the product of a sparse matrix and a dense one.

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Argument, Buffer};

use crate::sparse::device::DeviceCsr;

pub(in crate::sparse) const SOURCE: &str = include_str!("spmm.cl");
pub(in crate::sparse) const KERNELS: [&str; 2] = ["multiply_by_rows", "multiply_by_values"];
/// With at least this many contiguous columns, a GPU gives each value of the result its own work-item.
const WIDE: usize = 8;

/// A dense matrix within a buffer.
#[derive(Clone, Copy)]
pub(in crate::sparse) struct Placed<'a> {
    pub(in crate::sparse) buffer: &'a Buffer,
    /// The position of the first value.
    pub(in crate::sparse) first: usize,
    /// The strides of rows and of columns.
    pub(in crate::sparse) strides: [usize; 2],
}

/// Enqueues `c = alpha·matrix·b + beta·c` for `width` columns, or with `is_absolute` that of their magnitudes.
///
/// # Safety
/// `b` and `c` must be in different buffers, and have `width` columns of the lengths that fit `matrix`. `width`
/// must be at most 2²⁰.
pub(in crate::sparse) unsafe fn multiply<T: Real>(
    matrix: &DeviceCsr<'_>,
    [b, c]: [Placed<'_>; 2],
    width: usize,
    scalars: [f64; 2],
    is_absolute: bool,
) -> Result<(), JobError> {
    let is_wide = width >= WIDE && b.strides[1] == 1 && matrix.metadata.segments == 0;
    let kernel = KERNELS[usize::from(is_wide && !matrix.session.device().kind.is_cpu())];
    let [in_b, in_c] = [b, c].map(|it| [it.first, it.strides[0], it.strides[1], 0].map(|at| at as u64));
    let (width, [alpha, beta], is_absolute) = (width as u32, scalars.map(T::nearest), u32::from(is_absolute));
    let rest = [
        Argument::Buffer(b.buffer),
        Argument::value(&in_b),
        Argument::Buffer(c.buffer),
        Argument::value(&in_c),
        Argument::value(&width),
        Argument::value(&alpha),
        Argument::value(&beta),
        Argument::value(&is_absolute),
    ];
    // SAFETY: the caller upholds the contract.
    unsafe { matrix.launch(kernel, &[&matrix.arguments(), &rest]) }
}
