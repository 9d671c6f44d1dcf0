//! Changing a running scheduler's configuration, and draining its devices.

use clotilla::testing::Probe;
use clotilla::{Config, Error, Health, Policy, Scale};
use clotilla_tests::{begin, until};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::on_rig;

fn config(text: &str) -> Config {
    Config::from_toml(text).unwrap()
}

#[test]
fn new_limits_and_quotas_apply_to_callers_that_wait_and_lose_no_task() {
    on_rig(config("devices.include = 'host'\nlimits.queued_tasks = 2"), |rig| {
        rig.faults("host").set_held(true);
        let tasks: Vec<_> =
            (0..10).map(|_| begin(rig.scheduler.tenant("lab").submit(Probe::Empty))).collect();
        for (text, admitted) in
            [("tenants.lab.queued_tasks = 5", 5), ("limits.queued_tasks = 1", 5), ("", 10)]
        {
            assert_eq!(rig.scheduler.reconfigure(config(text).devices(["host"])), Ok(vec![]));
            assert_eq!(
                (rig.snapshot().queued_tasks, rig.snapshot().waiting_for_room),
                (admitted, 10 - admitted)
            );
        }
        rig.faults("host").set_held(false);
        assert_eq!(block_on(try_join_all(tasks)), Ok(vec![1; 10]));
    });
}

#[test]
fn a_shorter_device_timeout_applies_to_a_device_that_is_stuck_already() {
    on_rig(config("limits.device_timeout = '1h'"), |rig| {
        rig.faults("cpu:0").set_held(true);
        let task = begin(rig.scheduler.submit(Probe::Empty).device("cpu:0"));
        until("it is stuck", || rig.faults("cpu:0").orders() == 1);
        rig.scheduler.reconfigure(config("limits.device_timeout = '200ms'\nlimits.spin = false")).unwrap();
        until("it is set aside", || rig.device("cpu:0").faults > 0);
        rig.faults("cpu:0").set_held(false);
        drop(task);
    });
}

#[test]
fn a_configuration_that_cannot_be_applied_is_refused_whole_with_its_place() {
    on_rig(config("devices.exclude = 'cpu:1'\nlimits.queued_tasks = 2"), |rig| {
        let kept = "devices.exclude = 'cpu:1'";
        for (text, cause) in [
            (
                format!("limits.host_threads = 1\ncache.disk = false\n{kept}"),
                "host_threads, cache.disk cannot",
            ),
            (format!("rules = [{{ devices = 'gpu' }}]\n{kept}"), "leaves no device"),
            ("rules = [{ devices = 'cpu:0' }]\ndevices.include = 'host'".into(), "leaves no device"),
            ("devices.include = ['cpu', 'host']".into(), "cpu:1 cannot be added"),
            ("devices.include = 'gpu'".into(), "leaves no device"),
        ] {
            let new = config(&format!("limits.queued_tasks = 9\n{text}"));
            let Err(Error::Input(error)) = rig.scheduler.reconfigure(new) else {
                panic!("{text} was applied")
            };
            assert!(error.to_string().contains(cause), "{text}\n{error}");
            assert_eq!(error.location().map(|location| location.line()), Some(2), "{text}\n{error}");
            let admitted: Vec<_> =
                std::iter::from_fn(|| rig.scheduler.try_submit(Probe::Empty).ok()).collect();
            assert_eq!(block_on(try_join_all(admitted)), Ok(vec![1; 2]));
        }
    });
}

#[test]
fn set_policy_applies_the_other_keys_of_a_configuration_or_names_them() {
    on_rig(config("limits.queued_tasks = 2"), |rig| {
        let room =
            || std::iter::from_fn(|| rig.scheduler.try_submit(Probe::Empty).ok()).collect::<Vec<_>>().len();
        rig.scheduler.set_policy(config("policy.kind = 'round-robin'")).unwrap();
        assert_eq!(room(), 2);
        rig.scheduler.set_policy(config("limits.queued_tasks = 3\ndevices.exclude = 'host'")).unwrap();
        rig.scheduler.set_policy(Policy::default()).unwrap();
        assert_eq!((room(), rig.device("host").health), (3, Health::Drained));
        let error = rig.scheduler.set_policy(config("limits.pooled_bytes = '1 MB'")).unwrap_err();
        assert!(error.to_string().contains("limits.pooled_bytes cannot change"), "{error}");
    });
}

#[test]
fn a_word_that_names_no_device_is_a_problem_and_no_error() {
    let text =
        "devices.exclude = ['hots', 'cpu:1']\n[policy]\nkind = 'weighted'\nweights = { hots = 3, cpu = 2 }";
    on_rig(config(text), |rig| {
        let problems = rig.scheduler.problems();
        assert!(problems.iter().map(|problem| problem.subject()).eq(["devices.exclude", "policy.weights"]));
        assert!(
            problems[0].is_in_configuration() && problems[0].cause().contains("\"hots\" names no device")
        );
        assert_eq!(rig.scheduler.reconfigure(config(text)).unwrap(), problems);
    });
}

#[test]
fn a_drained_device_finishes_its_work_keeps_its_data_and_can_be_taken_back() {
    on_rig(Config::default().policy(Policy::round_robin()), |rig| {
        let scheduler = &rig.scheduler;
        let x = block_on(scheduler.submit(Scale::new(2.0, [1.0, 2.0]).keep()).device("cpu:0")).unwrap();
        rig.faults("cpu:0").set_held(true);
        let pinned: Vec<_> =
            (0..100).map(|_| begin(scheduler.submit(Probe::Relayed(1)).device("cpu:0"))).collect();
        let mut drained = Box::pin(scheduler.drain_device("cpu:0"));
        assert_eq!(rig.device("cpu:0").health, Health::Drained);
        assert!((&mut drained).now_or_never().is_none());
        let error = block_on(scheduler.submit(Probe::Empty).device("cpu:0")).unwrap_err();
        assert!(matches!(error, Error::NoDevice { .. }) && error.to_string().contains("drained"), "{error}");
        rig.faults("cpu:0").set_held(false);
        block_on(drained).unwrap();
        assert_eq!(try_join_all(pinned).now_or_never(), Some(Ok(vec![1; 100])));

        let orders_of_nine_tasks = || {
            let before = rig.faults("cpu:0").orders();
            block_on(try_join_all((0..9).map(|_| scheduler.submit(Probe::Empty)))).unwrap();
            rig.faults("cpu:0").orders() - before
        };
        assert_eq!(orders_of_nine_tasks(), 0);
        assert_eq!(block_on(scheduler.download(&x)).unwrap(), [2.0, 4.0]);
        assert!(block_on(scheduler.drain_device("gpu")).is_err());
        assert!(scheduler.reconfigure(Config::default().devices(["cpu:0"])).is_err());
        scheduler.restore_device("cpu:0").unwrap();
        assert!(orders_of_nine_tasks() >= 3 && rig.device("cpu:0").health == Health::Healthy);
    });
}
