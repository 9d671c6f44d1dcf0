//! The values that members are given.

use clotilla::{Axis, Distribution, Ensemble, Model, Real, Sample, Sampling, Sweep};

use crate::{On, assert_near, everywhere, on_host};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// A sweep whose end states are its varied values, as the device computed them.
fn echo<T: Real>() -> Sweep<T> {
    let model = NAMES.iter().fold(Model::builder(), |model, &name| model.state(name, 0.0, 0.0));
    Sweep::new(model.build().unwrap(), 0.0..0.0)
}

fn columns<T: Real>(ensemble: &Ensemble<T>) -> [Vec<f64>; 3] {
    NAMES.map(|name| ensemble.state_to_vec(name).unwrap().into_iter().map(T::into).collect())
}

fn sample(count: u64, method: Sampling) -> Sample {
    let laws = [
        Distribution::uniform(2.0, 4.0),
        Distribution::normal(1.0, 3.0),
        Distribution::log_uniform(1e-3, 1e3),
    ];
    NAMES
        .into_iter()
        .zip(laws)
        .fold(Sample::new(count).method(method).seed(7), |all, (name, law)| all.vary(name, law))
}

fn grid<T: Real>([a, b]: [u64; 2]) -> Sweep<T> {
    echo()
        .vary("a", Axis::linspace(0.1, 0.7, a))
        .vary("b", Axis::geomspace(3.0, 3e-5, b))
        .vary("c", [5.0, -1.0])
}

#[test]
fn a_varied_value_has_the_same_bits_on_every_device_and_in_the_output() {
    fn check<T: Real>(on: On<'_>) {
        let far = (1 << 40) - 300..1 << 40;
        let listed = NAMES.iter().fold(echo(), |sweep, &name| sweep.list(name, [0.1, 0.2, -1e30]));
        let drawn = [Sampling::Sobol, Sampling::Random].map(|method| echo().sample(sample(1 << 40, method)));
        let large = drawn.into_iter().chain([grid([1 << 20, 1 << 19])]);
        let ranges = large.flat_map(|sweep| [sweep.clone().range(0..300), sweep.range(far.clone())]);
        for sweep in ranges.chain([grid::<T>([7, 300]), listed]) {
            for member in on.solve(&sweep).iter() {
                NAMES
                    .iter()
                    .for_each(|name| assert_eq!(member.state(name), member.varied(name), "{member:?}"));
            }
        }
    }
    everywhere(|on| {
        check::<f32>(on);
        check::<f64>(on);
    });
}

#[test]
fn a_grid_has_exact_ends_and_its_last_axis_varies_fastest() {
    on_host(|on| {
        let [a, b, c] = columns(&on.solve(&grid::<f64>([7, 601])));
        assert_eq!([a[0], b[0], a[a.len() - 1], b[b.len() - 1]], [0.1, 3.0, 0.7, 3e-5]);
        for member in 0..7 * 601 * 2 {
            assert_near(a[member], 0.1 * (1 + member / 1202) as f64, 2e-16);
            assert_near(b[member] / 10f64.powf(-5.0 * (member / 2 % 601) as f64 / 600.0), 3.0, 1e-14);
            assert_eq!(c[member], [5.0, -1.0][member % 2]);
        }
        assert!(on.solve(&grid::<f64>([0, 5])).is_empty());
    });
}

#[test]
fn samples_follow_their_distributions() {
    on_host(|on| {
        for (method, tolerance) in [(Sampling::Sobol, 3e-4), (Sampling::Random, 2e-2)] {
            let [a, b, c] = columns(&on.solve(&echo::<f64>().sample(sample(1 << 14, method))));
            let share = |holds: &dyn Fn(usize) -> bool| {
                (0..a.len()).filter(|&m| holds(m)).count() as f64 / a.len() as f64
            };
            assert_near(share(&|m| a[m] < 2.6), 0.3, tolerance);
            assert_near(share(&|m| c[m] < 0.1), 1.0 / 3.0, tolerance);
            // The normal distribution at −2, −0.3 and 1 deviations.
            for (score, right) in [(-2.0, 0.022750), (-0.3, 0.382089), (1.0, 0.841345)] {
                assert_near(share(&|m| b[m] < 1.0 + 3.0 * score), right, tolerance);
            }
            assert_near(share(&|m| a[m] < 2.5 && b[m] > 1.0 && c[m] > 1.0), 1.0 / 16.0, tolerance);
        }
    });
}

/// A seed gives the same members in every release, so this snapshot may never change.
#[test]
fn the_same_seed_gives_the_same_members_in_every_release() {
    on_host(|on| {
        let mut lines = String::new();
        for (method, member) in
            [Sampling::Sobol, Sampling::Random].into_iter().flat_map(|m| [(m, 0), (m, 5), (m, 1 << 35)])
        {
            let (sample, own) = (sample(member + 1, method), member..member + 1);
            let single = columns(&on.solve(&echo::<f32>().sample(sample.clone()).range(own.clone())));
            let double = columns(&on.solve(&echo::<f64>().sample(sample).range(own)));
            lines += &format!(
                "{method:?} {member}: {:?} {:?}\n",
                double.concat(),
                single.map(|value| value[0] as f32)
            );
        }
        insta::assert_snapshot!(lines);
    });
}

#[test]
fn an_initial_state_follows_a_varied_parameter_unless_it_is_given_itself() {
    on_host(|on| {
        let model = Model::builder().parameter("k", 1.0).state("y", "2 * k", 0.0).build().unwrap();
        let sweep = Sweep::<f64>::new(model, 0.0..1.0).vary("k", [1.0, 4.0]);
        let ends = |sweep| on.solve(&sweep).state_to_vec("y").unwrap();
        assert_eq!(ends(sweep.clone()), [2.0, 8.0]);
        assert_eq!(ends(sweep.clone().set("y", 3.0)), [3.0, 3.0]);
        assert_eq!(ends(sweep.vary("y", [5.0, 6.0])), [5.0, 6.0, 5.0, 6.0]);
    });
}
