//! Slow planning and builds stay off the caller's thread, and end with their tasks.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clotilla::testing::{Probe, SlowToPlan};
use clotilla::{Config, Elementwise, Error, Model, Priority, Shutdown, Sweep, Task};
use clotilla_tests::{begin, until};
use futures::executor::block_on;
use futures::future::{join, join_all, try_join_all};

use crate::{answer, on_rig, product, threads};

/// Blocks the planning of its tasks until it is opened, and counts those whose planning has begun.
#[derive(Clone, Default)]
struct Gate(Arc<(AtomicBool, AtomicU64)>);

impl Gate {
    fn before<T>(&self, task: T) -> SlowToPlan<T> {
        let gate = self.clone();
        let wait = move || {
            gate.0.1.fetch_add(1, SeqCst);
            until("the gate opens", || gate.0.0.load(SeqCst));
        };
        SlowToPlan(task, Arc::new(wait))
    }

    fn open(&self) {
        self.0.0.store(true, SeqCst);
    }

    fn begun(&self) -> u64 {
        self.0.1.load(SeqCst)
    }
}

fn host() -> Config {
    Config::default().devices(["host"])
}

fn slow<T>(task: T) -> SlowToPlan<T> {
    SlowToPlan(task, Arc::new(|| {}))
}

#[test]
fn a_new_model_or_a_long_expression_is_slow_to_plan_and_a_checked_sweep_is_not() {
    let model = Model::builder().state("y", 1.0, "-y").build().unwrap();
    let sweep = Sweep::<f64>::new(model, 0.0..1.0);
    assert!(sweep.slow_plan().is_some() && sweep.clone().reduce().slow_plan().is_some());
    sweep.schema().unwrap();
    assert!(sweep.slow_plan().is_none() && sweep.reduce().slow_plan().is_none());
    let sum = |terms| Elementwise::new(vec!["x"; terms].join(" + ")).vector("x", [1.0]);
    assert!(sum(9).slow_plan().is_none() && sum(90).slow_plan().is_some());
    assert!(sum(90).keep().slow_plan().is_some());
}

#[test]
fn planning_runs_on_the_schedulers_threads_and_needs_no_further_poll() {
    on_rig(host().queued_tasks(1), |rig| {
        let names = Arc::new(Mutex::new(Vec::new()));
        let seen = names.clone();
        let note = move || seen.lock().unwrap().push(std::thread::current().name().map(String::from));
        let task = SlowToPlan(product(5), Arc::new(note));
        let first = rig.scheduler.try_submit(task.clone()).unwrap();
        assert!(rig.scheduler.try_submit(task.clone()).is_err());
        let first = begin(first);
        rig.until_empty();
        assert_eq!(block_on(first), Ok(answer(5)));
        block_on(rig.scheduler.prepare(&task)).unwrap();
        assert_eq!(*names.lock().unwrap(), vec![Some("clotilla-planning".to_owned()); 2]);

        assert_eq!(block_on(rig.scheduler.submit(slow(product(0)))), Ok(vec![]));
        let invalid = slow(Elementwise::<f64>::new("x"));
        assert!(matches!(block_on(rig.scheduler.submit(invalid)), Err(Error::Input(_))));
        let panics = SlowToPlan(Probe::Empty, Arc::new(|| std::panic::resume_unwind(Box::new(()))));
        assert!(matches!(block_on(rig.scheduler.submit(panics)), Err(Error::Task { .. })));
        rig.until_empty();
    });
}

#[test]
fn planning_that_is_stuck_times_out_and_holds_up_neither_urgent_work_nor_another_tenant() {
    on_rig(host(), |rig| {
        let gate = Gate::default();
        let submit =
            |_| begin(rig.scheduler.submit(gate.before(Probe::Empty)).timeout(Duration::from_millis(300)));
        let stuck: Vec<_> = (0..50).map(submit).collect();
        assert_eq!(block_on(rig.scheduler.submit(slow(Probe::Empty)).priority(Priority::High)), Ok(1));
        assert_eq!(block_on(rig.scheduler.tenant("other").submit(slow(Probe::Empty))), Ok(1));
        assert!(block_on(join_all(stuck)).iter().all(|result| matches!(result, Err(Error::Timeout { .. }))));
        rig.until_empty();
        gate.open();
        block_on(rig.scheduler.shutdown(Shutdown::Drain));
        assert!(gate.begun() <= 4, "{} were planned", gate.begun());
        until("the threads are gone", || threads().is_empty());
    });
}

#[test]
fn a_drain_waits_for_planning_and_a_cancellation_or_an_abort_does_not() {
    for how in [Shutdown::Drain, Shutdown::Abort] {
        on_rig(host(), |rig| {
            let (gate, lab) = (Gate::default(), rig.scheduler.tenant("lab"));
            let [cancelled, others] = [&lab, &rig.scheduler]
                .map(|tenant| [(); 6].map(|()| begin(tenant.submit(gate.before(Probe::Empty)))));
            lab.cancel_tasks();
            assert_eq!(rig.snapshot().queued_tasks, 6);
            assert_eq!(block_on(join_all(cancelled)), vec![Err(Error::Cancelled); 6]);
            let stopped = rig.scheduler.shutdown(how);
            if how == Shutdown::Abort {
                assert_eq!(block_on(join_all(others)), vec![Err(Error::ShutDown); 6]);
                gate.open();
                block_on(stopped);
            } else {
                gate.open();
                assert_eq!(block_on(join(try_join_all(others), stopped)).0, Ok(vec![1; 6]));
            }
        });
    }
}

#[test]
fn results_whose_size_only_planning_shows_still_keep_to_the_byte_limit() {
    on_rig(host().queued_bytes(4000), |rig| {
        rig.faults("host").set_held(true);
        let mut tasks = begin(try_join_all((0..5).map(|_| rig.scheduler.submit(slow(product(100))))));
        until("three wait for their bytes", || {
            futures::FutureExt::now_or_never(&mut tasks).is_none() && rig.snapshot().waiting_for_room == 3
        });
        assert_eq!(rig.snapshot().queued_bytes, 2 * 1608);
        let stopped = rig.scheduler.shutdown(Shutdown::Drain);
        rig.faults("host").set_held(false);
        assert_eq!(block_on(join(tasks, stopped)).0, Ok(vec![answer(100); 5]));
    });
}

#[test]
fn builds_are_dropped_with_their_tasks_and_only_those_that_ran_are_counted() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        // The worker is stuck in this task, so the first build cannot end before the others are dropped.
        rig.faults("cpu:0").set_held(true);
        let holder = begin(rig.scheduler.submit(Probe::Empty));
        until("it is stuck", || rig.faults("cpu:0").orders() == 1);
        let add = |number: u32| Elementwise::new(format!("x + {number}")).vector("x", [1.0]);
        let tasks: Vec<_> = (0..150).map(|number| begin(rig.scheduler.submit(add(number)))).collect();
        let prepares: Vec<_> =
            (150..300).map(|number| begin(Box::pin(rig.scheduler.prepare(&add(number))))).collect();
        assert_eq!(rig.device("cpu:0").builds, 1);
        let lab = rig.scheduler.tenant("lab");
        let cancelled = begin(Box::pin(lab.prepare(&add(300))));
        lab.cancel_tasks();
        assert_eq!(block_on(cancelled), Err(Error::Cancelled));
        drop((tasks, prepares));
        let urgent = begin(rig.scheduler.submit(add(1000)).priority(Priority::High));
        assert_eq!(rig.snapshot().queued_tasks, 2);
        rig.faults("cpu:0").set_held(false);
        assert_eq!((block_on(holder), block_on(urgent)), (Ok(1), Ok(vec![1001.0])));
        assert_eq!(rig.device("cpu:0").builds, 2);
    });
}
