//! Summaries over time, against closed forms.

use std::f64::consts::PI;

use clotilla::{Axis, Event, Method, Model, Sweep};

use crate::{On, assert_near, everywhere, on_host, only, scalar};

/// Summaries of x = a sin t over five periods, each with its exact value divided by a.
const OF_A_SINE: [(&str, f64); 7] = [
    ("max(x)", 1.0),
    ("min(x + v)", -std::f64::consts::SQRT_2),
    ("mean(abs(x))", 2.0 / PI),
    ("rms(x)", std::f64::consts::FRAC_1_SQRT_2),
    ("integral(max(x, 0))", 10.0),
    ("integral(a * (x > a / 2))", 10.0 * PI / 3.0),
    ("max(min(x, v))", std::f64::consts::FRAC_1_SQRT_2),
];

fn check_a_sine(on: On<'_>, method: Method, rtol: f64) {
    let model =
        Model::builder().parameter("a", 1.0).state("x", 0.0, "v").state("v", "a", "-x").build().unwrap();
    let sweep = Sweep::<f64>::new(model, 0.0..10.0 * PI).method(method).rtol(rtol).atol(rtol / 1e3);
    let named = || (0..).map(|index| format!("s{index}")).zip(OF_A_SINE);
    let sweep = named().fold(sweep, |sweep, (name, (text, _))| sweep.summary(name, text));
    for member in on.solve(&sweep.vary("a", Axis::geomspace(0.1, 100.0, 19))).iter() {
        for (name, (text, right)) in named() {
            let found = member.summary(&name).unwrap() / member.varied("a").unwrap();
            assert!((found / right - 1.0).abs() < 20.0 * rtol, "{text} by {method} at {rtol:e}: {found}");
        }
    }
}

#[test]
fn summaries_are_as_accurate_as_the_solve() {
    everywhere(|on| [1e-5, 1e-9].into_iter().for_each(|rtol| check_a_sine(on, Method::Tsit5, rtol)));
}

#[test]
fn that_holds_for_every_adaptive_method() {
    on_host(|on| {
        [Method::Dopri5, Method::Vern7, Method::Rodas5p].into_iter().for_each(|m| check_a_sine(on, m, 1e-7))
    });
}

#[test]
fn a_summary_follows_what_the_steps_do_not() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("1"), 0.0..10.0).summary("top", "max(y * sin(40 * y))");
        let ensemble = on.solve(&sweep.summary("area", "integral(cos(40 * t) + 1)"));
        let top = (0..1_000_000)
            .map(|i| 9.8 + 2e-7 * f64::from(i))
            .map(|y| y * (40.0 * y).sin())
            .fold(0.0, f64::max);
        assert_near(only(&ensemble).summary("top").unwrap(), top, 1e-6);
        assert_near(only(&ensemble).summary("area").unwrap(), 10.0 + 400f64.sin() / 40.0, 1e-5);
    });
}

#[test]
fn a_summary_covers_the_time_that_its_member_ran() {
    on_host(|on| {
        let names = ["min", "max", "mean", "rms", "integral"];
        let sweep = Sweep::<f64>::new(scalar("1"), 0.0..9.0).set("y", 1.0);
        let sweep = names.iter().fold(sweep, |sweep, &name| sweep.summary(name, format!("{name}(y)")));
        let cases = [
            (
                sweep.clone().event(Event::new("end", "y - 3").stop()),
                [1.0, 3.0, 2.0, (13f64 / 3.0).sqrt(), 4.0],
            ),
            (sweep.clone().time(0.0..-1.0), [0.0, 1.0, 0.5, (1f64 / 3.0).sqrt(), -0.5]),
            (sweep.time(2.0..2.0), [1.0, 1.0, 1.0, 1.0, 0.0]),
        ];
        for (sweep, rights) in cases {
            let ensemble = on.solve(&sweep);
            names
                .iter()
                .zip(rights)
                .for_each(|(name, right)| assert_near(only(&ensemble).summary(name).unwrap(), right, 1e-12));
        }
    });
}

#[test]
fn an_integral_across_a_pole_is_empty_and_a_singularity_that_can_be_integrated_is_not() {
    on_host(|on| {
        let cases = [
            ("1 / y", f64::NAN),
            ("1 / y^2", f64::NAN),
            ("tan(y)", f64::NAN),
            ("1 / sqrt(abs(y))", 8.0),
            ("log(abs(y))", 9.0 * 9f64.ln() - 10.0),
        ];
        for (integrand, right) in cases {
            let sweep = Sweep::<f64>::new(scalar("1"), 0.0..10.0)
                .set("y", -1.0)
                .summary("s", format!("integral({integrand})"));
            let found = only(&on.solve(&sweep)).summary("s").unwrap();
            assert!(found.is_nan() && right.is_nan() || (found - right).abs() < 1e-5, "{integrand}: {found}");
        }
    });
}

#[test]
fn summaries_see_pulses_tables_and_narrow_peaks() {
    on_host(|on| {
        let model = Model::builder().table("ramp", [0.0, 10.0, 20.0], [0.0, 10.0, 0.0]).state("y", 0.0, 1.0);
        let plain = Sweep::<f64>::new(model.build().unwrap(), 0.0..100.0);
        let cases = [
            ("integral(t - floor(t) < 0.01)", 1.0),
            ("integral(sin(2 * pi * t)^2)", 50.0),
            ("integral((y * (t < 20) - ramp(t))^2)", 4000.0 / 3.0),
            ("max(exp(-1e8 * (y - 53.1)^2))", 1.0),
            ("max(y * (t < 7))", 7.0),
            ("max(t > 100)", 0.0),
            ("min(sqrt(max(5 - y, 0)))", 0.0),
        ];
        for (summary, right) in cases {
            let ensemble = on.solve(&plain.clone().summary("s", summary));
            assert_near(only(&ensemble).summary("s").unwrap(), right, 1e-9);
        }
    });
}

#[test]
fn a_masked_summary_leaves_out_the_members_that_failed() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("sqrt(k - t)"), 0.0..1.0).summary("loss", "integral(1 + 0 * y)");
        let ensemble = on.solve(&sweep.vary("k", [0.25, 2.0]));
        assert_near(ensemble.summary_to_vec("loss").unwrap()[0], 0.25, 1e-6);
        let masked = ensemble.masked_summary("loss").unwrap();
        assert_eq!(masked[0], None);
        assert_near(masked[1].unwrap(), 1.0, 1e-12);
    });
}
