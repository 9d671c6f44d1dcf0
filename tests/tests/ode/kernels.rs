//! The generated kernels themselves.

use clotilla::{Axis, Distribution, Event, Method, Model, Precision, Real, Rescue, Sample, Status, Sweep};
use clotilla_tests::workloads::Workload;
use clotilla_tests::{Drivers, start};

use crate::{On, assert_near, large, rows, scalar};

fn on_oclgrind(group: usize, test: impl FnOnce(On<'_>)) {
    Drivers::Oclgrind(group).run(|| test(On { scheduler: &start(&["gpu"]), id: "gpu" }));
}

/// A sweep whose solution is y = 1 − exp(−kt), and which uses every feature of the solver.
fn featured<T: Real>(members: u64) -> Sweep<T> {
    let model = Model::builder().parameter("k", 1.0).table("one", [0.2, 0.4], [1.0, 1.0]);
    Sweep::new(model.state("y", 0.0, "k * (one(t) - y)").build().unwrap(), 0.0..1.0)
        .rtol(1e-4)
        .sample(Sample::new(members).vary("k", Distribution::normal(2.0, 0.1)))
        .event(Event::new("half", "y - 0.5").stop())
        .summary("area", "integral(y)")
        .save_at([0.1, 0.9])
        .statistics_at_saved()
        .histogram("y", 0.0..1.0, 3)
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for group in [1, 7, 64] {
        on_oclgrind(group, |on| {
            for count in [1, 5, 67] {
                let sweep = Sweep::<f64>::new(scalar("k * (1 - y)"), 0.0..1.0)
                    .vary("k", Axis::linspace(1.0, 2.0, count));
                let ensemble = on.solve(&sweep);
                ensemble.iter().for_each(|m| {
                    assert_near(m.state("y").unwrap(), 1.0 - (-m.varied("k").unwrap()).exp(), 1e-6)
                });
                assert_eq!(rows(on.solve_in_parts(&sweep, 40, 1.0).chunks()), rows(ensemble.chunks()));
                assert_near(
                    on.reduce(&sweep).get("y").unwrap().min().unwrap().value(),
                    1.0 - (-1f64).exp(),
                    1e-6,
                );
            }
        });
    }
}

#[test]
fn the_kernels_are_clean_with_every_method_and_feature() {
    on_oclgrind(8, |on| {
        for &method in Method::ALL {
            let sweep = featured::<f32>(9)
                .method(method)
                .max_steps(2)
                .rescue(Rescue::new().precision(Precision::F64).max_steps(99));
            let sweep = if method == Method::Rk4 { sweep.dt(0.05) } else { sweep };
            for member in on.solve_in_parts(&sweep, 9, 1.0).iter() {
                assert_near(member.end_time(), 2f64.ln() / f64::from(member.varied("k").unwrap()), 1e-4);
            }
            assert_eq!(on.reduce(&sweep).count(Status::Stopped), 9);
        }
    });
}

#[test]
fn the_kernels_that_spill_to_local_memory_are_clean() {
    on_oclgrind(8, |on| {
        for method in [Method::Tsit5, Method::Rodas5p] {
            let sweep = large::rod(22).method(method).vary("diffusion", [0.1, 0.2, 0.3]);
            let sweep = sweep.save_at([0.5]).event(Event::new("half", "u12 - 0.8").set("u1", "u1"));
            assert!(on.scheduler.kernels(&sweep).unwrap()[0].1.contains("#define SPILLED 1"));
            large::check(on, &sweep);
        }
    });
}

#[test]
fn other_numbers_need_no_other_kernel() {
    Drivers::Real.run(|| {
        let (scheduler, sweep) = (start(&[]), featured::<f64>(5));
        let other = featured::<f64>(1 << 20)
            .time(5.0..-1.0)
            .rtol(1e-9)
            .atol(1.0)
            .max_steps(7)
            .save_at([1.0])
            .set("y", 3.0);
        let other = other.sample(Sample::new(3).seed(9).vary("k", Distribution::uniform(0.0, 1.0)));
        assert_eq!(scheduler.kernels(&sweep).unwrap(), scheduler.kernels(&other).unwrap());
    });
}

#[test]
fn a_single_precision_kernel_has_no_double() {
    Drivers::Real.run(|| {
        for (device, source) in start(&[]).kernels(&featured::<f32>(1).method(Method::Rodas5p)).unwrap() {
            assert!(!source.contains("double") && !source.contains("fp64"), "{}", device.id());
        }
    });
}

#[test]
fn the_generated_part_of_a_gpu_kernel_is_as_reviewed() {
    on_oclgrind(64, |on| {
        let kernels = on.scheduler.kernels(&Workload::named("lorenz").unwrap().sweep::<f64>(None)).unwrap();
        let source = &kernels[0].1;
        insta::assert_snapshot!(
            source[source.find("INLINE void run(").unwrap()..source.find("#if LANES > 1").unwrap()]
        );
    });
}
