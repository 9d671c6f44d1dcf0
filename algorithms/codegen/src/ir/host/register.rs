//! The interpreter's registers.

use std::array::from_fn;
use std::cell::Cell;

use super::{Assembly, Lane};
use crate::ir::program::Operand;

/// `V` vectors of `W` lanes. Cells let an instruction write over an operand, with no `unsafe`.
#[repr(align(64))]
pub(super) struct Register<T, const W: usize, const V: usize>(pub(super) [Cell<[T; W]>; V]);

impl<T: Lane, const W: usize, const V: usize> Register<T, W, V> {
    fn splat(value: T) -> Self {
        Self(from_fn(|_| Cell::new([value; W])))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> [[T; W]; V] {
        from_fn(|vector| self.0[vector].get())
    }

    #[inline(always)]
    pub(super) fn set(&self, lanes: [[T; W]; V]) {
        for (cell, vector) in self.0.iter().zip(lanes) {
            cell.set(vector);
        }
    }

    /// Sets each lane to `operation` of that lane of the three operands.
    #[inline(always)]
    pub(super) fn assign(&self, [a, b, c]: [&Self; 3], operation: impl Fn(T, T, T) -> T) {
        for vector in 0..V {
            let (mut a, b, c) = (a.0[vector].get(), b.0[vector].get(), c.0[vector].get());
            for lane in 0..W {
                a[lane] = operation(a[lane], b[lane], c[lane]);
            }
            self.0[vector].set(a);
        }
    }
}

pub(super) struct RegisterFile<T, const W: usize, const V: usize> {
    /// The vector registers, and after them the lanes' memory.
    pub(super) lanes: Vec<Register<T, W, V>>,
    pub(super) indices: Vec<usize>,
}

impl<T: Lane, const W: usize, const V: usize> RegisterFile<T, W, V> {
    pub(super) fn new(assembly: &Assembly, data: &[T]) -> Self {
        let value = |register| match assembly.constants.get(register) {
            Some(&Operand::Real(value)) => T::from_f64(value),
            Some(&Operand::Int(value)) => T::of_i32(value),
            Some(&Operand::Unsigned(value)) => T::of_u32(value),
            Some(&Operand::Mask(value)) => T::of_bool(value),
            Some(&Operand::Uniform(slot)) => data[slot],
            _ => T::default(),
        };
        let lanes =
            (0..assembly.registers + assembly.memory).map(|register| Register::splat(value(register)));
        Self { lanes: lanes.collect(), indices: assembly.indices.clone() }
    }
}
