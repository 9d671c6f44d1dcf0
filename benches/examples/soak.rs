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

const ROOM: u64 = 32;
const CLIENTS: u64 = 10 * ROOM;
/// A request with no answer by then is lost.
const PATIENCE: Duration = Duration::from_secs(120);
const FAULT_EVERY: usize = 5;
/// By how much memory in the last quarter may pass that in the second.
const FLAT: f64 = 1.05;
/// A fault that strikes a chunk while it is retried alone looks like the chunk's doing.
const BLAMED: &str = "failed, after two devices were lost under it";

/// Makes one request, chosen by `dice`, checks the result and says how it ended.
async fn request(scheduler: &Scheduler, dice: u64) -> Result<&'static str, Error> {
    let priority = [Priority::Low, Priority::Normal, Priority::High][(dice >> 8) as usize % 3];
    let members = 2 + (dice >> 16) % 20_000;
    match dice % 6 {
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
            let (rows, x) = (members as usize / 10, (dice % 1000) as f64);
            let ones = Matrix::from_row_major(rows, 50, vec![1.0; rows * 50])?;
            assert_eq!(
                scheduler.submit(Gemv::new(ones, vec![x; 50])).priority(priority).await?,
                vec![50.0 * x; rows]
            );
            Ok("product")
        }
    }
}

/// How many requests ended in each way, and the longest that any took.
type Endings = BTreeMap<&'static str, (u64, Duration)>;

async fn client(scheduler: Scheduler, mut seed: u64, end: Instant) -> Endings {
    let mut endings = Endings::new();
    while Instant::now() < end {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let start = Instant::now();
        let ending =
            timeout(PATIENCE, request(&scheduler, seed >> 24)).await.expect("a request got no answer");
        let ending = match ending {
            Err(Error::Device { .. }) => BLAMED,
            other => other.expect("a request failed"),
        };
        let (count, longest) = endings.entry(ending).or_default();
        (*count, *longest) = (*count + 1, start.elapsed().max(*longest));
    }
    endings
}

fn main() {
    let seconds: usize =
        std::env::args().nth(1).map_or(600, |seconds| seconds.parse().expect("a number of seconds"));
    assert!(seconds >= 4, "it takes at least four seconds");
    let (rig, runtime) =
        (Rig::new(Config::default().queued_tasks(ROOM)), tokio::runtime::Runtime::new().unwrap());
    let (devices, end) = (rig.scheduler.devices(), Instant::now() + Duration::from_secs(seconds as u64));
    let clients: Vec<_> =
        (0..CLIENTS).map(|seed| runtime.spawn(client(rig.scheduler.clone(), seed, end))).collect();

    let (mut sizes, mut depths) = (Vec::new(), Vec::new());
    for second in 1..=seconds {
        runtime.block_on(async { sleep(Duration::from_secs(1)).await });
        sizes.push(memory("self").unwrap().now);
        depths.push(rig.snapshot().queued_tasks as f64);
        if second % FAULT_EVERY == 0 {
            let turn = second / FAULT_EVERY;
            let fault = [Fault::Error, Fault::Panic][turn / devices.len() % 2];
            rig.faults(devices[turn % devices.len()].id()).inject([fault]);
        }
    }
    let mut endings = Endings::new();
    for (ending, (more, longer)) in clients.into_iter().flat_map(|client| runtime.block_on(client).unwrap()) {
        let (count, longest) = endings.entry(ending).or_default();
        (*count, *longest) = (*count + more, longer.max(*longest));
    }
    rig.until_empty();

    println!("{CLIENTS} clients for {seconds} s, with room for {ROOM}; median depth {}", median(depths));
    endings
        .iter()
        .for_each(|(ending, (count, longest))| println!("{count:>9} {ending}, the longest in {longest:.2?}"));
    for device in rig.snapshot().devices {
        println!(
            "{}: {} chunks, {} faults, {}",
            device.id, device.finished_chunks, device.faults, device.health
        );
    }
    let quarters: Vec<_> =
        sizes.chunks_exact(seconds / 4).take(4).map(|sizes| median(sizes.to_vec())).collect();
    println!("median memory in each quarter: {quarters:.1?} MiB");
    let blamed = endings.get(BLAMED).map_or(0, |&(count, _)| count as usize);
    assert!(blamed <= seconds / FAULT_EVERY, "more requests failed than there were faults");
    assert!(quarters[3] <= FLAT * quarters[1], "memory grew");
    runtime.block_on(rig.scheduler.shutdown(Shutdown::Drain));
}
