//! Any count of members, in any chunks, from any number of threads.

use clotilla::{Axis, Event, Model, Real, Sweep};
use clotilla_tests::{Drivers, runner, start};
use futures::TryStreamExt;
use futures::executor::block_on;
use proptest::prelude::*;

use crate::{On, assert_near, everywhere, on_each, rows};

const MOST: u64 = 1031;

/// A sweep whose members take from a few steps to some dozens.
fn decay<T: Real>() -> Sweep<T> {
    let model = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build().unwrap();
    Sweep::new(model, 0.0..1.0).vary("k", Axis::geomspace(0.01, 8.0, MOST))
}

fn counts() -> impl Strategy<Value = u64> {
    let edges = [8u64, 16, 64, 128, 512].into_iter().flat_map(|size| [size - 1, size, size + 1]);
    prop::sample::select([0, 1, 2, 5, 10, 13, 101, MOST].into_iter().chain(edges).collect::<Vec<_>>())
}

fn is_the_same_however_it_is_chunked<T: Real>(on: On<'_>) {
    let whole = on.solve(&decay::<T>());
    whole
        .iter()
        .for_each(|m| assert_near(m.state("y").unwrap(), (-m.varied("k").unwrap().into()).exp(), 2e-6));
    let whole = rows(whole.chunks());
    let parts = (counts(), 0..MOST, counts(), prop::sample::select(vec![1.0, 1e5, 1e12]));
    let check = |threads: Vec<(u64, u64, u64, f64)>| {
        std::thread::scope(|scope| {
            for &(count, first, chunk, work) in &threads {
                let (first, whole) = (first.min(MOST - count), &whole);
                scope.spawn(move || {
                    let part = on.solve_in_parts(
                        &decay::<T>().range(first..first + count),
                        chunk.max(count / 8),
                        work,
                    );
                    assert_eq!(rows(part.chunks()), whole[first as usize..][..count as usize]);
                });
            }
        });
        Ok(())
    };
    runner(6).run(&prop::collection::vec(parts, 1..=32), check).unwrap();
}

#[test]
fn on_one_device_a_member_has_the_same_bits_however_it_was_chunked() {
    everywhere(|on| {
        is_the_same_however_it_is_chunked::<f64>(on);
        is_the_same_however_it_is_chunked::<f32>(on);
    });
}

#[test]
fn that_holds_on_each_of_two_devices() {
    on_each(Drivers::TwoPocl, is_the_same_however_it_is_chunked::<f64>);
}

#[test]
fn shared_among_three_devices_every_member_is_solved_exactly_once() {
    Drivers::TwoPocl.run(|| {
        let scheduler = start(&[]);
        block_on(scheduler.prepare(&decay::<f64>())).unwrap();
        let solve = |count: u64, chunk: u64| {
            let sweep = decay::<f64>().vary("k", Axis::linspace(0.0, 8.0, count));
            let (ensemble, report) =
                block_on(scheduler.submit(sweep.clone()).chunking(chunk, 1e9).with_report()).unwrap();
            assert_eq!(report.shares().iter().map(|share| share.units()).sum::<u64>(), count);
            let streamed: Vec<_> =
                block_on(scheduler.stream(sweep).chunking(chunk, 1e9).try_collect()).unwrap();
            assert!(ensemble.iter().rev().map(|member| member.number()).eq((0..count).rev()));
            for chunks in [ensemble.chunks(), &streamed] {
                let members = || chunks.iter().flat_map(|chunk| chunk.iter());
                assert!(members().map(|member| member.number()).eq(0..count));
                for member in members() {
                    let k = 8.0 * member.number() as f64 / (count.max(2) - 1) as f64;
                    assert_near(member.state("y").unwrap(), (-k).exp(), 1e-6);
                }
            }
        };
        let check = |threads: Vec<(u64, u64)>| {
            std::thread::scope(|scope| {
                threads.iter().for_each(|&(count, chunk)| _ = scope.spawn(move || solve(count, chunk)))
            });
            Ok(())
        };
        runner(8).run(&prop::collection::vec((counts(), counts()), 1..=32), check).unwrap();
    });
}

#[test]
fn events_summaries_and_saves_go_on_bit_for_bit_in_a_later_launch() {
    everywhere(|on| {
        let sweep = decay::<f64>()
            .range(990..MOST)
            .event(Event::new("refill", "y - 0.2").set("y", "y + 0.5"))
            .summary("level", "mean(y)")
            .save_at([0.0, 0.3, 0.9]);
        assert_eq!(rows(on.solve_in_parts(&sweep, 7, 1.0).chunks()), rows(on.solve(&sweep).chunks()));
    });
}
