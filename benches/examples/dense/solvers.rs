//! Factorisations, batches of solves and the truncated SVD. On a GPU, operands and results are resident.

use std::hint::black_box;

use clotilla::Layout::RowMajor;
use clotilla::MatrixOperand;
use clotilla::arrays::Fill;
use clotilla::batches::{InverseBatch, SolveBatch};
use clotilla::eigen::{Eigenvalues, Svd, SymmetricEigen, TruncatedSvd};
use clotilla::qr::{PivotedQr, Qr};
use clotilla::{
    Batch, Cholesky, Elementwise, Factors, Gemm, Gemv, Lu, Matrix, Norm, Resident, Scheduler, Task, Vector,
};
use clotilla_benches::{RUNS, median, seconds};
use clotilla_tests::start;
use futures::executor::block_on;

use crate::{random, random_matrix, time};

fn on_gpu<T: Task>(scheduler: &Scheduler, task: T) -> T::Output {
    block_on(scheduler.submit(task).device("gpu")).unwrap()
}

/// Random values from -1 to 1, made on the GPU.
fn uniform(scheduler: &Scheduler, len: usize, seed: u64) -> Resident<Vector<f64>> {
    on_gpu(scheduler, Fill::uniform(len, -1.0..1.0, seed).keep())
}

/// Asserts that `factors` solve a system of `a`, and prints the relative residual.
fn check(scheduler: &Scheduler, a: &MatrixOperand<f64>, factors: &Factors<f64>) {
    let b = on_gpu(scheduler, Gemv::new(a.clone(), uniform(scheduler, factors.rows(), 9)).keep());
    let x = on_gpu(scheduler, factors.solve(&b).keep());
    let residual = on_gpu(scheduler, Gemv::new(a.clone(), x).plus(-1.0, &b).keep());
    let relative = on_gpu(scheduler, Norm::l2(residual)) / on_gpu(scheduler, Norm::l2(b));
    println!("  relative residual {relative:.1e}");
    assert!(relative < 1e-11);
}

pub fn factorisations() {
    let scheduler = start(&[]);
    for order in [8192, 8191, 2048] {
        let values = uniform(&scheduler, order * order, 1);
        let [a, transposed] = [RowMajor, clotilla::Layout::ColumnMajor]
            .map(|layout| MatrixOperand::new(order, order, layout, &values).unwrap());
        let (timing, factors) = time(&scheduler, &Lu::new(a.clone()));
        timing.print(&format!("LU {order} f64"), 2.0 / 3.0 * (order as f64).powi(3) / 1e12, "TFLOP/s");
        check(&scheduler, &a, &factors);

        let counting = on_gpu(&scheduler, Fill::range(order, 0.0, 1.0).keep());
        let gram = on_gpu(&scheduler, Gemm::new(a, transposed).keep());
        let shifted = Elementwise::new("g + if(i == j, n, 0)").matrix("g", &gram).scalar("n", order as f64);
        let definite = on_gpu(&scheduler, shifted.row("i", &counting).column("j", &counting).keep());
        let (timing, factors) = time(&scheduler, &Cholesky::new(&definite));
        timing.print(&format!("Cholesky {order} f64"), (order as f64).powi(3) / 3e12, "TFLOP/s");
        check(&scheduler, &definite.into(), &factors);
    }
}

pub fn small_solves() {
    let scheduler = start(&[]);
    for order in [8, 32, 3, 16, 48] {
        let count = (1 << 26) / (order * order);
        let (values, sides) =
            (uniform(&scheduler, count * order * order, 1), uniform(&scheduler, count * order, 2));
        let a = Batch::new(count, order, order, RowMajor, &values).unwrap();
        let b = Batch::new(count, order, 1, RowMajor, &sides).unwrap();
        let (timing, (_, statuses)) = time(&scheduler, &SolveBatch::new(a.clone(), b).keep());
        timing.print(&format!("{count} solves of size {order} f64"), count as f64 / 1e6, "million/s");
        statuses.check().unwrap();
        if [8, 32].contains(&order) {
            let (timing, _) = time(&scheduler, &InverseBatch::new(a).keep());
            timing.print(&format!("{count} inverses of size {order} f64"), count as f64 / 1e6, "million/s");
        }
    }
}

pub fn truncated_svd() {
    let (scheduler, [rows, columns]) = (start(&[]), [32_768, 8192]);
    let a = MatrixOperand::new(rows, columns, RowMajor, uniform(&scheduler, rows * columns, 1)).unwrap();
    // Column j is divided by √j, so that the singular values fall as those of real data do.
    let counting = on_gpu(&scheduler, Fill::range(columns, 1.0, 1.0).keep());
    let a = on_gpu(&scheduler, Elementwise::new("a / sqrt(j)").matrix("a", a).row("j", counting).keep());
    let (timing, (.., convergence)) = time(&scheduler, &TruncatedSvd::new(a, 16).keep());
    assert!(convergence.converged());
    let label =
        format!("16 singular values of {rows} × {columns} f64, {} iterations", convergence.iterations());
    timing.print(&label, 1.0, "a second");
}

/// Gaussian elimination with partial pivoting, as a user would write it for one small size.
fn plain_solve<const N: usize>(mut a: [[f64; N]; N], mut b: [f64; N]) -> [f64; N] {
    for step in 0..N {
        let chosen = (step..N)
            .fold(step, |best, row| if a[row][step].abs() > a[best][step].abs() { row } else { best });
        a.swap(step, chosen);
        b.swap(step, chosen);
        for row in step + 1..N {
            let (multiplier, top) = (a[row][step] / a[step][step], a[step]);
            (step + 1..N).for_each(|column| a[row][column] -= multiplier * top[column]);
            b[row] -= multiplier * b[step];
        }
    }
    for row in (0..N).rev() {
        b[row] = (b[row] - (row + 1..N).map(|column| a[row][column] * b[column]).sum::<f64>()) / a[row][row];
    }
    b
}

pub fn small_solves_on_the_host() {
    const N: usize = 6;
    let count = 10_000;
    let (a, b) = (Vector::from(random::<f64>(count * N * N)), Vector::from(random::<f64>(count * N)));
    let systems = || a.as_chunks::<N>().0.as_chunks::<N>().0.iter().zip(b.as_chunks::<N>().0);
    let plain = || Vec::from_iter(systems().map(|(&a, &b)| plain_solve(a, b)));
    let task = SolveBatch::new(
        Batch::new(count, N, N, RowMajor, &a).unwrap(),
        Batch::new(count, N, 1, RowMajor, &b).unwrap(),
    );
    let scheduler = start(&["host"]);
    let ours = || block_on(scheduler.submit(task.clone())).unwrap().0;
    assert!(ours().iter().zip(plain().as_flattened()).all(|(x, y)| (x - y).abs() <= 1e-8 * (1.0 + y.abs())));
    let ours = median((0..41).map(|_| seconds(|| drop(black_box(ours())))));
    let plain = median((0..41).map(|_| seconds(|| drop(black_box(plain())))));
    let threads = scheduler.devices()[0].compute_units();
    println!(
        "{count} solves of size {N} on {threads} threads: {:.3} ms; a plain loop {:.3} ms; ratio {:.2}",
        ours * 1e3,
        plain * 1e3,
        ours / plain
    );
}

pub fn decompositions_on_the_host() {
    fn print<T: Task>(scheduler: &Scheduler, name: &str, task: impl Fn() -> T) {
        let time = median((0..RUNS).map(|_| seconds(|| drop(block_on(scheduler.submit(task())).unwrap()))));
        println!("{name} 1000 f64: {:.0} ms", time * 1e3);
    }
    let (scheduler, a): (_, Matrix<f64>) = (start(&["host"]), random_matrix(1000, 1000, RowMajor));
    print(&scheduler, "QR", || Qr::new(&a));
    print(&scheduler, "pivoted QR", || PivotedQr::new(&a));
    print(&scheduler, "symmetric eigenvectors", || SymmetricEigen::new(&a));
    print(&scheduler, "general eigenvalues", || Eigenvalues::new(&a));
    print(&scheduler, "SVD", || Svd::new(&a));
}
