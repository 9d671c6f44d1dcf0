//! Running functions of two arguments on each back end.

use clotilla::{Kernel, Real, Scheduler};
use clotilla_codegen::ir::host::{Assembly, Environment, Lane, Machine};
use clotilla_codegen::ir::{Program, opencl};
use futures::executor::block_on;

/// A program's first buffer has `columns` columns of the same length, and its second has half as many.
pub struct Arguments<T> {
    pub values: Vec<T>,
    pub columns: usize,
}

struct Block<'a, T> {
    arguments: &'a [T],
    results: &'a mut [T],
    rows: usize,
    first: usize,
}

impl<T: Lane> Environment<T> for Block<'_, T> {
    fn load(&self, _: usize, column: usize, lanes: &mut [T]) {
        lanes.copy_from_slice(&self.arguments[column * self.rows + self.first..][..lanes.len()]);
    }

    fn store(&mut self, _: usize, column: usize, lanes: &[T], _: &[T]) {
        self.results[column * self.rows + self.first..][..lanes.len()].copy_from_slice(lanes);
    }
}

pub fn on_host<T: Lane>(mut machine: Machine<T>, assembly: &Assembly, arguments: &Arguments<T>) -> Vec<T> {
    let Arguments { values, columns } = arguments;
    let (rows, mut results) = (values.len() / columns, vec![T::default(); values.len() / 2]);
    for first in (0..rows).step_by(machine.lanes()) {
        machine.run(assembly, &mut Block { arguments: values, results: &mut results, rows, first });
    }
    results
}

/// `overrides` follow the prelude.
pub fn on_device<T: Real>(
    scheduler: &Scheduler,
    (program, lanes, overrides): (&Program, usize, &str),
    Arguments { values, columns }: &Arguments<T>,
) -> Vec<T> {
    let rows = values.len() / columns;
    let source = format!(
        "{prelude}{overrides}
typedef struct {{ __global const real *arguments; __global real *results; }} Item;
#define load_arguments(item, column) FROM_LANES((item)->arguments + column * {rows})
#define store_results(item, column, value, mask) TO_LANES(value, (item)->results + column * {rows})
{functions}
__kernel void test(__global const real *arguments, __global real *results) {{
    const size_t first = get_global_id(0) * LANES;
    const Item item = {{arguments + first, results + first}};
    if (first < {rows}) run(&item);
}}",
        prelude = opencl::prelude(program.float, lanes),
        functions = opencl::functions(program, lanes),
    );
    let call = Kernel::new(source, "test").call([rows / lanes]).local_size([1]);
    let call = call.input(values.clone()).output::<T>(values.len() / 2);
    // SAFETY: the kernel touches only `rows` entries of each column, and the buffers have every column.
    block_on(scheduler.submit(unsafe { call.build() })).unwrap()
}

/// The operations for NVIDIA's GPUs, with C in place of the instruction that estimates a reciprocal. That
/// reads and writes only high words.
pub fn emulated_ptx() -> String {
    let (source, _) = opencl::PTX.split_once("INLINE double RSQRT").unwrap();
    let (before, rest) = source.split_once("asm(").unwrap();
    let truncated = "as_double(as_ulong(1 / as_double(as_ulong(x) >> 32 << 32)) >> 32 << 32)";
    format!("{before}guess = {truncated};\n{}", rest.split_once('\n').unwrap().1)
}
