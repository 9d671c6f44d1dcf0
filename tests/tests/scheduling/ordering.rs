//! Priorities, merged tasks, follow-up jobs, and where tasks are placed.

use std::time::Duration;

use clotilla::testing::Probe;
use clotilla::{Config, DeviceSnapshot, Error, Policy, Priority, Rule};
use clotilla_tests::{Rig, begin};
use futures::executor::block_on;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::{DEVICES, answer, on_rig, product};

/// Queues a task of each of `priorities` behind a blocked device, releases the device, and returns the
/// priorities in the order in which their tasks end.
fn completion_order(rig: &Rig, priorities: impl Iterator<Item = Priority>) -> Vec<Priority> {
    rig.faults("cpu:0").set_held(true);
    let submit = |priority| rig.scheduler.submit(Probe::Empty).priority(priority).map(move |_| priority);
    let mut tasks: FuturesUnordered<_> = priorities.map(submit).collect();
    while rig.snapshot().queued_tasks < tasks.len() as u64 {
        assert!(tasks.next().now_or_never().is_none());
    }
    rig.faults("cpu:0").set_held(false);
    block_on(tasks.collect())
}

#[test]
fn an_urgent_task_waits_only_for_what_the_device_holds() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        let order = completion_order(rig, [Priority::Normal; 1000].into_iter().chain([Priority::High]));
        let position = order.iter().position(|&priority| priority == Priority::High).unwrap();
        assert!(position <= 64, "it was number {position}");
    });
}

#[test]
fn no_priority_starves() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        let priorities = [Priority::High, Priority::Normal, Priority::Low];
        let order = completion_order(rig, priorities.into_iter().flat_map(|priority| [priority; 1200]));
        let count = |priority| order[..1000].iter().filter(|&&other| other == priority).count();
        let [high, normal, low] = priorities.map(count);
        assert!(high > 2 * normal && normal >= low && low > 0, "{high} high, {normal} normal, {low} low");
    });
}

#[test]
fn waiting_tasks_of_one_key_merge_without_those_that_were_cancelled() {
    on_rig(Config::default(), |rig| {
        for device in DEVICES {
            rig.faults(device).set_held(true);
            let submit = |key: u64| begin(rig.scheduler.submit(Probe::Mergeable(key % 2)).device(device));
            let mut tasks: Vec<_> = (0..2).map(submit).collect();
            assert_eq!(rig.device(device).running_chunks, 2);
            tasks.extend((2..60).map(submit));
            tasks.drain(10..20);
            assert_eq!(rig.snapshot().waiting_tasks, 48);
            rig.faults(device).set_held(false);
            let together = block_on(try_join_all(tasks)).unwrap();
            assert!(together[2..].iter().all(|tasks| *tasks == 24), "{together:?}");
            assert_eq!(rig.faults(device).orders(), 4);
        }
        rig.until_empty();
    });
}

#[test]
fn a_follow_up_answers_for_its_task_and_keeps_its_pin() {
    on_rig(Config::default(), |rig| {
        let task = rig.scheduler.submit(Probe::Relayed(4)).device("cpu:1");
        let (output, report) = block_on(task.with_report()).unwrap();
        assert_eq!((output, report.shares()[0].device().id(), report.shares()[0].units()), (1, "cpu:1", 1));
        assert_eq!(DEVICES.map(|device| rig.faults(device).orders()), [0, 6, 0]);
        rig.until_empty();
    });
}

#[test]
fn two_units_or_ten_on_three_devices_are_each_done_once() {
    on_rig(Config::default(), |rig| {
        let weighted = Policy::weighted([("cpu:1", 3.0)]);
        for policy in
            [Policy::round_robin(), Policy::least_loaded(), weighted, Policy::locality(), Policy::default()]
        {
            rig.scheduler.set_policy(policy).unwrap();
            for rows in [2, 10] {
                let task = rig.scheduler.submit(product(rows)).chunking(1, 1e9);
                let (y, report) = block_on(task.with_report()).unwrap();
                assert_eq!(y, answer(rows));
                assert_eq!(report.shares().iter().map(|share| share.units()).sum::<u64>(), rows as u64);
            }
        }
        rig.until_empty();
        let devices = rig.snapshot().devices;
        let total = |count: fn(&DeviceSnapshot) -> u64| devices.iter().map(count).sum::<u64>();
        // On a busy machine a chunk may be late and run twice. One of the two runs is then discarded.
        let backups = total(|device| device.backup_chunks);
        assert_eq!([total(|it| it.finished_chunks), total(|it| it.discarded_chunks)], [5 * 12, backups]);
        assert_eq!(DEVICES.map(|device| rig.faults(device).orders()).iter().sum::<u64>(), 5 * 12 + backups);
    });
}

#[test]
fn rules_and_pins_narrow_a_tasks_devices_and_may_leave_none() {
    let rules =
        Policy::default().rule(Rule::new(["cpu:1"]).task("gemv").max_size(10)).rule(Rule::new(["host"]));
    on_rig(Config::default().policy(rules), |rig| {
        for (rows, device) in [(10, "cpu:1"), (11, "host")] {
            let (_, report) = block_on(rig.scheduler.submit(product(rows)).with_report()).unwrap();
            assert_eq!(report.shares().iter().map(|share| share.device().id()).collect::<Vec<_>>(), [device]);
        }
        let rule =
            r#"rule 1 sends "gemv" tasks of size 10 or less to ["cpu:1"]; the task is pinned to ["cpu:0"]"#;
        for (pin, cause) in [("cpu:0", rule), ("gpu", "pinned to [\"gpu\"]")] {
            let error = block_on(rig.scheduler.submit(product(10)).device(pin)).unwrap_err();
            assert!(matches!(error, Error::NoDevice { .. }) && error.to_string().contains(cause), "{error}");
        }
        let error = block_on(rig.scheduler.submit(Probe::Unbuildable)).unwrap_err();
        assert_eq!(block_on(rig.scheduler.prepare(&Probe::Unbuildable)), Err(error.clone()));
        let message = error.to_string();
        assert!(message.contains(r#"rule 2 sends tasks to ["host"]; not host ("#), "{message}");
        assert!(message.ends_with("it runs no OpenCL"), "{message}");
    });
}

#[test]
fn a_new_policy_moves_waiting_work_and_loses_none() {
    on_rig(Config::default().policy(Policy::default().rule(Rule::new(["cpu:0"]))), |rig| {
        rig.faults("cpu:0").set_held(true);
        let mut tasks: Vec<_> = (0..200).map(|_| begin(rig.scheduler.submit(Probe::Empty))).collect();
        let held = rig.device("cpu:0").running_chunks as usize;
        rig.scheduler.set_policy(Policy::round_robin().rule(Rule::new(["host", "cpu:1"]))).unwrap();
        assert_eq!(block_on(try_join_all(tasks.split_off(held))), Ok(vec![1; 200 - held]));
        assert!(rig.faults("host").orders().abs_diff(rig.faults("cpu:1").orders()) <= 1);
        rig.faults("cpu:0").set_held(false);
        assert_eq!(block_on(try_join_all(tasks)), Ok(vec![1; held]));
    });
}

#[test]
fn the_report_and_the_snapshot_tell_what_happened() {
    on_rig(Config::default().queued_tasks(1), |rig| {
        let pause = Duration::from_millis(30);
        rig.faults("cpu:1").set_held(true);
        let first = begin(rig.scheduler.submit(product(4)).device("cpu:1"));
        let second = begin(rig.scheduler.submit(product(12)).device("host").with_report());
        clotilla_tests::until("the first task runs", || rig.device("cpu:1").running_chunks == 1);
        std::thread::sleep(pause);
        rig.faults("cpu:1").set_held(false);
        let (_, (_, report)) = block_on(futures::future::try_join(first, second)).unwrap();
        assert!(pause <= report.waited() && report.waited() <= report.elapsed(), "{report:?}");

        rig.until_empty();
        let snapshot = serde_json::to_value(rig.snapshot()).unwrap();
        let column = |name: &str| [0, 1, 2].map(|device| snapshot["devices"][device][name].clone());
        assert_eq!(column("id"), DEVICES);
        assert_eq!(column("health"), ["healthy"; 3]);
        assert_eq!(column("share"), [0.0, 0.25, 0.75]);
        assert_eq!(column("builds"), [0, 1, 0]);
        assert!(column("busy_seconds")[0] == 0.0 && column("busy_seconds")[1].as_f64() >= Some(0.03));
    });
}
