//! Equations with noise, against exact solutions on the same Brownian path and exact moments.

use clotilla::chance::Calculus;
use clotilla::{Ensemble, Method, Precision, Rescue, Status, Sweep};
use clotilla_tests::sweeps::load;

use super::{assert_paths_are_fixed, column, has_mean, has_moments, mean, where_builds_are_quick};
use crate::doses::takes_large_models;
use crate::{On, assert_near, assert_survives_serde, definition, everywhere, on_host};

const METHODS: [Method; 2] = [Method::EulerMaruyama, Method::Sriw1];

/// An equation for `y` from 0.5 to t = 1, with the `drift` and the `noise`. `w` is its Wiener process.
fn with_its_path(drift: &str, noise: &str, replicates: u64) -> Sweep<f64> {
    load(&format!(
        "[states]\ny = 0.5\nw = 0\n[equations]\ny = \"{drift}\"\n[noise]\ny = {{ W = \"{noise}\" }}\nw = {{ W = 1 }}\n\
         [solve]\ntime = [0, 1]\nmethod = \"sriw1\"\ndt = 1\nreplicates = {replicates}\n"
    ))
}

/// The power of the step that the `error` of pairs of `y` and `w` falls with, from `steps` to four times as many.
fn order(on: On<'_>, sweep: &Sweep<f64>, steps: f64, error: impl Fn(f64, f64) -> f64) -> f64 {
    let [coarse, fine] = [steps, 4.0 * steps].map(|steps| {
        let ensemble = on.solve(&sweep.clone().dt(1.0 / steps));
        mean(column(&ensemble, "y").into_iter().zip(column(&ensemble, "w")).map(|(y, w)| error(y, w)))
    });
    (coarse / fine).abs().log(4.0)
}

#[test]
fn the_strong_orders_are_a_half_and_one_and_a_half_in_both_calculi() {
    let geometric: fn(f64) -> f64 = |w| 0.5 * (0.18 + 0.8 * w).exp();
    let bounded: fn(f64) -> f64 = |w| (0.7 * w + 0.5f64.tan()).atan();
    let timed: fn(f64) -> f64 = |w| (0.5 + 1.0 + w) / 2f64.sqrt();
    on_host(|on| {
        for (calculus, drift, noise, exact, euler) in [
            (Calculus::Ito, "0.5 * y", "0.8 * y", geometric, 0.5),
            (Calculus::Stratonovich, "0.18 * y", "0.8 * y", geometric, 0.5),
            (Calculus::Ito, "-0.49 * sin(y) * cos(y)^3", "0.7 * cos(y)^2", bounded, 0.5),
            (Calculus::Stratonovich, "0", "0.7 * cos(y)^2", bounded, 0.5),
            (Calculus::Ito, "1 / sqrt(1 + t) - y / (2 + 2 * t)", "1 / sqrt(1 + t)", timed, 1.0),
        ] {
            let sweep = with_its_path(drift, noise, 1_000).calculus(calculus);
            let strong = |sweep: &Sweep<f64>| order(on, sweep, 16.0, |y, w| (y - exact(w)).abs());
            assert_near(strong(&sweep.clone().method(Method::EulerMaruyama)), euler, 0.12);
            let found = strong(&sweep);
            assert!(found > 1.38 && (found < 1.62 || euler == 1.0), "{drift}: {found}");
        }
        // A drift that is 1% off has no such order.
        assert!(
            order(on, &with_its_path("0.505 * y", "0.8 * y", 1_000), 16.0, |y, w| (y - geometric(w)).abs())
                < 1.0
        );
    });
}

#[test]
fn the_weak_orders_are_one_and_two() {
    on_host(|on| {
        // Subtracting the exact solution on the same path takes most of the variance out of the mean.
        let error = |y: f64, w: f64| y * y - (0.5 * (-1.125 + 0.5 * w).exp()).powi(2);
        let weak =
            |drift, method| order(on, &with_its_path(drift, "0.5 * y", 20_000).method(method), 4.0, error);
        assert_near(weak("-y", Method::EulerMaruyama), 1.0, 0.15);
        assert_near(weak("-y", Method::Sriw1), 2.0, 0.2);
        assert!(weak("-0.99 * y", Method::Sriw1) < 1.0);
    });
}

#[test]
fn stratonovichs_correction_has_the_terms_between_states() {
    // One process turns a point about the origin, so that it stays on its circle. In Itô's sense it spirals out.
    let text = "[states]\nx = 1\ny = 0\nw = 0\n[noise]\nx = { W = \"-y\" }\ny = { W = \"x\" }\nw = { W = 1 }\n\
                [solve]\ntime = [0, 1]\nmethod = \"sriw1\"\ndt = 0.005\ncalculus = \"stratonovich\"\nreplicates = 20\n";
    on_host(|on| {
        for (calculus, radius) in [(Calculus::Stratonovich, 1.0), (Calculus::Ito, 0.5f64.exp())] {
            for member in on.solve(&load(text).calculus(calculus)).iter() {
                let [x, y, w] = ["x", "y", "w"].map(|name| member.state(name).unwrap());
                assert_near((x - radius * w.cos()).hypot(y - radius * w.sin()), 0.0, 3e-3);
            }
        }
        assert_survives_serde(on, &load(text));
        assert_ne!(definition(&load(text)), definition(&load(text).calculus(Calculus::Ito)));
    });
}

/// A ring of `n` cells, each with a common noise, one of its own, and one that it shares with each neighbour.
fn ring(n: usize, replicates: u64) -> String {
    format!(
        "[constants]\nn = {n}\n[states]\n\"v[i in 0..n]\" = \"i / n\"\n\
         [equations]\n\"v[i in 0..n]\" = \"v[mod(i + 1, n)] - v[i]\"\n[noise]\n\
         \"v[i in 0..n]\" = {{ common = 0.5, \"own[i]\" = 0.3, \"edge[i]\" = 1, \"edge[mod(i + 1, n)]\" = -1 }}\n\
         [solve]\ntime = [0, 1]\nmethod = \"euler_maruyama\"\ndt = 0.125\nreplicates = {replicates}\n\
         [output.values]\ntotal = \"sum(v[i] for i in 0..n)\"\n"
    )
}

#[test]
fn states_share_the_processes_that_they_name() {
    on_host(|on| {
        // The edges and the equations only move what there is.
        let total = column(&on.solve(&load(&ring(3, 20_000))), "total");
        let variance = 9.0 * 0.25 + 3.0 * 0.09;
        assert!(has_moments(&total, 1.0, variance) && !has_moments(&total, 1.0, variance * 1.08));
        assert_survives_serde(on, &load(&ring(3, 4)));
    });
}

#[test]
fn a_large_model_has_the_same_paths_in_every_form() {
    let diagonal = "[states]\n\"v[i in 0..45]\" = 1\n[equations]\n\"v[i in 0..45]\" = \"v[mod(i + 1, 45)] - v[i]\"\n\
                    [noise]\n\"v[i in 1..45]\" = \"0.3 * v[i]\"\n\
                    [solve]\ntime = [0, 1]\nmethod = \"sriw1\"\ndt = 0.3\nreplicates = 3\n";
    where_builds_are_quick(|on| {
        for sweep in [load(&ring(45, 3)), load(diagonal)] {
            let states = |ensemble: Ensemble<f64>| Vec::from_iter(ensemble.iter().flat_map(|it| it.states()));
            let right = states(On { id: "host", ..on }.solve(&sweep));
            let found = states(on.solve_in_parts(&sweep, 3, 1.0));
            found.into_iter().zip(right).for_each(|(found, right)| assert_near(found, right, 1e-12));
        }
    });
}

const WELL: &str = "[states]\nx = -1\n[equations]\nx = \"x - x^3\"\n[noise]\nx = \"0.9 + 0.1 * sin(x + t)\"\n\
                    [[doses]]\ninto = \"x\"\namount = 0.1\nat = [0.255, 0.2575, 1]\n\
                    [solve]\ntime = [0.1, 2.005]\nmethod = \"euler_maruyama\"\ndt = 0.01\nreplicates = 21\n";

#[test]
fn a_path_depends_only_on_the_seed_and_the_member() {
    let saved = "[0.1, 0.333, 0.5, 0.501, 1.7, 2.005]";
    everywhere(|on| _ = takes_large_models(on).then(|| assert_paths_are_fixed(on, WELL, "x", saved)));
    on_host(|on| {
        assert_paths_are_fixed(on, WELL, "x", saved);
        assert_paths_are_fixed(on, &WELL.replace("euler_maruyama", "sriw1"), "x", saved);
        // In `f32` this noise is not finite, so every member is solved again, with the same draws.
        let huge = WELL.replace("0.9 + ", "(1e30 * (x + 9)) * 1e30 / (x + 9) * 1e-30 * 0.9e-30 + ");
        let sweep = Sweep::<f32>::from_toml(&huge).unwrap().rescue(Rescue::new().precision(Precision::F64));
        let (rescued, right) = (on.solve(&sweep), column(&on.solve(&load(WELL)), "x"));
        assert!(rescued.iter().all(|member| member.was_rescued()));
        column(&rescued, "x")
            .into_iter()
            .zip(right)
            .for_each(|(found, right)| assert_near(found, right, 1e-6));
    });
}

#[test]
fn stops_inside_steps_keep_the_variance_and_itos_mean() {
    let text = "[states]\ny = 1\nw = 0\nz = 0\n[equations]\nz = 0\n[noise]\ny = \"0.5 * y\"\nw = 1\n\
                [[doses]]\ninto = \"z\"\namount = 1\nat = { start = 0.03, every = 0.07 }\nduration = 0.02\n\
                [solve]\ntime = [0, 1]\nmethod = \"sriw1\"\ndt = 0.3\nreplicates = 6000\n";
    on_host(|on| {
        for method in METHODS {
            let ensemble = on.solve(&load(text).method(method));
            let [y, w, z] = ["y", "w", "z"].map(|name| column(&ensemble, name));
            assert!(has_moments(&w, 0.0, 1.0) && has_mean(y.iter().copied(), 1.0));
            // Noise that was straight across the stops would tend to Stratonovich's mean, which is 1.13.
            assert!(!has_mean(y, 1.05));
            assert_near(z[0], 14.0, 1e-12);
        }
    });
}

#[test]
fn events_and_summaries_follow_the_straight_lines_between_steps() {
    let text = "[states]\nw = 0\nx = 0\n[noise]\nw = { W = 1 }\nx = { W = 1 }\n\
                [solve]\ntime = [0, 1]\nmethod = \"euler_maruyama\"\ndt = 0.03125\n\
                [[events]]\nname = \"reset\"\nwhen = \"x - 0.25\"\ndirection = \"up\"\nset = { x = 0 }\nrecord = [\"w\"]\n\
                [[events]]\nname = \"low\"\ntrigger = \"w < -0.5\"\n\
                [output]\nsave_at = { linspace = [0, 1], count = 33 }\n\
                [output.summaries]\ntop = \"max(w)\"\narea = \"integral(w)\"\n";
    let check = |on: On<'_>, method| {
        for member in
            on.solve(&load(text).method(method).replicates(if on.id == "host" { 150 } else { 4 })).iter()
        {
            assert_eq!(member.status(), Status::Ok);
            let path = Vec::from_iter(member.trajectory("w").unwrap());
            let (top, lines) = (path.iter().copied().fold(0.0, f64::max), || path.windows(2));
            assert_near(member.summary("top").unwrap(), top, 1e-12);
            assert_near(member.summary("area").unwrap(), mean(lines().map(|w| (w[0] + w[1]) / 2.0)), 1e-12);
            let [resets, lows] = ["reset", "low"].map(|name| member.event(name).unwrap().count());
            assert_eq!(lows, lines().filter(|w| w[0] >= -0.5 && w[1] < -0.5).count() as u64);
            assert_eq!((resets, member.firings().len()), ((top / 0.25) as u64, resets as usize));
            assert_near(member.state("x").unwrap(), path[32] - 0.25 * resets as f64, 1e-12);
            // The events took none of the draws away.
            let plain = (0..32).map(|step| super::draws::normal(0, member.number(), step, 8)).sum::<f64>();
            assert_near(path[32], plain / 32f64.sqrt(), 1e-5);
        }
    };
    where_builds_are_quick(|on| check(on, Method::EulerMaruyama));
    on_host(|on| check(on, Method::Sriw1));
}

#[test]
fn a_member_that_blows_up_fails_alone_at_the_same_step_however_it_is_run() {
    let text = "[states]\nx = 0\n[equations]\nx = \"x^3\"\n[noise]\nx = 0.5\n\
                [solve]\ntime = [0, 2]\nmethod = \"euler_maruyama\"\ndt = 0.02\nreplicates = 40\n";
    on_host(|on| {
        let (whole, stepwise) = (on.solve(&load(text)), on.solve_in_parts(&load(text), 40, 1.0));
        assert!(crate::rows(whole.chunks()) == crate::rows(stepwise.chunks()));
        let count = |status| whole.iter().filter(|member| member.status() == status).count();
        assert!(
            count(Status::Ok) > 5
                && count(Status::NotFinite) > 5
                && count(Status::Ok) + count(Status::NotFinite) == 40
        );
        assert!(whole.iter().all(|member| member.state("x").unwrap().is_finite()));
    });
}
