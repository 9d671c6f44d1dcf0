//! Dense tasks on a GPU. Operands and results are resident, unless the printed label says otherwise.

use clotilla::Layout::{ColumnMajor, RowMajor};
use clotilla::{
    Axpy, Batch, Dot, Gemm, GemmBatch, Gemv, Layout, Lu, Matrix, MatrixOperand, Max, Norm, Scheduler, Vector,
};
use clotilla_tests::start;
use futures::executor::block_on;

use crate::{Number, random, random_matrix, time};

fn product<T: Number>(scheduler: &Scheduler, [m, n, k]: [usize; 3], layouts: [Layout; 2]) {
    let (a, b) = (random_matrix::<T>(m, k, layouts[0]), random_matrix::<T>(k, n, layouts[1]));
    let [a_resident, b_resident] = [&a, &b].map(|matrix| block_on(scheduler.upload(matrix)).unwrap());
    let (timing, c) = time(scheduler, &Gemm::new(a_resident, b_resident).keep());
    let label = format!("gemm {m} × {n} × {k} {}, {layouts:?}", T::PRECISION);
    timing.print(&label, 2.0 * (m * n * k) as f64 / 1e12, "TFLOP/s");

    check(&label, [&a, &b, &block_on(scheduler.download(&c)).unwrap()]);
}

/// Checks a few values of `c` against `a·b`.
fn check<T: Number>(label: &str, [a, b, c]: [&Matrix<T>; 3]) {
    let (m, n, k) = (c.rows(), c.columns(), a.columns());
    for (row, column) in [(0, 0), (m / 3, n - 1), (m - 1, n / 2)] {
        let term = |inner| a.get(row, inner).unwrap().into() * b.get(inner, column).unwrap().into();
        let error = c.get(row, column).unwrap().into() - (0..k).map(term).sum::<f64>();
        assert!(
            error.abs() < k as f64 * if size_of::<T>() == 4 { 1e-7 } else { 1e-15 },
            "{label} is {error} out"
        );
    }
}

fn products<T: Number>(scheduler: &Scheduler) {
    product::<T>(scheduler, [4096; 3], [RowMajor; 2]);
    product::<T>(scheduler, [4093, 4099, 4091], [RowMajor; 2]);
    product::<T>(scheduler, [4096; 3], [RowMajor, ColumnMajor]);
    product::<T>(scheduler, [1024; 3], [RowMajor; 2]);
    product::<T>(scheduler, [64, 64, 1 << 19], [RowMajor, ColumnMajor]);
    let [a, b] = [(); 2].map(|()| random_matrix::<T>(4096, 4096, RowMajor));
    let label = format!("gemm 4096 {}, host to host", T::PRECISION);
    let (timing, c) = time(scheduler, &Gemm::new(&a, &b));
    timing.print(&label, 2.0 * 4096_f64.powi(3) / 1e12, "TFLOP/s");
    check(&label, [&a, &b, &c]);
}

pub fn gemm() {
    let scheduler = start(&[]);
    scheduler.devices().iter().for_each(|device| println!("{}: {}", device.id(), device.name()));
    products::<f32>(&scheduler);
    products::<f64>(&scheduler);
    let one = random_matrix::<f64>(1, 1, RowMajor);
    for (device, source) in scheduler.kernels(&Gemm::new(&one, &one)).unwrap() {
        let instruction = source.lines().find(|line| line.starts_with("#define MMA"));
        println!("f64 products on {}: {}", device.id(), instruction.unwrap());
    }
}

pub fn gemv() {
    let scheduler = start(&[]);
    for (rows, columns) in [(16384, 16384), (16383, 16381), (8, 1 << 24)] {
        let [a, x] = [rows * columns, columns].map(|len| Vector::from(random::<f32>(len)));
        let [a_resident, x_resident] = [&a, &x].map(|values| block_on(scheduler.upload(values)).unwrap());
        for layout in [RowMajor, ColumnMajor] {
            let task =
                Gemv::new(MatrixOperand::new(rows, columns, layout, &a_resident).unwrap(), &x_resident)
                    .keep();
            let (label, (timing, y)) =
                (format!("gemv {rows} × {columns} f32, {layout:?}"), time(&scheduler, &task));
            timing.print(&label, 4.0 * a.len() as f64 / 1e9, "GB/s");
            let y = Matrix::new(rows, 1, layout, block_on(scheduler.download(&y)).unwrap()).unwrap();
            let [a, x] = [(rows, columns, &a), (columns, 1, &x)]
                .map(|(rows, columns, values)| Matrix::new(rows, columns, layout, values).unwrap());
            check(&label, [&a, &x, &y]);
        }
    }
}

pub fn vectors() {
    let (scheduler, values) = (start(&[]), Vector::from(random::<f32>(1 << 28)));
    let [x, y] = [(); 2].map(|()| block_on(scheduler.upload(&values)).unwrap());
    let gigabytes = 4.0 * x.len() as f64 / 1e9;
    time(&scheduler, &Dot::new(&x, &y)).0.print("dot 2²⁸ f32", 2.0 * gigabytes, "GB/s");
    time(&scheduler, &Norm::l2(&x)).0.print("norm 2²⁸ f32", gigabytes, "GB/s");
    time(&scheduler, &Max::new(&x)).0.print("max 2²⁸ f32", gigabytes, "GB/s");
    time(&scheduler, &Axpy::new(2.0, &x, &y).keep()).0.print("axpy 2²⁸ f32", 3.0 * gigabytes, "GB/s");
}

pub fn batches() {
    let (scheduler, values) = (start(&[]), Vector::from(random::<f32>(1 << 25)));
    let [a, b] = [(); 2].map(|()| block_on(scheduler.upload(&values)).unwrap());
    for size in [4, 8, 16, 32, 64] {
        let count = values.len() / (size * size);
        let [a, b] = [&a, &b].map(|values| Batch::new(count, size, size, RowMajor, values).unwrap());
        let label = format!("{count} products of {size} × {size} f32");
        time(&scheduler, &GemmBatch::new(a, b).keep()).0.print(
            &label,
            12.0 * values.len() as f64 / 1e9,
            "GB/s",
        );
    }
}

pub fn solves() {
    let (scheduler, order) = (start(&[]), 4096);
    let factors = block_on(scheduler.submit(Lu::new(random_matrix::<f64>(order, order, RowMajor)))).unwrap();
    for right_sides in [1, 4096] {
        let b = block_on(scheduler.upload(random_matrix::<f64>(order, right_sides, RowMajor))).unwrap();
        let label = format!("solving with the LU factors of {order} f64, {right_sides} right sides");
        time(&scheduler, &factors.solve_many(&b).keep()).0.print(
            &label,
            2.0 * (order * order * right_sides) as f64 / 1e9,
            "GFLOP/s",
        );
    }
}
