//! Triggers and their cascades, against closed forms.

use std::f64::consts::PI;

use clotilla::{Axis, Direction, Event, InputErrorKind::*, Method, Model, Real, Status, Sweep};

use crate::{ADAPTIVE, On, assert_near, assert_refused, everywhere, on_host, only, path, scalar};

/// A condition as it is, and spelt so that the solver cannot take it apart into comparisons.
const SPELLINGS: [fn(&str) -> String; 2] = [|text| text.into(), |text| format!("2 * ({text})")];

/// The name and the time of each logged firing of a sweep's only member, which must end with `status`.
#[track_caller]
fn firings(on: On<'_>, sweep: &Sweep<f64>, status: Status) -> Vec<(String, f64)> {
    let ensemble = on.solve(sweep);
    assert_eq!(only(&ensemble).status(), status);
    only(&ensemble).firings().map(|firing| (firing.event().into(), firing.time())).collect()
}

fn logged(name: &str, condition: impl Into<String>) -> Event {
    Event::trigger(name, condition).record([""; 0])
}

#[track_caller]
fn assert_times(on: On<'_>, sweep: &Sweep<f64>, condition: &str, right: &[f64], tolerance: f64) {
    let found = firings(on, &sweep.clone().event(logged("e", condition)), Status::Ok);
    let are_near = found.iter().zip(right).all(|((_, found), right)| (found - right).abs() <= tolerance);
    assert!(found.len() == right.len() && are_near, "{condition}: {found:?}, not {right:?}");
}

#[test]
fn an_equality_in_time_fires_at_each_root_however_it_is_spelt() {
    on_host(|on| {
        let sweep = Sweep::new(scalar("k"), 0.0..72.0);
        assert_times(on, &sweep, "mod(t, 24) == 8", &[8.0, 32.0, 56.0], 1e-12);
        assert_times(on, &sweep, "mod(t, 24) == 0", &[0.0, 24.0, 48.0, 72.0], 1e-12);
        assert_times(on, &sweep, "mod(t, 24) == 24 || mod(t, 30) == 20 && y > 30", &[50.0], 1e-12);
        assert_times(on, &sweep, "mod(1000.001 - t, 50) == 0", &[0.001, 50.001], 1e-6);
        assert_times(on, &sweep, "t == 25 * ceil(t / 25) && y > 1", &[25.0, 50.0], 1e-7);
        assert_times(on, &sweep, "abs(t - 5)^2 == 9 * k", &[2.0, 8.0], 1e-9);
        let times = Vec::from_iter((1..50).map(|count| 1.3 * f64::from(count)));
        let listed = Vec::from_iter(times.iter().map(|time| format!("t == {time}")));
        assert_times(on, &sweep, &listed.join(" || "), &times, 1e-12);
    });
}

fn thermostat<T: Real>(spell: fn(&str) -> String, [on, off]: [&str; 2]) -> Sweep<T> {
    let model = Model::builder().state("T", 15.0, "0.1 * (10 - T) + 2 * heating").discrete("heating", 0);
    Sweep::new(model.build().unwrap(), 0.0..20.0)
        .event(Event::trigger("on", spell(on)).set("heating", 1))
        .event(Event::trigger("off", spell(off)).set("heating", 0))
}

fn check_thermostat<T: Real>(on: On<'_>, sweep: Sweep<T>, tolerance: f64) {
    let (cooling, warming) = (10.0 * (11f64 / 9.0).ln(), 10.0 * (11f64 / 9.0).ln());
    for member in on.solve(&sweep.vary("T", Axis::linspace(11.0, 18.5, 19))).iter() {
        let first_off = 10.0 * ((30.0 - member.varied("T").unwrap().into()) / 9.0).ln();
        let cycles = ((20.0 - first_off) / (cooling + warming)).floor();
        let [on, off] = ["on", "off"].map(|name| member.event(name).unwrap());
        assert_eq!((member.status(), off.count()), (Status::Ok, cycles as u64 + 1));
        assert_eq!(on.first().unwrap().into(), 0.0);
        assert_near(off.first().unwrap(), first_off, tolerance);
        assert_near(off.last().unwrap(), first_off + cycles * (cooling + warming), tolerance);
        assert_eq!(member.state("heating").unwrap().into(), (on.count() - off.count()) as f64);
    }
}

const SWITCHING: [&str; 2] = ["T < 19 && !heating", "T > 21"];

#[test]
fn a_thermostat_comes_on_at_the_start_and_cycles_on_every_device() {
    everywhere(|on| {
        check_thermostat(on, thermostat::<f64>(SPELLINGS[0], SWITCHING), 1e-4);
        check_thermostat(on, thermostat::<f32>(SPELLINGS[1], SWITCHING).rtol(1e-5), 2e-3);
    });
}

#[test]
fn a_thermostat_cycles_under_every_method_and_chatters_without_a_gap() {
    on_host(|on| {
        for spell in SPELLINGS {
            for &method in Method::ALL {
                check_thermostat(on, thermostat::<f64>(spell, SWITCHING).method(method).dt(0.3), 1e-4);
            }
            for method in ADAPTIVE {
                check_thermostat(on, thermostat::<f64>(spell, SWITCHING).method(method), 1e-4);
                check_thermostat(on, thermostat::<f32>(spell, SWITCHING).method(method).rtol(1e-5), 2e-3);
                let ensemble = on.solve(&thermostat::<f64>(spell, ["T < 20", "T > 20"]).method(method));
                assert_eq!(only(&ensemble).status(), Status::Chatter, "{method}");
                assert_near(only(&ensemble).end_time(), 10.0 * 1.5f64.ln(), 1e-4);
            }
        }
    });
}

#[test]
fn any_condition_fires_each_time_that_it_becomes_true() {
    on_host(|on| {
        let model = Model::builder().state("x", 0.0, "v").state("v", 1.0, "-x").step_table(
            "step",
            [0.0, 3.0, 4.0],
            [0.0, 1.0, 0.0],
        );
        let sweep = Sweep::new(model.build().unwrap(), 0.0..10.0).rtol(1e-9).atol(1e-12);
        let sixths = |counts: &[i32]| Vec::from_iter(counts.iter().map(|&count| f64::from(count) * PI / 6.0));
        let cases = [
            ("x > 0.5", sixths(&[1, 13])),
            ("!(x > 0.5)", sixths(&[0, 5, 17])),
            ("x > 0.5 && v < 0", sixths(&[3, 15])),
            ("x > 0.5 || x < -0.5", sixths(&[1, 7, 13, 19])),
            ("abs(x) > 0.5", sixths(&[1, 7, 13, 19])),
            ("abs(x) <= 0.5 && t > 1", sixths(&[5, 11, 17])),
            ("min(x, -v) > 0", sixths(&[3, 15])),
            ("x < 0.5 || x >= 0.5 && v > 0", sixths(&[0, 5, 17])),
            ("x^2 + v^2 > 2", vec![]),
            ("x > 0.999999", vec![0.999999f64.asin(), 0.999999f64.asin() + 2.0 * PI]),
            ("t >= 10", vec![10.0]),
            ("t > 10", vec![]),
            ("t > 0", vec![0.0]),
            ("t > 4 && t < 4.000001", vec![4.0]),
            ("mod(t, 4) >= 3", vec![3.0, 7.0]),
            ("floor(t) == 7", vec![7.0]),
            ("step(t)", vec![3.0]),
            ("log(x) > -1", vec![(-1f64).exp().asin(), (-1f64).exp().asin() + 2.0 * PI]),
            (
                "sin(100 * t) < -0.5",
                (0..159).map(|turn| (7.0 + 12.0 * f64::from(turn)) * PI / 600.0).collect(),
            ),
        ];
        for (condition, right) in cases {
            SPELLINGS.iter().for_each(|spell| assert_times(on, &sweep, &spell(condition), &right, 1e-5));
        }
        assert_times(on, &sweep, "t == 5", &[5.0], 1e-14);
        assert_times(on, &sweep, "x == 0.5", &sixths(&[1, 5, 13, 17]), 1e-7);
        assert_times(on, &sweep.time(0.0..-7.0), "x > 0.5", &sixths(&[-7]), 1e-7);
    });
}

#[test]
fn a_trigger_is_found_however_long_the_step_and_however_its_terms_cancel() {
    on_host(|on| {
        let sweep = Sweep::new(scalar("1"), 0.0..3.0);
        assert_times(on, &sweep, "(y - 1.3)^2 < 1e-12", &[1.3 - 1e-6], 1e-9);
        assert_times(on, &sweep, "(y - 1.3)^2 < -1e-12", &[], 0.0);
        assert_times(on, &sweep, "exp(-1e8 * (y - 2)^2) > 0.5", &[2.0 - (2f64.ln() / 1e8).sqrt()], 1e-9);
        assert_times(on, &sweep, "1 / (y - 1) > 5", &[1.0], 1e-9);
        let twins = Model::builder().state("a", 0.0, "cos(t)").state("b", 0.0, "cos(t) - 1e-9 * t");
        assert_times(on, &Sweep::new(twins.build().unwrap(), 0.0..3.0), "a - b > 2e-9", &[2.0], 1e-5);
    });
}

#[test]
fn a_cascade_fires_the_first_pending_event_next_and_all_that_became_true() {
    on_host(|on| {
        for spell in SPELLINGS {
            let model =
                Model::builder().state("y", 0.0, 1.0).discrete("a", 0).discrete("b", 0).build().unwrap();
            let sweep = Sweep::new(model, 0.0..1.5)
                .event(logged("second", spell("a == 1")).set("b", "10 * b + 2").set("y", -5))
                .event(logged("first", "y > 1").set("a", 1).set("b", "10 * b + 1"))
                .event(Event::new("crossing", "y - 1").record(["b"]).set("b", "10 * b + 3"))
                .event(logged("twin", "3 * y >= 3").set("b", "10 * b + 4"))
                .event(logged("moved", spell("y < -4")).set("b", "10 * b + 5"))
                .event(Event::new("never", "y + 2").record([""; 0]).direction(Direction::Down))
                .save_at([1.0]);
            let names = firings(on, &sweep, Status::Ok).into_iter().map(|(name, _)| name);
            assert_eq!(Vec::from_iter(names), ["first", "second", "crossing", "twin", "moved"]);
            assert!(only(&on.solve(&sweep)).trajectory("b").unwrap().eq([12345.0]));
        }
    });
}

#[test]
fn a_long_cascade_ends_and_an_endless_one_is_chatter() {
    everywhere(|on| {
        let model =
            Model::builder().parameter("most", 0.0).state("y", 0.0, 1.0).discrete("turn", 0).discrete("n", 0);
        let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..2.0)
            .event(Event::trigger("ping", "y > 1 && turn == 0 && n < most").set("turn", 1).set("n", "n + 1"))
            .event(Event::trigger("pong", "turn").set("turn", 0))
            .event(Event::trigger("enough", "n == 3 && most == 3").stop())
            .vary("most", [0.0, 3.0, 2000.0, 1e300]);
        let ensemble = on.solve(&sweep);
        let ends = ensemble.iter().map(|member| (member.status(), member.end_time().round()));
        assert!(ends.eq([
            (Status::Ok, 2.0),
            (Status::Stopped, 1.0),
            (Status::Ok, 2.0),
            (Status::Chatter, 1.0)
        ]));
        assert_eq!(ensemble.state_to_vec("n").unwrap()[..3], [0.0, 3.0, 2000.0]);
    });
}

#[test]
fn a_ball_on_a_trigger_comes_to_rest_and_never_falls_through() {
    fn check<T: Real>(on: On<'_>, method: Method, floor: f64, trigger: &str, tolerance: f64) {
        let model =
            Model::builder().parameter("bounce", 0.9).state("h", floor + 5.0, "v").state("v", 0.0, -10.0);
        let sweep = Sweep::<T>::new(model.build().unwrap(), 0.0..2e3).event(
            Event::trigger("impact", trigger.replace("FLOOR", &floor.to_string())).set("v", "-bounce * v"),
        );
        for member in on.solve(&sweep.method(method).vary("bounce", Axis::linspace(0.05, 0.85, 9))).iter() {
            let bounce: f64 = member.varied("bounce").unwrap().into();
            assert_eq!(member.status(), Status::Chatter, "{method}, {trigger}, {floor}: {member:?}");
            assert_near(member.end_time(), (1.0 + bounce) / (1.0 - bounce), tolerance);
        }
    }
    on_host(|on| {
        for (method, floor) in ADAPTIVE.into_iter().zip([0.0, 1.0, 1.0, 0.0]) {
            // The last is a switch, which follows only the bounces that are higher than the tolerance.
            for (trigger, tolerance) in
                [("h < FLOOR", 1e-6), ("h <= FLOOR && v < 0", 1e-6), ("2 * (h < FLOOR)", 5e-3)]
            {
                check::<f64>(on, method, floor, trigger, tolerance);
                check::<f32>(on, method, floor, trigger, 0.05);
            }
        }
    });
}

#[test]
fn a_state_that_comes_to_rest_on_its_threshold_fires_once_each_time() {
    on_host(|on| {
        let model =
            Model::builder().state("store", 1.0, "if(mod(t, 4) < 3, -(store > 0), 1)").build().unwrap();
        let sweep = Sweep::new(model, 0.0..10.5);
        assert_times(on, &sweep, "store <= 0", &[1.0, 5.0, 9.0], 1e-9);
        assert_times(on, &sweep, "store > 0", &[0.0, 3.0, 7.0], 1e-9);
    });
}

#[test]
fn summaries_and_saves_see_what_triggers_do() {
    on_host(|on| {
        for spell in SPELLINGS {
            let sweep = Sweep::<f64>::new(scalar("1"), 0.0..3.5)
                .set("y", 7.0)
                .event(Event::trigger("reset", spell("y >= 1")).set("y", 0))
                .summary("area", "integral(y)")
                .summary("top", "max(y)")
                .save_at([0.0, 0.5, 3.25]);
            let ensemble = on.solve(&sweep);
            let member = only(&ensemble);
            assert_near(member.summary("area").unwrap(), 1.625, 1e-12);
            assert_near(member.summary("top").unwrap(), 1.0, 1e-12);
            member
                .trajectory("y")
                .unwrap()
                .zip([0.0, 0.5, 0.25])
                .for_each(|(y, right)| assert_near(y, right, 1e-12));
        }
    });
}

#[test]
fn a_trigger_sees_the_constraints_solved_after_each_set_and_switch() {
    on_host(|on| {
        let text = "states = { x = 0, z = 7 }\ndiscrete.gain = 1\nequations.x = 1\n\
                    constraints.z = 'z - gain * x - 100 * (t > 2.5)'\n\
                    solve = { method = 'rodas5p', time = [0, 3] }";
        let sweep = Sweep::from_toml(text)
            .unwrap()
            .event(logged("crossing", "z > 1").set("gain", 4).set("x", 2))
            .event(logged("never", "x > z + 0.5"))
            .event(logged("moved", "z > 6"))
            .event(logged("switched", "z > 50"));
        let found = firings(on, &sweep, Status::Ok);
        assert_eq!(Vec::from_iter(found.iter().map(|(name, _)| name)), ["crossing", "moved", "switched"]);
        found.iter().zip([1.0, 1.0, 2.5]).for_each(|((_, t), right)| assert_near(*t, right, 1e-9));
    });
}

#[test]
fn the_published_two_state_model_switches_at_its_times() {
    on_host(|on| {
        let sweep = Sweep::<f64>::from_path(path("tests/published/two-state.toml")).unwrap();
        let text = std::fs::read_to_string(path("tests/published/two-state.expected.json")).unwrap();
        let expected: serde_json::Value = text.parse().unwrap();
        let check = |found: &[(String, f64)], right: &serde_json::Value| {
            assert_eq!(found.len(), right.as_array().unwrap().len());
            found
                .iter()
                .enumerate()
                .for_each(|(at, (_, t))| assert_near(*t, right[at].as_f64().unwrap(), 2e-9));
        };
        check(&firings(on, &sweep, Status::Ok), &expected["times"]);
        // The last switch is 3.5e-7 before the end, where y1 falls by 7e5 in a unit of time.
        assert_near(
            only(&on.solve(&sweep)).state("y1").unwrap(),
            expected["final_y1"].as_f64().unwrap(),
            2e-3,
        );

        let rapid = &expected["rapid"];
        let parameters = rapid["parameters"].as_object().unwrap().iter();
        let sweep = parameters.fold(sweep, |sweep, (name, value)| sweep.set(name, value.as_f64().unwrap()));
        let found = firings(on, &sweep, Status::Ok);
        check(&found[..4], &rapid["first_times"]);
        check(&found[found.len() - 4..], &rapid["last_times"]);
        assert_near(only(&on.solve(&sweep)).state("y1").unwrap(), rapid["final_y1"].as_f64().unwrap(), 1e-8);
    });
}

#[test]
fn each_mistake_in_an_event_is_refused_with_its_line_and_cause() {
    let text = "[constants]\nn = 4\n[parameters]\nk = 1\n[states]\n'v[i in 0..n]' = 0\n[discrete]\nmode = 0\n\
                [equations]\n'v[i in 0..n]' = 'k'\n[solve]\ntime = [0, 2]\n[[events]]\nname = 'spike'\n\
                for = 'i in 0..n'\ntrigger = 'v[i] > 1'\nset = { 'v[i]' = 0, mode = 1 }\nrecord = ['v[i]']\n\
                record_from = 1\nmax_records = 5\n";
    let cases = [
        ("trigger = 'v[i] > 1'", "", Missing, 13, "exactly one of"),
        ("trigger =", "when = 'v[i]'\ntrigger =", Invalid, 17, "exactly one of"),
        ("trigger =", "direction = 'up'\ntrigger =", Invalid, 16, "only an event with `when`"),
        ("trigger =", "triger =", Unknown, 16, "`trigger`"),
        ("trigger =", "when =", Invalid, 16, "make it a `trigger`"),
        ("v[i] > 1", "v[i] - 1", Invalid, 16, "compare it"),
        ("v[i] > 1", "mod(v[i], 1) == 0", Invalid, 16, "only for an instant"),
        ("v[i] > 1", "v[i + 1] > 1", Shape, 16, "`v[4]` is out of range at i = 3"),
        ("v[i] > 1", "v[j] > 1", Unknown, 16, "`j`"),
        ("for = 'i in 0..n'", "for = '0..n'", Syntax, 15, "an index and its range"),
        ("for = 'i in 0..n'", "for = 'i in 0..k'", Invalid, 15, "not a constant"),
        ("for = 'i in 0..n'", "for = 'i in 0..n, j in 0..2501'", Limit, 15, "10000"),
        ("'v[i]' = 0", "'v[i - 1]' = 0", Shape, 17, "`v[-1]` is out of range at i = 0"),
        ("'v[i]' = 0", "'v[i]' = 0, 'v[2]' = 1", Duplicate, 17, "`v[2]` is set twice at i = 2"),
        ("mode = 1", "k = 1", Invalid, 17, "[discrete]"),
        ("mode = 1", "Mode = 1", Unknown, 17, "did you mean `mode`"),
        ("mode = 0", "mode = 't'", Invalid, 8, "an initial value"),
        ("mode = 0", "k = 0", Duplicate, 8, "a parameter already"),
        ("[solve]", "mode = 1\n[solve]", Invalid, 11, "only events change"),
        ("['v[i]']", "['Mode']", Unknown, 18, "did you mean `mode`"),
        ("['v[i]']", "['t']", Duplicate, 18, "two columns named `t`"),
        ("record = ['v[i]']", "", Missing, 19, "needs `record`"),
        ("record_from = 1", "record_from = 3", Invalid, 19, "past the end"),
        ("record_from = 1", "record_from = 'k'", Invalid, 19, "not a constant"),
        ("max_records = 5", "max_records = 0", Invalid, 20, "at least 1"),
        ("max_records = 5", "max_records = 10000001", Limit, 20, "10000000"),
    ];
    assert_refused(text, &cases);
}
