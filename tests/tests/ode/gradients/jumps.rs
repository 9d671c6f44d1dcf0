//! Gradients through switches, events and doses whose times move.

use clotilla::dosing::{DoseRecord, DoseRecords};
use clotilla::{Method, Status, Sweep};

use super::{Case, builds_all, check};
use crate::{assert_near, everywhere, on_host, only, rows};

const BALL: &str = "[parameters]\ng = 9.8\ne = 0.8\nfloor = 0.1\n[states]\nh = 2\nv = 0\n[discrete]\nlast = 0\n\
    [equations]\nh = 'v'\nv = '-g - 0.1 * v * abs(v)'\n[solve]\ntime = [0, 2.9]\n[output]\nsave_at = [1, 2]\n\
    [[events]]\nname = 'bounce'\nwhen = 'h - floor'\ndirection = 'down'\nset = { v = '-e * v', last = 't' }\n";
const OF_BALL: [(&str, f64); 4] = [("g", 9.8), ("e", 0.8), ("floor", 0.1), ("h", 2.0)];

#[test]
fn a_ball_bounces_by_every_kind_of_event() {
    let when = "when = 'h - floor'\ndirection = 'down'";
    on_host(|on| {
        for cause in [
            when,
            "for = 'i in 0..1'\nwhen = 'floor - h'\ndirection = 'up'",
            "when = 'min(h, 1) - floor'\ndirection = 'down'",
            "trigger = 'h < floor && v < 0'",
            "trigger = 'floor(0.1 * (h - floor)) < 0 && v < 0'",
        ] {
            check(on, &BALL.replace(when, cause), "h v last", &OF_BALL);
        }
    });
}

#[test]
fn a_member_that_stops_has_the_gradients_of_where_and_when_it_does() {
    let text =
        BALL.replace("set = { v = '-e * v', last = 't' }", "stop = true\nset = { v = 'e * v' }").replace(
            "save_at = [1, 2]",
            "values = { time = 't' }\nsummaries = { area = 'integral(h)', level = 'mean(h)', low = 'min(v)', \
         top = 'max(-h)', at = 'argmin(h)' }",
        );
    on_host(|on| check(on, &text, "h v time area level low top at", &OF_BALL));
}

#[test]
fn switches_in_time_and_in_states_move() {
    on_host(|on| {
        for input in [
            "if(t > a, b, 0)",
            "(t > a) * (t < a + b / 2) * x",
            "if(mod(t, a) < b / 3, 2, -x)",
            "sign(sin(4 * t / a) + b - 1)",
            "(t - a) / abs(t - a) * b",
            "if(y > a, b, 3 * x)",
            "floor(3 * y / a) * b",
            "stairs(t - a) + stairs(b * y)",
            "max(t - a, 0) + abs(y - b)",
            // Two switches at one time, of which each name moves only one.
            "(t > a) + 3 * (t > b - 0.5) + stairs(t + 0.3)",
        ] {
            let text = format!(
                "[parameters]\na = 1\nb = 1\n[states]\nx = 1\ny = 0.05\n\
                 [tables]\nstairs = {{ x = [0, 0.5, 1], y = [1, 3, -1], between = 'step' }}\n\
                 [equations]\nx = '{input} - x'\ny = '1 + 0.3 * sin(x)'\n[solve]\ntime = [0, 2]\n\
                 [output]\nsave_at = [0.9]\n"
            );
            check(on, &text, "x y", &[("a", 0.7), ("b", 1.2), ("y", 0.05)]);
        }
    });
}

#[test]
fn a_slow_state_that_crosses_within_its_tolerance_still_jumps() {
    let text = "[parameters]\nk = 1\n[states]\nslow = 1\nx = 0\nfast = 0\n[equations]\nslow = '1e-4 * k'\n\
        x = 'slow > 1.00005'\nfast = 'cos(900 * t)'\n[solve]\ntime = [0, 1]\n\
        [sweep]\nk = { linspace = [0.8, 1.2], count = 16 }\n[output]\ngradients = { of = ['x'], by = ['k'] }\n";
    on_host(|on| {
        for member in on.solve(&Sweep::<f64>::from_toml(text).unwrap()).iter() {
            assert_near(member.gradient("x", "k").unwrap(), 0.5 / member.varied("k").unwrap().powi(2), 1e-6);
        }
    });
}

#[test]
fn time_may_run_backwards() {
    let text = "[parameters]\na = 1\nb = 1\n[states]\nx = 1\n[equations]\nx = 'if(t < a, x, -1) - (x > 1.2)'\n\
        [solve]\ntime = [2, 0]\n[output.summaries]\nlevel = { of = 'mean(x)', over = ['b + 0.5', 'a / 3'] }\n\
        peak = 'max(x)'\nat = 'argmax(x)'\n\
        [[events]]\nname = 'halve'\nat = { start = 'b', every = 'a' }\nset = { x = 'x / 2 + t / 9' }\n";
    on_host(|on| check(on, text, "x level peak at", &[("a", 0.7), ("b", 1.2)]));
}

const THERMOSTAT: &str = "[parameters]\nlow = 19\npower = 2\n[states]\nT = 20\nused = 0\n\
    [discrete]\nheating = 0\nsince = -inf\nworn = 0\n\
    [equations]\nT = '0.1 * (10 - T) + heating * if(t < since + low / 50, 2, 1)'\nused = 'heating + worn'\n\
    [solve]\ntime = [0, 10]\n\
    [[events]]\nname = 'on'\ntrigger = 'T < low'\nset = { heating = 'power', since = 't' }\n\
    [[events]]\nname = 'off'\ntrigger = 'T > 21'\nset = { heating = 0 }\n\
    [[events]]\nname = 'wear'\ntrigger = 'heating > 0'\nset = { worn = 'worn + T * t / 100' }\n";

#[test]
fn cascades_and_discrete_values_follow_the_event_that_began_them() {
    on_host(|on| check(on, THERMOSTAT, "T used since worn", &[("low", 19.0), ("power", 2.0), ("worn", 0.1)]));
}

const DELAYED: &str = "[parameters]\nk = 1\nwait = 1\n[states]\nx = 0\ny = 1\n[discrete]\nseen = 0\n\
    [equations]\nx = 'sin(k * t) + 0.2 - x / 3'\ny = 'seen - y^2'\n[solve]\ntime = [0, 6]\n\
    [[events]]\nname = 'late'\ntrigger = 'x > 0.5'\ndelay = 'wait * (1 + y)'\n\
    set = { seen = 'seen + at_trigger(y * t) * x', y = 'y + 1' }\n\
    [[events]]\nname = 'echo'\ntrigger = 'y > 1.2'\npriority = 1\nvalues_from = 'trigger'\nset = { x = 'x / y' }\n\
    [[events]]\nname = 'clock'\nat = ['k']\ndelay = 0.4\nvalues_from = 'trigger'\nset = { x = 'k * x' }\n";

#[test]
fn a_delayed_firing_moves_with_its_cause_and_its_delay() {
    on_host(|on| {
        check(on, DELAYED, "x y seen", &[("k", 1.3), ("wait", 0.45), ("y", 1.0)]);
        check(
            on,
            &DELAYED.replace("x > 0.5", "t > 2").replace("y > 1.2", "t > 3"),
            "x y seen",
            &[("x", 0.1)],
        );
    });
}

#[test]
fn events_at_one_time_each_move_as_their_own_cause_does() {
    let text = "[parameters]\ndrive = [2, 2, 2]\nfirst = 1\nsecond = 1\n[states]\n'v[i in 0..3]' = 0\nx = 1\ny = 1\n\
        [equations]\n'v[i in 0..3]' = 'drive[i] - v[i]'\nx = '-x^2'\ny = '-y^2'\n[solve]\ntime = [0, 2.3]\n\
        [[events]]\nname = 'spike'\nfor = 'i in 0..3'\ntrigger = 'v[i] > 1'\nset = { 'v[i]' = 0 }\n\
        [[events]]\nname = 'x_up'\nat = ['first']\nset = { x = '3 * x' }\n\
        [[events]]\nname = 'y_up'\nat = ['second']\nset = { y = 'y + t' }\n";
    let by = [("drive[0]", 2.0), ("drive[1]", 2.0), ("first", 1.0), ("second", 1.0)];
    on_host(|on| check(on, text, "v[0] v[1] v[2] x y", &by));
}

const DOSING: &str = "[parameters]\nka = 1\nF = 1\nlag = 1\ntau = 1\nlength = 1\n[states]\ngut = 0\ncentral = 0\n\
    [discrete]\nalarms = 0\n[equations]\ngut = '-ka * gut'\ncentral = 'ka * gut - 3 * central / (5 + central)'\n\
    [[doses]]\ninto = 'gut'\namount = '4 * F'\nat = { start = 'lag', every = 'tau' }\n\
    [[doses]]\ninto = 'central'\namount = '3 * F^2'\nat = [0, 'lag + 5', '2 * tau + 1']\nduration = 'length'\n\
    [[events]]\nname = 'alarm'\ntrigger = 'gut > 2'\nset = { alarms = 'alarms + t * central' }\n\
    [solve]\ntime = [0, 12]\n[output]\nsave_at = [0.2, 4, 5.7]\n";
const OF_DOSING: [(&str, f64); 5] = [("ka", 1.2), ("F", 0.8), ("lag", 0.5), ("tau", 3.1), ("length", 0.75)];

#[test]
fn doses_have_gradients_by_their_amounts_times_and_durations() {
    on_host(|on| {
        check(on, DOSING, "gut central alarms", &OF_DOSING);
        // Without events, or without times that move, the code differs.
        check(on, &DOSING.replace("trigger = 'gut > 2'", "at = ['tau']"), "central alarms", &OF_DOSING);
        let plain = DOSING.replace(
            "[[events]]\nname = 'alarm'\ntrigger = 'gut > 2'\nset = { alarms = 'alarms + t * central' }",
            "",
        );
        check(on, &plain, "central", &OF_DOSING);
        check(on, &plain, "central", &OF_DOSING[..2]);
    });
}

#[test]
fn a_dose_that_moves_and_one_that_does_not_may_coincide() {
    let text = "[parameters]\nlag = 0\nF = 0\n[states]\nx = 0\ny = 0\n[equations]\nx = '-x'\ny = 'x - y / 2'\n\
        [[doses]]\ninto = 'x'\namount = 2\nat = ['lag', 'lag + 1']\n[[doses]]\ninto = 'x'\namount = 5\nat = [0, 1]\n\
        [[doses]]\ninto = 'y'\namount = '3 * F'\nat = [1]\n\
        [solve]\ntime = [0, 2]\nrtol = 1e-9\n[output]\ngradients = { of = ['x', 'y'], by = ['lag', 'F'] }\n";
    on_host(|on| {
        let ensemble = on.solve(&Sweep::<f64>::from_toml(text).unwrap());
        assert_near(
            only(&ensemble).gradient("x", "lag").unwrap(),
            2.0 * ((-2f64).exp() + (-1f64).exp()),
            1e-8,
        );
        assert_near(only(&ensemble).gradient("y", "F").unwrap(), 3.0 * (-0.5f64).exp(), 1e-8);
    });
}

#[test]
fn dose_records_work_beside_doses_that_move() {
    let mut records = DoseRecords::new();
    records.push("A", DoseRecord::new(1.0, 10.0, "x").rate(5.0)).unwrap();
    let text = "[parameters]\nk = 0.5\nlag = 2\n[states]\nx = 0\n[equations]\nx = '-k * x'\n\
        [[doses]]\ninto = 'x'\namount = 1\nat = ['lag']\n[solve]\ntime = [0, 4]\nrtol = 1e-9\n";
    let sweep = Sweep::<f64>::from_toml(text).unwrap().label("ID", ["A"]).dose_records(records);
    on_host(|on| {
        let ensemble = on.solve(&sweep.gradients(["x"], ["k", "lag"]));
        // The integral of −5·s·exp(−s / 2) for s from 1 to 3, and the bolus.
        let by_k = 5.0 * (10.0 * (-1.5f64).exp() - 6.0 * (-0.5f64).exp()) - 2.0 * (-1f64).exp();
        assert_near(only(&ensemble).gradient("x", "k").unwrap(), by_k, 1e-7);
        assert_near(only(&ensemble).gradient("x", "lag").unwrap(), 0.5 * (-1f64).exp(), 1e-8);
    });
}

const CONSTRAINED: &str = "[parameters]\na = 1\nb = 1\n[states]\nx = 0\nz = 0\nsum = 0\n\
    [equations]\nx = '1 + z'\nsum = 'z'\n[constraints]\nz = 'z^3 + z - x - a * sin(t) - (t > b) - (sum > a)'\n\
    [[events]]\nname = 'reset'\nwhen = 'z - 1.3'\ndirection = 'up'\nset = { x = 'z * t - 3' }\n\
    [[events]]\nname = 'after'\ntrigger = 'z < 0'\nset = { sum = 'sum + z / 9' }\n\
    [[doses]]\ninto = 'x'\namount = 0.2\nat = ['b / 3']\n\
    [solve]\ntime = [0, 2.5]\nmethod = 'rodas5p'\n[output]\nsave_at = [1]\n";

#[test]
fn constraints_are_differentiated_through_every_kind_of_jump() {
    on_host(|on| check(on, CONSTRAINED, "x z sum", &[("a", 0.4), ("b", 0.6), ("x", 0.1)]));
}

#[test]
fn an_event_may_watch_and_read_a_very_stiff_state() {
    let text = "[parameters]\nk = 1\n[states]\nslow = 0\nfast = 0\nx = 0\n\
        [equations]\nslow = 'k * cos(t)'\nfast = '1e8 * (slow^2 - fast)'\nx = 'fast'\n\
        [[events]]\nname = 'copy'\ntrigger = 'fast > 0.3'\nset = { x = 'x + t' }\n\
        [[events]]\nname = 'read'\nat = ['k']\nset = { x = 'x + fast' }\n[solve]\ntime = [0, 3]\nmethod = 'rodas5p'\n";
    on_host(|on| {
        let case = Case::new(on, text, "x", &[("k", 1.1)]);
        assert_eq!(case.faults(on, &case.with_gradients(), 1e-3), [""; 0]);
    });
}

#[test]
fn jumps_work_in_single_precision() {
    on_host(|on| {
        let thermostat = [("low", 19.0), ("power", 2.0)];
        for (text, of, by) in [
            (BALL, "h v last", &OF_BALL[..]),
            (DOSING, "central", &OF_DOSING),
            (THERMOSTAT, "used", &thermostat),
        ] {
            let (case, sweep) = (Case::new(on, text, of, by), Sweep::<f32>::from_toml(text).unwrap());
            let sweep = by.iter().fold(sweep, |sweep, &(name, value)| sweep.set(name, value));
            assert_eq!(case.faults(on, &sweep.atol(1e-6).gradients(&case.of, &case.by), 2e-3), [""; 0]);
        }
    });
}

#[test]
fn jumps_work_on_every_device_and_in_any_chunks() {
    everywhere(|on| {
        let cases = [
            (BALL, "h v last", &OF_BALL[1..3], Method::Tsit5),
            (DOSING, "central alarms", &OF_DOSING[3..], Method::Rodas5p),
            (DELAYED, "x y seen", &[("wait", 0.45)], Method::Dopri5),
        ];
        for (text, of, by, method) in cases.into_iter().take(if builds_all() { usize::MAX } else { 1 }) {
            let case = Case::new(on, text, of, by);
            let sweep = case.with_gradients().method(method).rtol(1e-8).vary(by[0].0, [by[0].1]);
            assert_eq!(case.faults(on, &sweep, 1e-5), [""; 0]);
            let sweep = sweep.vary(by[0].0, [0.9, 1.0, 1.1].map(|factor| factor * by[0].1));
            let ensemble = on.solve(&sweep);
            assert!(ensemble.iter().all(|member| member.status() == Status::Ok));
            assert_eq!(rows(on.solve_in_parts(&sweep, 2, 1.0).chunks()), rows(ensemble.chunks()));
        }
    });
}
