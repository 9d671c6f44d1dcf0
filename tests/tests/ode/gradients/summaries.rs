//! The gradients of summaries.

use clotilla::{Method, Sweep};

use super::{Case, check, chosen, on_chosen_devices};
use crate::{ADAPTIVE, assert_near, on_host, only};

const SPRING: &str = "[parameters]\nk = 1\nc = 1\nfrom = 1\n[states]\nx = 0\nv = 1\n\
    [equations]\nx = 'v'\nv = '-k * x - c * v * abs(v)'\n[solve]\ntime = [0, 4]\n[output.summaries]\n";
const OF_SPRING: [(&str, f64); 4] = [("k", 2.0), ("c", 0.3), ("from", 0.6), ("v", 1.0)];

#[test]
fn integrals_and_means_have_gradients_with_windows_and_switches() {
    let summaries = "area = 'integral(k * x^2)'\nlevel = 'mean(abs(x))'\nsize = 'rms(v)'\n\
        above = 'integral(x > c)'\nlate = 'mean(x * (t > 3 * from))'\n\
        part = { of = 'integral(x)', over = ['from', '2 * from + k'] }\n\
        part_level = { of = 'mean(log(x + 2))', over = ['from', 3] }\n\
        part_size = { of = 'rms(x)', over = [1, '4 * from'] }\n";
    on_host(|on| {
        check(
            on,
            &[SPRING, summaries].concat(),
            "area level size above late part part_level part_size",
            &OF_SPRING,
        )
    });
}

#[test]
fn extremes_and_their_times_have_gradients_wherever_they_are() {
    let extremes = [
        ("max(x)", "[0, 4]"),
        ("min(x * k + t / 9)", "['from', 4]"),
        ("max(abs(x - 0.2))", "[0, 4]"),
        // At an end of the span or of a window.
        ("max(v)", "[0, 4]"),
        ("min(x - k * t)", "[0, 4]"),
        ("max(x)", "[0, 'from']"),
        ("min(x)", "['from / 2', 1.2]"),
        // At a corner, and on either side of a jump.
        ("max(min(x, v))", "[0, 4]"),
        ("max(if(t < from, x, 0))", "[0, 4]"),
        ("max(if(x > c, v, 0))", "[0, 4]"),
    ];
    on_host(|on| {
        for (extreme, window) in extremes {
            let summary = |name: &str, of: &str| match window {
                "[0, 4]" => format!("{name} = '{of}'\n"),
                _ => format!("{name} = {{ of = '{of}', over = {window} }}\n"),
            };
            let text = [SPRING, &summary("peak", extreme), &summary("at", &format!("arg{extreme}"))].concat();
            Case::new(on, &text, "peak at", &OF_SPRING).check(on, chosen(&ADAPTIVE, &text), 1e-4);
        }
    });
}

const INFUSIONS: &str = "[parameters]\nk = 1\ntau = 1\nlength = 1\n[states]\nx = 0\ny = 0\n\
    [equations]\nx = '-k * x'\ny = '-k * y'\n\
    [[doses]]\ninto = 'x'\namount = 5\nat = { start = 0, every = 'tau', count = 3 }\nduration = 'length'\n\
    [[doses]]\ninto = 'y'\namount = 5\nat = { start = 0, every = 'tau', count = 4 }\n[solve]\ntime = [0, 8]\n\
    [output.summaries]\npeak = 'max(x)'\nat = 'argmax(x)'\nbolus = 'max(y)'\n\
    trough = { of = 'min(y)', over = ['2 * tau', '3 * tau'] }\nexposure = 'integral(x + y)'\n";

#[test]
fn peaks_and_troughs_move_with_their_doses() {
    on_chosen_devices(|on| {
        let case = Case::new(
            on,
            INFUSIONS,
            "peak at bolus trough exposure",
            &[("k", 0.4), ("tau", 2.1), ("length", 0.5)],
        );
        case.check(on, &[Method::Tsit5, Method::Rodas5p], 1e-5);
    });
}

#[test]
fn an_algebraic_state_has_a_peak_and_its_time() {
    let text = "[parameters]\nk = 1\n[states]\nx = 0\nz = 0\n[equations]\nx = 'cos(k * t) - z / 3'\n\
        [constraints]\nz = 'z^3 + z - k * x'\n[solve]\ntime = [0, 3]\nmethod = 'rodas5p'\n\
        [output.summaries]\npeak = 'max(z)'\nat = 'argmax(z + x * t / 9)'\n";
    on_host(|on| Case::new(on, text, "peak at", &[("k", 1.3)]).check(on, &[Method::Rodas5p], 1e-3));
}

#[test]
fn a_window_may_end_with_the_span_and_one_outside_it_has_no_gradient() {
    let text = "[parameters]\na = 0\nb = 2\n[states]\nx = 1\n[equations]\nx = '1'\n[solve]\ntime = [0, 2]\n\
        [output.summaries]\narea = { of = 'integral(x)', over = ['a', 'b'] }\ntop = { of = 'max(x)', over = ['a', 'b'] }\n";
    let sweep = Sweep::<f64>::from_toml(text).unwrap().gradients(["area", "top"], ["a", "b"]);
    on_host(|on| {
        let ensemble = on.solve(&sweep);
        for (of, by, right) in [("area", "a", -1.0), ("area", "b", 3.0), ("top", "a", 0.0), ("top", "b", 1.0)]
        {
            assert_near(only(&ensemble).gradient(of, by).unwrap(), right, 1e-9);
        }
        let ensemble = on.solve(&sweep.vary("b", [3.0]));
        assert!(["area", "top"].iter().all(|of| only(&ensemble).gradient(of, "a").unwrap().is_nan()));
    });
}

#[test]
fn the_loss_has_a_gradient_beside_those_of_summaries() {
    let data = "[data]\nobserve = { seen = 'k * x + y' }\nsigma = { seen = 0.5 }\n\
        [data.columns]\nt = [8, 0, 0.3, 3, 3, 5]\nseen = [1, 4, 5, nan, 6, 7]\n";
    let by = [("k", 0.4), ("tau", 2.1), ("length", 0.5), ("x", 0.1)];
    on_host(|on| check(on, &[INFUSIONS, data].concat(), "exposure loss peak", &by));
}

#[test]
fn an_integrand_may_be_undefined_for_an_instant_but_no_longer() {
    let text = "[parameters]\nk = 1\n[states]\nx = 0\ny = 0\n[equations]\nx = 'k - x'\ny = '1'\n[solve]\ntime = [0, 2]\n\
        [output.summaries]\nratio = 'mean(x / y)'\nroot = 'integral(k * sqrt(1 - y))'\n";
    on_host(|on| Case::new(on, text, "ratio root", &[("k", 0.8)]).check(on, &ADAPTIVE, 1e-5));
}
