//! What the tests and benchmarks share.

#[cfg(doctest)]
#[doc = include_str!("../../docs/arrays.md")]
mod arrays {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/custom.md")]
mod custom {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/decompositions.md")]
mod decompositions {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/files.md")]
mod files {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/fitting.md")]
mod fitting {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/doses.md")]
mod doses {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/events.md")]
mod events {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/gradients.md")]
mod gradients {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/graphs.md")]
mod graphs {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/indices.md")]
mod indices {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/linear-algebra.md")]
mod linear_algebra {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/reactions.md")]
mod reactions {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/chance.md")]
mod chance {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/resident-data.md")]
mod resident_data {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/sbml.md")]
mod sbml {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/serde.md")]
mod serde_page {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/services.md")]
mod services {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/sparse.md")]
mod sparse {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/sparse-eigen.md")]
mod sparse_eigen {}
#[cfg(doctest)]
#[doc = include_str!("../../docs/statistics.md")]
mod statistics {}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

mod drivers;
mod fault_injection;
pub mod formats;
pub mod grids;
pub mod sweeps;
pub mod workloads;

use clotilla::{Config, Scheduler};
pub use drivers::Drivers;
pub use fault_injection::{Rig, begin, until};
use futures::executor::block_on;
use proptest::test_runner::{RngSeed, TestRunner};

/// A scheduler over the devices that these words name, or over all of them if there are no words.
pub fn start(words: &[&str]) -> Scheduler {
    let config =
        if words.is_empty() { Config::default() } else { Config::default().devices(words.iter().copied()) };
    block_on(Scheduler::builder().config(config).start()).expect("the scheduler starts")
}

/// The ids of a scheduler's devices, which must include an OpenCL one.
pub fn device_ids(scheduler: &Scheduler) -> Vec<String> {
    let ids: Vec<String> = scheduler.devices().iter().map(|device| device.id().into()).collect();
    assert!(ids.iter().any(|id| id != "host"), "no OpenCL device: {:?}", scheduler.problems());
    ids
}

/// A seeded runner of property tests, which writes no files.
pub fn runner(cases: u32) -> TestRunner {
    let (rng_seed, failure_persistence, max_shrink_iters) = (RngSeed::Fixed(1), None, 64);
    TestRunner::new(proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence,
        max_shrink_iters,
        ..Default::default()
    })
}
