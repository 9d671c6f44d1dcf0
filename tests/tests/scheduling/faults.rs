//! Devices that fail, stall or run out of memory, and tasks that panic or break devices.

use std::time::{Duration, Instant};

use clotilla::testing::{Fault, Probe};
use clotilla::{Config, Error, Health, Policy, Shutdown};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;
use futures::future::{join_all, try_join_all};

use crate::spans::Recorder;
use crate::{DEVICES, answer, on_rig, product, threads};

/// Round-robin gives every device work, so a fault that is injected is sure to be met.
fn round_robin_config() -> Config {
    Config::default().policy(Policy::round_robin())
}

fn check_product(rig: &Rig, rows: usize) {
    assert_eq!(block_on(rig.scheduler.submit(product(rows)).chunking(7, 1e9)), Ok(answer(rows)));
}

fn faults(rig: &Rig) -> Vec<u64> {
    rig.snapshot().devices.iter().map(|device| device.faults).collect()
}

#[test]
fn a_device_that_errors_or_panics_loses_no_work_and_is_taken_back() {
    on_rig(round_robin_config(), |rig| {
        for device in DEVICES {
            for (count, (fault, cause)) in
                (1..).zip([(Fault::Error, "driver error"), (Fault::Panic, "panicked")])
            {
                // Build first, so that the product cannot end before this device takes part.
                block_on(rig.scheduler.prepare(&product(500))).unwrap();
                rig.faults(device).inject([Fault::None, Fault::None, fault]);
                check_product(rig, 500);
                until("it is back", || rig.device(device).health == Health::Healthy);
                let state = rig.device(device);
                assert!(
                    state.faults == count && state.last_fault.as_ref().unwrap().contains(cause),
                    "{state:?}"
                );
                assert_eq!(block_on(rig.scheduler.submit(product(5)).device(device)), Ok(answer(5)));
            }
        }
        rig.until_empty();
    });
}

#[test]
fn a_device_that_stops_answering_is_replaced_and_its_late_results_are_ignored() {
    for stuck in ["cpu:0", "host"] {
        Drivers::TwoPocl.run(|| {
            let rig = Rig::new(round_robin_config().device_timeout(Duration::from_millis(500)));
            rig.faults(stuck).set_held(true);
            let tasks = (0..30).map(|_| rig.scheduler.submit(Probe::Empty));
            assert_eq!(block_on(try_join_all(tasks)), Ok(vec![1; 30]));
            assert!(rig.device(stuck).last_fault.unwrap().contains("no progress for 500ms"));

            // The abandoned threads wake up, holding work orders that have since been run elsewhere.
            rig.faults(stuck).set_held(false);
            assert_eq!(block_on(rig.scheduler.submit(Probe::Empty).device(stuck)), Ok(1));
            rig.until_empty();
            assert_eq!(rig.snapshot().devices.iter().map(|device| device.finished_chunks).sum::<u64>(), 31);
            block_on(rig.scheduler.shutdown(Shutdown::Drain));
            until("the abandoned threads end", || threads().is_empty());
        });
    }
}

#[test]
fn a_device_keeps_its_compiler_thread_through_a_fault_and_a_stall() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        let builds = Recorder::install();
        check_product(rig, 3);
        rig.faults("cpu:0").inject([Fault::Error]);
        check_product(rig, 3);

        let with_timeout = |timeout| Config::default().devices(["cpu:0"]).device_timeout(timeout);
        rig.faults("cpu:0").set_held(true);
        let stuck = begin(rig.scheduler.submit(Probe::Empty));
        rig.scheduler.reconfigure(with_timeout(Duration::from_millis(50))).unwrap();
        until("it is set aside", || faults(rig)[0] > 1);
        rig.scheduler.reconfigure(with_timeout(Duration::from_secs(3600))).unwrap();
        drop(stuck);
        rig.snapshot();
        rig.faults("cpu:0").set_held(false);
        check_product(rig, 3);
        let threads = builds.threads("build");
        assert!(threads.len() == 3 && threads.iter().all(|thread| *thread == threads[0]), "{threads:?}");
    });
}

#[test]
fn work_for_one_device_alone_waits_for_its_restart() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        rig.faults("cpu:0").inject([Fault::None, Fault::Error]);
        check_product(rig, 100);
        assert_eq!((faults(rig), rig.faults("cpu:0").starts()), (vec![1], 2));
    });
}

#[test]
fn a_dead_device_is_retried_ever_more_slowly_and_fails_only_its_own_work() {
    on_rig(round_robin_config(), |rig| {
        let (start, dead) = (Instant::now(), rig.faults("cpu:0"));
        dead.set_broken(true);
        let pinned = begin(rig.scheduler.submit(Probe::Empty).device("cpu:0"));
        check_product(rig, 200);
        let Err(Error::Device { device, cause, .. }) = block_on(pinned) else { panic!("it did not fail") };
        assert!(device == "cpu:0" && cause.contains("it is broken"), "{device}: {cause}");
        assert_eq!(rig.device("cpu:0").health, Health::Failed);
        until("there were five restarts", || dead.starts() >= 6);
        assert!(start.elapsed() >= Duration::from_millis(50 + 100 + 200 + 400 + 800));

        dead.set_broken(false);
        until("it is back", || rig.device("cpu:0").health == Health::Healthy);
        assert_eq!(block_on(rig.scheduler.submit(product(5)).device("cpu:0")), Ok(answer(5)));
    });
}

#[test]
fn a_task_that_panics_fails_alone() {
    on_rig(Config::default(), |rig| {
        for device in DEVICES {
            let probes = [Probe::Empty, Probe::Panics, Probe::Empty];
            let results = block_on(join_all(probes.map(|probe| rig.scheduler.submit(probe).device(device))));
            let [Ok(1), Err(Error::Task { device: at, cause, .. }), Ok(1)] = &results[..] else {
                panic!("{results:?}")
            };
            assert!(at == device && cause.contains("a probe"));
        }
        assert_eq!(faults(rig), [0; 3]);
    });
}

#[test]
fn a_task_that_breaks_devices_is_stopped_and_its_neighbours_are_not_blamed() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::with_backends(round_robin_config().devices(["cpu"]), |backends| {
            for index in 2..6 {
                backends.push(backends[index % 2].clone());
                backends.last_mut().unwrap().capabilities.id = format!("cpu:{index}");
            }
        });
        let probes = (0..400).map(|index| if index == 100 { Probe::Poison } else { Probe::Empty });
        let mut results = block_on(join_all(probes.map(|probe| rig.scheduler.submit(probe))));
        let error = results.remove(100).unwrap_err();
        assert!(
            matches!(error, Error::Device { .. }) && error.to_string().contains("not tried again"),
            "{error}"
        );
        assert_eq!(results, vec![Ok(1); 399]);
        assert_eq!(faults(&rig).iter().sum::<u64>(), 2);
        rig.until_empty();
    });
}

#[test]
fn a_long_task_gives_up_a_device_that_it_keeps_breaking() {
    on_rig(round_robin_config().devices(["cpu:0", "host"]), |rig| {
        rig.faults("cpu:0").inject([Fault::Error; 1000]);
        // Slow enough that the task outlasts five restarts of the other device.
        rig.faults("host").set_rate(1e3);
        check_product(rig, 3000);
        assert!((1..=3).contains(&faults(rig)[0]), "{:?}", faults(rig));
    });
}

#[test]
fn too_little_memory_means_smaller_chunks_then_another_device_then_an_error() {
    on_rig(round_robin_config().devices(["cpu"]), |rig| {
        let on = |word| block_on(rig.scheduler.submit(product(100)).device(word).with_report());
        rig.faults("cpu:0").set_most_units(10);
        assert_eq!(on("cpu:0").unwrap().0, answer(100));

        rig.faults("cpu:0").set_most_units(0);
        let (y, report) = on("cpu").unwrap();
        assert_eq!((y, report.shares().len(), report.shares()[0].device().id()), (answer(100), 1, "cpu:1"));
        assert!(matches!(on("cpu:0"), Err(Error::OutOfMemory { device, .. }) if device == "cpu:0"));

        rig.faults("cpu:0").set_most_units(u64::MAX);
        assert_eq!(on("cpu:0").unwrap().0, answer(100));
        assert_eq!(faults(rig), [0, 0]);
    });
}
