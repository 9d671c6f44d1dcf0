//! Sweeps under device faults, changes of policy, slow readers, timeouts and urgent work.

use std::time::Duration;

use clotilla::testing::Fault;
use clotilla::{Chunk, Chunks, Config, Error, Health, Policy, Priority, Report, Sweep};
use clotilla_tests::sweeps::{Bits, assert_decayed, decay, five_chains, load, reals, slow_decay};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;
use futures::{FutureExt, StreamExt};

use crate::{DEVICES, answer, on_rig, product};

fn two_devices() -> Config {
    Config::default().devices(["cpu"])
}

/// A sweep that would take days to solve.
fn endless() -> Sweep<f64> {
    load(&slow_decay(1 << 32, 10_000))
}

/// Reads a stream to its end, and calls `halfway` once half of its `members` have come.
fn read(mut stream: Chunks<Sweep<f64>>, members: u64, halfway: impl FnOnce()) -> (Vec<Chunk<f64>>, Report) {
    let (mut chunks, mut halfway) = (Vec::new(), Some(halfway));
    while let Some(chunk) = block_on(stream.next()).transpose().unwrap() {
        halfway.take_if(|_| chunk.members().end >= members / 2).into_iter().for_each(|call| call());
        chunks.push(chunk);
    }
    assert_decayed(&chunks, members);
    (chunks, stream.report())
}

fn devices_of(report: &Report) -> Vec<&str> {
    report.shares().iter().map(|share| share.device().id()).collect()
}

#[test]
fn losing_one_of_two_devices_halfway_changes_no_bit() {
    const MEMBERS: u64 = 40_009;
    on_rig(two_devices(), |rig| {
        let sweep = load(&decay(MEMBERS));
        // Small chunks keep the stream only a little ahead of its reader, so that halfway for the reader is
        // about halfway for the devices.
        let run = |halfway: &dyn Fn()| {
            read(rig.scheduler.stream(sweep.clone()).chunking(256, 1e9), MEMBERS, halfway)
        };
        rig.scheduler.set_policy(Policy::round_robin()).unwrap();
        let (undisturbed, report) = run(&|| {});
        assert_eq!(devices_of(&report), ["cpu:0", "cpu:1"]);
        let lost = rig.faults("cpu:1");
        let losses: [&dyn Fn(); 3] =
            [&|| lost.inject([Fault::Error]), &|| lost.inject([Fault::Panic]), &|| lost.set_broken(true)];
        for (before, loss) in (0..).zip(losses) {
            until("it is back", || rig.device("cpu:1").health == Health::Healthy);
            block_on(rig.scheduler.prepare(&sweep)).unwrap();
            let (disturbed, report) = run(loss);
            assert_eq!(
                (devices_of(&report), rig.device("cpu:1").faults),
                (vec!["cpu:0", "cpu:1"], before + 1)
            );
            assert!(Bits::of(&disturbed) == Bits::of(&undisturbed));
        }
    });
}

#[test]
fn a_change_of_policy_or_a_lack_of_memory_halfway_changes_no_bit() {
    const MEMBERS: u64 = 20_011;
    on_rig(two_devices(), |rig| {
        let sweep = load(&decay(MEMBERS));
        let run = |halfway: &dyn Fn()| {
            Bits::of(&read(rig.scheduler.stream(sweep.clone()).chunking(512, 1e9), MEMBERS, halfway).0)
        };
        let undisturbed = run(&|| {});
        for policy in [
            Policy::round_robin(),
            Policy::weighted([("cpu:1", 9.0)]),
            Policy::least_loaded(),
            Policy::locality(),
        ] {
            assert!(run(&|| rig.scheduler.set_policy(policy.clone()).unwrap()) == undisturbed, "{policy:?}");
        }
        assert!(
            run(&|| ["cpu:0", "cpu:1"].into_iter().for_each(|id| rig.faults(id).set_most_units(37)))
                == undisturbed
        );
    });
}

#[test]
fn two_actors_with_a_context_each_share_a_sweep_on_one_real_device() {
    const MEMBERS: u64 = 1_000_003;
    Drivers::Real.run(|| {
        let rig = Rig::twins();
        // This policy runs no chunk twice, so neither device can lose all of its own to the other.
        rig.scheduler.set_policy(Policy::least_loaded()).unwrap();
        let (sweep, devices) = (load(&decay(MEMBERS)), rig.scheduler.devices());
        for device in devices {
            block_on(rig.scheduler.submit(sweep.clone().range(0..1)).device(device.id())).unwrap();
        }
        let (_, report) = read(rig.scheduler.stream(sweep).chunking(20_000, 1e12), MEMBERS, || {});
        let shares: Vec<_> = report.shares().iter().map(|share| share.units()).collect();
        println!("{}: {shares:?}", devices[0].name());
        assert_eq!(shares.len(), 2);
    });
}

#[test]
fn two_members_or_ten_on_three_devices_are_each_solved_once() {
    on_rig(Config::default().policy(Policy::round_robin()), |rig| {
        for device in DEVICES {
            block_on(rig.scheduler.submit(load(&decay(2))).device(device)).unwrap();
        }
        for members in [2, 10] {
            let (_, report) =
                read(rig.scheduler.stream(load(&decay(members))).chunking(1, 1e9), members, || {});
            assert_eq!(report.shares().iter().map(|share| share.units()).sum::<u64>(), members);
            assert!(report.shares().len() >= 2);
        }
    });
}

#[test]
fn five_members_of_a_large_model_go_to_the_host_and_build_nothing() {
    // Oclgrind reports itself as a GPU, so it stands in for one.
    for drivers in [Drivers::Oclgrind(256), Drivers::Real] {
        drivers.run(|| {
            let rig = Rig::new(Config::default());
            let mut stream = rig.scheduler.stream(load(&five_chains()));
            let chunks: Vec<_> = block_on(stream.by_ref().map(Result::unwrap).collect());
            // Column 6 is the fourth state: the member's number, k and t come first.
            let ends = reals(&chunks, 6);
            let exact = [1.0, 2.0, 3.0, 4.0, 5.0].map(|k: f64| k.powi(3) * (-k).exp() / 6.0);
            assert!(
                ends.len() == 5 && ends.iter().zip(exact).all(|(end, exact)| (end - exact).abs() < 1e-6),
                "{ends:?}"
            );
            assert_eq!(devices_of(&stream.report()), ["host"]);
            let devices = rig.snapshot().devices;
            assert!(devices.len() > 1 && devices.iter().all(|device| device.builds == 0), "{devices:?}");
        });
    }
}

#[test]
fn a_slow_reader_slows_its_own_sweep_and_no_other() {
    on_rig(two_devices(), |rig| {
        let mut slow = rig.scheduler.stream(load(&decay(1 << 32))).chunking(1000, 1e9);
        let first = block_on(slow.next()).unwrap().unwrap();
        let chunks = || rig.snapshot().devices.iter().map(|device| device.finished_chunks).sum::<u64>();
        until("it waits for its reader", || rig.snapshot().waiting_tasks == 1 && chunks() > 1);
        // Another sweep can use both devices meanwhile, and the slow one stays within its window.
        read(rig.scheduler.stream(load(&decay(50_000))), 50_000, || {});
        assert!(
            slow.next()
                .now_or_never()
                .is_some_and(|second| second.unwrap().unwrap().members().start == first.members().end)
        );
        let ahead: u64 = slow.report().shares().iter().map(|share| share.units()).sum();
        assert!(ahead <= 12_000, "{ahead} members ahead");
        drop((slow, first));
        rig.until_empty();
    });
}

#[test]
fn a_timeout_or_a_drop_stops_a_sweep_and_frees_its_memory() {
    on_rig(Config::default(), |rig| {
        // Each member alone would take minutes.
        let unending = load(&slow_decay(64, 100_000_000));
        for device in DEVICES {
            let mut stream = rig.scheduler.stream(endless()).device(device);
            block_on(stream.next()).unwrap().unwrap();
            drop(stream);
            rig.until_empty();
            for sweep in [endless(), unending.clone()] {
                let task =
                    rig.scheduler.submit(sweep.reduce()).device(device).timeout(Duration::from_millis(100));
                assert!(matches!(block_on(task), Err(Error::Timeout { .. })));
                rig.until_empty();
            }
        }
    });
}

#[test]
fn urgent_work_gets_past_a_sweep_even_one_whose_every_member_is_long() {
    on_rig(Config::default(), |rig| {
        for (device, sweep) in DEVICES.into_iter().flat_map(|device| {
            [endless(), load(&slow_decay(1 << 20, 100_000_000))].map(|sweep| (device, sweep))
        }) {
            let mut long = begin(rig.scheduler.submit(sweep.reduce()).device(device));
            until("it runs", || rig.device(device).running_chunks > 0);
            let urgent = rig.scheduler.submit(product(3)).device(device).priority(Priority::High);
            assert_eq!(block_on(urgent.timeout(Duration::from_secs(120))), Ok(answer(3)), "on {device}");
            assert!((&mut long).now_or_never().is_none());
            drop(long);
            rig.until_empty();
        }
    });
}
