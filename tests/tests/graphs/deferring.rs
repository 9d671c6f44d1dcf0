//! What deferred tasks compute, and where and when they run.

use clotilla::{
    Axpy, Batch, Cholesky, Config, CsrMatrix, Elementwise, Gemm, GemmBatch, Gemv, IterativeSolve, Kernel,
    Layout, Lu, Matrix, MemoryLimit, Policy, Scale, Spmv, Sum, Triangular,
};
use clotilla_tests::{Drivers, Rig, begin, device_ids, start, until};
use futures::executor::block_on;

use crate::{download, integers, matrix, product, tabulate, times_vector, upload};

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8), "{found:?} is not {expected:?}");
}

#[test]
fn every_task_that_keeps_its_result_can_be_deferred() {
    Drivers::Oclgrind(16).run(|| {
        let scheduler = start(&[]);
        let (a, x) =
            (tabulate(5, 5, |i, j| if i == j { 9.0 } else { 1.0 / (1 + i + j) as f64 }), integers(5, 3));
        let triplets = (0..25).map(|at| (at / 5, at % 5, a.values()[at]));
        let sparse = CsrMatrix::from_triplets(5, 5, triplets).unwrap();
        for device in device_ids(&scheduler) {
            let on = scheduler.defer_with().device(&device);
            let copy = on.defer(Elementwise::new("a").matrix("a", &a).keep()).unwrap();
            let b = on.defer(Gemv::new(&copy, &x).keep()).unwrap();
            let square = on.defer(Gemm::new(&copy, copy.transposed()).keep()).unwrap();
            let batch =
                GemmBatch::new(Batch::repeat(&copy), Batch::new(1, 5, 1, Layout::RowMajor, &b).unwrap());
            let batch = on.defer(batch.keep()).unwrap();
            let sparse_b = on.defer(Spmv::new(&sparse, &b).keep()).unwrap();
            let lu = scheduler.defer(Lu::new(&copy)).unwrap();
            let by_lu = on.defer(lu.solve(&b).keep()).unwrap();
            let cholesky = scheduler.defer(Cholesky::new(&copy)).unwrap();
            let half = on.defer(cholesky.left().solve_many(&square).keep()).unwrap();
            let by_cholesky = on.defer(cholesky.left().transposed().solve_many(half).keep()).unwrap();
            let triangle = scheduler.defer(Triangular::lower(&copy)).unwrap();
            let first = on.defer(triangle.solve(&b).keep()).unwrap();
            let (by_cg, outcome) = on.defer(IterativeSolve::cg(&sparse, &b).rtol(1e-12).keep()).unwrap();
            let doubled = on.defer(Scale::new(2.0, by_cg).keep()).unwrap();

            let expected = times_vector(&a, &x);
            assert_close(&download(&scheduler, &b), &expected);
            assert_close(download(&scheduler, &square).values(), product(&a, &a).values());
            assert_close(&download(&scheduler, &batch), &times_vector(&a, &expected));
            assert_close(&download(&scheduler, &sparse_b), &times_vector(&a, &expected));
            assert_close(&download(&scheduler, &by_lu), &x);
            assert_close(download(&scheduler, &by_cholesky).values(), a.values());
            assert_close(&download(&scheduler, &first)[..1], &[expected[0] / 9.0]);
            assert_close(&download(&scheduler, &doubled), &x.iter().map(|x| 2.0 * x).collect::<Vec<_>>());
            assert!(block_on(scheduler.wait(&outcome)).unwrap().converged());
        }

        let source = "__kernel void f(__global const int *x, __global long *wide, __global int *y, int by) {
            const size_t i = get_global_id(0);
            wide[i] = x[i], y[i] += by;
        }";
        let (x, by) = (upload(&scheduler, &[1, 2, 3]), block_on(scheduler.upload(10)).unwrap());
        let step = |y| {
            let call =
                Kernel::new(source, "f").call([3]).input(&x).resident_output::<i64>(3).resident_update(y);
            // SAFETY: each work-item touches only its own value of each buffer.
            scheduler.defer(unsafe { call.scalar_from(&by).build() }).unwrap()
        };
        let (wide, y) = step(step(x.clone()).1);
        assert_eq!(
            (download(&scheduler, &wide).to_vec(), download(&scheduler, &y).to_vec()),
            (vec![1, 2, 3], vec![21, 22, 23])
        );
    });
}

#[test]
fn the_left_factor_and_the_rest_make_the_matrix() {
    Drivers::None.run(|| {
        let (scheduler, a) = (start(&[]), Matrix::from_row_major(2, 2, [1.0, 2.0, 4.0, 4.0]).unwrap());
        let lu = block_on(scheduler.submit(Lu::new(&a))).unwrap();
        // With the rows swapped, L is [1 0; ¼ 1] and U is [4 4; 0 1].
        let upper = block_on(scheduler.submit(lu.left().solve_many(&a))).unwrap();
        assert_eq!(upper.values(), [4.0, 4.0, 0.0, 1.0]);
        let rest = block_on(scheduler.submit(lu.transposed().left().solve_many(a.transposed()))).unwrap();
        assert_eq!(rest.transposed().values(), [0.25, 1.0, 1.0, 0.0]);
    });
}

#[test]
fn a_chain_is_on_its_device_before_its_first_task_has_run_and_nothing_comes_back() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, device) = (&rig.scheduler, device_ids(&rig.scheduler).remove(0));
        let (on, ones) = (scheduler.defer_with().device(&device), upload(scheduler, &[1.0; 33]));
        let chain =
            |tasks| (0..tasks).fold(ones.clone(), |y, _| on.defer(Axpy::new(1.0, &ones, y).keep()).unwrap());
        block_on(scheduler.wait(&chain(1))).unwrap();

        let before = rig.device(&device).downloaded_bytes;
        rig.faults(&device).set_held(true);
        let last = chain(300);
        until("dependent tasks are on the device together", || rig.device(&device).running_chunks >= 2);
        rig.faults(&device).set_held(false);
        block_on(scheduler.wait(&last)).unwrap();
        let after = rig.device(&device);
        assert_eq!((after.downloaded_bytes, after.discarded_chunks), (before, 0));
        assert_eq!(download(scheduler, &last), [301.0; 33]);
    });
}

#[test]
fn branches_run_side_by_side_and_operands_move_early() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, x) = (&rig.scheduler, integers::<f64>(1001, 5));
        let [first, second] = ["cpu:0", "cpu:1"].map(|device| scheduler.defer_with().device(device));
        let copy = |on: &clotilla::graph::DeferOptions| on.defer(Axpy::new(0.0, &x, &x).keep()).unwrap();
        [&first, &second].into_iter().for_each(|on| block_on(scheduler.wait(&copy(on))).unwrap());

        rig.faults("cpu:0").set_held(true);
        let (slow, uploaded) = (copy(&first), rig.device("cpu:1").uploaded_bytes);
        let on_host = scheduler.defer_with().device("host").defer(Scale::new(2.0, &x).keep()).unwrap();
        let joined = second.defer(Axpy::new(1.0, slow, on_host).keep()).unwrap();
        let total = begin(scheduler.submit(Sum::new(&joined)).device("host"));
        until("the finished operand has moved", || rig.device("cpu:1").uploaded_bytes == uploaded + 8 * 1001);
        assert_eq!(download(scheduler, &copy(&second)), x, "another branch ends meanwhile");
        rig.faults("cpu:0").set_held(false);
        assert_eq!(block_on(total).unwrap(), 3.0 * x.iter().sum::<f64>());
    });
}

#[test]
fn graphs_run_under_every_policy_and_in_little_memory() {
    Drivers::TwoPocl.run(|| {
        let config = Config::default().devices(["cpu"]).device_memory(MemoryLimit::Bytes(4 * 8 * 1024));
        let (rig, x) = (Rig::new(config), integers::<f64>(1024, 5));
        let (scheduler, first) = (&rig.scheduler, upload(&rig.scheduler, &x));
        for policy in [Policy::default(), Policy::locality(), Policy::round_robin(), Policy::least_loaded()] {
            scheduler.set_policy(policy).unwrap();
            let mut all = vec![first.clone(), first.clone()];
            for step in 0..20 {
                all.push(scheduler.defer(Axpy::new(1.0, &all[step], &all[step + 1]).keep()).unwrap());
            }
            assert_eq!(download(scheduler, &all[21]), x.iter().map(|x| 17711.0 * x).collect::<Vec<_>>());
        }
        assert!(rig.snapshot().devices.iter().any(|device| device.evictions > 0));
    });
}

#[test]
fn a_product_is_divided_by_its_own_sum() {
    Drivers::None.run(|| {
        let (scheduler, a, b) =
            (start(&[]), matrix(3, 4, Layout::RowMajor, 2), matrix(4, 5, Layout::ColumnMajor, 5));
        let c = scheduler.defer(Gemm::new(&a, &b).keep()).unwrap();
        let total = scheduler.defer(Sum::new(&c).keep()).unwrap();
        let shares =
            block_on(scheduler.submit(Elementwise::new("c / s").matrix("c", &c).scalar_from("s", &total)));
        let (expected, shares) = (product(&a, &b), shares.unwrap());
        let sum: f64 = expected.values().iter().sum();
        assert_close(shares.values(), &expected.values().iter().map(|c| c / sum).collect::<Vec<_>>());
    });
}

#[test]
fn branches_that_are_not_pinned_spread_over_the_devices() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default().devices(["cpu"]));
        let (scheduler, ids) = (&rig.scheduler, ["cpu:0", "cpu:1"]);
        for id in ids {
            block_on(scheduler.submit(Scale::new(1.0, [1.0]).keep()).device(id)).unwrap();
            rig.faults(id).set_held(true);
        }
        let branch = |start| {
            let first = scheduler.defer(Scale::new(1.0, [f64::from(start)]).keep()).unwrap();
            (0..3).fold(first, |x, _| scheduler.defer(Scale::new(2.0, x).keep()).unwrap())
        };
        let ends: Vec<_> = (0..40).map(branch).collect();
        clotilla_tests::until("both devices have work", || {
            ids.iter().all(|id| rig.device(id).running_chunks > 0)
        });
        ids.iter().for_each(|id| rig.faults(id).set_held(false));
        for (start, end) in (0..).zip(&ends) {
            assert_eq!(download(scheduler, end), [8.0 * f64::from(start)]);
        }
    });
}
