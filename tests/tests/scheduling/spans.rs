//! The tracing spans of tasks, chunks and builds.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use clotilla::testing::Probe;
use clotilla::{Config, Shutdown};
use futures::executor::block_on;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::{on_rig, product};

/// A tracing layer that keeps each closed span as the text `outer/inner field=value …`.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<(&'static str, String)>>>);

impl Recorder {
    pub fn install() -> Self {
        let recorder = Self::default();
        tracing::subscriber::set_global_default(Registry::default().with(recorder.clone())).unwrap();
        recorder
    }

    /// Takes the spans of this name that have closed.
    pub fn take(&self, name: &str) -> Vec<String> {
        self.0.lock().unwrap().extract_if(.., |(other, _)| *other == name).map(|(_, text)| text).collect()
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
        self.0.lock().unwrap().push((span.name(), span.extensions_mut().remove().unwrap()));
    }
}

#[test]
fn spans_follow_a_task_from_the_callers_span_to_its_devices() {
    on_rig(Config::default(), |rig| {
        let recorder = Recorder::install();
        tracing::info_span!("request").in_scope(|| {
            block_on(rig.scheduler.submit(product(6)).chunking(3, 1e9).device("cpu:1")).unwrap();
            block_on(rig.scheduler.submit(Probe::Panics).device("host")).unwrap_err();
        });
        block_on(rig.scheduler.shutdown(Shutdown::Drain));
        let mut tasks = recorder.take("task");
        tasks.sort();
        assert_eq!(tasks[0], "request/task id=0 kind=\"gemv\" size=6");
        assert!(tasks[1].ends_with("error=the task failed on host: panicked: a probe"), "{tasks:?}");
        let mut chunks = recorder.take("chunk");
        chunks.sort();
        let chunk = |device, first, units| {
            format!("request/task/chunk device={device:?} first={first} units={units} tasks=1")
        };
        assert_eq!(chunks, [chunk("cpu:1", 0, 3), chunk("cpu:1", 3, 3), chunk("host", 0, 1)]);
        assert_eq!(recorder.take("request").len(), 1);
        assert!(recorder.take("build")[0].starts_with("request/task/build device=\"cpu:1\""));
    });
}
