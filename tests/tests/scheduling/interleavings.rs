//! Random sequences of everything that can happen to a scheduler, over real actors and drivers.

use std::time::Duration;

use clotilla::testing::{Fault, Probe};
use clotilla::{Chunks, Config, Error, Policy, Priority, Rule, Shutdown, Submit, Task};
use clotilla_tests::sweeps::{assert_decayed, decay, load};
use clotilla_tests::{Drivers, Rig, begin, runner, until};
use futures::executor::block_on;
use futures::future::{LocalBoxFuture, join, join_all};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{DEVICES, answer, product, threads};

const DEVICE_TIMEOUT: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, Debug)]
enum Work {
    Probe(Probe),
    Product { rows: usize, chunk: u64 },
    Stream { members: u64, chunk: u64 },
}

#[derive(Clone, Copy, Debug)]
struct Request {
    work: Work,
    priority: Priority,
    timeout: Option<Duration>,
    pin: Option<&'static str>,
}

#[derive(Clone, Debug)]
enum Step {
    Submit(Request),
    Cancel(prop::sample::Index),
    Reconfigure(Policy),
    Inject(&'static str, Fault),
    Break(&'static str, bool),
    Pause(Duration),
}

fn step() -> impl Strategy<Value = Step> {
    let probes =
        vec![Probe::Empty, Probe::Mergeable(0), Probe::Mergeable(0), Probe::Relayed(3), Probe::Panics];
    let work = prop_oneof![
        12 => select(probes).prop_map(Work::Probe),
        1 => Just(Work::Probe(Probe::Poison)),
        12 => (0..200usize, 1..50u64).prop_map(|(rows, chunk)| Work::Product { rows, chunk }),
        6 => (0..200u64, 1..50u64).prop_map(|(members, chunk)| Work::Stream { members, chunk }),
    ];
    let (device, short_time) = (|| select(&DEVICES[..]), || (0..5000u64).prop_map(Duration::from_micros));
    let priority = select(vec![Priority::Low, Priority::Normal, Priority::High]);
    let request =
        (work, priority, prop::option::weighted(0.2, short_time()), prop::option::weighted(0.3, device()));
    let policies = vec![
        Policy::earliest_finish(),
        Policy::round_robin(),
        Policy::least_loaded(),
        Policy::locality().rule(Rule::new(["cpu"]).min_size(100)),
        Policy::weighted([("host", 0.1)]),
    ];
    let fault = prop_oneof![
        8 => select(vec![Fault::Error, Fault::Panic, Fault::OutOfMemory, Fault::Stall(DEVICE_TIMEOUT / 50)]),
        1 => Just(Fault::Stall(DEVICE_TIMEOUT * 2)),
    ];
    prop_oneof![
        24 => request.prop_map(|(work, priority, timeout, pin)| Step::Submit(Request { work, priority, timeout, pin })),
        4 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        3 => select(policies).prop_map(Step::Reconfigure),
        3 => (device(), fault).prop_map(|(device, fault)| Step::Inject(device, fault)),
        1 => (device(), prop::bool::weighted(0.3)).prop_map(|(device, broken)| Step::Break(device, broken)),
        5 => short_time().prop_map(Step::Pause),
    ]
}

impl Request {
    /// Applies this request's priority, timeout and pin.
    fn configure<T: Task>(self, mut submit: Submit<T>) -> Submit<T> {
        submit = submit.priority(self.priority).timeout(self.timeout.unwrap_or(Duration::MAX));
        self.pin.into_iter().fold(submit, Submit::device)
    }

    /// Submits this request, and returns a future that checks the result if there is one.
    fn submit(self, rig: &Rig) -> LocalBoxFuture<'static, Result<(), Error>> {
        match self.work {
            Work::Probe(probe) => {
                let most = match probe {
                    Probe::Panics | Probe::Poison => 0,
                    Probe::Mergeable(_) => 64,
                    _ => 1,
                };
                let task = begin(self.configure(rig.scheduler.submit(probe)));
                task.map_ok(move |together| assert!((1..=most).contains(&together))).boxed_local()
            }
            Work::Product { rows, chunk } => {
                let task = self.configure(rig.scheduler.submit(product(rows)).chunking(chunk, 1e9));
                let check = move |(y, report): (Vec<f64>, clotilla::Report)| {
                    assert_eq!(y, answer(rows));
                    assert_eq!(report.shares().iter().map(|share| share.units()).sum::<u64>(), rows as u64);
                    assert!(
                        report.shares().iter().all(|s| self.pin.is_none_or(|pin| s.device().id() == pin))
                    );
                };
                begin(task.with_report()).map_ok(check).boxed_local()
            }
            Work::Stream { members, chunk } => {
                let stream =
                    rig.scheduler.stream(load(&decay(members))).chunking(chunk, 1e9).priority(self.priority);
                let stream = self
                    .pin
                    .into_iter()
                    .fold(stream.timeout(self.timeout.unwrap_or(Duration::MAX)), Chunks::device);
                begin(stream.try_collect())
                    .map_ok(move |chunks: Vec<_>| assert_decayed(&chunks, members))
                    .boxed_local()
            }
        }
    }

    /// Whether the request or the steps give the request a reason to fail with `error`.
    fn may_fail_with(self, error: &Error, steps: &[Step], shut_down: bool) -> bool {
        let no_memory = |step: &Step| matches!(step, Step::Inject(_, Fault::OutOfMemory));
        match error {
            Error::Timeout { timeout, .. } => self.timeout == Some(*timeout),
            Error::Task { .. } => matches!(self.work, Work::Probe(Probe::Panics)),
            Error::NoDevice { .. } => {
                self.pin == Some("host")
                    && matches!(
                        self.work,
                        Work::Product { rows: 100.., .. } | Work::Stream { members: 100.., .. }
                    )
            }
            Error::OutOfMemory { .. } => steps.iter().any(no_memory),
            // On a loaded machine even a healthy device can exceed so short a stall timeout.
            Error::Device { cause, .. } => {
                ["injected", "poisonous", "no progress"].iter().any(|why| cause.contains(why))
            }
            Error::ShutDown => shut_down,
            _ => false,
        }
    }
}

/// Runs one case on a new scheduler, and checks that every future ends rightly and no thread is left.
fn run_case(steps: &[Step], queue_limit: u64, early_end: Option<Shutdown>) {
    let rig = Rig::new(
        Config::default()
            .queued_tasks(queue_limit)
            .queued_bytes(queue_limit * 2000)
            .device_timeout(DEVICE_TIMEOUT),
    );
    let mut tasks = Vec::new();
    for step in steps {
        match step {
            Step::Submit(request) => tasks.push((*request, request.submit(&rig))),
            Step::Cancel(_) if tasks.is_empty() => {}
            Step::Cancel(index) => drop(tasks.remove(index.index(tasks.len()))),
            Step::Reconfigure(policy) => rig.scheduler.set_policy(policy.clone()).unwrap(),
            Step::Inject(device, fault) => rig.faults(device).inject([*fault]),
            Step::Break(device, broken) => rig.faults(device).set_broken(*broken),
            Step::Pause(time) => std::thread::sleep(*time),
        }
        assert!(rig.snapshot().queued_tasks <= queue_limit);
    }
    let (requests, futures): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let stopped = futures::future::OptionFuture::from(early_end.map(|how| rig.scheduler.shutdown(how)));
    for (request, result) in requests.into_iter().zip(block_on(join(join_all(futures), stopped)).0) {
        if let Err(error) = result {
            assert!(request.may_fail_with(&error, steps, early_end.is_some()), "{request:?} gave: {error}");
        }
    }
    if early_end.is_none() {
        rig.until_empty();
        block_on(rig.scheduler.shutdown(Shutdown::Drain));
    }
    until("the threads are gone", || threads().is_empty());
}

#[test]
fn every_future_ends_rightly_and_nothing_is_left() {
    Drivers::TwoPocl.run(|| {
        let cases = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
        let end = prop::option::of(select(vec![Shutdown::Drain, Shutdown::Abort]));
        let case = (prop::collection::vec(step(), 1..80), select(vec![1, 4, 64]), end);
        let result = runner(cases).run(&case, |(steps, queue_limit, end)| {
            run_case(&steps, queue_limit, end);
            Ok(())
        });
        result.unwrap();
    });
}
