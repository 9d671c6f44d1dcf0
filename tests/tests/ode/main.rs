//! Sweeps on every back end, against closed forms and published values.

mod accuracy;
mod bad_input;
mod base_model;
mod chance;
mod constraints;
mod crossings;
mod data;
mod delayed_events;
mod discrete;
mod dose_records;
mod doses;
mod edges;
mod event_families;
mod events;
mod expressions;
mod fitting;
mod forms;
mod functions;
mod gradients;
mod indices;
mod kernels;
mod large;
mod members;
mod no_states;
mod orders;
mod output_states;
mod output_values;
mod peak_times;
mod populations;
mod precision;
mod quantiles;
mod reactions;
mod rescue;
mod round_trip;
mod sbml;
mod serde_input;
mod sizes;
mod sobol_indices;
mod special_functions;
mod statement_language;
mod statistics;
mod suggestions;
mod summaries;
mod switches_in_state;
mod switches_in_time;
mod tables;
mod timed_events;
mod triggers;
mod user_functions;
mod windows;

use std::path::PathBuf;

use clotilla::{
    AnySweep, Chunk, Ensemble, InputErrorKind, Member, Method, Model, Real, Scheduler, Statistics, Sweep,
    Values,
};
use clotilla_tests::formats::round_trips;
use clotilla_tests::{Drivers, device_ids, runner, start};
use futures::executor::block_on;
use proptest::strategy::{Strategy, ValueTree};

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

    /// Solves `sweep` in chunks of at most `members` members, with each launch limited to `work`.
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

/// Runs `test` on the host only, for behaviour that does not depend on the back end.
fn on_host(test: impl FnOnce(On<'_>)) {
    Drivers::None.run(|| test(On { scheduler: &start(&[]), id: "host" }));
}

const ADAPTIVE: [Method; 4] = [Method::Tsit5, Method::Dopri5, Method::Vern7, Method::Rodas5p];

/// `count` seeded draws from each of these ranges.
fn draws<const N: usize>(count: usize, ranges: [std::ops::Range<f64>; N]) -> [Vec<f64>; N] {
    let mut runner = runner(1);
    ranges.map(|range| proptest::collection::vec(range, count).new_tree(&mut runner).unwrap().current())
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

/// Checks that each change to `text`, from an old part to a new one, is refused with this kind of error,
/// on this line, and with this in its message.
fn assert_refused(text: &str, cases: &[(&str, &str, InputErrorKind, usize, &str)]) {
    let is_wrong = |&(old, new, kind, line, cause): &(&str, &str, _, _, &str)| {
        let error = AnySweep::from_toml(&text.replacen(old, new, 1)).expect_err(new);
        let found =
            (error.kind(), error.location().map(|place| place.line()), error.message().contains(cause));
        (found != (kind, Some(line), true)).then(|| format!("{new}: {:?}, {error}", error.kind()))
    };
    assert_eq!(cases.iter().filter_map(is_wrong).collect::<Vec<_>>(), [""; 0]);
}

/// What a run directory stores of `sweep`.
fn definition(sweep: &Sweep<f64>) -> Vec<(String, String)> {
    sweep.schema().unwrap().definition()
}

/// Checks that `sweep` has the same definition and results after a trip through each format.
fn assert_survives_serde(on: On<'_>, sweep: &Sweep<f64>) {
    let right = (definition(sweep), rows(on.solve(sweep).chunks()));
    for (trip, back) in round_trips(sweep) {
        assert_eq!((definition(&back), rows(on.solve(&back).chunks())), right, "{trip}");
    }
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
