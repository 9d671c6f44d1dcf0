//! Which device gets a task, and what follows when it fails.

use std::collections::VecDeque;

use smallvec::smallvec;

use super::fixtures::{decisions, orders, planner, task, unbuilt_task};
use crate::config::{Policy, Routing, Rule};
use crate::{Decision, Failure, Kind, Offer, Outcome, Priority, Task, WorkOrder};

#[test]
fn small_work_goes_to_the_host_and_builds_nothing() {
    let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
    planner.add(0, unbuilt_task(&planner, 1, 1e6));
    assert!(matches!(decisions(&mut planner, 0.0)[..], [Decision::Run(WorkOrder { device: 1, .. })]));
}

#[test]
fn tiny_tasks_start_in_order_on_every_device_and_only_equals_share_a_decision() {
    let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Gpu, 1e13)]);
    for id in 0..40 {
        let mut task = task(&planner, 1, 1.0);
        task.offers[0].as_mut().unwrap().fallback_rank = u8::from(id % 10 == 3);
        planner.add(id, task);
    }
    let orders = orders(&mut planner, 0.0);
    assert!(orders.len() > 20 && orders.iter().map(|order| order.tasks[0]).eq(0..orders.len() as u64));
    assert!(
        orders.iter().all(|order| order.tasks.len() == 1 && (order.tasks[0] % 10 != 3 || order.device == 1))
    );
    assert!(orders.iter().filter(|order| order.device == 0).count() > 10);
}

#[test]
fn preparing_for_many_runs_builds_wherever_that_is_much_faster() {
    let builds = |units, repeated| {
        let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
        planner.prepare(0, unbuilt_task(&planner, units, 1e4), repeated, 0.0).unwrap();
        decisions(&mut planner, 0.0).len()
    };
    // On the host these three sizes take 5 µs, 5 ms and 5 s.
    assert_eq!([5, 5000, 5_000_000].map(|units| builds(units, false)), [0, 0, 1]);
    assert_eq!([5, 5000, 5_000_000].map(|units| builds(units, true)), [0, 1, 1]);
}

#[test]
fn beside_a_gpu_the_cpu_builds_only_for_a_long_job() {
    let builds = |units| {
        let mut planner = planner(&[(Kind::Cpu, 5e10), (Kind::Gpu, 1e11), (Kind::Host, 1e10)]);
        planner.prepare(0, unbuilt_task(&planner, units, 1e4), false, 0.0).unwrap().iter().collect::<Vec<_>>()
    };
    assert_eq!([10_000_000, 1_000_000_000].map(builds), [vec![1], vec![0, 1]]);
}

#[test]
fn the_host_works_on_a_large_sweep_while_the_gpu_builds() {
    let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
    planner.add(0, unbuilt_task(&planner, 10_000_000, 1e4));
    let decisions = decisions(&mut planner, 0.0);
    assert!(decisions.contains(&Decision::Build { device: 0, task: 0 }));
    assert!(decisions.iter().any(|decision| matches!(decision, Decision::Run(WorkOrder { device: 1, .. }))));
}

#[test]
fn the_end_of_a_sweep_starts_no_build_that_the_whole_did_not_repay() {
    let mut planner = planner(&[(Kind::Cpu, 5e10), (Kind::Gpu, 1e12), (Kind::Host, 1e10)]);
    let mut task = unbuilt_task(&planner, 100_000, 1e5);
    // A few members take the GPU as long as many, so for the last few the CPU would beat it.
    task.offers[1].as_mut().unwrap().min_saturating_units = 30_000;
    planner.add(0, task);
    let (mut now, mut builds) = (0.0, Vec::new());
    loop {
        match planner.next(now).expect("the host never waits") {
            Decision::Build { device, .. } => builds.push(device),
            Decision::Run(WorkOrder { id, range, .. }) => {
                let work = (range.end - range.start) as f64 * 1e5;
                now += work / 1e10;
                planner.ended(id, Outcome::Done(work), now);
            }
            _ => break,
        }
    }
    assert_eq!(builds, [1]);
}

#[test]
fn a_long_indivisible_task_waits_for_the_build() {
    let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
    planner.add(0, unbuilt_task(&planner, 1, 1e12));
    assert_eq!(decisions(&mut planner, 0.0), [Decision::Build { device: 0, task: 0 }]);
    planner.built(0, 1, Ok(()), 0.5);
    assert_eq!(orders(&mut planner, 0.5)[0].device, 0);
}

#[test]
fn a_failed_build_sends_the_task_elsewhere_or_fails_it_with_the_log() {
    let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
    planner.add(0, unbuilt_task(&planner, 1, 1e12));
    let mut pinned = unbuilt_task(&planner, 1, 1e12);
    pinned.offers[1] = None;
    planner.add(1, pinned);
    decisions(&mut planner, 0.0);
    planner.built(0, 1, Err("log".into()), 0.5);
    let decisions = decisions(&mut planner, 0.5);
    assert_eq!(decisions[0], Decision::Fail(1, Failure::Build(0, "log".into())));
    assert!(matches!(decisions[1..], [Decision::Run(WorkOrder { device: 1, .. })]));
}

#[test]
fn transfers_count_against_a_fast_device() {
    for (traffic, device) in [(0.0, 0), (1e9, 1)] {
        let mut planner = planner(&[(Kind::Gpu, 1e13), (Kind::Host, 1e10)]);
        let mut task = task(&planner, 1, 1e8);
        task.offers[0] = Some(Offer { traffic, ..Offer::default() });
        planner.add(0, task);
        assert_eq!(orders(&mut planner, 0.0)[0].device, device);
    }
}

#[test]
fn the_host_and_opencl_on_the_cpu_do_not_share_one_task() {
    let mut planner = planner(&[(Kind::Cpu, 2e10), (Kind::Host, 1e10)]);
    planner.add(0, task(&planner, 10_000_000, 1e4));
    let orders = orders(&mut planner, 0.0);
    assert!(!orders.is_empty() && orders.iter().all(|order| order.device == 0));
}

#[test]
fn a_device_is_still_used_after_a_sample_a_hundred_times_too_long() {
    let mut planner = planner(&[(Kind::Gpu, 4e9), (Kind::Gpu, 1e9)]);
    let mut now = 0.0;
    for (id, seconds) in (0..).zip([0.1, 1e-3, 1e-3, 0.1, 1e-3]) {
        planner.add(id, task(&planner, 1, 4e6));
        let order = orders(&mut planner, now).remove(0);
        assert_eq!(order.device, 0);
        now += seconds;
        planner.ended(order.id, Outcome::Done(4e6), now);
    }
}

#[test]
fn urgent_work_goes_first_but_does_not_starve_the_rest() {
    let mut planner = planner(&[(Kind::Host, 1e9)]);
    for id in 0..400 {
        let priority = if id < 200 { Priority::Normal } else { Priority::High };
        planner.add(id, Task { priority, ..task(&planner, 1, 1e6) });
    }
    let (mut running, mut started) = (VecDeque::new(), Vec::new());
    for tick in 0..170 {
        let now = f64::from(tick) * 1e-3;
        running.extend(orders(&mut planner, now));
        let order = running.pop_front().unwrap();
        planner.ended(order.id, Outcome::Done(1e6), now + 1e-3);
        started.push(order.tasks[0]);
    }
    assert_eq!(started[0], 200);
    let normal = started.iter().filter(|&&id| id < 200).count();
    assert!((7..=13).contains(&normal), "{normal} of 170");
}

#[test]
fn a_stream_stops_at_its_window_and_holds_nothing_else_up() {
    let mut planner = planner(&[(Kind::Host, 1e9)]);
    planner.add(0, Task { window: Some(100), ..task(&planner, 1000, 1e3) });
    let mut end = 0;
    while let orders @ [_, ..] = &orders(&mut planner, 0.0)[..] {
        for order in orders {
            end = order.range.end;
            planner.ended(order.id, Outcome::Done(1e3), 0.0);
        }
    }
    assert!((75..=100).contains(&end) && planner.waits_only_for_readers());
    planner.add(1, task(&planner, 1, 1e3));
    assert_eq!(orders(&mut planner, 0.0)[0].tasks[..], [1]);
    planner.read(0, end);
    assert_eq!(orders(&mut planner, 0.0)[0].range.start, end);
}

#[test]
fn a_stream_of_unexpectedly_slow_units_only_gets_the_smallest_efficient_chunks() {
    let mut planner = planner(&[(Kind::Host, 1e9)]);
    let offers = smallvec![Some(Offer { min_efficient_units: 128, ..Offer::default() })];
    planner.add(0, Task { window: Some(1 << 20), offers, ..task(&planner, 1 << 20, 1e3) });
    for now in [0.0, 20.0, 40.0] {
        let orders = orders(&mut planner, now);
        assert_eq!(Vec::from_iter(orders.iter().map(|order| order.range.end - order.range.start)), [128; 2]);
        orders.iter().for_each(|order| planner.ended(order.id, Outcome::Done(1e10), now + 20.0));
    }
}

#[test]
fn a_task_that_kills_devices_is_stopped_at_the_second() {
    let mut planner = planner(&[(Kind::Gpu, 1e9); 4]);
    planner.add(0, task(&planner, 1, 1e6));
    let first = orders(&mut planner, 0.0)[0].device;
    planner.lost(first, |_| true, 0.0);
    planner.restored(first);
    let second = orders(&mut planner, 0.0)[0].device;
    assert_ne!(first, second);
    planner.lost(second, |_| true, 0.0);
    assert!(matches!(decisions(&mut planner, 0.0)[..], [Decision::Fail(0, Failure::Suspect(_))]));
}

#[test]
fn out_of_memory_halves_the_chunk_and_at_last_fails() {
    let mut planner = planner(&[(Kind::Gpu, 1e9)]);
    planner.add(
        0,
        Task {
            offers: smallvec![Some(Offer { min_efficient_units: 8, ..Offer::default() })],
            ..task(&planner, 8, 1e9)
        },
    );
    for size in [8, 4, 2, 1] {
        let orders = orders(&mut planner, 0.0);
        assert_eq!(orders[0].range, 0..size);
        orders.iter().for_each(|order| planner.ended(order.id, Outcome::OutOfMemory, 0.0));
    }
    assert_eq!(decisions(&mut planner, 0.0), [Decision::Fail(0, Failure::OutOfMemory(0))]);
}

#[test]
fn waiting_tasks_of_one_merge_key_run_as_one() {
    let mut planner = planner(&[(Kind::Gpu, 1e9)]);
    for (id, key) in (0..).zip([7, 8, 7, 7]) {
        planner.add(id, Task { merge_key: Some(key), ..task(&planner, 1, 1e3) });
    }
    let tasks: Vec<_> = orders(&mut planner, 0.0).into_iter().map(|order| order.tasks.to_vec()).collect();
    assert_eq!(tasks, [vec![0, 2, 3], vec![1]]);
}

#[test]
fn a_mergeable_task_waits_for_a_faster_gpu_and_another_takes_the_host() {
    for (merge_key, on_host) in [(Some(7), false), (None, true)] {
        let (mut planner, mut devices) = (planner(&[(Kind::Gpu, 1e11), (Kind::Host, 1e10)]), Vec::new());
        for id in 0..20 {
            planner.add(id, Task { merge_key, ..task(&planner, 1, 1e6) });
            devices.extend(orders(&mut planner, 0.0).iter().map(|order| order.device));
        }
        assert!(devices.contains(&0) && devices.contains(&1) == on_host, "{devices:?}");
    }
}

#[test]
fn tasks_that_only_ever_run_merged_still_get_a_gpu_built() {
    let mut planner = planner(&[(Kind::Gpu, 1e12), (Kind::Host, 1e11)]);
    // The host is estimated to be as quick as a GPU launch, but really takes 3 ms.
    let builds = (0..20).any(|round| {
        let now = round as f64 * 3e-3;
        for id in 4 * round..4 * round + 4 {
            planner.add(id, Task { merge_key: Some(7), ..unbuilt_task(&planner, 1, 1e6) });
        }
        decisions(&mut planner, now).into_iter().any(|decision| {
            if let Decision::Run(order) = &decision {
                assert_eq!((order.device, order.tasks.len()), (1, 4));
                planner.ended(order.id, Outcome::Done(4e6), now + 3e-3);
            }
            matches!(decision, Decision::Build { device: 0, .. })
        })
    });
    assert!(builds);
}

#[test]
fn new_rules_move_waiting_work_but_never_strand_it() {
    let mut planner = planner(&[(Kind::Gpu, 1e12), (Kind::Host, 1e9)]);
    planner.add(0, task(&planner, 1, 1e9));
    planner.add(1, Task { offers: smallvec![Some(Offer::default()), None], ..task(&planner, 1, 1e9) });
    let policy = Policy::default().rule(Rule::new(["host"]));
    planner.set_routing(Routing::new(&policy, &planner.devices, &[]).unwrap());
    let placed: Vec<_> =
        orders(&mut planner, 0.0).iter().map(|order| (order.tasks[0], order.device)).collect();
    assert_eq!(placed, [(0, 1), (1, 0)]);
}

#[test]
fn locality_follows_the_operands_even_to_a_slower_device() {
    let mut planner = planner(&[(Kind::Gpu, 1e12), (Kind::Gpu, 1e9)]);
    planner.set_routing(Routing::new(&Policy::locality(), &planner.devices, &[]).unwrap());
    let mut task = task(&planner, 1, 1e9);
    task.offers[1] = Some(Offer { resident: 1, ..Offer::default() });
    planner.add(0, task);
    assert_eq!(orders(&mut planner, 0.0)[0].device, 1);
}
