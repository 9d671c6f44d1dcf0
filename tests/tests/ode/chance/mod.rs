//! The stochastic methods. Every statistical check is seeded, and is also shown to fail on something slightly wrong.

mod draws;
mod noise;
mod reactions;
mod refusals;

use clotilla::{Ensemble, Real, Sweep};
use clotilla_tests::Drivers;
use clotilla_tests::sweeps::load;

use crate::doses::takes_large_models;
use crate::{On, everywhere, on_each, rows};

/// A statistic may be this many of its standard errors from its expected value.
const MAX_SCORE: f64 = 4.0;

/// Philox4x32-10, written from Salmon, Moraes, Dror and Shaw's paper, with the counter that the manual gives.
fn block(seed: u64, member: u64, position: u32, stream: u32) -> [u32; 4] {
    let halves = |number: u64| [number as u32, (number >> 32) as u32];
    let (mut key, [low, high]) = (halves(seed), halves(member));
    (0..10).fold([position, low, high, stream], |words, _| {
        let [first, second] =
            [(0, 0xD251_1F53), (2, 0xCD9E_8D57)].map(|(at, by)| halves(u64::from(words[at]) * by));
        let next = [second[1] ^ words[1] ^ key[0], second[0], first[1] ^ words[3] ^ key[1], first[0]];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        next
    })
}

/// Runs `test` on the host, on Oclgrind, and on the real devices that build a long kernel quickly.
fn where_builds_are_quick(test: impl Fn(On<'_>)) {
    everywhere(|on| _ = takes_large_models(on).then(|| test(on)));
    on_each(Drivers::Oclgrind(256), &test);
}

/// Each member's value of a state or a summary at its end.
fn column<T: Real>(ensemble: &Ensemble<T>, name: &str) -> Vec<f64> {
    let value = |member: clotilla::Member<'_, T>| {
        assert!(!member.status().is_failure(), "member {} is {}", member.number(), member.status());
        member.state(name).or(member.summary(name)).unwrap().into()
    };
    ensemble.iter().map(value).collect()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Whether the mean of independent `values` is `expected`, as far as their spread can tell.
fn has_mean(values: impl IntoIterator<Item = f64>, expected: f64) -> bool {
    let errors = Vec::from_iter(values.into_iter().map(|value| value - expected));
    let (bias, square) = (mean(errors.iter().copied()), mean(errors.iter().map(|error| error * error)));
    bias.abs() <= MAX_SCORE * ((square - bias * bias) / errors.len() as f64).sqrt()
}

fn has_moments(values: &[f64], mean: f64, variance: f64) -> bool {
    has_mean(values.iter().copied(), mean) && has_mean(values.iter().map(|x| (x - mean).powi(2)), variance)
}

/// Pearson's test of how many values were found in each class, against each class's probability.
fn fits(classes: impl IntoIterator<Item = usize>, probabilities: &[f64]) -> bool {
    let mut counts = vec![0.0; probabilities.len()];
    classes.into_iter().for_each(|class| counts[class] += 1.0);
    let (total, freedom) = (counts.iter().sum::<f64>(), (counts.len() - 1) as f64);
    let square: f64 =
        counts.iter().zip(probabilities).map(|(n, p)| (n - total * p).powi(2) / (total * p)).sum();
    // Wilson and Hilferty's cube root is nearly normal.
    ((square / freedom).cbrt() - 1.0 + 2.0 / (9.0 * freedom)) / (2.0 / (9.0 * freedom)).sqrt() <= MAX_SCORE
}

/// Checks that nothing about how the sweep of `text` is run, saved or retried changes a bit of its paths.
/// `saved` are times within its span, and `name` is a state.
fn assert_paths_are_fixed(on: On<'_>, text: &str, name: &str, saved: &str) {
    let sweep = load(&format!("{text}[output]\nsave_at = {saved}\n"));
    let whole = on.solve(&sweep);
    let (right, ends) = (rows(whole.chunks()), column(&whole, name));
    for (members, work) in [(7, 1e12), (1000, 3e4), (1000, 1.0)] {
        assert!(
            rows(on.solve_in_parts(&sweep, members, work).chunks()) == right,
            "{members} members, {work}"
        );
    }
    assert_eq!(column(&on.solve(&sweep.clone().range(5..9)), name), ends[5..9]);
    assert_ne!(column(&on.solve(&sweep.clone().seed(2)), name), ends);
    // Only the host needs no new build for each of these.
    if on.id == "host" {
        assert_eq!(column(&on.solve(&load(text)), name), ends);
        let watched = format!("{text}[output.summaries]\ntop = \"max({name})\"\n");
        let counted = format!("{text}[[events]]\nname = \"up\"\nwhen = \"{name} - 0.5\"\n");
        for text in [watched, counted] {
            assert_eq!(column(&on.solve(&Sweep::<f64>::from_toml(&text).unwrap()), name), ends, "{text}");
        }
    }
}
