//! Right sides that jump or have corners as functions of the states.

use clotilla::{Axis, Method, Model, Status, Sweep};

use crate::{ADAPTIVE, assert_near, everywhere, on_host, only, rows, scalar};

#[test]
fn a_store_empties_and_stays_empty() {
    on_host(|on| {
        let outflows =
            ["k * (y > 0)", "if(y <= 0, 0, k)", "if(y > 0, k * sqrt(y), 0)", "k * sqrt(max(y, 0))"];
        for (outflow, method) in outflows.iter().flat_map(|outflow| ADAPTIVE.map(|method| (outflow, method)))
        {
            let model = Model::builder().parameter("k", 1.0).state("y", 1.0, format!("-({outflow})"));
            let sweep = Sweep::<f64>::new(model.state("drained", 0.0, *outflow).build().unwrap(), 0.0..10.0);
            for member in &on.solve(&sweep.method(method).vary("k", [0.3, 1.0, 1e4])) {
                assert!(member.status() == Status::Ok && member.steps() < 200, "{outflow}: {member:?}");
                assert_near(member.state("y").unwrap(), 0.0, 1e-8);
                assert_near(member.state("drained").unwrap(), 1.0, 1e-8);
            }
        }
    });
}

#[test]
fn a_narrow_window_of_a_state_is_not_stepped_over() {
    everywhere(|on| {
        let inputs = "(x > k) * (x < k + 0.001) + max(0, 1 - 1000 * abs(x - 2 * k)) + spike(x - 3 * k)";
        let model = Model::builder().parameter("k", 1.0).table("spike", [0.0, 0.001, 0.002], [0.0, 1.0, 0.0]);
        let sweep =
            Sweep::<f64>::new(model.state("x", 0.0, 1.0).state("y", 0.0, inputs).build().unwrap(), 0.0..10.0);
        let sweep = sweep.vary("k", Axis::linspace(0.1, 3.0, 21));
        let ensemble = on.solve(&sweep);
        ensemble.masked_state("y").unwrap().into_iter().for_each(|y| assert_near(y.unwrap(), 0.003, 1e-12));
        assert_eq!(rows(on.solve_in_parts(&sweep, 5, 1.0).chunks()), rows(ensemble.chunks()));
    });
}

#[test]
fn a_window_is_found_though_its_argument_is_far_steeper_where_the_step_starts() {
    on_host(|on| {
        let windows = [
            "(x - k)^2 < 0.005^2",
            "(x - k)^6 < 0.005^6",
            "exp(5 * x) * (x - k)^2 < exp(5 * x) * 0.005^2",
            "(exp(6 * x) < exp(6 * k + 0.06)) * (x > k)",
        ];
        for (window, method) in windows.iter().flat_map(|window| ADAPTIVE.map(|method| (window, method))) {
            let model = Model::builder().parameter("k", 1.0).state("x", 100.0, -1.0).state("y", 0.0, *window);
            let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..100.0).method(method);
            for member in &on.solve(&sweep.vary("k", Axis::linspace(1.0, 90.0, 13))) {
                assert_eq!(member.status(), Status::Ok, "{window}: {member:?}");
                assert!((member.state("y").unwrap() - 0.01).abs() < 1e-9, "{window}: {member:?}");
            }
        }
    });
}

#[test]
fn a_short_pulse_that_rises_from_nothing_is_right_to_the_tolerance() {
    on_host(|on| {
        let (width, decay) = (0.05, 0.1);
        let model = Model::builder().parameter("k", 1.0).state("x", 0.0, 1.0);
        let model = model.state("y", 0.0, "max(0, 1 - ((x - k) / 0.05)^2) - 0.1 * y").build().unwrap();
        let scaled: f64 = width * decay;
        let area = width * (4.0 / 3.0 + 2.0 / 15.0 * scaled.powi(2));
        for method in ADAPTIVE {
            let sweep = Sweep::<f64>::new(model.clone(), 0.0..20.0).method(method);
            for member in &on.solve(&sweep.vary("k", Axis::linspace(5.0, 15.0, 21))) {
                let right = area * f64::exp(-decay * (20.0 - member.varied("k").unwrap()));
                assert!((member.state("y").unwrap() / right - 1.0).abs() < 1e-5, "{method}: {member:?}");
            }
        }
    });
}

#[test]
fn a_relay_oscillator_keeps_its_period_and_its_switches_do_not_count_towards_max_steps() {
    on_host(|on| {
        let model = Model::builder().state("x", 1.0, "v").state("v", 0.0, "-sign(x)").build().unwrap();
        for method in ADAPTIVE {
            let sweep =
                Sweep::<f64>::new(model.clone(), 0.0..400.0 * 2f64.sqrt()).method(method).max_steps(50);
            assert_near(on.solve(&sweep).masked_state("x").unwrap()[0].unwrap(), 1.0, 1e-7);
        }
    });
}

#[test]
fn sliding_along_a_threshold_ends_as_chatter_where_it_begins() {
    on_host(|on| {
        for (rate, begins) in [("0.5 - (y > 0)", 2.0), ("-sign(y)", 1.0), ("1 - 1001 * (y > 0)", 0.001)] {
            for method in ADAPTIVE {
                let double =
                    on.solve(&Sweep::<f64>::new(scalar(rate), 0.0..10.0).set("y", 1.0).method(method));
                assert!(only(&double).status() == Status::Chatter && only(&double).steps() < 200);
                assert_near(only(&double).end_time(), begins, 1e-9);
                let single =
                    on.solve(&Sweep::<f32>::new(scalar(rate), 0.0..10.0).set("y", 1.0).method(method));
                assert!(only(&single).status() == Status::Chatter && only(&single).steps() < 500);
            }
        }
    });
}

#[test]
fn a_state_that_settles_on_a_corner_costs_no_more_than_without_it() {
    on_host(|on| {
        for method in [Method::Tsit5, Method::Rodas5p] {
            let [smooth, cornered] = ["-50 * y", "-50 * max(y, 0)"].map(|rate| {
                let ensemble =
                    on.solve(&Sweep::<f64>::new(scalar(rate), 0.0..20.0).set("y", 1.0).method(method));
                assert_near(ensemble.masked_state("y").unwrap()[0].unwrap(), 0.0, 1e-8);
                only(&ensemble).steps()
            });
            assert!(cornered <= smooth + 10, "{cornered} steps against {smooth}");
        }
    });
}

#[test]
fn a_large_model_has_a_switch_in_every_equation() {
    on_host(|on| {
        let model = (1..=50).fold(Model::builder(), |model, store| {
            model.state(format!("y{store}"), f64::from(store), format!("-(y{store} > 0.5)"))
        });
        let ensemble = on.solve(&Sweep::<f64>::new(model.build().unwrap(), 0.0..30.0));
        (1..)
            .zip(only(&ensemble).states())
            .for_each(|(store, y)| assert_near(y, f64::from(store - 30).max(0.5), 1e-11));
    });
}
