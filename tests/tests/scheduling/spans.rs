//! The tracing spans of tasks, chunks and builds.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use clotilla::testing::{Fault, Probe};
use clotilla::{Config, Shutdown};
use clotilla_tests::{begin, until};
use futures::executor::block_on;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::{on_rig, product};

/// A closed span's name and text, and the thread that closed it.
type Closed = (&'static str, String, ThreadId);

/// A tracing layer that keeps each closed span as the text `outer/inner field=value …`.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Closed>>>);

impl Recorder {
    pub fn install() -> Self {
        let recorder = Self::default();
        tracing::subscriber::set_global_default(Registry::default().with(recorder.clone())).unwrap();
        recorder
    }

    /// Takes the spans of this name that have closed.
    pub fn take(&self, name: &str) -> Vec<String> {
        self.0.lock().unwrap().extract_if(.., |(other, ..)| *other == name).map(|(_, text, _)| text).collect()
    }

    /// The thread that closed each span of this name.
    pub fn threads(&self, name: &str) -> Vec<ThreadId> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|(other, ..)| *other == name)
            .map(|&(.., thread)| thread)
            .collect()
    }
}

impl Layer<Registry> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let span = context.span(id).unwrap();
        let path: Vec<_> = span.scope().from_root().map(|span| span.name()).collect();
        span.extensions_mut().insert(path.join("/"));
        self.on_record(id, &Record::new(attributes.values()), context.clone());
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        let span = context.span(id).unwrap();
        values.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            write!(span.extensions_mut().get_mut::<String>().unwrap(), " {field}={value:?}").unwrap();
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        let span = context.span(&id).unwrap();
        self.0.lock().unwrap().push((
            span.name(),
            span.extensions_mut().remove().unwrap(),
            thread::current().id(),
        ));
    }
}

#[test]
fn spans_follow_a_task_from_the_callers_span_to_its_devices() {
    on_rig(Config::default(), |rig| {
        let recorder = Recorder::install();
        tracing::info_span!("request").in_scope(|| {
            block_on(rig.scheduler.submit(product(6)).chunking(3, 1e9).device("cpu:1")).unwrap();
            block_on(rig.scheduler.submit(Probe::Panics).device("host")).unwrap_err();
            block_on(rig.scheduler.submit(Probe::Relayed(0)).device("cpu:0")).unwrap();
        });
        block_on(rig.scheduler.shutdown(Shutdown::Drain));
        let mut tasks = recorder.take("task");
        tasks.sort();
        assert_eq!(tasks[0], "request/task id=0 kind=\"gemv\" size=6");
        assert!(tasks[1].ends_with("error=the task failed on host: panicked: a probe"), "{tasks:?}");
        let mut chunks = recorder.take("chunk");
        chunks.sort();
        let chunk = |(device, first, units, outcome)| {
            format!(
                "request/task/chunk device={device:?} first={first} units={units} tasks=1 outcome={outcome:?}"
            )
        };
        let expected = [
            ("cpu:0", 0, 1, "continued"),
            ("cpu:0", 0, 1, "delivered"),
            ("cpu:1", 0, 3, "delivered"),
            ("cpu:1", 3, 3, "delivered"),
            ("host", 0, 1, "failed"),
        ];
        assert_eq!(chunks, expected.map(chunk));
        assert_eq!(recorder.take("request").len(), 1);
        assert!(recorder.take("build")[0].starts_with("request/task/build device=\"cpu:1\""));
    });
}

#[test]
fn a_chunk_that_is_cancelled_or_whose_device_fails_says_so() {
    on_rig(Config::default().devices(["cpu:0"]), |rig| {
        let (recorder, faults) = (Recorder::install(), rig.faults("cpu:0"));
        faults.set_held(true);
        let task = begin(rig.scheduler.submit(Probe::Empty));
        until("it is stuck", || faults.orders() == 1);
        drop(task);
        faults.set_held(false);
        rig.until_empty();
        faults.inject([Fault::Error]);
        block_on(rig.scheduler.submit(Probe::Empty)).unwrap();
        rig.until_empty();
        assert_eq!((rig.device("cpu:0").finished_chunks, rig.device("cpu:0").discarded_chunks), (1, 2));
        block_on(rig.scheduler.shutdown(Shutdown::Drain));
        let chunks = recorder.take("chunk");
        let mut outcomes: Vec<_> = chunks.iter().filter_map(|chunk| chunk.rsplit('"').nth(1)).collect();
        outcomes.sort_unstable();
        assert_eq!(outcomes, ["abandoned", "cancelled", "delivered"]);
    });
}
