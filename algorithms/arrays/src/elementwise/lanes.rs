//! Elements as the lanes of the host's interpreter.

use clotilla_codegen::ir::host::{Assembly, Environment, Machine};
use clotilla_core::Real;

/// Fills `result` from the elements of `vectors` that start at `first`.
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

struct Elements<'a, T> {
    vectors: &'a [&'a [T]],
    first: usize,
    result: &'a mut [T],
}

/// An expression only loads and stores. Its scalars are in the machine's registers already.
impl<T: Real> Environment<T> for Elements<'_, T> {
    fn load(&self, _: usize, column: usize, lanes: &mut [T]) {
        let (used, spare) = lanes.split_at_mut(self.result.len());
        used.copy_from_slice(&self.vectors[column][self.first..][..used.len()]);
        spare.fill(used[0]);
    }

    fn store(&mut self, _: usize, _: usize, lanes: &[T], _: &[T]) {
        self.result.copy_from_slice(&lanes[..self.result.len()]);
    }
}
