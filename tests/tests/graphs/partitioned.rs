//! Vectors and matrices whose parts lie on several devices.

use clotilla::tenants::TenantConfig;
use clotilla::{
    Axpy, Config, Dot, Elementwise, Error, Gemm, Gemv, InputErrorKind, Kernel, Layout, Lu, Max, Norm, Scale,
    Scheduler, Sum,
};
use clotilla_tests::{Drivers, Rig, start};
use futures::executor::block_on;

use crate::{Handle, download, integers, matrix, product, tabulate, times_vector, upload};

const WEIGHTS: [(&str, f64); 3] = [("cpu:0", 2.0), ("host", 1.0), ("cpu:1", 1.0)];

fn partition(scheduler: &Scheduler, values: &[f64]) -> Handle {
    block_on(scheduler.partition_by(values, WEIGHTS)).unwrap()
}

/// For each device, its work orders and its bytes up and down.
fn counters(rig: &Rig) -> Vec<[u64; 3]> {
    let devices = rig.snapshot().devices;
    devices.iter().map(|it| [rig.faults(&it.id).orders(), it.uploaded_bytes, it.downloaded_bytes]).collect()
}

#[test]
fn tasks_run_on_each_part_where_it_lies() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, x, y) = (&rig.scheduler, integers::<f64>(1001, 3), integers::<f64>(1001, 5));
        let (parts_x, parts_y) = (partition(scheduler, &x), partition(scheduler, &y));
        let places = |handle: &Handle| handle.parts().iter().map(|it| (it.range(), it.device().to_owned())).collect::<Vec<_>>();
        assert_eq!(places(&parts_x), [(0..501, "cpu:0".into()), (501..751, "host".into()), (751..1001, "cpu:1".into())]);

        let before = counters(&rig);
        let sum = scheduler.defer(Axpy::new(2.0, &parts_x, &parts_y).keep()).unwrap();
        let squares = scheduler.defer(Elementwise::new("s * s").vector("s", sum).keep()).unwrap();
        let last = block_on(scheduler.submit(Scale::new(-1.0, &squares).keep())).unwrap();
        assert!(places(&squares) == places(&parts_x) && places(&last) == places(&parts_x));
        let expected: Vec<_> = before.iter().map(|&[chunks, up, down]| [chunks + 3, up, down]).collect();
        assert_eq!(counters(&rig), expected, "each device has run three parts and moved nothing");
        let values: Vec<_> = x.iter().zip(&y).map(|(x, y)| -(2.0 * x + y) * (2.0 * x + y)).collect();
        assert_eq!(download(scheduler, &last), values);

        // Operands on the host, on one device or in other parts are cut to fit.
        let other = block_on(scheduler.partition(&y, ["cpu"])).unwrap();
        let dot: f64 = x.iter().zip(&y).map(|(x, y)| x * y).sum();
        for task in [Dot::new(&parts_x, &y), Dot::new(upload(scheduler, &x), &parts_y), Dot::new(&parts_x, other)] {
            assert_eq!(block_on(scheduler.submit(task)).unwrap(), dot);
        }
        let dot_there = scheduler.defer(Dot::new(&parts_x, &parts_y).keep()).unwrap();
        let scaled = block_on(scheduler.submit(Scale::new_from(&dot_there, &parts_x))).unwrap();
        assert_eq!(scaled, x.iter().map(|x| dot * x).collect::<Vec<_>>());
        let ramp: Vec<_> = (0..1001).map(|index| -f64::from(index - 900i32).abs()).collect();
        assert_eq!(block_on(scheduler.submit(Max::new(partition(scheduler, &ramp)))).unwrap(), Some((900, 0.0)));

        let source = "__kernel void f(ulong first, __global const double *x, __global const double *table, __global double *y) {
            const size_t i = get_global_id(0);
            y[i] = x[2 * i] + x[2 * i + 1] + table[(first + i) % 3];
        }";
        let pairs = partition(scheduler, &x[..1000]);
        let call = Kernel::new(source, "f").call([500]).divisible().first_item().input(pairs).whole_input([0.0, 10.0, 20.0]);
        // SAFETY: a work-item touches its own two inputs and one output, and one of the table's three values.
        let sums = scheduler.defer(unsafe { call.resident_output::<f64>(500).build() }).unwrap();
        let expected: Vec<_> = (0..500).map(|i| x[2 * i] + x[2 * i + 1] + (i % 3 * 10) as f64).collect();
        assert_eq!((download(scheduler, &sums).to_vec(), sums.parts().len()), (expected, 3));

        // The parts that wait for one device hold up no other's.
        let before = rig.faults("cpu:1").orders();
        rig.faults("cpu:0").set_held(true);
        let many: Vec<_> = (0..80).map(|_| scheduler.defer(Scale::new(2.0, &parts_x).keep()).unwrap()).collect();
        clotilla_tests::until("the free device has its parts", || rig.faults("cpu:1").orders() == before + 80);
        rig.faults("cpu:0").set_held(false);
        many.into_iter().for_each(|handle| block_on(scheduler.wait(&handle)).unwrap());

        // A part moves if its device is taken out of use.
        block_on(scheduler.drain_device("cpu:0")).unwrap();
        assert_eq!(block_on(scheduler.submit(Sum::new(&last))).unwrap(), values.iter().sum::<f64>());
        drop((parts_x, parts_y, squares, last, dot_there, sums));
        rig.until_empty();
    });
}

#[test]
fn products_and_expressions_of_a_partitioned_matrix_equal_those_of_the_whole() {
    Drivers::Oclgrind(16).run(|| {
        let scheduler = start(&[]);
        for (rows, columns, layout) in
            [(11, 5, Layout::RowMajor), (6, 6, Layout::ColumnMajor), (1, 4, Layout::RowMajor)]
        {
            let (a, x, y) =
                (matrix(rows, columns, layout, 2), integers::<f64>(columns, 3), integers::<f64>(rows, 5));
            let parts = block_on(scheduler.partition_by(&a, [("gpu", 2.0), ("host", 1.0)])).unwrap();
            let count = if rows > 1 { 2 } else { 0 };
            assert_eq!((download(&scheduler, &parts), parts.parts().len()), (a.clone(), count));

            let ax = scheduler.defer(Gemv::new(&parts, &x).plus(2.0, &y).keep()).unwrap();
            let back = scheduler.defer(Gemv::new(parts.transposed(), &ax).plus(3.0, &x).keep()).unwrap();
            let expected: Vec<_> = times_vector(&a, &x).iter().zip(&y).map(|(ax, y)| ax + 2.0 * y).collect();
            assert_eq!((download(&scheduler, &ax).to_vec(), ax.parts().len()), (expected.clone(), count));
            let expected: Vec<_> =
                times_vector(&a.transposed(), &expected).iter().zip(&x).map(|(p, x)| p + 3.0 * x).collect();
            assert_eq!(download(&scheduler, &back), expected);

            let (b, c) = (matrix(columns, 3, Layout::ColumnMajor, 4), matrix(rows, 3, Layout::RowMajor, 6));
            let (task, ab) = (Gemm::new(&parts, &b).plus(1.0, &c), product(&a, &b));
            let expected = tabulate(rows, 3, |i, j| ab.get(i, j).unwrap() + c.get(i, j).unwrap());
            let kept = scheduler.defer(task.clone().keep()).unwrap();
            assert_eq!((download(&scheduler, &kept), kept.parts().len()), (expected.clone(), count));
            assert_eq!(block_on(scheduler.submit(task)).unwrap(), expected);
            assert_eq!(
                block_on(scheduler.submit(Gemm::new(parts.transposed(), &parts))).unwrap(),
                product(&a.transposed(), &a)
            );

            let long = "0 * a + ".repeat(40) + "a * r + c";
            let task = Elementwise::new(long).matrix("a", &parts).row("r", &x).column("c", &y);
            let expected = tabulate(rows, columns, |i, j| a.get(i, j).unwrap() * x[j] + y[i]);
            let (kept, sum) =
                (scheduler.defer(task.clone().keep()).unwrap(), scheduler.defer(task.sum().keep()).unwrap());
            assert_eq!(
                (download(&scheduler, &sum), kept.parts().len()),
                (expected.values().iter().sum(), count)
            );
            assert_eq!(download(&scheduler, &kept), expected);
        }
        // A task that knows nothing of parts gathers them.
        let a = tabulate(4, 4, |i, j| if i == j { 2.0 } else { 0.0 });
        let parts = block_on(scheduler.partition_by(&a, [("gpu", 1.0), ("host", 1.0)])).unwrap();
        let factors =
            scheduler.defer(Lu::new(scheduler.defer(Gemm::new(&parts, &a).keep()).unwrap())).unwrap();
        assert_eq!(block_on(scheduler.submit(factors.solve([4.0; 4]))).unwrap(), [1.0; 4]);
    });
}

#[test]
fn bad_partitions_are_refused_and_combined_results_count_against_quotas() {
    Drivers::Oclgrind(16).run(|| {
        let rig = Rig::new(Config::default().tenant("full", TenantConfig::default().resident_bytes(4)));
        let scheduler = &rig.scheduler;
        for (weights, kind) in [
            (&[("gpu:7", 1.0)][..], InputErrorKind::Invalid),
            (&[("host", 0.0)], InputErrorKind::Invalid),
            (&[("host", f64::NAN)], InputErrorKind::Invalid),
            (&[], InputErrorKind::Missing),
        ] {
            let refused = block_on(scheduler.partition_by([1.0], weights.iter().copied()));
            assert!(matches!(refused, Err(Error::Input(error)) if error.kind() == kind), "{weights:?}");
        }
        let halves = [("gpu", f64::MAX), ("host", f64::MAX)];
        let empty = block_on(scheduler.partition_by(Vec::<f64>::new(), halves)).unwrap();
        assert_eq!(block_on(scheduler.submit(Sum::new(empty))).unwrap(), 0.0);
        let x = block_on(scheduler.partition_by([3e200, 4e200], halves)).unwrap();
        let norm = block_on(scheduler.submit(Norm::l2(&x).keep())).unwrap();
        assert!(x.parts().len() == 2 && f64::abs(download(scheduler, &norm) / 5e200 - 1.0) < 1e-15);
        let over = block_on(scheduler.tenant("full").submit(Norm::l2(&x).keep()));
        assert!(matches!(over, Err(Error::ResidentQuota { .. })), "{over:?}");
    });
}
