//! Computing an element-wise expression with the host's interpreter, one element in each of its lanes.

use clotilla_codegen::ir::host::{Assembly, Environment, Machine};
use clotilla_core::Real;

/// Computes `result` from the elements of `vectors` that start at position `first`.
pub(super) fn compute<T: Real>(
    mut machine: Machine<T>,
    assembly: &Assembly,
    vectors: &[&[T]],
    first: usize,
    result: &mut [T],
) {
    let lanes = machine.lanes();
    for (first, result) in (first..).step_by(lanes).zip(result.chunks_mut(lanes)) {
        machine.run(assembly, &mut Elements { vectors, first, result });
    }
}

/// The elements that one run of the interpreter covers: as many as `result` has, from position `first`.
struct Elements<'a, T> {
    vectors: &'a [&'a [T]],
    first: usize,
    result: &'a mut [T],
}

/// An expression only loads vectors and stores its result. Its scalars are in the machine's registers
/// already.
impl<T: Real> Environment<T> for Elements<'_, T> {
    fn load(&self, _: usize, column: usize, lanes: &mut [T]) {
        let (used, spare) = lanes.split_at_mut(self.result.len());
        used.copy_from_slice(&self.vectors[column][self.first..][..used.len()]);
        // Lanes past the last element repeat the first, so that they compute nothing unusual.
        spare.fill(used[0]);
    }

    fn store(&mut self, _: usize, _: usize, lanes: &[T], _: &[T]) {
        self.result.copy_from_slice(&lanes[..self.result.len()]);
    }
}
