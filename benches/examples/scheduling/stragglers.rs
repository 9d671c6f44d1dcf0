//! What a device that is slow, or stops, costs a sweep. That device is a second actor on the machine's
//! fastest one, with injected delays.

use std::time::Duration;

use clotilla::{DeviceKind, Sweep};
use clotilla_benches::{RUNS, median, seconds};
use clotilla_tests::Rig;
use futures::executor::block_on;

use crate::sweeps::{times, vanderpol};

/// A new scheduler over two devices that have both built a sweep.
struct Pair {
    rig: Rig,
    sweep: Sweep<f64>,
    members: u64,
    /// The ids of the healthy device, and of the one that will be delayed.
    ids: [String; 2],
    /// The seconds that the sweep takes on the healthy device alone.
    alone: f64,
}

impl Pair {
    fn new() -> Self {
        let rig = Rig::twins();
        let ids = [0, 1].map(|index| rig.scheduler.devices()[index].id().to_owned());
        let members = if rig.scheduler.devices()[0].kind() == DeviceKind::Gpu { 16_777_217 } else { 65_537 };
        let sweep = vanderpol(members);
        let [alone] = times(&rig.scheduler, &sweep, [&[&ids[0]]], 1);
        block_on(rig.scheduler.submit(vanderpol(2)).device(&ids[1])).unwrap();
        Self { rig, sweep, members, ids, alone }
    }

    fn time_on_both(&self) -> f64 {
        seconds(|| drop(block_on(self.rig.scheduler.submit(self.sweep.clone())).unwrap()))
    }
}

pub fn slow_device() {
    // Each scheduler has only one first sweep.
    let run = |_| {
        let pair = Pair::new();
        let Pair { rig, sweep, members, ids: [fast, slow], alone } = &pair;
        rig.faults(slow).set_unit_delay(100.0 * alone / *members as f64);
        let first = pair.time_on_both();
        let [alone, later] = times(&rig.scheduler, sweep, [&[fast], &[]], 3);
        [alone, 100.0 * (first / alone - 1.0), 100.0 * (later / alone - 1.0)]
    };
    let runs: Vec<_> = (0..3).map(run).collect();
    let [alone, first, later] = [0, 1, 2].map(|figure| median(runs.iter().map(|run| run[figure])));
    println!(
        "vanderpol alone {alone:.3} s; with a device 100× slower {first:+.1}% in the first sweep \
         (target ≤ 10%), and {later:+.1}% later (target ≤ 5%)"
    );
}

pub fn stalled_device() {
    let pair = Pair::new();
    let (faults, alone) = (pair.rig.faults(&pair.ids[1]), pair.alone);
    let run = |_| {
        let time = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_secs_f64(alone / 2.0));
                faults.set_held(true);
            });
            pair.time_on_both()
        });
        faults.set_held(false);
        pair.rig.until_empty();
        time
    };
    let ratio = median((0..RUNS).map(run)) / alone;
    let backups = pair.rig.device(&pair.ids[0]).backup_chunks;
    println!(
        "vanderpol on {} {alone:.3} s; with a device that stalls halfway {ratio:.2}× (target ≤ 1.25×), \
         and {backups} chunks run again in {RUNS} sweeps",
        pair.ids[0],
    );
}
