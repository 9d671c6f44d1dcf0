//! Right sides that jump or have corners in time, against their exact integrals.

use std::f64::consts::PI;

use clotilla::{Axis, InputErrorKind, Method, Model, Real, Status, Sweep};

use crate::{ADAPTIVE, On, assert_near, draws, everywhere, on_host, only, rows, scalar};

const END: f64 = 100.0;

/// Each is 1 for a time `w` from `a`, and otherwise 0.
const ONE_PULSE: [&str; 15] = [
    "(t > a) * (t < a + w)",
    "if(t >= a, if(t - a <= w, 1, 0), 0)",
    "(shifted > 0) - (shifted > w)",
    "abs(shifted - w / 2) < w / 2",
    "(60 * t > 60 * a) * (-t / 24 > -(a + w) / 24)",
    "(sign(shifted) - sign(shifted - w)) / 2",
    "floor(shifted / w) == 0",
    "min(t > a, max(0, sign(a + w - t)))",
    "(1 + shifted / abs(shifted)) / 2 * (t < a + w)",
    "identity(shifted / w) * identity(1 - shifted / w) > 0",
    "shifted * (w - shifted) > 0",
    "(shifted - w / 2)^2 < w^2 / 4",
    "exp(-(2 * shifted / w - 1)^2) > exp(-1)",
    "(exp(-20 * t) < exp(-20 * a)) * (t < a + w)",
    "(log(t + 1) > log(a + 1)) * (sqrt(t) < sqrt(a + w))",
];

/// Each is 1 for a time `w` from `a`, and again every `p`.
const PERIODIC: [&str; 7] = [
    "shifted - p * floor(shifted / p) < w",
    "if(shifted / p - floor(shifted / p) >= w / p, 0, 1)",
    "floor(shifted / p) - floor((shifted - w) / p)",
    "cos(2 * pi * (shifted - w / 2) / p) > cos(pi * w / p)",
    "abs(sin(pi * (shifted - w / 2) / p)) < sin(pi * w / p / 2)",
    "(1 + sign(cos(2 * pi * (shifted - w / 2) / p) - cos(pi * w / p))) / 2",
    "abs(atan(tan(pi * (shifted - w / 2) / p))) < pi * w / p / 2",
];

/// Each has the area `w`.
const WITH_CORNERS: [&str; 5] = [
    "max(0, 1 - abs(shifted) / w)",
    "max(0, min(1 + shifted / w, 1 - shifted / w))",
    "triangle(shifted / w)",
    "(1 + cos(pi * shifted / w)) / 2 * (abs(shifted) < w)",
    "0.75 * max(0, 1 - (shifted / w)^2)",
];

/// The integral of `input` for drawn pulses, which differ from member to member.
fn drawn<T: Real>(input: &str) -> Sweep<T> {
    let model =
        (["a", "w", "p"].into_iter().fold(Model::builder(), |model, name| model.parameter(name, 1.0)))
            .define("shifted", "t - a")
            .table("identity", [-1e9, 0.0, 1e9], [-1e9, 0.0, 1e9])
            .table("triangle", [-1.0, 0.0, 1.0], [0.0, 1.0, 0.0]);
    let [starts, log_widths, periods] = draws(8, [1.0..5.0, -2.0..0.0, 7.0..24.0]);
    let widths: Vec<_> = log_widths.into_iter().map(|log| 10f64.powf(log)).collect();
    let sweep = Sweep::new(model.state("y", 0.0, input).build().unwrap(), 0.0..END);
    sweep.list("a", starts).list("w", widths).list("p", periods)
}

/// Checks `sweep` forwards and backwards. `is_periodic` tells whether its pulse repeats.
fn check<T: Real>(on: On<'_>, sweep: Sweep<T>, is_periodic: bool, tolerance: f64) {
    for (sweep, sign) in [(sweep.clone(), 1.0), (sweep.time(END..0.0), -1.0)] {
        for member in &on.solve(&sweep) {
            let [a, w, p] = ["a", "w", "p"].map(|name| member.varied(name).unwrap().into());
            let pulses = 0..if is_periodic { 20 } else { 1 };
            let right: f64 = pulses.map(|pulse| (END - a - p * f64::from(pulse)).clamp(0.0, w)).sum();
            assert_eq!(member.status(), Status::Ok, "{member:?}");
            assert_near(member.state("y").unwrap(), sign * right, tolerance);
        }
    }
}

#[test]
fn a_pulse_delivers_its_amount_in_every_spelling_and_by_every_method() {
    on_host(|on| {
        let kinds = [(&ONE_PULSE[..], false, 1e-11), (&PERIODIC, true, 1e-9), (&WITH_CORNERS, false, 1e-6)];
        for (spellings, is_periodic, tolerance) in kinds {
            for (input, method) in spellings.iter().flat_map(|input| ADAPTIVE.map(|method| (input, method))) {
                println!("{input} by {method}");
                check(on, drawn::<f64>(input).method(method), is_periodic, tolerance);
            }
        }
    });
}

#[test]
fn pulses_are_right_in_single_precision() {
    on_host(|on| {
        for (spellings, is_periodic) in
            [(&ONE_PULSE[..13], false), (&PERIODIC[..3], true), (&WITH_CORNERS, false)]
        {
            for input in spellings {
                println!("{input}");
                check(on, drawn::<f32>(input).rtol(1e-5), is_periodic, 1e-4);
            }
        }
    });
}

#[test]
fn pulses_are_right_on_every_device_whatever_the_launches() {
    everywhere(|on| {
        for (input, is_periodic) in [(ONE_PULSE[9], false), (PERIODIC[0], true), (PERIODIC[3], true)] {
            let sweep = drawn::<f64>(input);
            assert_eq!(rows(on.solve_in_parts(&sweep, 3, 1.0).chunks()), rows(on.solve(&sweep).chunks()));
            check(on, sweep, is_periodic, 1e-9);
        }
    });
}

#[test]
fn a_daily_infusion_and_a_pulse_into_nothing_are_right() {
    on_host(|on| {
        // An infusion at `rate` for half an hour, which then decays at `loss` until the end.
        let left = |rate: f64, loss: f64, since: f64| {
            rate / loss * (1.0 - (-0.5 * loss).exp()) * (-loss * since).exp()
        };
        let daily: f64 = (0..5).map(|day| left(200.0, 0.02, 109.5 - 24.0 * f64::from(day))).sum();
        for method in ADAPTIVE {
            for (rate, end, right) in [
                ("if(t - 24 * floor(t / 24) < 0.5, 200, 0) - 0.02 * y", 110.0, daily),
                ("1e6 * (t > 24) * (t < 24.5) - 0.1 * y", 48.0, left(1e6, 0.1, 23.5)),
                ("if(t * 0.1 > 0.7, sqrt(t * 0.1 - 0.7), 0)", 10.0, 20.0 / 3.0 * 0.3f64.powf(1.5)),
            ] {
                let ensemble = on.solve(&Sweep::<f64>::new(scalar(rate), 0.0..end).method(method));
                assert_near(ensemble.masked_state("y").unwrap()[0].unwrap() / right, 1.0, 3e-6);
            }
        }
    });
}

#[test]
fn a_table_of_any_size_is_exact_and_its_steps_do_not_count_towards_max_steps() {
    on_host(|on| {
        let (x, y): (Vec<_>, Vec<_>) =
            (0..11_001).map(f64::from).map(|i| (i / 1100.0, (i * i).sin())).unzip();
        let right: f64 = y.windows(2).map(|pair| (pair[0] + pair[1]) / 2200.0).sum();
        let model = Model::builder().table("noise", x, y).state("y", 0.0, "noise(t)").build().unwrap();
        let ensemble = on.solve(&Sweep::<f64>::new(model, 0.0..10.0).max_steps(50));
        assert_eq!((only(&ensemble).status(), only(&ensemble).steps()), (Status::Ok, 11_000));
        assert_near(only(&ensemble).state("y").unwrap(), right, 1e-11);
    });
}

#[test]
fn three_hundred_pulses_take_a_step_for_each_edge() {
    on_host(|on| {
        let pulses: Vec<_> = (0..300).map(|pulse| format!("(t > {pulse}.5) * (t < {pulse}.6)")).collect();
        let ensemble = on.solve(&Sweep::<f64>::new(scalar(&pulses.join(" + ")), 0.0..300.0).max_steps(20));
        assert_near(ensemble.masked_state("y").unwrap()[0].unwrap(), 30.0, 1e-10);
        assert!(only(&ensemble).steps() < 610);
    });
}

#[test]
fn a_fixed_step_keeps_its_grid() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("(t > 0.33) + (y > 0.2)"), 0.0..1.0).method(Method::Rk4).dt(0.1);
        assert_eq!(only(&on.solve(&sweep)).steps(), 10);
    });
}

#[test]
fn max_dt_finds_a_narrow_bump_and_its_steps_do_not_count_towards_max_steps() {
    everywhere(|on| {
        let sweep =
            Sweep::<f64>::new(scalar("exp(-((t - k) / 0.01)^2)"), 0.0..10.0).max_dt(0.01).max_steps(200);
        for member in &on.solve(&sweep.vary("k", Axis::linspace(1.0, 9.0, 7))) {
            assert!(member.status() == Status::Ok && member.steps() >= 1000);
            assert_near(member.state("y").unwrap(), 0.01 * PI.sqrt(), 1e-7);
        }
    });
}

#[test]
fn a_max_dt_that_cannot_be_obeyed_is_refused() {
    let sweep = Sweep::<f64>::new(scalar("1"), 0.0..1.0);
    for (sweep, kind) in [
        (sweep.clone().max_dt(0.0), InputErrorKind::Invalid),
        (sweep.clone().max_dt(1e-9), InputErrorKind::Limit),
        (sweep.max_dt(0.1).dt(0.1), InputErrorKind::Invalid),
    ] {
        let error = sweep.schema().unwrap_err();
        assert_eq!((error.kind(), error.key().as_deref()), (kind, Some("solve.max_dt")));
    }
}
