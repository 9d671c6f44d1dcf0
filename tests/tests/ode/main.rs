//! Sweeps on every back end, against closed forms and published values.

mod accuracy;
mod bad_input;
mod edges;
mod events;
mod expressions;
mod kernels;
mod large;
mod members;
mod orders;
mod rescue;
mod round_trip;
mod serde_input;
mod sizes;
mod statistics;
mod suggestions;
mod summaries;

use std::path::PathBuf;

use clotilla::{Chunk, Ensemble, Member, Model, Real, Scheduler, Statistics, Sweep, Values};
use clotilla_tests::{Drivers, device_ids, start};
use futures::executor::block_on;

/// One device of a scheduler.
#[derive(Clone, Copy)]
struct On<'a> {
    scheduler: &'a Scheduler,
    id: &'a str,
}

impl On<'_> {
    fn solve<T: Real>(self, sweep: &Sweep<T>) -> Ensemble<T> {
        block_on(self.scheduler.submit(sweep.clone()).device(self.id)).unwrap()
    }

    /// In chunks of at most so many `members`, and launches of so much `work`.
    fn solve_in_parts<T: Real>(self, sweep: &Sweep<T>, members: u64, work: f64) -> Ensemble<T> {
        block_on(self.scheduler.submit(sweep.clone()).device(self.id).chunking(members, work)).unwrap()
    }

    fn reduce<T: Real>(self, sweep: &Sweep<T>) -> Statistics {
        block_on(self.scheduler.submit(sweep.clone().reduce()).device(self.id)).unwrap()
    }
}

/// Runs `test` on the host device and on each of these drivers' devices.
fn on_each(drivers: Drivers, test: impl Fn(On<'_>)) {
    drivers.run(|| {
        let scheduler = &start(&[]);
        for id in &device_ids(scheduler) {
            println!("on {id}");
            test(On { scheduler, id });
        }
    });
}

fn everywhere(test: impl Fn(On<'_>)) {
    on_each(Drivers::Real, test);
}

/// For what does not depend on the back end, and so is not worth a compile.
fn on_host(test: impl FnOnce(On<'_>)) {
    Drivers::None.run(|| test(On { scheduler: &start(&[]), id: "host" }));
}

/// A model of one state `y`, which starts at 0, and one parameter `k`, which is 1.
fn scalar(derivative: &str) -> Model {
    Model::builder().parameter("k", 1.0).state("y", 0.0, derivative).build().unwrap()
}

/// A path from the root of the repository.
fn path(relative: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", relative].iter().collect()
}

fn only<T: Real>(ensemble: &Ensemble<T>) -> Member<'_, T> {
    assert_eq!(ensemble.len(), 1);
    ensemble.member(0).unwrap()
}

#[track_caller]
fn assert_near(found: impl Into<f64>, right: f64, tolerance: f64) {
    let found = found.into();
    assert!((found - right).abs() <= tolerance, "{found} is {:.1e} from {right}", found - right);
}

/// The bits of every row, in order.
fn rows<T: Real>(chunks: &[Chunk<T>]) -> Vec<Vec<u64>> {
    let bits = |values| match values {
        Values::Integer(values) => values,
        Values::Real::<T>(values) => {
            let canonical = |value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
            values.into_iter().map(|value| canonical(value.into())).collect()
        }
        Values::Status(values) => values.into_iter().map(|status| status as u64).collect(),
    };
    let of_chunk = |chunk: &Chunk<T>| {
        let columns: Vec<Vec<u64>> = (0..).map_while(|index| chunk.column(index)).map(bits).collect();
        (0..columns[0].len()).map(move |row| columns.iter().map(|column| column[row]).collect())
    };
    chunks.iter().flat_map(of_chunk).collect()
}
