//! A matrix stays on the device while 32 threads each send it a vector every frame.
//!
//! No thread sets anything up beforehand: the threads' first calls race to start the default scheduler.

use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};

use clotilla::{Error, Gemv, Matrix, Resident, Scheduler};
use futures::executor::block_on;

const SIZE: usize = 1024;
const THREADS: usize = 32;
/// Long enough to see a GPU take over from the host, which runs the first frames while the GPU builds its
/// kernels.
const RUN_TIME: Duration = Duration::from_secs(2);

/// The stiffness matrix of a chain of springs, each tied to its neighbours.
fn stiffness() -> Matrix<f32> {
    let entry = |index: usize| match (index / SIZE).abs_diff(index % SIZE) {
        0 => 2.0,
        1 => -1.0,
        _ => 0.0,
    };
    Matrix::from_row_major(SIZE, SIZE, (0..SIZE * SIZE).map(entry).collect::<Vec<_>>()).expect("it is square")
}

/// Runs one thread's frames for `RUN_TIME`, and returns how many there were.
async fn simulate(thread: usize, matrix: &OnceLock<Resident<Matrix<f32>>>) -> Result<usize, Error> {
    let scheduler = Scheduler::global().await?;
    if thread == 0 {
        let uploaded = scheduler.upload(stiffness()).await.expect("the others wait for it");
        matrix.get_or_init(|| uploaded);
    }
    let (matrix, start, mut frame) = (matrix.wait(), Instant::now(), 0);
    while frame == 0 || start.elapsed() < RUN_TIME {
        let (node, push) = (1 + (thread * 100 + frame) % (SIZE - 2), 1.0 + thread as f32);
        let mut displacement = vec![0.0; SIZE];
        displacement[node] = push;

        let forces = scheduler.submit(Gemv::new(matrix, displacement)).await?;

        assert_eq!(forces[node - 1..=node + 1], [-push, 2.0 * push, -push]);
        assert_eq!(forces.iter().filter(|&&force| force != 0.0).count(), 3);
        frame += 1;
    }
    Ok(frame)
}

fn main() -> Result<(), Error> {
    let (matrix, together, start) = (&OnceLock::new(), &Barrier::new(THREADS), Instant::now());
    let products = std::thread::scope(|scope| {
        let spawn = |thread| {
            scope.spawn(move || {
                together.wait();
                block_on(simulate(thread, matrix))
            })
        };
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("its answers were right"))
            .sum::<Result<usize, _>>()
    })?;

    println!("{products} right products in {:.2?}, start-up included", start.elapsed());
    for device in block_on(block_on(Scheduler::global())?.snapshot())?.devices {
        println!("{}: {} runs, {} bytes uploaded", device.id, device.finished_chunks, device.uploaded_bytes);
    }
    Ok(())
}
