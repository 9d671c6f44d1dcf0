//! The bounds on admitted tasks and bytes.

use std::sync::Barrier;
use std::time::Duration;

use clotilla::testing::Probe;
use clotilla::{Config, Error, TrySubmitError};
use clotilla_tests::{Drivers, begin, start};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::{answer, on_rig, product};

fn host_with_limits(tasks: u64, bytes: u64) -> Config {
    Config::default().devices(["host"]).queued_tasks(tasks).queued_bytes(bytes)
}

#[test]
fn a_full_queue_makes_submit_wait_and_try_submit_hand_the_task_back() {
    on_rig(host_with_limits(3, 1 << 20), |rig| {
        rig.faults("host").set_held(true);
        let mut tasks: Vec<_> = (0..5).map(|_| begin(rig.scheduler.submit(Probe::Empty))).collect();
        assert_eq!(rig.snapshot().queued_tasks, 3);
        let refused = rig.scheduler.try_submit(Probe::Relayed(7)).unwrap_err();
        assert_eq!(refused, TrySubmitError::Full(Probe::Relayed(7)));
        assert!(tasks.iter_mut().all(|task| task.now_or_never().is_none()));

        rig.faults("host").set_held(false);
        assert_eq!(block_on(try_join_all(tasks)), Ok(vec![1; 5]));
        assert_eq!(block_on(rig.scheduler.try_submit(refused.into_task()).unwrap()), Ok(1));
        rig.until_empty();
    });
}

#[test]
fn bytes_are_bounded_too_and_a_task_above_the_limit_runs_alone() {
    on_rig(host_with_limits(100, 4000), |rig| {
        // Each product counts 201 values of 8 bytes: 100 in the matrix, 1 in the vector and 100 in the
        // result.
        let admitted = [(); 2].map(|()| rig.scheduler.try_submit(product(100)).unwrap());
        assert_eq!(rig.snapshot().queued_bytes, 2 * 201 * 8);
        assert!(matches!(rig.scheduler.try_submit(product(100)), Err(TrySubmitError::Full(_))));

        let mut huge = begin(rig.scheduler.submit(product(10_000)));
        assert_eq!(rig.device("host").running_chunks + rig.faults("host").orders(), 0);
        // A small task may not pass the waiting large one, or a stream of them would keep it out for ever.
        assert!(rig.scheduler.try_submit(product(1)).is_err());
        assert!((&mut huge).now_or_never().is_none());
        assert_eq!(block_on(try_join_all(admitted)), Ok(vec![answer(100); 2]));
        assert_eq!(block_on(huge), Ok(answer(10_000)));
        rig.until_empty();
    });
}

#[test]
fn room_comes_back_however_a_task_ends() {
    on_rig(host_with_limits(1, 1 << 20), |rig| {
        let submit = |probe| rig.scheduler.try_submit(probe).expect("the last task left room");
        drop(submit(Probe::Empty));
        drop(begin(submit(Probe::Empty)));
        assert!(matches!(block_on(submit(Probe::Panics)), Err(Error::Task { .. })));
        assert!(matches!(block_on(submit(Probe::Unbuildable)), Err(Error::NoDevice { .. })));
        assert!(matches!(block_on(submit(Probe::Empty).timeout(Duration::ZERO)), Err(Error::Timeout { .. })));
        assert_eq!(block_on(rig.scheduler.try_submit(product(0)).unwrap()), Ok(vec![]));
        // A finished task releases its room even if nobody polls its future again.
        let _finished = begin(submit(Probe::Empty));
        rig.until_empty();
    });
}

#[test]
fn the_largest_and_smallest_limits_work() {
    Drivers::None.run(|| {
        for limit in [1, u64::MAX] {
            let config = host_with_limits(limit, limit).pooled_bytes(limit).device_timeout(Duration::MAX);
            let scheduler = clotilla_tests::Rig::new(config).scheduler;
            let timeouts = [Duration::MAX, Duration::from_secs(u64::MAX / 4), Duration::from_secs(1 << 40)];
            let tasks = timeouts.map(|timeout| scheduler.submit(product(9)).timeout(timeout));
            assert_eq!(block_on(try_join_all(tasks)), Ok(vec![answer(9); 3]));
        }
    });
}

#[test]
fn many_threads_and_schedulers_can_all_start_at_once() {
    Drivers::Real.run(|| {
        let (schedulers, callers) = (Barrier::new(8), Barrier::new(32));
        let first_call = |scheduler: &clotilla::Scheduler, rows| {
            callers.wait();
            let device = scheduler.devices()[0].id();
            assert_ne!(device, "host");
            assert_eq!(block_on(scheduler.submit(product(rows)).device(device)), Ok(answer(rows)));
        };
        let application = || {
            schedulers.wait();
            let scheduler = &start(&[]);
            std::thread::scope(|scope| {
                (1..=4).for_each(|rows| _ = scope.spawn(move || first_call(scheduler, rows)))
            });
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(application)));
    });
}
