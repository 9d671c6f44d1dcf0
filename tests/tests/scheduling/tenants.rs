//! Tenants: their places in the queue, their quotas and their shares of device time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clotilla::tenants::{Limit, TenantConfig, TenantSnapshot};
use clotilla::testing::Probe;
use clotilla::{Config, Error, Gemm, Lu, Matrix, Priority, Scale, Scheduler};
use clotilla_tests::sweeps::{load, slow_decay};
use clotilla_tests::{Rig, begin, until};
use futures::executor::block_on;
use futures::future::{join_all, try_join_all};
use futures::{FutureExt, StreamExt, stream};

use crate::{DEVICES, answer, on_rig, product};

fn host(text: &str) -> Config {
    Config::from_toml(text).unwrap().devices(["host"])
}

fn state(rig: &Rig, name: &str) -> TenantSnapshot {
    rig.snapshot().tenants.into_iter().find(|tenant| tenant.name == name).expect("the tenant is in use")
}

/// Takes every place in the queue that `tenant` can get, until the result is dropped.
fn fill(tenant: &Scheduler) -> Vec<clotilla::Submit<Probe>> {
    std::iter::from_fn(|| tenant.try_submit(Probe::Empty).ok()).collect()
}

#[test]
fn a_flood_of_endless_urgent_sweeps_neither_refuses_nor_holds_up_a_quiet_tenant() {
    on_rig(Config::default().queued_tasks(16), |rig| {
        let (endless, quiet) = (load(&slow_decay(64, 100_000_000)), rig.scheduler.tenant("quiet"));
        for (device, flood) in [("host", rig.scheduler.clone()), ("cpu:0", rig.scheduler.tenant("flood"))] {
            let submit = |_| {
                begin(
                    flood
                        .submit(endless.clone().reduce())
                        .chunking(64, 1e6)
                        .device(device)
                        .priority(Priority::High),
                )
            };
            let tasks: Vec<_> = (0..24).map(submit).collect();
            until("the flood runs", || rig.device(device).running_chunks > 1);
            assert_eq!((rig.snapshot().queued_tasks, rig.snapshot().waiting_for_room), (16, 8));
            for _ in 0..5 {
                let task = quiet.try_submit(product(3)).unwrap().device(device).priority(Priority::Low);
                assert_eq!(block_on(task), Ok(answer(3)));
            }
            drop(tasks);
            rig.until_empty();
        }
    });
}

#[test]
fn a_full_queue_settles_at_the_tenants_shares_and_never_holds_twice_its_limit() {
    on_rig(host("limits.queued_tasks = 16\ntenants.large.weight = 3"), |rig| {
        let [small, large] = ["small", "large"].map(|name| rig.scheduler.tenant(name));
        let mut first = fill(&small);
        let second = fill(&large);
        assert_eq!((first.len(), second.len()), (16, 12));
        first.clear();
        assert_eq!(fill(&small).len(), 4);
        let others: Vec<_> =
            (0..100).flat_map(|name| fill(&rig.scheduler.tenant(name.to_string()))).collect();
        assert_eq!(others.len() + second.len(), 32);
    });
}

#[test]
fn a_refusal_names_its_limit_and_a_wait() {
    let limits = "[limits]\nqueued_tasks = 4\nqueued_bytes = 5000\n";
    let tenants = "[tenants]\nfew.queued_tasks = 2\nsmall.queued_bytes = '2 kB'";
    on_rig(host(&[limits, tenants].concat()), |rig| {
        // A product of 100 rows counts 1,608 bytes.
        for (name, rows, admitted, limit) in [
            ("any", 1, 4, Limit::QueuedTasks),
            ("any", 100, 3, Limit::QueuedBytes),
            ("few", 1, 2, Limit::TenantQueuedTasks),
            ("small", 100, 1, Limit::TenantQueuedBytes),
        ] {
            let tenant = rig.scheduler.tenant(name);
            assert_eq!(tenant.last_refusal(), None);
            let tasks: Vec<_> = std::iter::from_fn(|| tenant.try_submit(product(rows)).ok()).collect();
            let refusal = tenant.last_refusal().unwrap();
            assert_eq!((tasks.len(), refusal.limit(), state(rig, name).refusals), (admitted, limit, 1));
            assert!((1e-3..=60.0).contains(&refusal.retry_after().as_secs_f64()), "{refusal}");
            assert_eq!(block_on(try_join_all(tasks)), Ok(vec![answer(rows); admitted]));
            drop(tenant);
            until("it is forgotten", || rig.snapshot().tenants.len() == 3);
        }
    });
}

#[test]
fn unlisted_tenants_and_unset_keys_take_the_defaults() {
    on_rig(host("[tenants.default]\nqueued_tasks = 3\nweight = 2\n[tenants.lab-a]\nweight = 5"), |rig| {
        for (name, weight) in [("default", 2.0), ("lab-a", 5.0), ("unlisted", 2.0)] {
            let tenant = rig.scheduler.tenant(name);
            assert_eq!((fill(&tenant).len(), state(rig, name).weight), (3, weight));
        }
    });
}

#[test]
fn resident_data_counts_against_its_makers_quota_until_it_is_freed() {
    on_rig(Config::default().tenant("lab", TenantConfig::default().resident_bytes(2000)), |rig| {
        let lab = rig.scheduler.tenant("lab");
        let square = |size: usize| {
            let values: Vec<_> = (0..size * size).map(|at| f64::from(at % (size + 1) == 0)).collect();
            Matrix::from_row_major(size, size, values).unwrap()
        };
        for device in DEVICES {
            let x = block_on(lab.upload(vec![1.0; 100]).device(device)).unwrap();
            let double = || block_on(lab.submit(Scale::new(2.0, &x).keep()).device(device));
            let y = double().unwrap();
            assert!(matches!(
                double(),
                Err(Error::ResidentQuota { bytes: 800, held: 1600, quota: 2000, .. })
            ));
            assert!(matches!(block_on(lab.submit(Lu::new(square(20)))), Err(Error::ResidentQuota { .. })));
            // Neither working memory nor another tenant's results count.
            block_on(lab.submit(Gemm::new(square(64), square(64))).chunking(1, 1e9).device(device)).unwrap();
            block_on(rig.scheduler.submit(Scale::new(2.0, &x).keep()).device(device)).unwrap();
            drop(y);
            until("only the first is left", || state(rig, "lab").resident_bytes == 800);
            assert_eq!(block_on(lab.download(&double().unwrap())).unwrap(), [2.0; 100]);
            drop(x);
            rig.until_empty();
        }
    });
}

#[test]
fn cancelling_a_tenant_ends_its_tasks_wherever_they_are_and_no_others() {
    on_rig(host("tenants.lab.queued_tasks = 100"), |rig| {
        rig.faults("host").set_held(true);
        let lab = rig.scheduler.tenant("lab");
        let unpolled = lab.try_submit(Probe::Empty).unwrap();
        let tasks: Vec<_> = (0..120).map(|_| begin(lab.submit(Probe::Empty))).collect();
        let other = begin(rig.scheduler.submit(Probe::Empty));
        rig.scheduler.tenant("lab").cancel_tasks();
        let later = begin(lab.submit(Probe::Empty));
        assert_eq!(block_on(join_all(tasks)), vec![Err(Error::Cancelled); 120]);
        assert_eq!(block_on(unpolled), Err(Error::Cancelled));
        rig.faults("host").set_held(false);
        assert_eq!((block_on(other), block_on(later)), (Ok(1), Ok(1)));
        rig.until_empty();
    });
}

#[test]
fn short_lived_tenants_leave_nothing_behind() {
    on_rig(host("limits.queued_tasks = 64"), |rig| {
        let tasks = (0..20_000).map(|name| rig.scheduler.tenant(name.to_string()).submit(Probe::Empty));
        assert_eq!(block_on(stream::iter(tasks).buffer_unordered(500).map(Result::unwrap).count()), 20_000);
        until("only the default tenant is left", || rig.snapshot().tenants.len() == 1);
    });
}

#[test]
fn busy_tenants_get_work_done_by_their_weights_whatever_their_priorities() {
    on_rig(Config::from_toml("tenants.heavy.weight = 3").unwrap(), |rig| {
        for device in ["cpu:0", "host"] {
            block_on(rig.scheduler.submit(product(1)).device(device)).unwrap();
            // The delay makes every task take the same time, whatever else the machine is doing.
            rig.faults(device).set_unit_delay(1e-3);
            let done = [AtomicU64::new(0), AtomicU64::new(0)];
            let client = |(index, name, priority, clients): (usize, &str, Priority, usize)| {
                let (tenant, done) = (rig.scheduler.tenant(name), &done[index]);
                let submit = move || tenant.submit(product(1)).device(device).priority(priority);
                stream::repeat_with(submit)
                    .buffer_unordered(clients)
                    .map(|y| y.map(|_| done.fetch_add(1, Relaxed)))
            };
            let clients = [(0, "heavy", Priority::Low, 400), (1, "light", Priority::High, 1500)].map(client);
            let mut both = stream::select_all(clients).map(Result::unwrap);
            let mut run = |tasks| {
                block_on(both.by_ref().take(tasks).count());
                done.each_ref().map(|done| done.swap(0, Relaxed) as f64)
            };
            run(300);
            // If the machine holds up the clients or the device for long, one round is uneven. Wrong charges
            // would make them all so.
            let mut rounds = Vec::new();
            let is_fair = (0..4).any(|_| {
                let [heavy, light] = run(2000);
                rounds.push([heavy, light]);
                (heavy / (heavy + light) / 0.75 - 1.0).abs() < 0.05
            });
            assert!(is_fair, "{rounds:?} on {device}");
            drop(both);
            rig.until_empty();
        }
    });
}

#[test]
fn an_urgent_caller_is_admitted_before_those_that_wait_already() {
    on_rig(host("limits.queued_tasks = 1"), |rig| {
        let place = fill(&rig.scheduler);
        let wait = |priority| begin(rig.scheduler.reserve().priority(priority));
        let [mut low, mut normal, mut high] = [Priority::Low, Priority::Normal, Priority::High].map(wait);
        assert_eq!(rig.snapshot().waiting_for_room, 3);
        drop(place);
        assert!((&mut low).now_or_never().is_none() && (&mut normal).now_or_never().is_none());
        drop((&mut high).now_or_never().unwrap().unwrap());
        assert!((&mut low).now_or_never().is_none());
        drop(normal);
        assert_eq!(block_on(block_on(low).unwrap().submit(Probe::Empty)), Ok(1));
        rig.until_empty();
    });
}

#[test]
fn reserved_tasks_wait_for_their_bytes_ahead_of_new_tasks() {
    on_rig(host("limits.queued_tasks = 3\nlimits.queued_bytes = 2000"), |rig| {
        rig.faults("host").set_held(true);
        let places = [(); 3].map(|()| block_on(rig.scheduler.reserve()).unwrap());
        let new = begin(rig.scheduler.submit(product(100)));
        let tasks = places.map(|place| begin(place.submit(product(100))));
        let snapshot = rig.snapshot();
        assert_eq!((snapshot.queued_tasks, snapshot.queued_bytes, snapshot.waiting_for_room), (3, 1608, 3));
        rig.faults("host").set_held(false);
        assert_eq!(block_on(try_join_all(tasks)), Ok(vec![answer(100); 3]));
        assert_eq!(block_on(new), Ok(answer(100)));
        rig.until_empty();
    });
}
