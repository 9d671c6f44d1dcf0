//! Numbers near the ends of a precision's range, and devices that lack f64.

use clotilla::{Config, Model, Precision, Rescue, Status, Sweep};
use clotilla_tests::{Drivers, Rig};
use futures::executor::block_on;

use crate::{assert_near, everywhere, on_host, only, scalar};

#[test]
fn a_span_that_single_precision_cannot_hold_is_refused() {
    let error = Sweep::<f32>::new(scalar("1"), 1.7e9..1_700_001_000.0).rtol(1e-4).schema().unwrap_err();
    assert!(error.key().as_deref() == Some("solve.time") && error.message().contains("f32"), "{error}");
    assert!(Sweep::<f32>::new(scalar("1"), 10.0..10.1).schema().is_ok());
    assert!(Sweep::<f64>::new(scalar("1"), 1.7e9..1_700_001_000.1).schema().is_ok());
}

#[test]
fn a_pulse_that_single_precision_cannot_resolve_fails_its_member() {
    on_host(|on| {
        let sweep = Sweep::<f32>::new(scalar("(t > 10000) * (t < 10000 + k) / k"), 0.0..20000.0).rtol(1e-4);
        let ensemble = on.solve(&sweep.vary("k", [0.0105, 8.0]));
        assert_eq!(ensemble.member(0).unwrap().status(), Status::StepTooSmall);
        assert_near(ensemble.masked_state("y").unwrap()[1].unwrap(), 1.0, 1e-5);
    });
}

#[test]
fn a_value_that_single_precision_cannot_hold_is_named_in_a_warning() {
    let model = Model::builder().parameter("tiny", 1e-50).parameter("k", 1.0).state(
        "y",
        1e40,
        "tiny * k + 1e-60 * y",
    );
    let model = model.build().unwrap();
    let schema = Sweep::<f32>::new(model.clone(), 0.0..1.0).vary("k", [1.0, 1e-42]).schema().unwrap();
    let expected =
        ["`tiny` has the value 1e-50, which in f32 is 0", "`y` has the value 1e40", "`k` has", "1e-60"];
    assert_eq!(schema.warnings().len(), expected.len());
    schema
        .warnings()
        .iter()
        .zip(expected)
        .for_each(|(warning, part)| assert!(warning.contains(part), "{warning}"));
    assert!(Sweep::<f64>::new(model, 0.0..1.0).schema().unwrap().warnings().is_empty());
}

#[test]
fn summaries_of_huge_and_tiny_values_do_not_overflow() {
    everywhere(|on| {
        let sweep =
            Sweep::<f32>::new(scalar("0"), 0.0..1000.0).summary("rms", "rms(y)").summary("mean", "mean(y)");
        for member in &on.solve(&sweep.vary("y", [1e20, 1e-24, -1e37])) {
            let y = member.state("y").unwrap();
            assert_near(member.summary("rms").unwrap() / y.abs(), 1.0, 1e-6);
            assert_near(member.summary("mean").unwrap() / y, 1.0, 1e-6);
        }
    });
}

#[test]
fn the_mean_of_members_at_both_ends_of_the_range_is_between_them() {
    everywhere(|on| {
        for count in [2, 5000] {
            let values: Vec<_> = (0..count).map(|member| [1e308, -1e308][member % 2]).collect();
            let sweep = Sweep::<f64>::new(scalar("0"), 0.0..1.0).list("y", values);
            for statistics in [on.reduce(&sweep), on.solve(&sweep).statistics()] {
                assert_near(statistics.get("y").unwrap().mean().unwrap() / 1e308, 0.0, 1e-12);
            }
        }
    });
}

#[test]
fn a_device_without_f64_has_its_members_rescued_elsewhere_or_left_as_they_failed() {
    Drivers::Real.run(|| {
        let rig = Rig::with_backends(Config::default(), |backends| {
            backends.iter_mut().for_each(|it| it.disable_f64())
        });
        let device = rig.scheduler.devices().iter().find(|device| !device.supports_f64()).unwrap().id();
        let rescue = Rescue::new().precision(Precision::F64).max_steps(10_000);
        let sweep = Sweep::<f32>::new(scalar("k * (1 - y)"), 0.0..1.0)
            .max_steps(30)
            .rescue(rescue)
            .vary("k", [1.0, 1e3]);
        let statuses = |task: clotilla::Submit<_>| {
            let ensemble: clotilla::Ensemble<f32> = block_on(task).unwrap();
            Vec::from_iter(ensemble.iter().map(|member| member.status()))
        };
        assert_eq!(
            statuses(rig.scheduler.submit(sweep.clone()).device(device)),
            [Status::Ok, Status::MaxSteps]
        );
        assert_eq!(statuses(rig.scheduler.submit(sweep.clone())), [Status::Ok; 2]);
        let alone = block_on(rig.scheduler.submit(sweep.range(0..1)).device(device)).unwrap();
        assert_near(only(&alone).state("y").unwrap(), 1.0 - (-1f64).exp(), 1e-5);
    });
}
