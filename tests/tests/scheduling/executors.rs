//! The scheduler's futures work under any executor.

use std::time::Duration;

use clotilla::testing::Probe;
use clotilla::{Error, Scheduler, Shutdown};
use clotilla_tests::Drivers;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::{answer, product};

async fn start() -> Scheduler {
    Scheduler::builder().start().await.unwrap()
}

/// Runs a task on every device, and one that times out.
async fn exercise(scheduler: Scheduler) {
    let on = |device: &clotilla::DeviceInfo| scheduler.submit(product(9)).device(device.id());
    let outputs = try_join_all(scheduler.devices().iter().map(on)).await.unwrap();
    assert!(outputs.len() > 1 && outputs.iter().all(|y| *y == answer(9)));
    let late = scheduler.submit(Probe::Relayed(255)).timeout(Duration::from_nanos(1)).await;
    assert!(matches!(late, Err(Error::Timeout { .. })));
    assert_eq!(scheduler.snapshot().await.unwrap().queued_tasks, 0);
}

async fn start_use_and_shut_down() {
    let scheduler = start().await;
    exercise(scheduler.clone()).await;
    scheduler.shutdown(Shutdown::Drain).await;
}

#[test]
fn they_work_under_block_on() {
    Drivers::Real.run(|| block_on(start_use_and_shut_down()));
}

#[test]
fn they_work_under_tokio_and_move_between_its_threads() {
    Drivers::Real.run(|| {
        // This runtime has no timer, which the scheduler must not need.
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(start_use_and_shut_down());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
        runtime.block_on(try_join_all([(); 2].map(|()| runtime.spawn(start_use_and_shut_down())))).unwrap();
    });
}

#[test]
fn the_scheduler_outlives_the_actix_system_that_started_it() {
    Drivers::Real.run(|| {
        let system = actix::System::new();
        let (scheduler, unfinished) = system.block_on(async {
            let scheduler = start().await;
            actix::spawn(exercise(scheduler.clone())).await.unwrap();
            let unfinished = clotilla_tests::begin(scheduler.submit(Probe::Relayed(255)));
            actix::System::current().stop();
            (scheduler, unfinished)
        });
        system.run().unwrap();
        assert_eq!(block_on(unfinished), Ok(1));
        block_on(exercise(scheduler.clone()));

        // The scheduler's shutdown must not stop the application's actix system either.
        actix::System::new().block_on(async {
            scheduler.shutdown(Shutdown::Drain).await;
            assert_eq!(actix::spawn(async { 7 }).await.unwrap(), 7);
        });
    });
}
