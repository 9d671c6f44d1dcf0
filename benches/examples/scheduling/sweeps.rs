//! How well sweeps are shared among devices, and what they cost other work.

use std::time::Duration;

use clotilla::testing::Probe;
use clotilla::{DeviceInfo, DeviceKind, Gemv, Matrix, Priority, Scheduler, Sweep};
use clotilla_benches::{RUNS, median, memory, seconds};
use clotilla_tests::sweeps::{Bits, decay, five_chains, load};
use clotilla_tests::workloads::Workload;
use clotilla_tests::{Rig, begin, start};
use futures::StreamExt;
use futures::executor::block_on;

/// A Van der Pol sweep, whose late members take far more steps than its early ones.
pub fn vanderpol(members: u64) -> Sweep<f64> {
    Workload::named("vanderpol").unwrap().sweep(Some(members))
}

/// The median times of `sweep` on each choice of devices. An empty choice means any device.
pub fn times<const N: usize>(
    scheduler: &Scheduler,
    sweep: &Sweep<f64>,
    choices: [&[&str]; N],
    runs: usize,
) -> [f64; N] {
    let time = |words: &[&str]| {
        seconds(|| {
            let task = words.iter().fold(scheduler.submit(sweep.clone()), |task, &word| task.device(word));
            block_on(task).unwrap();
        })
    };
    // The choices alternate, so that a change in the machine's load affects all alike. The first round is a
    // warm-up.
    let rounds: Vec<_> = (0..=runs).map(|_| choices.map(time)).collect();
    std::array::from_fn(|choice| median(rounds[1..].iter().map(|round| round[choice])))
}

pub fn two_devices() {
    let [one, two] = times(&start(&["cpu"]), &vanderpol(65_537), [&["cpu:0"], &["cpu"]], RUNS);
    println!("vanderpol on one PoCL device {one:.3} s, on two {two:.3} s: {:.2}× (target ≥ 1.8×)", one / two);
}

/// Shares a sweep between two actors, with a context each, on the machine's fastest device.
pub fn two_actors() {
    let (rig, workload) = (Rig::twins(), Workload::named("vanderpol").unwrap());
    let devices = rig.scheduler.devices();
    let sweep = vanderpol(if devices[0].kind() == DeviceKind::Gpu { 2_097_153 } else { 16_385 });
    let pinned = |device: &DeviceInfo| block_on(rig.scheduler.submit(sweep.clone()).device(device.id()));
    let alone: Vec<_> = devices.iter().map(|device| Bits::of(pinned(device).unwrap().chunks())).collect();
    let (shared, report) = block_on(rig.scheduler.submit(sweep).with_report()).unwrap();
    let shares: Vec<_> = report.shares().iter().map(|share| share.units()).collect();
    let same = alone.iter().all(|bits| *bits == Bits::of(shared.chunks()));
    let error = workload.error(&shared);
    println!(
        "vanderpol on two actors of {}: shares {shares:?}, error {error:.1e}, the same bits as on each alone: {same}",
        devices[0].name(),
    );
    assert!(shares.len() == 2 && same && error <= workload.bound);
}

pub fn urgent() {
    let scheduler = start(&[]);
    for device in scheduler.devices() {
        block_on(scheduler.submit(vanderpol(2).reduce()).device(device.id())).unwrap();
        // Start at the sweep's slow end, where one chunk is the most work.
        let sweep = vanderpol(1 << 40).range(1023 << 30..1 << 40).reduce();
        let _long = begin(scheduler.submit(sweep).device(device.id()));
        std::thread::sleep(Duration::from_millis(300));
        let wait = |_| {
            std::thread::sleep(Duration::from_millis(7));
            let task =
                scheduler.submit(Gemv::new(Matrix::from_row_major(1, 1, vec![3.0]).unwrap(), [2.0f32]));
            1e3 * seconds(|| {
                assert_eq!(block_on(task.device(device.id()).priority(Priority::High)).unwrap(), [6.0])
            })
        };
        // The first product is left out, because it builds its kernel.
        let waits: Vec<_> = (0..=40).map(wait).skip(1).collect();
        let (middle, most) = (median(waits.clone()), waits.into_iter().fold(0.0, f64::max));
        println!(
            "an urgent product behind a long sweep on {}: median {middle:.1} ms, at most {most:.1} ms",
            device.id()
        );
    }
}

pub fn five_members() {
    let (scheduler, sweep) = (start(&[]), load(&five_chains()));
    block_on(scheduler.submit(Probe::Empty)).unwrap();
    let first = 1e3 * seconds(|| drop(block_on(scheduler.submit(sweep.clone())).unwrap()));
    let builds: u64 =
        block_on(scheduler.snapshot()).unwrap().devices.iter().map(|device| device.builds).sum();
    let [host, any] = times(&scheduler, &sweep, [&["host"], &[]], 201).map(|time| time * 1e3);
    println!(
        "five members of 20 states: first {first:.2} ms with {builds} builds; then {any:.3} ms, and {host:.3} ms pinned \
         to the host: {:.2}× (target ≤ 2×)",
        any / host,
    );
}

pub fn streamed_memory() {
    let scheduler = start(&[]);
    let few = if scheduler.devices().iter().any(|device| device.kind() == DeviceKind::Gpu) { 400 } else { 5 }
        * 1_000_000;
    block_on(scheduler.prepare(&load(&decay(few)))).unwrap();
    for members in [few, 10 * few] {
        block_on(scheduler.stream(load(&decay(members))).for_each(async |chunk| drop(chunk.unwrap())));
        let peak = memory("self").unwrap().peak;
        let builds: u64 =
            block_on(scheduler.snapshot()).unwrap().devices.iter().map(|device| device.builds).sum();
        println!(
            "peak memory after {members} streamed members and {builds} builds: {peak:.0} MiB (target: unchanged)"
        );
    }
}
