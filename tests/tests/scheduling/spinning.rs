//! Beside a GPU and with cores to spare, the router and a lone caller poll for a moment instead of sleeping.

use std::time::Duration;

use clotilla::testing::{Fault, Probe};
use clotilla::{Config, Error, Scale, Shutdown};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;

use crate::{answer, product, threads};

/// Runs `test` on Oclgrind, which reports itself as a GPU, beside a host that is said to have four cores.
fn on_spinning_rig(test: impl FnOnce(&Rig)) {
    Drivers::Oclgrind(64).run(|| {
        test(&Rig::with_backends(Config::default(), |backends| {
            backends.last_mut().unwrap().capabilities.compute_units = 4;
        }))
    });
}

#[test]
fn no_task_is_missed_just_as_the_router_stops_polling() {
    on_spinning_rig(|rig| {
        // The pauses lie on both sides of the time for which the router polls.
        let client = |device| {
            for pause in (0..1200).step_by(4) {
                assert_eq!(block_on(rig.scheduler.submit(Probe::Relayed(0)).device(device)), Ok(1));
                std::thread::sleep(Duration::from_micros(pause));
            }
        };
        client("gpu");
        std::thread::scope(|scope| {
            ["gpu", "host"].into_iter().for_each(|device| _ = scope.spawn(move || client(device)))
        });
        rig.until_empty();
    });
}

#[test]
fn a_polling_router_serves_timers_and_device_actors_and_then_sleeps() {
    on_spinning_rig(|rig| {
        let scheduler = &rig.scheduler;
        rig.faults("gpu:0").inject([Fault::Error]);
        let kept = block_on(scheduler.submit(Scale::new(2.0, [1.0]).keep()).device("gpu")).unwrap();
        assert_eq!(block_on(scheduler.submit(Scale::new(2.0, kept)).device("host")), Ok(vec![4.0]));
        rig.faults("gpu:0").set_held(true);
        let mut late = begin(scheduler.submit(Probe::Empty).device("gpu").timeout(Duration::from_millis(20)));
        let error = loop {
            assert_eq!(block_on(scheduler.submit(product(3)).device("host")), Ok(answer(3)));
            if let Some(result) = futures::FutureExt::now_or_never(&mut late) {
                break result.unwrap_err();
            }
        };
        assert!(matches!(error, Error::Timeout { .. }));
        rig.faults("gpu:0").set_held(false);
        rig.until_empty();

        let usage =
            || threads().iter().map(|at| std::fs::read(at.join("schedstat")).unwrap()).collect::<Vec<_>>();
        until("every thread sleeps", || {
            let before = usage();
            std::thread::sleep(Duration::from_millis(100));
            before == usage()
        });
        block_on(scheduler.submit(Probe::Empty)).unwrap();
        block_on(scheduler.shutdown(Shutdown::Abort));
        until("the threads are gone", || threads().is_empty());
    });
}
