//! A resident matrix times vectors that come from the host and go back to it.

use clotilla::{Gemv, Layout};
use clotilla_benches::{RUNS, median, seconds};
use clotilla_tests::start;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::{random, random_matrix};

const SIZE: usize = 2048;
const CLIENTS: usize = 64;
const REQUESTS: usize = 500;

pub fn run() {
    let (scheduler, x) = (start(&[]), random::<f32>(SIZE));
    let matrix = block_on(scheduler.upload(random_matrix::<f32>(SIZE, SIZE, Layout::RowMajor))).unwrap();
    let request = move || scheduler.submit(Gemv::new(&matrix, x.clone()));
    let expected = block_on(request()).unwrap();
    let latency = median((0..3000).map(|_| seconds(|| drop(block_on(request()).unwrap()))).skip(1000));
    println!("resident gemv {SIZE} f32, host to host: median {:.1} µs", latency * 1e6);

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
    let client = |_| {
        let (request, last) = (request.clone(), expected[SIZE - 1]);
        runtime.spawn(async move {
            for _ in 0..REQUESTS {
                assert!((request().await.unwrap()[SIZE - 1] - last).abs() < 1e-3);
            }
        })
    };
    let together = median(
        (0..RUNS).map(|_| seconds(|| drop(block_on(try_join_all((0..CLIENTS).map(client))).unwrap()))),
    );
    println!("{CLIENTS} clients together: {:.0} a second", (CLIENTS * REQUESTS) as f64 / together);
}
