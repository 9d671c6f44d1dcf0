//! Gillespie's method, against exact distributions and a plain implementation with the same draws.

use std::f64::consts::PI;

use clotilla::{Method, Rescue, Status, Sweep};
use clotilla_tests::sweeps::load;

use super::{assert_paths_are_fixed, block, column, fits, has_mean, has_moments, where_builds_are_quick};
use crate::{On, assert_near, assert_survives_serde, definition, everywhere, on_host, rows};

/// Adds so many states and reactions that never fire that the rates of `text` are kept in a tree.
fn enlarged(text: &str) -> String {
    text.replace("[states]\n", "[states]\n\"idle[i in 0..70]\" = 0\n")
        .replace("[solve]", "[reactions.\"rest[i in 0..70]\"]\nequation = \"idle[i] ->\"\nk = 1\n[solve]")
}

/// Runs `test` with the rates of `text` in a list, and in a tree.
fn both_ways(text: &str, test: impl Fn(&str)) {
    [text, &enlarged(text)].into_iter().for_each(test);
}

const DIMERS: &str = "[parameters]\nk = 0.02\n[states]\nP = 20\nD = 0\n[reactions]\n\
                      pair = { equation = \"2 P -> D\", k = \"k\" }\nsplit = { equation = \"D -> 2 P\", k = 1 }\n\
                      make = { equation = \"-> 3 P\", rate = \"8 / (1 + D)\" }\nlose = { equation = \"P ->\", k = 0.5 }\n\
                      [solve]\ntime = [0, 5]\nmethod = \"ssa\"\nreplicates = 21\n";

/// The firings of a member of [`DIMERS`] by the direct method, each as its time and the counts after it.
fn dimers(seed: u64, member: u64) -> Vec<(f64, [f64; 2])> {
    let (mut t, mut p, mut d, mut path) = (0.0, 20.0, 0.0, Vec::new());
    for firing in 0.. {
        let words = block(seed, member, firing, 12).map(f64::from);
        let (wait, choice) =
            ((words[0] + 0.5) / 2f64.powi(32), (words[2] + words[3] / 2f64.powi(32)) / 2f64.powi(32));
        let rates = [0.02 * p * (p - 1.0), d, 8.0 / (1.0 + d), 0.5 * p];
        let total: f64 = rates.iter().sum();
        t -= wait.ln() / total;
        if t >= 5.0 {
            break;
        }
        let chosen = (0..4).find(|&last| rates[..=last].iter().sum::<f64>() > choice * total).unwrap();
        (p, d) = (p + [-2.0, 2.0, 3.0, -1.0][chosen], d + [1.0, -1.0, 0.0, 0.0][chosen]);
        path.push((t, [p, d]));
    }
    path
}

#[test]
fn a_members_firings_are_those_that_the_manual_promises_for_every_release() {
    let check = |on: On<'_>, text: &str| {
        let (seed, first) = (0xFEDC_BA98_7654_3210, (3 << 32) - 2);
        let ensemble =
            on.solve_in_parts(&load(text).seed(seed).replicates(1 << 40).range(first..first + 4), 4, 3e5);
        for member in ensemble.iter() {
            let path = dimers(seed, member.number());
            assert_eq!(["P", "D"].map(|name| member.state(name).unwrap()), path[path.len() - 1].1);
            assert_eq!((member.status(), member.steps()), (Status::Ok, path.len() as u64));
        }
        assert_eq!(Vec::from_iter(ensemble.iter().map(|member| member.steps())), [71, 80, 66, 78]);
    };
    where_builds_are_quick(|on| both_ways(DIMERS, |text| check(on, text)));
}

#[test]
fn a_path_of_firings_depends_only_on_the_seed_and_the_member() {
    let saved = "[0, 0.333, 0.5, 0.501, 4, 5]";
    everywhere(|on| {
        assert_paths_are_fixed(on, DIMERS, "D", saved);
        let sweep = load(&format!("{DIMERS}[output]\nsave_at = {saved}\n"));
        assert!(rows(on.solve(&sweep).chunks()) == rows(On { id: "host", ..on }.solve(&sweep).chunks()));
    });
    on_host(|on| {
        assert_paths_are_fixed(on, &enlarged(DIMERS), "D", saved);
        let right = column(&on.solve(&load(DIMERS)), "P");
        let rescued = on.solve(&load(DIMERS).max_steps(90).rescue(Rescue::new().max_steps(10_000)));
        assert!((1..21).contains(&rescued.iter().filter(|member| member.was_rescued()).count()));
        assert_eq!(column(&rescued, "P"), right);
        assert_eq!(column(&on.solve(&Sweep::<f32>::from_toml(DIMERS).unwrap()), "P"), right);
        let ticking = format!("{DIMERS}[[events]]\nname = \"tick\"\nat = {{ start = 0, every = 0.1 }}\n");
        assert_eq!(column(&on.solve(&load(&ticking)), "P"), right);
        assert_survives_serde(on, &load(DIMERS));
        let lose = "lose = { equation = \"P ->\", k = 0.5 }\n";
        let reordered = DIMERS.replace(lose, "").replace("pair =", &format!("{lose}pair ="));
        assert_ne!(definition(&load(&reordered)), definition(&load(DIMERS)));
    });
}

#[test]
fn observers_see_every_firing() {
    let text = format!(
        "{DIMERS}[[events]]\nname = \"rise\"\nwhen = \"D - 3.5\"\ndirection = \"up\"\nrecord = [\"P\"]\n\
         [[events]]\nname = \"five\"\ntrigger = \"D == 5 && t > 1\"\n\
         [[events]]\nname = \"few\"\nwhen = \"P - 6.5\"\nstop = true\n\
         [output]\nsave_at = [1, 2]\n\
         [output.summaries]\ntop = \"max(D)\"\nwhen = \"argmax(D)\"\narea = \"integral(D)\"\n"
    );
    let check = |on: On<'_>, text: &str| {
        for member in on.solve(&load(text).replicates(if on.id == "host" { 40 } else { 2 })).iter() {
            let mut path = [vec![(0.0, [20.0, 0.0])], dimers(0, member.number())].concat();
            let stop = path.iter().position(|(_, [p, _])| *p < 6.5);
            path.truncate(stop.map_or(path.len(), |stop| stop + 1));
            let end = stop.map_or(5.0, |stop| path[stop].0);
            assert_eq!(member.status(), if stop.is_some() { Status::Stopped } else { Status::Ok });
            assert_near(member.end_time(), end, 1e-6);
            assert_eq!(member.steps(), path.len() as u64 - 1);

            let ends = path.iter().skip(1).map(|firing| firing.0).chain([end]);
            let stays = Vec::from_iter(path.iter().zip(ends).map(|(&(from, [_, d]), to)| (from, to, d)));
            let top = stays.iter().fold((0.0, 0.0), |top, &(t, _, d)| if d > top.0 { (d, t) } else { top });
            assert_eq!(member.summary("top").unwrap(), top.0);
            assert_near(member.summary("when").unwrap(), top.1, 1e-6);
            assert_near(
                member.summary("area").unwrap(),
                stays.iter().map(|(a, b, d)| (b - a) * d).sum(),
                1e-5,
            );
            for (time, saved) in [1.0, 2.0].into_iter().zip(member.trajectory("D").unwrap()) {
                assert_eq!(
                    stays.iter().find(|it| it.1 > time).map(|it| it.2),
                    Some(saved).filter(|it| !it.is_nan())
                );
            }
            let rises = path.windows(2).filter(|it| it[0].1[1] < 3.5 && it[1].1[1] > 3.5).map(|it| it[1].0);
            assert_eq!(member.firings().len(), rises.clone().count());
            member.firings().zip(rises).for_each(|(firing, time)| assert_near(firing.time(), time, 1e-6));
            let fives =
                stays.chunk_by(|a, b| a.2 == b.2).filter(|it| it[0].2 == 5.0 && it[it.len() - 1].1 > 1.0);
            assert_eq!(member.event("five").unwrap().count(), fives.count() as u64);
        }
    };
    where_builds_are_quick(|on| check(on, &text));
    on_host(|on| check(on, &enlarged(&text)));
}

/// Molecules arrive at this `rate`, and each decays at the rate 1.
fn arrivals(rate: &str, more: &str) -> String {
    format!(
        "[states]\nM = 0\n[reactions]\narrive = {{ equation = \"-> M\", rate = \"{rate}\" }}\n\
         decay = {{ equation = \"M ->\", k = 1 }}\n[solve]\ntime = [0, 2]\nmethod = \"ssa\"\nreplicates = 3000\n{more}"
    )
}

/// Each member's count of `M` at the end, which must be the same if the rates are kept in a tree.
fn final_counts(on: On<'_>, text: &str) -> Vec<f64> {
    let counts = column(&on.solve(&load(text)), "M");
    assert_eq!(column(&on.solve(&load(&enlarged(text)).range(0..24)), "M"), counts[..24]);
    counts
}

fn is_poisson(counts: &[f64], mean: f64) -> bool {
    let classes = (mean + 3.0 * mean.sqrt()) as usize;
    let mut chances =
        Vec::from_iter((0..classes).map(|n| (1..=n).fold((-mean).exp(), |p, k| p * mean / k as f64)));
    chances.push(1.0 - chances.iter().sum::<f64>());
    has_moments(counts, mean, mean) && fits(counts.iter().map(|&n| (n as usize).min(classes)), &chances)
}

#[test]
fn arrivals_have_poissons_distribution_at_rates_that_change_with_time() {
    // The mean that a rate of 1 between two times leaves at the end.
    let left = |from: f64, to: f64| (to - 2.0).exp() - (from - 2.0).exp();
    let table = "[tables]\ndrive = { x = [0, 0.5, 1.7], y = [0, 9, 2], between = \"step\" }\n";
    let switch = "[discrete]\non = 2\n[[events]]\nname = \"up\"\ntrigger = \"t >= 1.25\"\nset = { on = 7 }\n";
    on_host(|on| {
        for (text, mean) in [
            (arrivals("5", ""), 5.0 * left(0.0, 2.0)),
            (arrivals("drive(t)", table), 9.0 * left(0.5, 1.7) + 2.0 * left(1.7, 2.0)),
            (arrivals("9 * (mod(t, 1) > 0.5)", ""), 9.0 * (left(0.5, 1.0) + left(1.5, 2.0))),
            (arrivals("on", switch), 2.0 * left(0.0, 1.25) + 7.0 * left(1.25, 2.0)),
        ] {
            let counts = final_counts(on, &text);
            assert!(is_poisson(&counts, mean) && !is_poisson(&counts, mean * 1.07), "{text}");
        }
    });
}

#[test]
fn rates_that_change_all_along_are_exact_too() {
    let ramp = "[tables]\nramp = { x = [0, 1], y = [0, 6] }\n";
    let (e, (sine, cosine)) = ((-2f64).exp(), 10f64.sin_cos());
    on_host(|on| {
        for (text, mean) in [
            (
                arrivals("4 + 4 * sin(5 * t)", ""),
                4.0 * (1.0 - e) + 4.0 * (sine - 5.0 * cosine + 5.0 * e) / 26.0,
            ),
            (arrivals("ramp(t)", ramp), 6.0 * e + 6.0 * (1.0 - e.sqrt())),
            // Nearly all of this falls within one window.
            (arrivals("4000 * exp(-(1000 * (t - 1.6))^2)", ""), 4.0 * PI.sqrt() * (-0.4f64).exp()),
        ] {
            let counts = column(&on.solve(&load(&text).replicates(1_200)), "M");
            assert!(is_poisson(&counts, mean) && !is_poisson(&counts, mean * 1.12), "{text}");
        }
        let turning = on.solve(&load(&arrivals("1 - t", "")).replicates(9));
        assert!(
            turning
                .iter()
                .all(|it| it.status() == Status::NegativeRate && (it.end_time() - 1.0).abs() < 0.04)
        );
        assert_paths_are_fixed(on, &DIMERS.replace("8 /", "8 * abs(cos(t)) /"), "D", "[0.1, 3]");
    });
}

#[test]
fn doses_and_triggers_change_the_counts_and_so_the_rates() {
    on_host(|on| {
        let dosed = arrivals("0", "[[doses]]\ninto = \"M\"\namount = 10\nat = [1]\n");
        let (survives, reset) =
            ((-1f64).exp(), "[[events]]\nname = \"full\"\ntrigger = \"M >= 3\"\nset = { M = 0 }\n");
        let counts = final_counts(on, &dosed);
        assert!(has_moments(&counts, 10.0 * survives, 10.0 * survives * (1.0 - survives)));
        assert!(!has_mean(counts, 10.6 * survives));
        both_ways(&arrivals("9", reset).replace("k = 1", "k = 0"), |text| {
            for member in on.solve(&load(text).replicates(50)).iter() {
                let resets = member.event("full").unwrap().count();
                assert_eq!(
                    (resets, member.state("M").unwrap() as u64),
                    (member.steps() / 3, member.steps() % 3)
                );
            }
        });
    });
}

#[test]
fn a_concentration_changes_by_one_molecule_in_its_volume() {
    // With the volume V, a rate of k [P]² in molecules is k / V² times the pairs.
    let text = DIMERS.replace("k = 0.02", "V = 0.3").replace("P = 20", "P = \"20 / V\"");
    let text = text.replace("k = \"k\"", "k = \"0.02 * V^2\"").replace("k = 0.5", "rate = \"0.5 * P * V\"");
    on_host(|on| {
        both_ways(&format!("{text}[volumes]\nP = \"V\"\n"), |text| {
            for member in on.solve(&load(text)).iter() {
                assert_eq!(member.state("P").unwrap(), dimers(0, member.number()).last().unwrap().1[0] / 0.3);
            }
        });
    });
}

#[test]
fn a_rate_that_reads_every_species_follows_them_all() {
    // Each of the 150 cells dies at the rate 1, and one clock ticks as fast as they all do together.
    let text = "[states]\n\"c[i in 0..150]\" = 1\nticks = 0\n[reactions]\n\
                \"die[i in 0..150]\" = { equation = \"c[i] ->\", k = 1 }\n\
                tick = { equation = \"-> ticks\", rate = \"sum(c[i] for i in 0..150) / 10\" }\n\
                [solve]\ntime = [0, 0.5]\nmethod = \"ssa\"\nreplicates = 64\n";
    on_host(|on| {
        let ticks = column(&on.solve(&load(text)), "ticks");
        assert!(has_mean(ticks.iter().copied(), 15.0 * (1.0 - (-0.5f64).exp())) && !has_mean(ticks, 7.5));
    });
}

#[test]
fn single_precision_keeps_time_with_waits_below_its_last_digit() {
    let text = "[states]\nn = 0\n[reactions]\nadd = { equation = \"-> n\", k = 4000 }\n\
                [solve]\ntime = [8192, 8193]\nmethod = \"ssa\"\nreplicates = 64\n";
    on_host(|on| {
        let single = column(&on.solve(&Sweep::<f32>::from_toml(text).unwrap()), "n");
        single
            .into_iter()
            .zip(column(&on.solve(&load(text)), "n"))
            .for_each(|(a, b)| assert_near(a, b, 10.0));
    });
}

#[test]
fn a_negative_rate_or_a_bad_count_fails_that_member_alone() {
    let text = "[parameters]\nk = 1\nfloor = 0\ndrain = 0\ngift = 0\n[states]\nA = 5\nB = 0\n[reactions]\n\
                decay = { equation = \"A ->\", rate = \"(A - floor) * 10 + drain\" }\n\
                grow = { equation = \"-> 9 B\", k = \"10 * k\" }\n[solve]\ntime = [0, 9]\nmethod = \"ssa\"\n\
                [[events]]\nname = \"give\"\nat = [4]\nset = { B = \"B + gift\" }\n[members]\n\
                k = [1, -1, 1, 1, 1, 1, 1e308]\nfloor = [0, 0, 2.5, 0, 0, 0, 0]\ndrain = [0, 0, 0, 5, 0, 0, 0]\n\
                gift = [0, 0, 0, 0, 0.5, 0, 0]\nB = [0, 0, 0, 0, 0, 9007199254740900, 0]\n";
    let check = |on: On<'_>, text: &str| {
        let ensemble = on.solve(&load(text));
        let statuses = Vec::from_iter(ensemble.iter().map(|member| member.status().as_str()));
        let negative = ["ok", "negative_rate", "negative_rate", "invalid_count"];
        assert_eq!(statuses, [&negative[..], &["invalid_count", "count_overflow", "not_finite"]].concat());
        assert_eq!([2, 3].map(|member| ensemble.member(member).unwrap().state("A").unwrap()), [2.0, -1.0]);
        assert!(rows(ensemble.chunks()) == rows(on.solve_in_parts(&load(text), 7, 1.0).chunks()));
    };
    where_builds_are_quick(|on| check(on, text));
    on_host(|on| {
        check(on, &enlarged(text));
        // One word turns the same file into differential equations, in which the counts have their means.
        let ode = on.solve(&load(&arrivals("5", "")).replicates(1).method(Method::Tsit5));
        assert_near(column(&ode, "M")[0], 5.0 * (1.0 - (-2f64).exp()), 1e-5);
    });
}
