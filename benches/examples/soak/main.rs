//! Ten times the load that the queue admits, for ten minutes, with a device fault every few seconds:
//! `cargo run --release -p clotilla-benches --example soak [SECONDS]`.
//!
//! It fails unless every request is answered, every result is right, and memory stays flat.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use clotilla::testing::Fault;
use clotilla::{Config, Error, Gemv, Matrix, Priority, Scheduler, Shutdown, TrySubmitError};
use clotilla_benches::{median, memory};
use clotilla_tests::Rig;
use clotilla_tests::sweeps::{assert_decayed, decay, load, slow_decay};
use futures::{StreamExt, TryStreamExt};
use tokio::time::{sleep, timeout};

/// The most tasks that the scheduler admits.
const QUEUE_LIMIT: u64 = 32;
const CLIENTS: u64 = 10 * QUEUE_LIMIT;
/// A request with no answer after this long counts as lost.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const SECONDS_BETWEEN_FAULTS: usize = 5;
/// The factor by which memory in the last quarter of the run may exceed that in the second.
const MAX_MEMORY_GROWTH: f64 = 1.05;
/// The outcome of a request whose chunk met a second fault while it was being retried alone. The scheduler
/// must then take the chunk for the cause, so a few of these are expected.
const FAILED_AS_SUSPECT: &str = "failed, after two devices were lost under it";

/// Makes one request, chosen by the bits of `random`, checks the result, and says how it ended.
async fn request(scheduler: &Scheduler, random: u64) -> Result<&'static str, Error> {
    let priority = [Priority::Low, Priority::Normal, Priority::High][(random >> 8) as usize % 3];
    let members = 2 + (random >> 16) % 20_000;
    match random % 6 {
        0 => {
            let chunks: Vec<_> =
                scheduler.stream(load(&decay(members))).priority(priority).try_collect().await?;
            assert_decayed(&chunks, members);
            Ok("sweep, streamed")
        }
        1 => match scheduler.try_submit(load(&decay(members)).reduce()) {
            Ok(task) => {
                assert_eq!(task.priority(priority).await?.member_count(), members);
                Ok("sweep, admitted at once")
            }
            Err(TrySubmitError::Full(_)) => Ok("sweep, refused at once"),
            Err(_) => Err(Error::ShutDown),
        },
        2 => {
            let statistics = scheduler.submit(load(&decay(members)).reduce()).priority(priority).await?;
            let least = statistics.at_end()[0].min().unwrap();
            assert!(least.member() == members - 1 && (least.value() - f64::exp(-2.0)).abs() < 1e-6);
            Ok("sweep, reduced")
        }
        3 => {
            let endless = scheduler.submit(load(&slow_decay(1 << 32, 100)).reduce());
            match endless.timeout(Duration::from_millis(members / 20)).await {
                Err(Error::Timeout { .. }) => Ok("sweep, timed out"),
                other => other.map(|_| panic!("an endless sweep ended")),
            }
        }
        4 => scheduler
            .stream(load(&decay(1 << 32)))
            .next()
            .await
            .unwrap()
            .map(|_| "sweep, dropped after a chunk"),
        _ => {
            let (rows, x) = (members as usize / 10, (random % 1000) as f64);
            let ones = Matrix::from_row_major(rows, 50, vec![1.0; rows * 50])?;
            assert_eq!(
                scheduler.submit(Gemv::new(ones, vec![x; 50])).priority(priority).await?,
                vec![50.0 * x; rows]
            );
            Ok("product")
        }
    }
}

/// For each outcome, how many requests had it, and the longest that any of them took.
type Outcomes = BTreeMap<&'static str, (u64, Duration)>;

async fn client(scheduler: Scheduler, mut seed: u64, end: Instant) -> Outcomes {
    let mut outcomes = Outcomes::new();
    while Instant::now() < end {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let start = Instant::now();
        let outcome =
            timeout(REQUEST_TIMEOUT, request(&scheduler, seed >> 24)).await.expect("a request got no answer");
        let outcome = match outcome {
            Err(Error::Device { .. }) => FAILED_AS_SUSPECT,
            other => other.expect("a request failed"),
        };
        let (count, longest) = outcomes.entry(outcome).or_default();
        (*count, *longest) = (*count + 1, start.elapsed().max(*longest));
    }
    outcomes
}

fn main() {
    let seconds: usize =
        std::env::args().nth(1).map_or(600, |seconds| seconds.parse().expect("a number of seconds"));
    assert!(seconds >= 4, "it takes at least four seconds");
    let (rig, runtime) =
        (Rig::new(Config::default().queued_tasks(QUEUE_LIMIT)), tokio::runtime::Runtime::new().unwrap());
    let (devices, end) = (rig.scheduler.devices(), Instant::now() + Duration::from_secs(seconds as u64));
    let clients: Vec<_> =
        (0..CLIENTS).map(|seed| runtime.spawn(client(rig.scheduler.clone(), seed, end))).collect();

    let (mut sizes, mut depths) = (Vec::new(), Vec::new());
    for second in 1..=seconds {
        runtime.block_on(async { sleep(Duration::from_secs(1)).await });
        sizes.push(memory("self").unwrap().now);
        depths.push(rig.snapshot().queued_tasks as f64);
        if second % SECONDS_BETWEEN_FAULTS == 0 {
            let turn = second / SECONDS_BETWEEN_FAULTS;
            let fault = [Fault::Error, Fault::Panic][turn / devices.len() % 2];
            rig.faults(devices[turn % devices.len()].id()).inject([fault]);
        }
    }
    let mut outcomes = Outcomes::new();
    for (outcome, (more, longer)) in clients.into_iter().flat_map(|client| runtime.block_on(client).unwrap())
    {
        let (count, longest) = outcomes.entry(outcome).or_default();
        (*count, *longest) = (*count + more, longer.max(*longest));
    }
    rig.until_empty();

    println!(
        "{CLIENTS} clients for {seconds} s, with room for {QUEUE_LIMIT}; median depth {}",
        median(depths)
    );
    outcomes.iter().for_each(|(outcome, (count, longest))| {
        println!("{count:>9} {outcome}, the longest in {longest:.2?}")
    });
    for device in rig.snapshot().devices {
        println!(
            "{}: {} chunks, {} faults, {}",
            device.id, device.finished_chunks, device.faults, device.health
        );
    }
    let quarters: Vec<_> =
        sizes.chunks_exact(seconds / 4).take(4).map(|sizes| median(sizes.to_vec())).collect();
    println!("median memory in each quarter: {quarters:.1?} MiB");
    let suspects = outcomes.get(FAILED_AS_SUSPECT).map_or(0, |&(count, _)| count as usize);
    assert!(suspects <= seconds / SECONDS_BETWEEN_FAULTS, "more requests failed than there were faults");
    assert!(quarters[3] <= MAX_MEMORY_GROWTH * quarters[1], "memory grew");
    runtime.block_on(rig.scheduler.shutdown(Shutdown::Drain));
}
