//! Ten times the load that the queue admits, for ten minutes, from several tenants and with ever new models,
//! while devices fail, stall and are drained, and the configuration changes:
//! `cargo run --release -p clotilla-benches --example soak [SECONDS [thread-per-core]]`.
//!
//! It fails unless every request is answered, every result is right, every quota holds and returns to zero,
//! and memory stays flat.
//!
//! The clients share one work-stealing runtime. With `thread-per-core` each stays on one of as many threads,
//! so that its operands always come from the same one of glibc's arenas.

mod clients;
mod disturbances;
mod heap;
mod requests;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clotilla::{Shutdown, Snapshot};
use clotilla_benches::{median, memory};
use clotilla_tests::{Rig, until};
use tokio::runtime::{Builder, Runtime};

use crate::clients::{FAILED_AS_SUSPECT, Outcomes, building_client, client};
use crate::disturbances::{
    CAPPED_RESIDENT_BYTES, CAPPED_TASKS, QUEUE_LIMIT, SECONDS_BETWEEN_FAULTS, configuration, disturb,
};
use crate::requests::{MODELS, NAMES, new_model, numbered_model};

const CLIENTS: u64 = 10 * QUEUE_LIMIT;
/// The factor by which memory in the last quarter of the run may exceed that in the second.
const MAX_MEMORY_GROWTH: f64 = 1.05;
/// The new models that are solved before the load begins, so that a cache which is still filling is not taken
/// for a leak. The caches of solvers and of costs have 128 entries each. A device's cache of programs never
/// fills, since the device's next fault empties it.
const MODELS_TO_FILL_CACHES: usize = 512;

fn main() {
    let seconds: usize =
        std::env::args().nth(1).map_or(600, |seconds| seconds.parse().expect("a number of seconds"));
    assert!(seconds >= 4, "it takes at least four seconds");
    let (rig, runtimes) = (Rig::new(configuration(0)), runtimes(std::env::args().nth(2).as_deref()));
    let runtime = &runtimes[0];
    let [first, second] = [0, 1].map(|number| rig.scheduler.kernels(&numbered_model(number).0).unwrap());
    assert!(first.iter().zip(&second).all(|(a, b)| a.1 != b.1), "distinct models share their code");
    for _ in 0..MODELS_TO_FILL_CACHES {
        runtime.block_on(new_model(&rig.scheduler, Some("host"))).unwrap();
    }

    let live_before = heap::live_mebibytes();
    let end = Instant::now() + Duration::from_secs(seconds as u64);
    let spawn =
        |(number, runtime): (u64, &Runtime)| runtime.spawn(client(rig.scheduler.clone(), number, end));
    let mut clients: Vec<_> = (0..CLIENTS).zip(runtimes.iter().cycle()).map(spawn).collect();
    clients.push(runtime.spawn(building_client(rig.scheduler.clone(), end)));
    let (mut sizes, mut live_sizes, mut depths) = (Vec::new(), Vec::new(), Vec::new());
    for second in 1..=seconds {
        std::thread::sleep(Duration::from_secs(1));
        let snapshot = rig.snapshot();
        assert_within_limits(&snapshot);
        sizes.push(memory("self").unwrap().now);
        live_sizes.push(heap::live_mebibytes());
        depths.push(snapshot.queued_tasks as f64);
        disturb(&rig, second);
    }
    let mut outcomes = Outcomes::default();
    for (outcome, tally) in clients.into_iter().flat_map(|client| runtime.block_on(client).unwrap().0) {
        outcomes.add(outcome, tally);
    }
    rig.until_empty();
    until("the short-lived tenants are forgotten", || {
        rig.snapshot().tenants.iter().all(|tenant| !tenant.name.starts_with("visitor"))
    });

    println!(
        "{CLIENTS} clients for {seconds} s, with room for {QUEUE_LIMIT}; median depth {}",
        median(depths)
    );
    outcomes.0.iter().for_each(|(outcome, (count, longest))| {
        println!("{count:>9} {outcome}, the longest in {longest:.2?}")
    });
    for device in rig.snapshot().devices {
        println!(
            "{}: {} chunks, {} of them late elsewhere, {} builds, {} faults, {}",
            device.id,
            device.finished_chunks,
            device.backup_chunks,
            device.builds,
            device.faults,
            device.health
        );
    }
    let [models, names] = [&MODELS, &NAMES].map(|count| count.load(Relaxed));
    println!("{models} distinct models and {names} short-lived tenants; every quota is back at zero");
    let [quarters, live_quarters]: [Vec<_>; 2] = [sizes, live_sizes]
        .map(|sizes| sizes.chunks_exact(seconds / 4).take(4).map(|sizes| median(sizes.to_vec())).collect());
    println!("median memory in each quarter: {quarters:.1?} MiB");
    println!(
        "of that, live in Rust's heap: {live_quarters:.1?} MiB; {live_before:.1} before the load and {:.1} after",
        heap::live_mebibytes()
    );
    let suspects = outcomes.0.get(FAILED_AS_SUSPECT).map_or(0, |&(count, _)| count as usize);
    assert!(suspects <= seconds / SECONDS_BETWEEN_FAULTS, "more requests failed than there were faults");
    assert!(quarters[3] <= MAX_MEMORY_GROWTH * quarters[1], "memory grew");
    runtime.block_on(rig.scheduler.shutdown(Shutdown::Drain));
}

/// The clients' runtimes, with a thread for each core among them.
fn runtimes(mode: Option<&str>) -> Vec<Runtime> {
    let shared = Runtime::new().unwrap();
    let single = |_| Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    match mode {
        None => vec![shared],
        Some("thread-per-core") => (0..shared.metrics().num_workers()).map(single).collect(),
        Some(other) => panic!("{other:?} is not `thread-per-core`"),
    }
}

fn assert_within_limits(snapshot: &Snapshot) {
    // Tenants below their share are admitted to a full queue, up to twice its limit.
    assert!(snapshot.queued_tasks <= 2 * QUEUE_LIMIT, "{snapshot:?}");
    let capped = snapshot.tenants.iter().find(|tenant| tenant.name == "capped").expect("it is listed");
    assert!(
        capped.queued_tasks <= CAPPED_TASKS && capped.resident_bytes <= CAPPED_RESIDENT_BYTES,
        "{capped:?}"
    );
}
