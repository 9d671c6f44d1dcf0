//! Timeouts and cancellation stop the work, not only the wait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clotilla::testing::Probe;
use clotilla::{Config, Error, Gemv, Matrix};
use clotilla_tests::{begin, until};
use futures::executor::block_on;
use futures::future::join_all;

use crate::{DEVICES, answer, on_rig, product};

const SHORT: Duration = Duration::from_millis(30);

#[test]
fn a_timeout_stops_the_work() {
    on_rig(Config::default(), |rig| {
        for device in DEVICES {
            assert_eq!(block_on(rig.scheduler.submit(product(3)).device(device)), Ok(answer(3)));
            // At this rate the task would take 100 seconds.
            rig.faults(device).set_rate(1e3);
            let task = rig.scheduler.submit(product(100_000)).chunking(1, 1e9).device(device).timeout(SHORT);
            assert!(matches!(block_on(task), Err(Error::Timeout { timeout: SHORT, .. })));
            rig.until_empty();
            assert!(rig.faults(device).orders() < 10_000);
        }
    });
}

#[test]
fn a_timeout_covers_the_wait_for_room_and_a_device_that_never_answers() {
    on_rig(Config::default().devices(["cpu:0"]).queued_tasks(2), |rig| {
        rig.faults("cpu:0").set_held(true);
        let submit = |timeout| begin(rig.scheduler.submit(Probe::Empty).timeout(timeout));
        // The later deadlines are submitted first, so the router has to bring its timer forward.
        let (long_timeout, running, not_admitted) =
            (submit(SHORT * 10_000), submit(SHORT * 5), submit(SHORT));
        assert!(matches!(block_on(not_admitted), Err(Error::Timeout { timeout: SHORT, .. })));
        assert!(matches!(block_on(running), Err(Error::Timeout { .. })));
        rig.faults("cpu:0").set_held(false);
        assert_eq!(block_on(long_timeout), Ok(1));
        rig.until_empty();
    });
}

#[test]
fn a_task_that_ended_in_time_keeps_its_result_however_late_it_is_polled() {
    on_rig(Config::default().devices(["host"]), |rig| {
        // The timeout is doubled until the task is seen to have ended within it.
        let ended_in_time = |timeout| {
            let (start, task) = (Instant::now(), begin(rig.scheduler.submit(Probe::Empty).timeout(timeout)));
            rig.until_empty();
            (start.elapsed() < timeout).then_some((task, timeout))
        };
        let (task, timeout) = (0..12).map(|power| SHORT * (1 << power)).find_map(ended_in_time).unwrap();
        std::thread::sleep(timeout + SHORT);
        rig.snapshot();
        assert_eq!(block_on(task), Ok(1));
    });
}

#[test]
fn dropping_a_future_stops_its_work_and_frees_its_operands() {
    on_rig(Config::default(), |rig| {
        for device in DEVICES {
            rig.faults(device).set_rate(1e3);
            let values: Arc<[f64]> = vec![1.0; 100_000].into();
            let task = Gemv::new(Matrix::from_row_major(values.len(), 1, values.clone()).unwrap(), [1.0]);
            let task = begin(rig.scheduler.submit(task).chunking(1, 1e9).device(device));
            until("it is under way", || rig.faults(device).orders() > 3);
            drop(task);
            until("the operand is free", || Arc::strong_count(&values) == 1);
            rig.until_empty();
            assert!(rig.faults(device).orders() < 10_000);
        }
    });
}

#[test]
fn cancelled_tasks_that_were_waiting_never_reach_a_device() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        rig.faults("cpu:0").set_held(true);
        let mut tasks: Vec<_> = (0..500).map(|_| begin(rig.scheduler.submit(Probe::Empty))).collect();
        let held = rig.device("cpu:0").running_chunks;
        assert_eq!(rig.snapshot().waiting_tasks, 500 - held);
        tasks.truncate(held as usize + 1);
        assert_eq!(rig.snapshot().queued_tasks, held + 1);
        rig.faults("cpu:0").set_held(false);
        assert!(block_on(join_all(tasks)).iter().all(Result::is_ok));
        rig.until_empty();
        assert_eq!(rig.faults("cpu:0").orders(), held + 1);
    });
}

#[test]
fn cancelling_a_task_cancels_its_follow_ups() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        rig.faults("cpu:0").set_rate(20.0);
        let task = begin(rig.scheduler.submit(Probe::Relayed(200)));
        until("a follow-up runs", || rig.faults("cpu:0").orders() > 1);
        drop(task);
        rig.until_empty();
        assert!(rig.faults("cpu:0").orders() < 100);
    });
}
