//! Draining, aborting and dropping a scheduler, and ending the process while it is busy.

use std::process::Command;
use std::time::Duration;

use clotilla::testing::Probe;
use clotilla::{Config, Error, Policy, Shutdown, TrySubmitError};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;
use futures::future::{join, join_all};

use crate::{DEVICES, answer, on_rig, product, threads};

/// Waits for the scheduler's threads to be gone: a joined thread leaves `/proc` only a moment later.
fn assert_joined() {
    until("the threads are gone", || threads().is_empty());
}

#[test]
fn a_drain_finishes_what_was_admitted_and_refuses_the_rest() {
    on_rig(Config::default().queued_tasks(7), |rig| {
        let scheduler = &rig.scheduler;
        DEVICES.iter().for_each(|device| rig.faults(device).set_held(true));
        let submit = |index: usize| scheduler.submit(product(50)).chunking(5, 1e9).device(DEVICES[index % 3]);
        let unpolled = scheduler.try_submit(product(3)).unwrap();
        let tasks: Vec<_> = (0..8).map(submit).map(begin).collect();
        let stopped = scheduler.shutdown(Shutdown::Drain);
        assert_eq!(scheduler.try_submit(Probe::Empty).unwrap_err(), TrySubmitError::ShutDown(Probe::Empty));
        DEVICES.iter().for_each(|device| rig.faults(device).set_held(false));

        let results = block_on(join_all(tasks));
        assert_eq!(results[..6], vec![Ok(answer(50)); 6]);
        assert_eq!(results[6..], vec![Err(Error::ShutDown); 2]);
        std::thread::sleep(Duration::from_millis(50));
        assert_eq!(block_on(join(unpolled, stopped)).0, Ok(answer(3)));
        assert_joined();
        assert_eq!(block_on(scheduler.submit(Probe::Empty)), Err(Error::ShutDown));
        assert_eq!(block_on(scheduler.snapshot()), Err(Error::ShutDown));
        assert_eq!(scheduler.set_policy(Policy::default()), Err(Error::ShutDown));
        block_on(scheduler.shutdown(Shutdown::Abort));
    });
}

#[test]
fn an_abort_ends_every_future_even_during_a_drain() {
    on_rig(Config::default(), |rig| {
        let endless = |device| {
            rig.faults(device).set_rate(1e3);
            begin(rig.scheduler.submit(product(1_000_000)).chunking(1, 1e9).device(device))
        };
        let tasks = DEVICES.map(endless);
        until("all are under way", || DEVICES.iter().all(|device| rig.faults(device).orders() > 1));
        block_on(join(rig.scheduler.shutdown(Shutdown::Drain), rig.scheduler.shutdown(Shutdown::Abort)));
        assert_joined();
        assert_eq!(block_on(join_all(tasks)), vec![Err(Error::ShutDown); 3]);
    });
}

#[test]
fn only_the_device_that_is_stuck_in_its_driver_is_left_behind() {
    on_rig(Config::default().device_timeout(Duration::from_millis(300)), |rig| {
        let running = threads().len();
        rig.faults("cpu:0").set_held(true);
        let task = begin(rig.scheduler.submit(Probe::Empty).device("cpu:0"));
        until("it is stuck", || rig.faults("cpu:0").orders() == 1);
        block_on(rig.scheduler.shutdown(Shutdown::Abort));
        assert_eq!(block_on(task), Err(Error::ShutDown));
        until("only its worker is left", || threads().len() == 1 && running > 2);
        rig.faults("cpu:0").set_held(false);
        assert_joined();
    });
}

#[test]
fn a_dropped_scheduler_finishes_its_futures_and_then_stops() {
    Drivers::TwoPocl.run(|| {
        let task = Rig::new(Config::default()).scheduler.submit(product(9)).device("cpu");
        assert!(!threads().is_empty());
        assert_eq!(block_on(task), Ok(answer(9)));
        assert_joined();
    });
}

#[test]
fn an_idle_scheduler_never_wakes() {
    on_rig(Config::default().device_timeout(Duration::from_secs(8)), |rig| {
        for device in DEVICES {
            let task = rig.scheduler.submit(product(9)).device(device).timeout(Duration::from_secs(600));
            assert_eq!(block_on(task), Ok(answer(9)));
        }
        // Each thread's `schedstat`: its time on a core, and how often it has been scheduled.
        let usage =
            || threads().iter().map(|at| std::fs::read(at.join("schedstat")).unwrap()).collect::<Vec<_>>();
        until("every thread sleeps for longer than the watch on a device", || {
            let before = usage();
            std::thread::sleep(Duration::from_millis(2100));
            before == usage()
        });
    });
}

#[test]
fn a_program_may_end_with_work_queued_or_a_build_under_way() {
    let ways =
        [("return", 0), ("return", 30), ("return", 300), ("leak", 100), ("exit", 100), ("thread", 100)];
    for (how, milliseconds) in ways {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leave-early"));
        command.args([how, &milliseconds.to_string()]).env("POCL_KERNEL_CACHE", "0");
        let _drivers = Drivers::Real.apply(&mut command);
        let mut child = command.spawn().unwrap();
        until("the program ends", || child.try_wait().unwrap().is_some());
        let status = child.wait().unwrap();
        assert!(status.success(), "{how} after {milliseconds} ms: {status}");
    }
}
