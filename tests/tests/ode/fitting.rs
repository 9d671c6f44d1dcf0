//! Fits, against certified values and data whose truth is known.

use std::sync::mpsc;
use std::time::Duration;

use clotilla::dosing::{DoseRecord, DoseRecords};
use clotilla::fit::{Data, Fit, Fitted, StartStatus};
use clotilla::{Event, InputErrorKind, Method, Model, Real, Sweep};
use futures::FutureExt;
use futures::executor::block_on;

use crate::{On, assert_near, draws, everywhere, on_host, path};

impl On<'_> {
    fn fit<T: Real>(self, fit: Fit<T>) -> Fitted {
        block_on(self.scheduler.fit(fit).device(self.id)).unwrap()
    }
}

/// Checks the first parameters' values and standard errors, to these relative tolerances.
#[track_caller]
fn assert_estimates(fitted: &Fitted, right: &[[f64; 2]], tolerances: [f64; 2]) {
    assert_eq!(fitted.failure(), None);
    for (found, [value, error]) in fitted.parameters().iter().zip(right) {
        assert_near(found.value() / value, 1.0, tolerances[0]);
        assert_near(found.standard_error().unwrap() / error, 1.0, tolerances[1]);
    }
}

/// Seeded draws from the standard normal distribution.
fn normals(count: usize) -> Vec<f64> {
    let [radii, angles] = draws(count, [1e-12..1.0, 0.0..std::f64::consts::TAU]);
    radii.iter().zip(angles).map(|(radius, angle)| (-2.0 * radius.ln()).sqrt() * angle.cos()).collect()
}

/// One state `y`, with this first value and derivative, and the parameters `a` and `b`, which are 1.
fn model(initial: f64, derivative: &str) -> Model {
    Model::builder().parameter("a", 1.0).parameter("b", 1.0).state("y", initial, derivative).build().unwrap()
}

const TIMES: [f64; 12] = [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0];

/// `y` at [`TIMES`], with this much noise.
fn simulated(y: impl Fn(f64) -> f64, noise: f64) -> Data {
    Data::new(TIMES)
        .column("y", Vec::from_iter(TIMES.iter().zip(normals(12)).map(|(&t, z)| y(t) + noise * z)))
}

/// The problem BoxBOD of NIST's Statistical Reference Datasets.
fn oxygen_demand<T: Real>(atol: f64) -> Fit<T> {
    let data =
        Data::new([1.0, 2.0, 3.0, 5.0, 7.0, 10.0]).column("y", [109.0, 149.0, 149.0, 191.0, 213.0, 224.0]);
    Fit::new(Sweep::new(model(0.0, "b * (a - y)"), 0.0..10.0).atol(atol).data(data))
        .vary("a", 0.0..1e4)
        .vary("b", 0.0..100.0)
}

#[test]
fn a_certified_fit_is_found_on_every_device_and_in_either_precision() {
    let right = [[213.80940889, 12.354515176], [0.54723748542, 0.10455993237]];
    everywhere(|on| {
        let fitted = on.fit(oxygen_demand::<f64>(1e-9));
        assert_estimates(&fitted, &right, [1e-4; 2]);
        assert_near(fitted.loss().unwrap(), 1168.0088766, 0.01);
        assert!(fitted.at_best() > 32 && fitted.warnings().is_empty(), "{fitted:?}");
    });
    on_host(|on| assert_estimates(&on.fit(oxygen_demand::<f32>(0.01).starts(8)), &right, [5e-3; 2]));
}

#[test]
fn the_manuals_fit_reaches_the_published_loss() {
    on_host(|on| {
        let fit = Fit::new(Sweep::<f64>::from_path(path("examples/pinene.toml")).unwrap()).starts(8);
        let fitted = on.fit(fit.curve_points(100));
        assert_near(fitted.loss().unwrap(), 19.872167, 1e-5);
        assert_estimates(&fitted, &[[5.925849e-5, 5.07117e-7], [2.963402e-5, 4.91112e-7]], [1e-5, 1e-3]);
        let residuals = fitted.series().iter().flat_map(|it| it.fitted().iter().zip(it.measured()));
        assert_near(residuals.map(|(model, data)| (model - data).powi(2)).sum::<f64>(), 19.872167, 1e-5);
        let of_a = &fitted.series()[0];
        assert!(of_a.curve().len() > 90);
        for (t, value) in of_a.curve_times().iter().zip(of_a.curve()) {
            assert_near(*value, 100.0 * (-8.889251e-5 * t).exp(), 1e-3);
        }
    });
}

#[test]
fn a_stiff_and_badly_scaled_model_gets_its_rates_back() {
    let model = (Model::builder().parameter("k1", 1.0).parameter("k2", 1.0).parameter("k3", 1.0))
        .state("x", 1.0, "-k1 * x + k3 * y * z")
        .state("y", 0.0, "k1 * x - k3 * y * z - k2 * y^2")
        .state("z", 0.0, "k2 * y^2");
    let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..4e3).method(Method::Rodas5p).atol(1e-12);
    let (times, rates) = ([0.001, 0.4, 4.0, 40.0, 400.0, 4e3], [0.04, 3e7, 1e4]);
    on_host(|on| {
        let truth = sweep.clone().set("k1", rates[0]).set("k2", rates[1]).set("k3", rates[2]).rtol(1e-10);
        let truth = on.solve(&truth.save_at(times));
        let column = |name| Vec::from_iter(crate::only(&truth).trajectory(name).unwrap());
        let data = Data::new(times).column("x", column("x")).column("y", column("y")).sigma("y", 1e-5);
        let fit =
            Fit::new(sweep.data(data)).vary("k1", 1e-4..100.0).vary("k2", 1e3..1e10).vary("k3", 1.0..1e7);
        for (found, rate) in on.fit(fit.starts(8)).parameters().iter().zip(rates) {
            assert_near(found.value() / rate, 1.0, 1e-4);
        }
    });
}

#[test]
fn experiments_with_their_own_doses_and_times_share_parameters() {
    let (mut records, mut rows) = (DoseRecords::new(), Vec::new());
    for (id, weight, amount, given, times) in
        [("q", 2.0, 50.0, 1.0, &TIMES[3..6]), ("p", 5.0, 100.0, 0.0, &TIMES[..])]
    {
        records.push(id, DoseRecord::new(given, amount, "y")).unwrap();
        rows.extend(times.iter().map(|&t| (id, t, amount * f64::exp(-0.3 * (t - given)) / (4.0 * weight))));
    }
    let data = (Data::new(Vec::from_iter(rows.iter().map(|row| row.1))).ids(rows.iter().map(|row| row.0)))
        .observe("level", "y / (volume * b)", Vec::from_iter(rows.iter().map(|row| row.2)));
    let model = Model::builder().parameter("a", 1.0).parameter("b", 1.0).parameter("volume", 1.0);
    // The member that has no data cannot be solved, and must not matter.
    let sweep = Sweep::<f64>::new(model.state("y", 0.0, "-a * y + 0 / b").build().unwrap(), 0.0..6.0);
    let sweep =
        sweep.label("ID", ["p", "absent", "q"]).list("b", [5.0, 0.0, 2.0]).dose_records(records).data(data);
    on_host(|on| {
        let fitted = on
            .fit(Fit::new(sweep).vary("a", 0.01..10.0).vary("volume", 0.1..100.0).starts(8).curve_points(20));
        assert_near(fitted.parameter("a").unwrap().value(), 0.3, 1e-5);
        assert_near(fitted.parameter("volume").unwrap().value(), 4.0, 1e-4);
        let series = Vec::from_iter(
            fitted.series().iter().map(|it| (it.id(), it.times().len(), it.curve()[0].round())),
        );
        assert_eq!((fitted.measurements(), series), (15, vec![(Some("p"), 12, 5.0), (Some("q"), 3, 0.0)]));
    });
}

#[test]
fn about_95_per_cent_of_the_intervals_cover_the_truth() {
    const TRIALS: usize = 300;
    let (times, truth) = (Vec::from_iter((1..=20).map(|row| f64::from(row) * 0.5)), [0.8, 10.0, 0.5]);
    let sweep = Sweep::<f64>::new(model(1.0, "a * y * (1 - y / b)"), 0.0..10.0).set("b", 8.0).rtol(1e-4);
    // With a known sigma the quantile is the normal one, and otherwise Student's for 17 degrees of freedom.
    on_host(|on| {
        let (noise, mut covered) = (normals(TRIALS * times.len()), [0; 2]);
        for (trial, noise) in noise.chunks(times.len()).enumerate() {
            let values =
                times.iter().zip(noise).map(|(t, z)| 10.0 / (1.0 + 19.0 * (-0.8 * t).exp()) + 0.2 * z);
            let data = Data::new(&times[..]).column("y", Vec::from_iter(values));
            let (data, quantile) = if trial % 2 == 0 { (data.sigma("y", 0.2), 1.96) } else { (data, 2.11) };
            let fit = Fit::new(sweep.clone().data(data))
                .vary("a", 0.1..5.0)
                .vary("b", 1.0..100.0)
                .vary("y", 0.0..5.0);
            for (found, truth) in on.fit(fit.starts(1)).parameters().iter().zip(truth) {
                covered[trial % 2] +=
                    i32::from((found.value() - truth).abs() <= quantile * found.standard_error().unwrap());
            }
        }
        println!("of {} intervals of each kind, {covered:?} cover the truth", 3 * TRIALS / 2);
        covered
            .into_iter()
            .for_each(|count| assert_near(f64::from(count) / (1.5 * TRIALS as f64), 0.95, 0.035));
    });
}

#[test]
fn what_the_data_do_not_determine_is_reported_as_such() {
    on_host(|on| {
        let fit = |derivative: &str, noise| {
            let sweep = Sweep::<f64>::new(model(1.0, derivative), 0.0..6.0)
                .data(simulated(|t| 3.0 * (-0.5 * t).exp(), noise));
            on.fit(Fit::new(sweep).vary("a", 0.01..10.0).vary("b", 0.01..10.0).vary("y", 0.0..9.0).starts(8))
        };
        let determined =
            |fit: &Fitted| Vec::from_iter(fit.parameters().iter().map(|it| it.standard_error().is_some()));
        let alone = fit("-a * y", 0.02);
        assert_eq!((determined(&alone), alone.combinations()), (vec![true, false, true], &[][..]));
        let [rate, _, start] = alone.parameters() else { panic!() };
        for name in ["a * b", "a / b", "a + b", "a - b"] {
            let derivative = &format!("-({name}) * y");
            let together = fit(derivative, 0.02);
            let [combination] = together.combinations() else { panic!("{name}: {together:?}") };
            assert_eq!((determined(&together), combination.name()), (vec![false, false, true], name));
            for (found, right) in [(combination, rate), (&together.parameters()[2], start)] {
                assert_near(found.value(), right.value(), 1e-4);
                assert_near(found.standard_error().unwrap() / right.standard_error().unwrap(), 1.0, 1e-3);
            }
            assert_eq!(determined(&fit(derivative, 0.0)), [false, false, true]);
        }
        assert_eq!(alone.warnings(), [""; 0]);
        assert!(fit("-log(a)^2 * y", 0.02).warnings()[0].contains("another minimum"));
    });
}

#[test]
fn a_bound_holds_its_parameter_and_the_others_make_up_for_it() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(model(1.0, "-a * y"), 0.0..6.0)
            .data(simulated(|t| 3.0 * (-0.5 * t).exp(), 0.0));
        for (bounds, rate) in [(0.7..3.0, 0.7), (-1.0..0.3, 0.3)] {
            let fitted = on.fit(Fit::new(sweep.clone()).vary("a", bounds).vary("y", -9.0..9.0).starts(8));
            let sum = |rate: f64| TIMES.iter().map(|t| (-rate * t).exp()).sum::<f64>();
            let [a, y] = fitted.parameters() else { panic!() };
            assert_eq!(
                (a.value(), a.is_at_bound(), y.is_at_bound(), fitted.at_best()),
                (rate, true, false, 8)
            );
            assert_near(y.value(), 3.0 * sum(0.5 + rate) / sum(2.0 * rate), 1e-4);
        }
    });
}

#[test]
fn a_start_that_fails_stops_no_other_and_a_fit_that_fails_says_why() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(model(1.0, "a * y^2"), 0.0..6.0)
            .data(simulated(|t| 1.0 / (1.0 - 0.15 * t), 0.0));
        let fit = Fit::new(sweep.clone()).vary("a", 0.001..10.0).starts(16);
        let fitted = on.fit(fit.clone());
        assert_near(fitted.parameters()[0].value(), 0.15, 1e-5);
        for start in fitted.starts() {
            let right =
                if start.initial()[0] > 1.0 / 6.0 { StartStatus::Failed } else { StartStatus::Converged };
            assert_eq!((start.status(), start.loss().is_some()), (right, right == StartStatus::Converged));
        }
        let stopping = |when| {
            Fit::new(sweep.clone().event(Event::new("end", when).stop())).vary("a", 0.001..0.15).starts(4)
        };
        for (fit, cause) in [
            (fit.clone().vary("a", 1.0..10.0), "16 failed at once where the solver ends with"),
            (fit.starts(2).vary("a", 1e-6..0.16).max_iterations(1), "max_iterations"),
            (stopping("t - 3"), "4 failed at once where an event stops"),
            (stopping("y - 2"), "stalled where an event stops"),
        ] {
            let fitted = on.fit(fit);
            assert!(fitted.converged() == 0 && fitted.failure().unwrap().contains(cause), "{fitted:?}");
        }
    });
}

#[test]
fn a_fit_reports_its_progress_and_ends_when_it_is_dropped() {
    on_host(|on| {
        let (sender, receiver) = mpsc::channel();
        let fitted = block_on(
            on.scheduler.fit(oxygen_demand::<f64>(1e-9)).on_progress(move |now| sender.send(now).unwrap()),
        );
        let all = Vec::from_iter(receiver.try_iter());
        assert!(
            all.windows(2)
                .all(|it| it[1].rounds() == it[0].rounds() + 1 && it[1].finished() >= it[0].finished())
        );
        assert_eq!(all.last().map(|last| (last.finished(), last.loss())), Some((64, fitted.unwrap().loss())));

        // Each round of this one would take hours.
        let sweep =
            Sweep::<f64>::new(model(1.0, "cos(a * t)"), 0.0..6.0).dt(1e-7).data(simulated(f64::sin, 0.0));
        let (sender, receiver) = mpsc::channel();
        let endless = on.scheduler.fit(Fit::new(sweep).vary("a", 0.1..9.0).starts(4096));
        let mut endless = endless.on_progress(move |now| sender.send(now.rounds()).unwrap());
        assert!((&mut endless).now_or_never().is_none());
        assert_eq!(receiver.recv(), Ok(0));
        drop(endless);
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Err(mpsc::RecvTimeoutError::Disconnected));
    });
}

#[test]
fn a_fit_that_makes_no_sense_is_refused() {
    let sweep = Sweep::<f64>::new(model(1.0, "-a * y"), 0.0..6.0);
    let with_data = sweep.clone().data(simulated(f64::sin, 0.0));
    let of_a = |sweep: Sweep<f64>| Fit::new(sweep).vary("a", 0.0..1.0);
    for (fit, kind, cause) in [
        (of_a(sweep), InputErrorKind::Missing, "needs measurements"),
        (Fit::new(with_data.clone()), InputErrorKind::Missing, "what to fit"),
        (of_a(with_data.clone()).starts(0), InputErrorKind::Invalid, "at least 1"),
        (of_a(with_data.clone()).starts(u64::MAX), InputErrorKind::Limit, "starts"),
        (of_a(with_data.clone().list("a", [1.0])), InputErrorKind::Duplicate, "is fitted"),
        (of_a(with_data.list("b", [1.0, 2.0])), InputErrorKind::Missing, "`ID`"),
    ] {
        let error = fit.check().unwrap_err();
        assert!(error.kind() == kind && error.message().contains(cause), "{error}");
    }
}
