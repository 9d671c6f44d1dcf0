//! Statistics over members, against plain passes over their rows.

use clotilla::{Axis, Event, Model, Quantity, Real, Statistics, Status, Sweep};
use futures::executor::block_on;

use crate::{On, assert_near, everywhere, on_host, scalar};

/// A sweep in which members fail, stop and tie, and whose state `far` has a mean much larger than its spread.
fn varied<T: Real>() -> Sweep<T> {
    let model = Model::builder().parameter("k", 0.0).state("y", "sqrt(k)", "1").state("far", "1e6 + k", 0.0);
    Sweep::new(model.state("tied", "floor(3 * sin(9 * k))", 0.0).build().unwrap(), 0.0..1.0)
        .vary("k", Axis::linspace(-0.5, 4.0, 5003))
        .event(Event::new("full", "y - 2.5").stop())
        .summary("area", "integral(y)")
        .save_at([0.25, 0.75])
        .statistics_at_saved()
        .histogram("y", 1.25..2.25, 8)
        .histogram("area", 0.0..2.0, 1)
}

/// Compares a quantity's statistics with two plain passes over each member's number and value.
fn check(quantity: &Quantity, values: &[(u64, f64)]) {
    let count = values.len() as f64;
    let mean = values.iter().map(|(_, value)| value).sum::<f64>() / count;
    let variance = values.iter().map(|(_, value)| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    assert_eq!(quantity.count(), values.len() as u64);
    assert_near(quantity.mean().unwrap(), mean, 1e-12 * mean.abs());
    assert_near(quantity.variance().unwrap(), variance, 1e-8 * variance);
    for (found, sign) in [(quantity.min().unwrap(), 1.0), (quantity.max().unwrap(), -1.0)] {
        let right = values.iter().min_by(|a, b| (sign * a.1).partial_cmp(&(sign * b.1)).unwrap());
        assert_eq!(Some(&(found.member(), found.value())), right, "{}", quantity.name());
    }
    assert_eq!(quantity.histogram().is_some(), ["y", "area"].contains(&quantity.name()));
    if let Some(histogram) = quantity.histogram() {
        let (range, bins) = (histogram.range(), histogram.counts().len());
        let below = |edge: f64| values.iter().filter(|(_, value)| *value < edge).count() as u64;
        let edge = |bin| range.start + (range.end - range.start) * bin as f64 / bins as f64;
        let edges: Vec<_> = (0..bins).map(edge).chain([range.end.next_up()]).map(below).collect();
        assert_eq!(histogram.counts(), edges.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>());
        assert_eq!((histogram.below(), histogram.above()), (edges[0], quantity.count() - edges[bins]));
    }
}

fn agree_with_the_members<T: Real>(on: On<'_>) {
    let (sweep, pinned) = (varied::<T>(), |task| on.scheduler.submit(task).device(on.id));
    let ensemble = on.solve(&sweep);
    let in_parts = block_on(pinned(sweep.clone().reduce()).chunking(777, 1e12)).unwrap();
    let good = || ensemble.iter().filter(|member| !member.status().is_failure());
    for statistics in [on.reduce(&sweep), in_parts, ensemble.statistics()] {
        for status in [Status::Ok, Status::Stopped, Status::NotFinite] {
            let count = ensemble.iter().filter(|member| member.status() == status).count() as u64;
            assert!(count > 0 && statistics.count(status) == count, "{status}");
        }
        assert_eq!(
            (statistics.member_count(), statistics.at_end().len(), statistics.at_saved().len()),
            (5003, 4, 2)
        );
        for quantity in statistics.at_end() {
            let name = quantity.name();
            let values = good()
                .map(|member| (member.number(), member.state(name).or(member.summary(name)).unwrap().into()));
            check(quantity, &values.collect::<Vec<_>>());
        }
        for (save, (_, states)) in statistics.at_saved().enumerate() {
            for quantity in states {
                let values = good()
                    .map(|m| (m.number(), m.trajectory(quantity.name()).unwrap().nth(save).unwrap().into()));
                check(quantity, &values.filter(|(_, value): &(_, f64)| !value.is_nan()).collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn statistics_agree_with_the_members_in_double_precision() {
    everywhere(agree_with_the_members::<f64>);
}

#[test]
fn statistics_of_single_precision_are_accumulated_in_double() {
    everywhere(agree_with_the_members::<f32>);
}

#[test]
fn a_statistic_of_nothing_is_none() {
    on_host(|on| {
        for (initial, count) in [(vec![], 0), (vec![f64::NAN], 0), (vec![f64::NAN, 3.0], 1)] {
            let statistics = on.reduce(&Sweep::<f64>::new(scalar("0"), 0.0..1.0).vary("y", initial));
            let y = statistics.get("y").unwrap();
            assert_eq!((y.count(), y.mean(), y.variance()), (count, (count == 1).then_some(3.0), None));
            assert_eq!(y.max().map(|max| max.member()), (count == 1).then_some(1));
        }
    });
}

#[test]
fn statistics_read_back_exactly_and_only_those_of_one_sweep_merge() {
    on_host(|on| {
        let statistics = on.reduce(&varied::<f64>().range(500..700));
        let mut read: Statistics =
            serde_json::from_str(&serde_json::to_string(&statistics).unwrap()).unwrap();
        assert!(read.merge(&on.reduce(&Sweep::<f64>::new(scalar("0"), 0.0..1.0))).is_err());
        assert_eq!(read, statistics);
    });
}

#[test]
fn a_reduction_saves_nothing_that_its_statistics_do_not_need() {
    crate::on_host(|on| {
        let plain = Sweep::<f64>::new(crate::scalar("k - y"), 0.0..1.0).vary("k", [1.0, 2.0]);
        let saved = plain.clone().save_at(Axis::linspace(0.0, 1.0, 100_000));
        let kernels = |sweep: &Sweep<f64>| on.scheduler.kernels(&sweep.clone().reduce()).unwrap();
        assert_eq!((kernels(&saved), on.reduce(&saved)), (kernels(&plain), on.reduce(&plain)));
    });
}
