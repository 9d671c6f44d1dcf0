//! The arguments of a kernel launch.

use super::Buffer;

/// An argument of a kernel.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// A `__global` or `__constant` pointer.
    Buffer(&'a Buffer),
    /// A scalar, as its bytes.
    Value(&'a [u8]),
    /// A `__local` pointer to this many bytes.
    Local(usize),
}

impl<'a> Argument<'a> {
    /// A scalar argument.
    pub fn value<T: bytemuck::Pod>(value: &'a T) -> Self {
        Self::Value(bytemuck::bytes_of(value))
    }
}
