//! A chunk that is late runs again on another device, and only one result counts.

use std::time::Duration;

use clotilla::testing::Fault;
use clotilla::{Config, Error, Scale};
use clotilla_tests::sweeps::{assert_decayed, decay, load};
use clotilla_tests::{Rig, begin, until};
use futures::TryStreamExt;
use futures::executor::block_on;

use crate::on_rig;
use crate::spans::Recorder;

const MEMBERS: u64 = 200_003;

/// So long a stall timeout that no test could pass by a device's restart.
fn patient(devices: [&str; 2]) -> Config {
    Config::default().devices(devices).device_timeout(Duration::from_secs(3600))
}

fn backups(rig: &Rig) -> u64 {
    rig.snapshot().devices.iter().map(|device| device.backup_chunks).sum()
}

/// Waits until one of `devices` holds a chunk, and returns its position.
fn first_with_work(rig: &Rig, devices: [&str; 2]) -> usize {
    let position = || devices.iter().position(|device| rig.device(device).running_chunks > 0);
    until("a device has work", || position().is_some());
    position().unwrap()
}

#[test]
fn a_sweep_ends_with_each_member_once_although_a_device_never_answers() {
    for devices in [["cpu:0", "cpu:1"], ["cpu:0", "host"]] {
        on_rig(patient(devices), |rig| {
            let sweep = load(&decay(MEMBERS));
            for device in devices {
                block_on(rig.scheduler.submit(sweep.clone().range(0..1)).device(device)).unwrap();
            }
            // Whichever device the sweep prefers is the one that it is left waiting for.
            devices.iter().for_each(|device| rig.faults(device).set_held(true));
            let stream = begin(rig.scheduler.stream(sweep).chunking(5000, 1e9).try_collect::<Vec<_>>());
            let stuck = first_with_work(rig, devices);
            rig.faults(devices[1 - stuck]).set_held(false);
            assert_decayed(&block_on(stream).unwrap(), MEMBERS);
            assert!(backups(rig) > 0 && rig.device(devices[stuck]).faults == 0);
            rig.faults(devices[stuck]).set_held(false);
            rig.until_empty();
        });
    }
}

#[test]
fn spans_and_counters_tell_the_run_that_counted_from_the_one_that_lost() {
    on_rig(patient(["cpu:0", "cpu:1"]), |rig| {
        let (devices, sweep) = (["cpu:0", "cpu:1"], load(&decay(MEMBERS)));
        for device in devices {
            block_on(rig.scheduler.submit(sweep.clone().range(0..1)).device(device)).unwrap();
        }
        rig.until_empty();
        let recorder = Recorder::install();
        devices.iter().for_each(|device| rig.faults(device).set_held(true));
        let task = begin(rig.scheduler.submit(sweep.reduce()).with_report());
        let stuck = first_with_work(rig, devices);
        rig.faults(devices[1 - stuck]).set_held(false);
        let (_, report) = block_on(task).unwrap();
        assert!(
            report
                .shares()
                .iter()
                .map(|it| (it.device().id(), it.units()))
                .eq([(devices[1 - stuck], MEMBERS)])
        );
        rig.faults(devices[stuck]).set_held(false);
        rig.until_empty();

        let chunks = recorder.take("chunk");
        let with = |field: &'static str| chunks.iter().filter(move |chunk| chunk.contains(field));
        let units = |chunk: &String| chunk.split("units=").nth(1)?.split(' ').next()?.parse::<u64>().ok();
        assert_eq!(with("\"delivered\"").map(units).sum::<Option<u64>>(), Some(MEMBERS), "{chunks:#?}");
        let [lost, repeated] = ["\"superseded\"", "backup=true"].map(|field| with(field).count() as u64);
        assert!(lost > 0 && lost == repeated && repeated == backups(rig), "{chunks:#?}");
        let loser = rig.device(devices[stuck]);
        assert!(loser.finished_chunks == 1 && loser.discarded_chunks > 0 && loser.share < 1e-3, "{loser:?}");
    });
}

#[test]
fn chunks_and_their_backups_that_end_together_or_fail_deliver_each_member_once() {
    on_rig(patient(["cpu:0", "cpu:1"]), |rig| {
        let sweep = load(&decay(MEMBERS));
        for round in 0..6 {
            block_on(rig.scheduler.prepare(&sweep)).unwrap();
            for (device, period) in [("cpu:0", 3), ("cpu:1", 4)] {
                let stall = |at: u64| {
                    Fault::Stall(Duration::from_millis(if at.is_multiple_of(period) { 10 * at } else { 0 }))
                };
                rig.faults(device).inject((0..12).map(stall));
            }
            rig.faults("cpu:1").inject([[Fault::None, Fault::OutOfMemory, Fault::Error][round % 3]]);
            let stream = rig.scheduler.stream(sweep.clone()).chunking(15_000, 1e9);
            assert_decayed(&block_on(stream.try_collect::<Vec<_>>()).unwrap(), MEMBERS);
        }
        rig.until_empty();
    });
}

#[test]
fn a_task_that_may_overwrite_its_operand_never_runs_twice() {
    on_rig(patient(["cpu:0", "cpu:1"]), |rig| {
        let double = |device| block_on(rig.scheduler.submit(Scale::new(2.0, [1.0]).keep()).device(device));
        let [x, _] = ["cpu:0", "cpu:1"].map(|device| double(device).unwrap());
        ["cpu:0", "cpu:1"].iter().for_each(|device| rig.faults(device).set_held(true));
        let task = begin(rig.scheduler.submit(Scale::new(2.0, x)).timeout(Duration::from_secs(1)));
        until("it is stuck", || rig.snapshot().waiting_tasks == 0);
        assert!(matches!(block_on(task), Err(Error::Timeout { .. })));
        assert_eq!(backups(rig), 0);
        ["cpu:0", "cpu:1"].iter().for_each(|device| rig.faults(device).set_held(false));
        rig.until_empty();
    });
}
