//! The host device compared with calling faer directly, on the same cores. Both allocate their results.

use std::hint::black_box;

use clotilla::Layout::ColumnMajor;
use clotilla::{Cholesky, Dot, Gemm, Gemv, Lu, Matrix, Norm, Scheduler, Task, Vector};
use clotilla_benches::{RUNS, median, seconds};
use clotilla_tests::start;
use faer::linalg::solvers::Solve;
use faer::{ColRef, MatRef, Side};
use futures::executor::block_on;

use crate::{random, random_matrix};

/// Times `task` and `faer`. Their runs alternate, so that both meet the same noise from the machine.
fn compare<T: Task + Clone, Output>(label: &str, scheduler: &Scheduler, task: T, faer: impl Fn() -> Output) {
    let pair = |_| {
        let ours = seconds(|| drop(block_on(scheduler.submit(task.clone())).unwrap()));
        (ours, seconds(|| drop(black_box(faer()))))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=RUNS).map(pair).skip(1).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!("host, {label}: {:.1} ms, faer {:.1} ms, ratio {:.2}", ours * 1e3, theirs * 1e3, ours / theirs);
}

pub fn beside_faer() {
    let scheduler = start(&["host"]);
    let order = if scheduler.devices()[0].compute_units() > 4 { 4096 } else { 2048 };
    let (single, double) =
        (random_matrix::<f32>(order, order, ColumnMajor), random_matrix::<f64>(order, order, ColumnMajor));
    let (a32, a) = (MatRef::from(&single), MatRef::from(&double));
    compare(&format!("gemm {order} f32"), &scheduler, Gemm::new(&single, &single), || a32 * a32);
    compare(&format!("gemm {order} f64"), &scheduler, Gemm::new(&double, &double), || a * a);
    compare(&format!("LU {order} f64"), &scheduler, Lu::new(&double), || a.partial_piv_lu());
    let (ours, theirs) = (block_on(scheduler.submit(Lu::new(&double))).unwrap(), a.partial_piv_lu());
    compare(&format!("solving for {order} right sides"), &scheduler, ours.solve_many(&double), || {
        theirs.solve(a)
    });
    let definite = Matrix::from(a * a.transpose() + faer::Mat::<f64>::identity(order, order));
    let factorise = || MatRef::from(&definite).llt(Side::Lower).unwrap();
    compare(&format!("Cholesky {order} f64"), &scheduler, Cholesky::new(&definite), factorise);

    let (values, x) = (Vector::from(random::<f32>(1 << 28)), random::<f32>(1 << 14));
    let by_columns = Matrix::from_column_major(1 << 14, 1 << 14, &values).unwrap();
    for matrix in [by_columns.transposed(), by_columns] {
        let label = format!("gemv 16384 f32, {:?}", matrix.layout());
        compare(&label, &scheduler, Gemv::new(&matrix, x.clone()), || {
            MatRef::from(&matrix) * ColRef::from_slice(&x)
        });
    }
    let column = ColRef::from_slice(&values);
    compare("dot 2²⁸ f32", &scheduler, Dot::new(&values, &values), || column.transpose() * column);
    compare("norm 2²⁸ f32", &scheduler, Norm::l2(&values), || column.norm_l2());
}
