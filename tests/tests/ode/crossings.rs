//! Events whose crossings are hard to see, against their exact roots.

use std::f64::consts::PI;

use clotilla::{Direction, Event, Model, Status, Sweep};

use crate::{ADAPTIVE, On, assert_near, draws, everywhere, on_host, only, rows, scalar};

const END: f64 = 100.0;

/// Each is positive for a time `w` from `a`, and otherwise negative or zero. `x` is the time, as a state.
const ONE_WINDOW: [&str; 10] = [
    "(t - a) * (a + w - t)",
    "1e-200 * (x - a) * (a + w - x)",
    "w / 2 - abs(x - a - w / 2)",
    "min(t - a, a + w - x)",
    "exp(-(2 * (x - a) / w - 1)^2) - exp(-1)",
    "1 / (1 + (2 * (t - a) / w - 1)^2) - 0.5",
    "(x > a) * (x < a + w)",
    "(t > a) - (t > a + w)",
    "if(abs(x - a - w / 2) < w / 2, 3, -1)",
    "triangle((x - a) / w - 0.5) - 0.5",
];

/// As [`ONE_WINDOW`], and again every `p`.
const PERIODIC: [&str; 4] = [
    "cos(2 * pi * (t - a - w / 2) / p) - cos(pi * w / p)",
    "sin(pi * w / p / 2) - abs(sin(pi * (x - a - w / 2) / p))",
    "w - (t - a - p * floor((t - a) / p))",
    "floor((x - a) / p) - floor((x - a - w) / p)",
];

/// Checks when `when` rises and falls for drawn windows, forwards and backwards.
fn check(on: On<'_>, when: &str, is_periodic: bool, change: impl Fn(Sweep<f64>) -> Sweep<f64>) {
    let model = (["a", "w", "p"]
        .into_iter()
        .fold(Model::builder(), |model, name| model.parameter(name, 1.0)))
    .table("triangle", [-1.0, 0.0, 1.0], [0.0, 1.0, 0.0]);
    let [starts, log_widths, periods] = draws(8, [1.0..2.0, -3.0..-0.5, 3.0..9.0]);
    let widths: Vec<_> = log_widths.into_iter().map(|log| 10f64.powf(log)).collect();
    let sweep = Sweep::new(model.state("x", 0.0, 1.0).build().unwrap(), 0.0..END)
        .event(Event::new("up", when).direction(Direction::Up))
        .event(Event::new("down", when).direction(Direction::Down));
    let sweep = change(sweep.list("a", starts).list("w", widths).list("p", periods));
    for (sweep, is_forwards) in [(sweep.clone(), true), (sweep.time(END..0.0).set("x", END), false)] {
        let ensemble = on.solve(&sweep);
        assert_eq!(rows(on.solve_in_parts(&sweep, 3, 1.0).chunks()), rows(ensemble.chunks()));
        for member in &ensemble {
            let [a, w, p] = ["a", "w", "p"].map(|name| member.varied(name).unwrap());
            for (name, first) in
                if is_forwards { [("up", a), ("down", a + w)] } else { [("up", a + w), ("down", a)] }
            {
                let repeats = if is_periodic { ((END - first) / p).floor() } else { 0.0 };
                let (event, mut ends) = (member.event(name).unwrap(), [first, first + repeats * p]);
                ends.rotate_left(usize::from(!is_forwards));
                assert_eq!(
                    (member.status(), event.count()),
                    (Status::Ok, repeats as u64 + 1),
                    "{when}: {name}"
                );
                assert_near(event.first().unwrap(), ends[0], 1e-9);
                assert_near(event.last().unwrap(), ends[1], 1e-9);
            }
        }
    }
}

#[test]
fn every_edge_of_a_window_fires_in_every_spelling_and_by_every_method() {
    on_host(|on| {
        for (spellings, is_periodic) in [(&ONE_WINDOW[..], false), (&PERIODIC, true)] {
            for (when, method) in spellings.iter().flat_map(|when| ADAPTIVE.map(|method| (when, method))) {
                check(on, when, is_periodic, |sweep| sweep.method(method));
            }
        }
    });
}

#[test]
fn windows_fire_on_every_device_and_with_a_fixed_step() {
    everywhere(|on| {
        check(on, ONE_WINDOW[6], false, |sweep| sweep.dt(30.0));
        check(on, PERIODIC[0], true, |sweep| sweep);
    });
}

/// The status of a slow decay to `end`, and how often an event fires in it.
fn count(on: On<'_>, when: &str, direction: Direction, end: f64) -> (Status, u64) {
    let sweep = Sweep::<f64>::new(scalar("-0.001 * y"), 0.0..end).set("y", 1.0);
    let ensemble = on.solve(&sweep.event(Event::new("e", when).direction(direction)));
    (only(&ensemble).status(), only(&ensemble).event("e").unwrap().count())
}

#[test]
fn no_root_is_missed_among_many_close_ones_or_at_the_end() {
    on_host(|on| {
        let cases = [
            ("sin(2 * pi * t)", Direction::Up, 1000.25, 1000),
            ("sin(t^3)", Direction::Both, 10.0, (1000.0 / PI) as u64),
            ("tan(5 * t) - 1", Direction::Up, 10.0, 16),
            ("(t - 5) * (t - 5.001) * (t - 5.002) * (t - 5.003) * (t - 5.004)", Direction::Both, 10.0, 5),
            ("t^3 - 15.003 * t^2 + 75.030002 * t - 125.07501", Direction::Both, 10.0, 3),
            ("sin(pi * t / 24)", Direction::Both, 72.0, 3),
            ("sin(pi * t / 24)", Direction::Both, 7200.0, 300),
            ("floor(t) - 3", Direction::Both, 10.0, 1),
            ("(t > 5) * y", Direction::Both, 10.0, 0),
        ];
        for (when, direction, end, right) in cases {
            assert_eq!(count(on, when, direction, end), (Status::Ok, right), "{when}");
        }
    });
}

#[test]
fn a_sawtooth_fires_at_each_tooth_in_any_direction() {
    on_host(|on| {
        for direction in [Direction::Up, Direction::Down, Direction::Both] {
            assert_eq!(count(on, "t - 12 * floor(t / 12)", direction, 168.0), (Status::Ok, 14));
            assert_eq!(count(on, "t - 0.1 * floor(t / 0.1)", direction, -1.35), (Status::Ok, 13));
        }
    });
}

#[test]
fn an_expression_that_becomes_nan_fires_first_or_fails_its_member() {
    on_host(|on| {
        let falling = Sweep::<f64>::new(scalar("-9.81 * t"), 0.0..5.0).set("y", 10.0);
        for method in ADAPTIVE {
            let ensemble =
                on.solve(&falling.clone().method(method).event(Event::new("e", "sqrt(y) - 1").stop()));
            assert_eq!(only(&ensemble).status(), Status::Stopped);
            assert_near(only(&ensemble).end_time(), (18.0f64 / 9.81).sqrt(), 1e-12);
        }
        assert_eq!(count(on, "sqrt(-y)", Direction::Both, 1.0), (Status::NotFinite, 0));
        assert_eq!(count(on, "log(5 - t)", Direction::Both, 10.0), (Status::NotFinite, 1));
        assert_eq!(count(on, "sin(t) / t - 0.5", Direction::Both, 3.0), (Status::Ok, 1));
    });
}

#[test]
fn terms_that_cancel_do_not_stall_the_search() {
    on_host(|on| {
        let model =
            Model::builder().state("x", 0.0, "cos(t) - x").state("y", 0.0, "cos(t) - y").build().unwrap();
        let plain = Sweep::<f64>::new(model, 0.0..30.0);
        let watched =
            on.solve(&plain.clone().event(Event::new("apart", "x - y")).summary("gap", "mean(x - y)"));
        assert_eq!(
            (only(&watched).status(), only(&watched).steps()),
            (Status::Ok, only(&on.solve(&plain)).steps())
        );
        assert_near(only(&watched).summary("gap").unwrap(), 0.0, 1e-15);
    });
}

#[test]
fn a_thermostat_with_no_gap_ends_as_chatter_and_one_with_a_gap_keeps_the_room_warm() {
    on_host(|on| {
        let model =
            Model::builder().parameter("gap", 0.0).state("T", 20.0, "10 - T + 20 * on").state("on", 1.0, 0.0);
        for (too_cold, direction) in
            [("T - 21 + gap", Direction::Down), ("1 - (T + gap) / 21", Direction::Up)]
        {
            for method in ADAPTIVE {
                let sweep = Sweep::<f64>::new(model.clone().build().unwrap(), 0.0..10.0)
                    .event(Event::new("too_warm", "T - 21").direction(Direction::Up).set("on", 0))
                    .event(Event::new("too_cold", too_cold).direction(direction).set("on", 1));
                let ensemble = on.solve(&sweep.method(method).vary("gap", [0.0, 0.5]));
                assert!(ensemble.iter().map(|member| member.status()).eq([Status::Chatter, Status::Ok]));
                ensemble.iter().for_each(|member| assert_near(member.state("T").unwrap(), 20.75, 0.2500001));
            }
        }
    });
}

#[test]
fn events_that_share_a_threshold_all_fire_when_one_resets_the_state() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("2 - y"), 0.0..10.0)
            .event(Event::new("reset", "y - 0.7").set("y", 0.0))
            .event(Event::new("scaled", "y / 0.7 - 1"))
            .event(Event::new("squared", "0.49 - y^2"));
        let ensemble = on.solve(&sweep);
        let right = (10.0 / (2.0f64 / 1.3).ln()) as u64;
        assert_eq!(
            ["reset", "scaled", "squared"].map(|name| only(&ensemble).event(name).unwrap().count()),
            [right; 3]
        );
    });
}

#[test]
fn a_large_model_has_many_events() {
    everywhere(|on| {
        let sweep = (0..64).fold(Sweep::<f64>::new(scalar("1"), 0.0..100.0), |sweep, event| {
            sweep.event(Event::new(format!("e{event}"), format!("(y - {event}.5) * (y - {event}.501)")))
        });
        let ensemble = on.solve(&sweep);
        for number in 0..64 {
            let event = only(&ensemble).event(&format!("e{number}")).unwrap();
            assert_eq!(event.count(), 2);
            assert_near(event.last().unwrap(), f64::from(number) + 0.501, 1e-11);
        }
    });
}

#[test]
fn a_comparison_is_refused_with_the_direction_that_it_means() {
    for (when, advice) in
        [("t >= 12", "\"up\""), ("12 < t", "\"down\""), ("y > k", "\"up\""), ("t == 12", "`a - b`")]
    {
        let error =
            Sweep::<f64>::new(scalar("1"), 0.0..1.0).event(Event::new("e", when)).schema().unwrap_err();
        assert!(error.message().ends_with(advice), "{error}");
    }
}
