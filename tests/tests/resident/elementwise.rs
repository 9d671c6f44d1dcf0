//! Element-wise expressions.

use clotilla::{Config, Elementwise, Error, InputErrorKind, Real, Scheduler};
use clotilla_tests::{Drivers, Rig, device_ids, runner, start};
use futures::executor::block_on;
use futures::future::try_join_all;
use proptest::prelude::*;

use crate::{config_with_memory, first_opencl_id, values};

type Case = (&'static str, fn(f64, f64, f64) -> f64);

const CASES: [Case; 6] = [
    ("a * sin(x) + y", |a, x, y| a * x.sin() + y),
    ("if(x < y, -x^2, max(a, y)) / 4", |a, x, y| if x < y { -x * x } else { a.max(y) } / 4.0),
    ("sqrt(abs(x)) * exp(-y * y) + atan2(x, a) - floor(y)", |a, x, y| {
        x.abs().sqrt() * (-y * y).exp() + x.atan2(a) - y.floor()
    }),
    ("x >= a", |a, x, _| f64::from(x >= a)),
    ("y", |_, _, y| y),
    ("pi", |_, _, _| std::f64::consts::PI),
];

fn samples(len: usize, step: usize) -> impl Iterator<Item = f32> {
    (0..len).map(move |index| (index * step % 41) as f32 / 8.0 - 2.5)
}

/// Checks an expression on every device at once: whole, in small chunks, and in small launches.
fn check<T: Real + From<f32>>(
    scheduler: &Scheduler,
    (expression, expected): Case,
    len: usize,
    tolerance: f64,
) {
    let vector = |step| samples(len, step).map(T::from).collect::<Vec<_>>();
    let task =
        Elementwise::new(expression).vector("x", vector(3)).scalar("a", 1.5.into()).vector("y", vector(7));
    let devices = scheduler.devices().iter().map(|device| device.id());
    let submit = |device| scheduler.submit(task.clone()).device(device);
    let mut results =
        block_on(try_join_all(devices.clone().flat_map(|id| [submit(id), submit(id).chunking(300, 1.0)])))
            .unwrap();
    let kept = devices.map(|id| scheduler.submit(task.clone().keep()).device(id).chunking(1, 1.0));
    results.extend(block_on(try_join_all(kept)).unwrap().iter().map(|kept| values(scheduler, kept)));
    for result in results {
        assert_eq!(result.len(), len);
        for ((x, y), value) in samples(len, 3).zip(samples(len, 7)).zip(result) {
            let error = (value.into() - expected(1.5, x.into(), y.into())).abs();
            assert!(error <= tolerance, "{expression} at {x}, {y} is {value}");
        }
    }
}

#[test]
fn an_expression_of_any_length_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        first_opencl_id(&scheduler);
        let len = prop::sample::select(vec![0, 1, 2, 17, 127, 128, 129, 255, 256, 257, 1009, 70_001]);
        let result = runner(30).run(&(0..CASES.len(), len), |(case, len)| {
            check::<f32>(&scheduler, CASES[case], len, 4e-6);
            check::<f64>(&scheduler, CASES[case], len, 1e-14);
            Ok(())
        });
        result.unwrap();
    });
}

#[test]
fn it_needs_no_driver_and_its_kernel_is_clean() {
    for drivers in [Drivers::None, Drivers::Oclgrind(7)] {
        drivers.run(|| CASES.into_iter().for_each(|case| check::<f32>(&start(&[]), case, 311, 4e-6)));
    }
}

#[test]
fn a_chain_stays_on_the_device_and_new_values_need_no_build() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, device) = (&rig.scheduler, first_opencl_id(&rig.scheduler));
        let mut x = block_on(scheduler.upload([1.0f32, 2.0]).device(&device)).unwrap();
        for step in [1.0, 2.0, 3.0] {
            // Names never reach the kernel, so keywords of OpenCL C may be used.
            let task = Elementwise::new("float * kernel + σ")
                .vector("kernel", x)
                .scalar("float", step)
                .scalar("σ", 1.0);
            x = block_on(scheduler.submit(task.keep()).device(&device)).unwrap();
        }
        let used = rig.device(&device);
        assert_eq!((used.builds, used.uploaded_bytes, used.downloaded_bytes), (1, 8, 0));
        assert_eq!(values(scheduler, &x), [16.0, 22.0]);
    });
}

#[test]
fn vectors_larger_than_the_device_go_through_in_chunks() {
    Drivers::Real.run(|| {
        let (rig, x) =
            (Rig::new(config_with_memory(64 << 10)), (0..100_003).map(f64::from).collect::<Vec<_>>());
        let task = rig.scheduler.submit(Elementwise::new("2 * x").vector("x", &x[..]));
        let doubled = block_on(task.device(&device_ids(&rig.scheduler)[0])).unwrap();
        assert!(doubled.into_iter().eq(x.iter().map(|x| 2.0 * x)));
    });
}

#[test]
fn as_many_names_as_the_limits_allow_all_arrive() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let terms: Vec<_> = (0..64).map(|at| format!("s{at} * v{}", at % 32)).collect();
        let task = (0..64)
            .fold(Elementwise::new(terms.join(" + ")), |task, at| task.scalar(format!("s{at}"), at.into()));
        let task = (0..32).fold(task, |task, at| task.vector(format!("v{at}"), [f64::from(at)]));
        for device in device_ids(&scheduler) {
            let sum = block_on(scheduler.submit(task.clone()).device(device)).unwrap();
            assert_eq!(sum, [(0..64).map(|at| f64::from(at * (at % 32))).sum::<f64>()]);
        }
    });
}

#[test]
fn mistakes_are_named() {
    use InputErrorKind::{Duplicate, Invalid, Limit, Missing, Shape, Syntax, Unknown};
    let scheduler = start(&["host"]);
    let of = |expression: &str| Elementwise::new(expression).vector("speed", [1.0, 2.0]);
    let long: Vec<_> = (1..5000).map(|term| format!("sin(speed + {term})")).collect();
    for (task, kind, cause) in [
        (of("2 * sped"), Unknown, "at offset 4: unknown name `sped`; did you mean `speed`?"),
        (of("speed +"), Syntax, "expression"),
        (of(&"(".repeat(100_000)), Limit, "100"),
        (of(&long.join("+")), Limit, "limit of 10000"),
        (of("speed").vector("y", [1.0]), Shape, "`speed` has 2 values and `y` has 1"),
        (of("speed").scalar("speed", 1.0), Duplicate, "`speed` is given twice"),
        (of("pi").scalar("pi", 3.0), Duplicate, "`pi` is a constant"),
        (of("speed").scalar("a b", 1.0), Invalid, "`a b` is not a name"),
        (Elementwise::new("a").scalar("a", 1.0), Missing, "needs a vector"),
        ((0..32).fold(of("speed"), |task, at| task.vector(format!("v{at}"), [0.0; 2])), Limit, "33 vectors"),
    ] {
        match block_on(scheduler.submit(task)) {
            Err(Error::Input(error)) if error.kind() == kind && error.to_string().contains(cause) => {}
            other => panic!("{cause}: {other:?}"),
        }
    }
}
