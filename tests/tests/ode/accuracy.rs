//! Errors and step counts on the workloads.

use clotilla::{AnySweep, Method, Status, Sweep};
use clotilla_tests::workloads::Workload;

use crate::{everywhere, on_host, only, path};

fn within_its_error(name: &str) {
    let workload = Workload::named(name).unwrap();
    everywhere(|on| {
        let error = workload.error(&on.solve(&workload.sweep::<f64>(Some(33))));
        assert!(error <= workload.bound, "{error:e}");
    });
}

macro_rules! tests {
    ($module:ident: $check:ident of $($name:ident),*) => {
        mod $module {
            $(#[test]
            fn $name() {
                super::$check(stringify!($name));
            })*
        }
    };
}

tests!(a_workload_is_within_its_error: within_its_error of lorenz, vanderpol, robertson, pollution, pleiades, pendulum, hires);
tests!(a_published_problem_has_five_digits: has_five_digits of pleiades, pollu, rober, vdpol, akzo, transamp);

fn has_five_digits(name: &str) {
    everywhere(|on| {
        let sweep = Sweep::<f64>::from_path(path(&format!("tests/published/{name}.toml"))).unwrap();
        let text = std::fs::read_to_string(path(&format!("tests/published/{name}.expected.json"))).unwrap();
        let (expected, ensemble): (serde_json::Value, _) = (text.parse().unwrap(), on.solve(&sweep));
        assert_eq!(only(&ensemble).status(), Status::Ok);
        for (state, found) in sweep.model().states().iter().zip(only(&ensemble).states()) {
            let right = expected["final"][state].as_f64().unwrap();
            assert!((found / right - 1.0).abs() < 5e-6, "{state} is {found:e}, not {right:e}");
        }
    });
}

#[test]
fn single_precision_is_as_accurate_as_it_can_be() {
    everywhere(|on| {
        for (name, bound) in [("lorenz", 3e-5), ("robertson", 1e-4)] {
            let workload = Workload::named(name).unwrap();
            let error = workload.error(&on.solve(&workload.sweep::<f32>(Some(33))));
            assert!(error <= bound, "{name}: {error:e}");
        }
    });
}

#[test]
fn the_error_of_each_adaptive_method_follows_its_tolerance() {
    on_host(|on| {
        let workload = Workload::named("pendulum").unwrap();
        for &method in Method::ALL.iter().filter(|&&method| method != Method::Rk4) {
            for rtol in [1e-4, 1e-7, 1e-10] {
                let sweep = workload.sweep::<f64>(Some(17)).method(method).rtol(rtol).atol(rtol / 1e3);
                let error = workload.error(&on.solve(&sweep));
                assert!((rtol / 300.0..rtol * 30.0).contains(&error), "{method} at {rtol:e}: {error:e}");
            }
        }
    });
}

/// A snapshot of step counts shows a loss of efficiency without a clock.
#[test]
fn step_counts_are_as_reviewed() {
    on_host(|on| {
        let line = |workload: &Workload| {
            let ensemble = on.solve(&workload.sweep::<f64>(Some(17)));
            let (error, steps) = (workload.error(&ensemble), ensemble.iter().map(|m| m.steps()).sum::<u64>());
            assert!(error <= workload.bound, "{}: {error:e}", workload.name);
            format!("{}: {}\n", workload.name, steps / 17)
        };
        insta::assert_snapshot!(Workload::ALL.iter().map(line).collect::<String>());
    });
}

#[test]
fn a_workload_written_with_reactions_or_functions_has_its_original_s_answers() {
    on_host(|on| {
        for name in ["robertson-reactions", "pollution-reactions", "neuron-functions"] {
            let workload = Workload::named(name).unwrap();
            let error = workload.error(&on.solve(&workload.sweep::<f64>(Some(17))));
            assert!(error <= workload.bound, "{name}: {error:e}");
        }
    });
}

#[test]
fn every_example_runs() {
    on_host(|on| {
        let files = std::fs::read_dir(path("examples")).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "toml")) {
            let AnySweep::F64(sweep) = AnySweep::from_path(&file).unwrap() else { panic!("{file:?}") };
            let members = sweep.schema().unwrap().member_count();
            let statistics = on.reduce(&sweep.range(members.saturating_sub(4)..members));
            let solved = statistics.count(Status::Ok) + statistics.count(Status::Stopped);
            assert_eq!(solved, members.min(4), "{file:?}");
        }
    });
}

#[test]
fn the_manuals_example_runs() {
    on_host(|on| {
        let manual = std::fs::read_to_string(path("docs/sweeps.md")).unwrap();
        let text = manual.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
        assert_eq!(on.reduce(&Sweep::<f64>::from_toml(text).unwrap().range(3998..4000)).count(Status::Ok), 2);
    });
}
