//! A resident 2048² f32 matrix times host vectors, with the results on the host.
//!
//! Every product is checked, and the counters show what went to each device.

use std::time::{Duration, Instant};

use clotilla::{Gemv, Matrix, Resident, Scheduler, Vector};
use futures::executor::block_on;

const SIZE: usize = 2048;
const CLIENTS: usize = 64;
const RUNS: usize = 5;
const RUN_TIME: Duration = Duration::from_millis(300);

#[derive(Clone)]
struct Client {
    scheduler: Scheduler,
    matrix: Resident<Matrix<f32>>,
    x: Vector<f32>,
    expected: Vec<f32>,
}

impl Client {
    /// Sends one product after another for a while, and returns how long each took.
    async fn run(self, time: Duration) -> Vec<Duration> {
        let (mut times, end) = (Vec::new(), Instant::now() + time);
        while Instant::now() < end {
            let start = Instant::now();
            let y = self.scheduler.submit(Gemv::new(&self.matrix, &self.x)).await.expect("the product runs");
            times.push(start.elapsed());
            assert!(y == self.expected, "a wrong product");
        }
        times
    }
}

fn on_threads(clients: &[Client]) -> Vec<Duration> {
    let spawn = |client: Client| std::thread::spawn(|| block_on(client.run(RUN_TIME)));
    let threads: Vec<_> = clients.iter().cloned().map(spawn).collect();
    threads.into_iter().flat_map(|thread| thread.join().expect("its products were right")).collect()
}

fn as_tasks(clients: &[Client], runtime: &tokio::runtime::Runtime) -> Vec<Duration> {
    let tasks = clients.iter().map(|client| runtime.spawn(client.clone().run(RUN_TIME)));
    block_on(futures::future::try_join_all(tasks)).expect("their products were right").concat()
}

/// Prints the median rate of several runs, and the latency over all of them. Returns the number of products.
fn measure(name: &str, scheduler: &Scheduler, run: impl Fn() -> Vec<Duration>) -> usize {
    let launches = || -> Vec<u64> {
        let snapshot = block_on(scheduler.snapshot()).expect("the scheduler runs");
        snapshot.devices.iter().map(|device| device.finished_chunks).collect()
    };
    let (mut rates, mut times, before) = (Vec::new(), Vec::new(), launches());
    for _ in 0..RUNS {
        let (start, taken) = (Instant::now(), run());
        rates.push((taken.len() as f64 / start.elapsed().as_secs_f64()) as u64);
        times.extend(taken);
    }
    rates.sort_unstable();
    times.sort_unstable();
    let launches: Vec<_> = launches().iter().zip(before).map(|(after, before)| after - before).collect();
    let (median, tail, count) = (times[times.len() / 2], times[times.len() * 99 / 100], times.len());
    print!("{name}: {} a second, median {median:.1?}, 99th percentile {tail:.1?}", rates[RUNS / 2]);
    println!(" ({count} products; launches on each device {launches:?})");
    count
}

fn main() {
    let start = Instant::now();
    let scheduler = block_on(Scheduler::builder().start()).expect("the scheduler starts");
    // The entries are small integers, which sum exactly in any order.
    let values: Vector<f32> =
        (0..SIZE * SIZE).map(|index| (index * 7 % 11) as f32 - 5.0).collect::<Vec<_>>().into();
    let matrix = Matrix::from_row_major(SIZE, SIZE, &values).expect("it is square");
    let matrix = block_on(scheduler.upload(matrix)).expect("the upload runs");
    println!("started and uploaded after {:.2?}", start.elapsed());
    let client = |client: usize| {
        let x: Vec<_> = (0..SIZE).map(|index| ((index + 1) * (client + 1) % 97) as f32).collect();
        let expected = values.chunks(SIZE).map(|row| row.iter().zip(&x).map(|(a, x)| a * x).sum()).collect();
        Client { scheduler: scheduler.clone(), matrix: matrix.clone(), x: x.into(), expected }
    };
    let clients: Vec<_> = (0..CLIENTS).map(client).collect();

    // The first products run on the host, while the device builds its kernels.
    let warm_up = block_on(clients[0].clone().run(Duration::from_secs(2)));
    println!("the first product took {:.1?}", warm_up[0]);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(cores).build().expect("tokio starts");
    let products = warm_up.len()
        + measure("1 client", &scheduler, || on_threads(&clients[..1]))
        + measure("64 clients, a thread each", &scheduler, || on_threads(&clients))
        + measure("64 clients, as tokio tasks", &scheduler, || as_tasks(&clients, &runtime));

    println!("{products} products in all; the matrix is {} bytes and a vector {}", 4 * SIZE * SIZE, 4 * SIZE);
    let snapshot = block_on(scheduler.snapshot()).expect("the scheduler runs");
    for (info, device) in scheduler.devices().iter().zip(snapshot.devices) {
        // Each product uploads one vector and downloads one, so the difference is uploads of the matrix.
        let (up, down) = (device.uploaded_bytes, device.downloaded_bytes);
        let matrices = (up - down) as f64 / (4 * SIZE * SIZE) as f64;
        println!(
            "{} ({}): {up} bytes up, {down} down: the matrix went up {matrices} times",
            device.id,
            info.name()
        );
    }
}
