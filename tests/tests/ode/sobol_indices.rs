//! Sobol indices by Saltelli's scheme.

use std::f64::consts::PI;

use clotilla::statistics::SobolIndex;
use clotilla::{
    Distribution, InputErrorKind, Method, Model, Rescue, Sample, Sampling, Statistics, Status, Sweep,
};
use clotilla_tests::Drivers;
use futures::executor::block_on;

use crate::{On, assert_near, assert_refused, assert_survives_serde, everywhere, on_each, on_host};

/// The function of Ishigami and Homma, far from zero.
fn ishigami(draws: u64, seed: u64) -> Sweep<f64> {
    let model = ["a", "b", "c"].into_iter().fold(Model::builder(), |model, name| model.parameter(name, 0.0));
    let model = model.state("y", 1e6, "sin(a) + 7 * sin(b)^2 + 0.1 * c^4 * sin(a)").build().unwrap();
    let sample = Sample::new(draws).method(Sampling::Saltelli).seed(seed);
    let sample =
        ["a", "b", "c"].into_iter().fold(sample, |it, name| it.vary(name, Distribution::uniform(-PI, PI)));
    Sweep::new(model, 0.0..1.0).dt(1.0).sample(sample).output_value("fixed", "2")
}

/// Its first-order and total indices.
fn exact() -> [[f64; 2]; 3] {
    let (of_a, of_b, of_both) =
        ((1.0 + 0.02 * PI.powi(4)).powi(2) / 2.0, 49.0 / 8.0, 0.08 * PI.powi(8) / 225.0);
    [[of_a, of_a + of_both], [of_b; 2], [0.0, of_both]]
        .map(|pair| pair.map(|it| it / (of_a + of_b + of_both)))
}

#[track_caller]
fn assert_same(found: &[SobolIndex], right: &[SobolIndex]) {
    assert_eq!(found.len(), right.len());
    let numbers =
        |it: &SobolIndex| [it.first_interval(), it.total_interval()].map(|it| it.unwrap_or([9.0; 2]));
    for (found, right) in found.iter().zip(right) {
        assert_eq!(
            (found.quantity(), found.name(), found.count()),
            (right.quantity(), right.name(), right.count())
        );
        let pairs = numbers(found).into_iter().flatten().zip(numbers(right).into_iter().flatten());
        pairs.for_each(|(found, right)| assert_near(found, right, 1e-7));
    }
}

fn reduce_in_parts(on: On<'_>, sweep: &Sweep<f64>, members: u64) -> Statistics {
    block_on(on.scheduler.submit(sweep.clone().reduce()).device(on.id).chunking(members, 1e9)).unwrap()
}

#[test]
fn the_indices_of_ishigamis_function_are_right_however_members_are_divided() {
    everywhere(|on| {
        let sweep = ishigami(4096, 0);
        let indices = on.reduce(&sweep).indices();
        for (index, [first, total]) in indices.iter().zip(exact()) {
            assert_near(index.first().unwrap(), first, 0.01);
            assert_near(index.total().unwrap(), total, 0.01);
        }
        assert_eq!((indices[3].quantity(), indices[3].first(), indices[3].count()), ("fixed", None, 4096));
        assert_same(&on.solve(&sweep).statistics().indices(), &indices);
        assert_same(&reduce_in_parts(on, &sweep, 1001).indices(), &indices);

        let mut merged = Statistics::default();
        for members in [7001..7003, 7003..20_480, 0..7000, 7000..7001] {
            let stored = serde_json::to_string(&on.reduce(&sweep.clone().range(members))).unwrap();
            merged.merge(&serde_json::from_str(&stored).unwrap()).unwrap();
        }
        assert_same(&merged.indices(), &indices);
    });
}

#[test]
fn the_sums_of_draws_are_clean_on_oclgrind() {
    on_each(Drivers::Oclgrind(256), |on| {
        let sweep = ishigami(9, 0);
        assert_same(&reduce_in_parts(on, &sweep, 23).indices(), &on.solve(&sweep).statistics().indices());
    });
}

#[test]
fn the_estimates_and_intervals_are_those_of_a_direct_sum_and_cover_the_truth() {
    on_host(|on| {
        let ensemble = on.solve(&ishigami(200, 3));
        let y = ensemble.state_to_vec("y").unwrap();
        let mean = |of: &dyn Fn(&[f64]) -> f64| y.chunks(5).map(of).sum::<f64>() / 200.0;
        let centre = mean(&|draw| (draw[0] + draw[1]) / 2.0);
        let square = |draw: &[f64]| ((draw[0] - centre).powi(2) + (draw[1] - centre).powi(2)) / 2.0;
        let term = |draw: &[f64]| (draw[1] - centre) * (draw[2] - draw[0]);
        let (variance, first) = (mean(&square), mean(&term) / mean(&square));
        let error = (mean(&|draw| (term(draw) - first * square(draw)).powi(2)) / 199.0).sqrt() / variance;
        let [low, high] = ensemble.statistics().indices()[0].first_interval().unwrap();
        assert_near(low, first - 1.96 * error, 1e-5);
        assert_near(high, first + 1.96 * error, 1e-5);

        let mut covered = 0;
        for indices in (0..40).map(|seed| on.reduce(&ishigami(200, seed)).indices()) {
            for (index, truths) in indices.iter().zip(exact()) {
                let intervals = [index.first_interval(), index.total_interval()].map(Option::unwrap);
                covered += intervals
                    .iter()
                    .zip(truths)
                    .filter(|([low, high], it)| (low..high).contains(&it))
                    .count();
            }
        }
        assert!(covered >= 240 * 95 / 100, "{covered}");
        assert_survives_serde(on, &ishigami(3, 1));
    });
}

#[test]
fn each_point_has_its_indices_and_a_failed_draw_counts_once_it_is_rescued() {
    let model =
        Model::builder().parameter("k", 1.0).parameter("a", 0.0).parameter("b", 0.0).parameter("w", 1.0);
    let model = model.state("y", 0.0, "k * (a + w * b - y)").build().unwrap();
    let sample =
        (Sample::new(128).method(Sampling::Saltelli).vary("k", Distribution::log_uniform(30.0, 1000.0)))
            .vary("a", Distribution::normal(0.0, 1.0))
            .vary("b", Distribution::normal(0.0, 1.0));
    let sweep = Sweep::<f64>::new(model, 0.0..1.0).vary("w", [0.0, 1.0]).sample(sample).statistics_by_point();
    let sweep = sweep.max_steps(200);
    let indices = |all: &Statistics| Vec::from_iter(all.points().flat_map(|point| point.indices()));
    everywhere(|on| {
        let failing = on.reduce(&sweep);
        assert!(failing.count(Status::MaxSteps) > 0 && (30..128).contains(&indices(&failing)[0].count()));
        assert_same(&indices(&failing), &indices(&on.solve(&sweep).statistics()));

        let sweep = sweep.clone().rescue(Rescue::new().method(Method::Rodas5p));
        let rescued = indices(&reduce_in_parts(on, &sweep, 333));
        assert_same(&rescued, &indices(&on.solve(&sweep).statistics()));
        for (index, total) in rescued.iter().zip([0.0, 1.0, 0.0, 0.0, 0.5, 0.5]) {
            assert_eq!(index.count(), 128);
            assert_near(index.total().unwrap(), total, 0.1);
        }
    });
}

#[test]
fn a_sample_whose_indices_would_mislead_is_refused() {
    let text = "[parameters]\na = 0\nb = 0\nc = 0\n[states]\ny = 0\n[equations]\ny = \"a + b\"\n[solve]\n\
                time = [0, 1]\n[sample]\nmethod = \"saltelli\"\ncount = 8\n\
                vary = { a = { normal = [0, 1] }, b = { normal = [0, 1] } }\n";
    let invalid = InputErrorKind::Invalid;
    assert_refused(
        text,
        &[
            ("count = 8", "count = 8\ncorrelations = [[\"a\", \"b\", 0.5]]", invalid, 14, "independent"),
            ("[sample]", "replicates = 2\n[sample]", invalid, 13, "replicates"),
            ("[sample]", "[sweep]\nc = [1, 2]\n[sample]", invalid, 14, "by = \"point\""),
        ],
    );
}
