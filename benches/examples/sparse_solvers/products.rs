//! What time stepping needs, and partitioned matrices. Products are checked against plain loops.

use clotilla::sparse::{Spgemm, Spmm, Transpose, UpdateValues};
use clotilla::{CsrMatrix, IterativeSolve, Layout, Matrix, Scheduler, Spmv};
use clotilla_tests::grids;
use futures::executor::block_on;

use crate::measure;

const WIDTH: usize = 16;

fn integers(len: usize) -> Vec<f64> {
    (0..len).map(|at| (at % 17) as f64).collect()
}

fn is_product(matrix: &CsrMatrix<f64>, x: &[f64], y: &[f64]) -> bool {
    grids::relative_residual(matrix, x, y) == 0.0
}

pub fn whole(scheduler: &Scheduler, side: usize) {
    let (matrix, rows) = (grids::poisson(side), side.pow(3));
    let a = block_on(scheduler.upload(&matrix)).expect("it fits");
    let values = block_on(scheduler.upload(matrix.values())).expect("it fits");
    let (time, device, _) = measure(scheduler, UpdateValues::new(&a, values));
    println!("Poisson {side}³: new resident values {time:.3} ms on {device}");
    for layout in [Layout::RowMajor, Layout::ColumnMajor] {
        let b = Matrix::new(rows, WIDTH, layout, integers(rows * WIDTH)).expect("the values fit");
        let (time, device, c) =
            measure(scheduler, Spmm::new(&a, block_on(scheduler.upload(&b)).expect("it fits")).keep());
        let last =
            |matrix: &Matrix<f64>| Vec::from_iter((0..rows).filter_map(|row| matrix.get(row, WIDTH - 1)));
        assert!(is_product(
            &matrix,
            &last(&b),
            &last(&block_on(scheduler.download(&c)).expect("it is there"))
        ));
        println!("Poisson {side}³: times {WIDTH} columns, {layout:?}, {time:.3} ms on {device}");
    }
    let (time, _, transposed) = measure(scheduler, Transpose::new(&a));
    assert!(transposed.triplets().eq(matrix.triplets()), "a wrong transpose");
    println!("Poisson {side}³: transposed {time:.1} ms");
    let (time, _, square) = measure(scheduler, Spgemm::new(&a, &a));
    let times_a = |x: &[f64]| block_on(scheduler.submit(Spmv::new(&a, x))).expect("it runs");
    assert!(is_product(&square, &integers(rows), &times_a(&times_a(&integers(rows)))), "a wrong square");
    println!("Poisson {side}³: squared {time:.1} ms");
    let pattern = block_on(scheduler.upload(&square)).expect("it fits");
    for (name, task, expected) in [
        ("transposed", UpdateValues::from_transpose(&a, &a), &matrix),
        ("squared", UpdateValues::from_product(pattern, &a, &a), &square),
    ] {
        let (time, device, result) = measure(scheduler, task);
        assert!(block_on(scheduler.download(&result)).expect("it is there").values() == expected.values());
        println!("Poisson {side}³: {name} on a known pattern {time:.2} ms on {device}");
    }
}

pub fn partitioned(scheduler: &Scheduler, side: usize) {
    let (matrix, x) = (grids::poisson(side), integers(side.pow(3)));
    let ids = Vec::from_iter(scheduler.devices().iter().map(|device| device.id()).filter(|&id| id != "host"));
    assert!(ids.len() >= 2, "it needs two OpenCL devices, as with POCL_DEVICES=\"basic basic\"");
    let [one, two] = [&ids[..1], &ids[..2]].map(|ids| {
        let a = block_on(scheduler.partition(&matrix, ids)).expect("it fits");
        let b = block_on(scheduler.partition(&x, ids)).expect("it fits");
        // A product's result lies only on the devices, so the next one has to exchange its values.
        let y = on(scheduler, ids, Spmv::new(&a, &b).keep()).1;
        let (product, z) = on(scheduler, ids, Spmv::new(&a, &y).keep());
        let [y, z] = [y, z].map(|vector| block_on(scheduler.download(&vector)).expect("it is there"));
        assert!(is_product(&matrix, &x, &y) && is_product(&matrix, &y, &z), "a wrong product");
        let (cg, solution) = on(scheduler, ids, IterativeSolve::cg(&a, &b).max_iterations(30).keep());
        println!("Poisson {side}³ on {ids:?}: product {product:.2} ms, 30 iterations of CG {cg:.1} ms, residual {:.6e}", solution.relative_residual());
        [product, cg]
    });
    println!("speed-up: product {:.2}, CG {:.2}", one[0] / two[0], one[1] / two[1]);
}

/// The median milliseconds of `task` on these devices once it is warm, and its output.
fn on<T: clotilla::Task + Clone>(scheduler: &Scheduler, ids: &[&str], task: T) -> (f64, T::Output) {
    let run = || {
        block_on(ids.iter().fold(scheduler.submit(task.clone()), |submit, id| submit.device(*id)))
            .expect("it runs")
    };
    let output = run();
    (1e3 * clotilla_benches::median((0..9).map(|_| clotilla_benches::seconds(|| drop(run())))), output)
}
