//! The normal draws themselves.

use std::f64::consts::FRAC_PI_2;

use clotilla::{Axis, Method, Model, Real, Sweep};

use super::{block, column, fits, has_mean, has_moments};
use crate::{On, assert_near, everywhere, on_host};

/// The draw of a process's `step`, as the manual defines it.
pub(super) fn normal(seed: u64, member: u64, step: u32, stream: u32) -> f64 {
    let words = block(seed, member, step / 4, stream);
    let [first, second] = [0, 1].map(|word| words[(step & 2) as usize + word]);
    let radius = (-2.0 * ((f64::from(first) + 0.5) / 2f64.powi(32)).ln()).sqrt();
    let angle = (f64::from(second % (1 << 23)) / 2f64.powi(22) - 1.0) * FRAC_PI_2;
    radius
        * if second >> 31 == 1 { -1.0 } else { 1.0 }
        * if step.is_multiple_of(2) { angle.cos() } else { angle.sin() }
}

/// Wiener processes with steps of 1: the own one of the second state, and two named ones.
fn walks<T: Real>(steps: f64) -> Sweep<T> {
    let model = Model::builder().initial("b", 0.0).initial("own", 0.0).initial("a", 0.0);
    let model = model.named_noise("b", "b", 1).noise("own", 1).named_noise("a", "a", 1).build().unwrap();
    Sweep::new(model, 0.0..steps).method(Method::EulerMaruyama).dt(1.0)
}

#[test]
fn a_members_draws_are_those_that_the_manual_promises_for_every_release() {
    // The first of the known answers that come with the generator.
    assert_eq!(block(0, 0, 0, 0), [0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8]);
    fn check<T: Real>(on: On<'_>, method: Method, first: u64) {
        let seed = 0x0123_4567_89AB_CDEF;
        let sweep = walks::<T>(19.0).method(method).seed(seed).replicates(1 << 40).range(first..first + 4);
        let ensemble = on.solve(&sweep.save_at(Axis::values([1.0, 2.0, 19.0])));
        for (member, (name, stream)) in
            ensemble.iter().flat_map(|it| [("own", 4 + 256), ("a", 8), ("b", 8 + 256)].map(|name| (it, name)))
        {
            for (steps, found) in [1, 2, 19].into_iter().zip(member.trajectory(name).unwrap()) {
                assert_near(
                    found,
                    (0..steps).map(|step| normal(seed, member.number(), step, stream)).sum(),
                    2e-5,
                );
            }
        }
        if first == 0 {
            let found =
                ensemble.iter().map(|member| member.trajectory("own").unwrap().next().unwrap().into());
            assert_eq!(
                Vec::<f64>::from_iter(found),
                [0.32481882f32, 0.8591004, 1.4198074, 1.800931].map(f64::from)
            );
        }
    }
    everywhere(|on| {
        [0, (5 << 32) - 2].into_iter().for_each(|first| check::<f64>(on, Method::EulerMaruyama, first))
    });
    on_host(|on| {
        check::<f32>(on, Method::EulerMaruyama, 0);
        check::<f64>(on, Method::Sriw1, 7);
    });
}

/// Whether `draws` are standard normal, in their moments and in their classes out to the tails.
fn are_normal(draws: &[f64]) -> bool {
    // The probability that a draw is further from zero than 0, 0.5, 1, and so on up to 4.
    const BEYOND: [f64; 10] = [
        1.0,
        0.617075077,
        0.317310508,
        0.133614403,
        0.045500264,
        0.012419331,
        0.002699796,
        4.652582e-4,
        6.334248e-5,
        0.0,
    ];
    let of_one_side = BEYOND.windows(2).map(|ends| (ends[0] - ends[1]) / 2.0);
    let class = |&draw: &f64| ((2.0 * draw.abs()) as usize).min(8) + if draw < 0.0 { 9 } else { 0 };
    has_moments(draws, 0.0, 1.0) && fits(draws.iter().map(class), &Vec::from_iter(of_one_side).repeat(2))
}

/// Whether two lists of normal draws are uncorrelated, in their values and in their sizes.
fn are_uncorrelated(first: &[f64], second: &[f64]) -> bool {
    let pairs = || first.iter().zip(second);
    has_mean(pairs().map(|(x, y)| x * y), 0.0)
        && has_mean(pairs().map(|(x, y)| (x * x - 1.0) * (y * y - 1.0)), 0.0)
}

#[test]
fn draws_are_normal_in_their_tails_and_independent_of_their_neighbours() {
    on_host(|on| {
        let (members, steps) = (4_000, 64);
        let sweep = walks::<f64>(steps as f64).replicates(members).save_at(Axis::linspace(
            0.0,
            steps as f64,
            steps + 1,
        ));
        let [first, second] = [0, 1].map(|seed| on.solve(&sweep.clone().seed(seed)));
        let draws = |ensemble: &clotilla::Ensemble<f64>, name| {
            let paths = ensemble.iter().map(|member| Vec::from_iter(member.trajectory(name).unwrap()));
            Vec::from_iter(
                paths.flat_map(|path| (1..path.len()).map(move |step| path[step] - path[step - 1])),
            )
        };
        let [own, a, b] = ["own", "a", "b"].map(|name| draws(&first, name));
        let all = [&own[..], &a, &b].concat();
        assert!(are_normal(&all));
        let changed = |change: &dyn Fn(f64) -> f64| Vec::from_iter(all.iter().copied().map(change));
        assert!(!are_normal(&changed(&|x| x * 1.005)));
        assert!(!are_normal(&changed(&|x| x + 0.007)));
        assert!(!are_normal(&changed(&|x| x.clamp(-3.99, 3.99))));

        // The next steps, the next member, the next seed, the next seed's previous member, and other processes.
        let (reseeded, member) = (draws(&second, "own"), steps as usize);
        for other in [&own[1..], &own[2..], &own[4..], &own[member..], &reseeded, &reseeded[member..], &a, &b]
        {
            assert!(are_uncorrelated(&own, other));
            assert!(!are_uncorrelated(
                &own,
                &Vec::from_iter(own.iter().zip(other).map(|(x, y)| y + 0.015 * x))
            ));
        }
        assert!(are_uncorrelated(&a, &b) && are_uncorrelated(&own[member..], &reseeded));
        assert!(has_moments(&column(&first, "own"), 0.0, steps as f64));
    });
}
