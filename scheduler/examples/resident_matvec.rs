//! A matrix stays on the device while 32 threads each send it a vector every frame.
//!
//! No thread sets anything up first: their very first calls race to start the default scheduler.

use std::sync::{Barrier, OnceLock};
use std::time::Instant;

use clotilla::{Error, Gemv, Matrix, Resident, Scheduler};
use futures::executor::block_on;

const SIZE: usize = 1024;
const THREADS: usize = 32;
const FRAMES: usize = 100;

/// A chain of springs, each tied to its neighbours.
fn stiffness() -> Matrix<f32> {
    let entry = |index: usize| match (index / SIZE).abs_diff(index % SIZE) {
        0 => 2.0,
        1 => -1.0,
        _ => 0.0,
    };
    Matrix::from_row_major(SIZE, SIZE, (0..SIZE * SIZE).map(entry).collect::<Vec<_>>()).expect("it is square")
}

async fn simulate(thread: usize, matrix: &OnceLock<Resident<Matrix<f32>>>) -> Result<(), Error> {
    let scheduler = Scheduler::global().await?;
    if thread == 0 {
        let uploaded = scheduler.upload(stiffness()).await.expect("the others wait for it");
        matrix.get_or_init(|| uploaded);
    }
    let matrix = matrix.wait();
    for frame in 0..FRAMES {
        let (node, push) = (1 + (thread * FRAMES + frame) % (SIZE - 2), 1.0 + thread as f32);
        let mut displacement = vec![0.0; SIZE];
        displacement[node] = push;

        let forces = scheduler.submit(Gemv::new(matrix, displacement)).await?;

        assert_eq!(forces[node - 1..=node + 1], [-push, 2.0 * push, -push]);
        assert_eq!(forces.iter().filter(|&&force| force != 0.0).count(), 3);
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    let (matrix, together, start) = (&OnceLock::new(), &Barrier::new(THREADS), Instant::now());
    std::thread::scope(|scope| {
        let spawn = |thread| {
            scope.spawn(move || {
                together.wait();
                block_on(simulate(thread, matrix))
            })
        };
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("its answers were right"))
    })?;

    println!("{} right products in {:.2?}, start-up included", THREADS * FRAMES, start.elapsed());
    for device in block_on(block_on(Scheduler::global())?.snapshot())?.devices {
        println!("{}: {} runs, {} bytes uploaded", device.id, device.finished_chunks, device.uploaded_bytes);
    }
    Ok(())
}
