//! Counting and timing tasks. Each thread keeps the handles that it has used, so a task costs no lock, no
//! allocation and no look-up in the recorder.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use metrics::{Counter, Histogram, Label};

use super::catalog::{REFUSALS, TASK_RUN, TASK_WAIT, TASKS, recorder_address};
use super::outcome::Outcome;
use super::tenant_labels::tenant_label;
use crate::admission::Limit;

/// The label `kind` of a task that ended before it had been planned, which is what tells its kind.
const UNKNOWN_KIND: &str = "unknown";

thread_local! {
    static HANDLES: RefCell<Handles> = RefCell::default();
}

/// What the metrics keep for one task.
#[derive(Default)]
pub(crate) struct TaskMetrics {
    kind: OnceLock<&'static str>,
    is_counted: AtomicBool,
}

/// How long a task that has finished waited and ran.
pub(crate) struct Timing<'a> {
    pub(crate) wait: Duration,
    pub(crate) run: Duration,
    /// The id of the device that did most of the task.
    pub(crate) device: &'a str,
}

impl TaskMetrics {
    pub(crate) fn set_kind(&self, kind: &'static str) {
        self.kind.get_or_init(|| kind);
    }

    /// Counts the task for the tenant with this name, unless it has been counted.
    pub(crate) fn count<'a>(&self, tenant: &str, outcome: Outcome, timing: impl Fn() -> Option<Timing<'a>>) {
        if self.is_counted.swap(true, Ordering::Relaxed) {
            return;
        }
        let (tenant, kind) = (tenant_label(tenant), self.kind.get().copied().unwrap_or(UNKNOWN_KIND));
        let count = |handles: &mut Handles| handles.series(tenant, kind).count(outcome, &timing);
        // A task may be dropped by the destructor of another thread-local value, after the handles are gone.
        HANDLES
            .try_with(|handles| count(&mut handles.borrow_mut()))
            .unwrap_or_else(|_| count(&mut Handles::default()));
    }
}

#[derive(Default)]
struct Handles {
    /// The address of the recorder that the handles belong to.
    recorder: usize,
    by_tenant_and_kind: HashMap<(&'static str, &'static str), Series>,
}

impl Handles {
    fn series(&mut self, tenant: &'static str, kind: &'static str) -> &mut Series {
        let recorder = recorder_address();
        if std::mem::replace(&mut self.recorder, recorder) != recorder {
            self.by_tenant_and_kind.clear();
        }
        self.by_tenant_and_kind.entry((tenant, kind)).or_insert_with(|| Series::new(tenant, kind))
    }
}

/// The handles for one tenant's tasks of one kind.
struct Series {
    /// The labels `tenant` and `kind`.
    labels: [Label; 2],
    /// All are registered at once, since a monitor sees no rise in a counter that first appears at 1.
    outcomes: [Counter; Outcome::LABELS.len()],
    refusals: HashMap<Limit, Counter>,
    /// The histograms of waits and of run times, by the device's id.
    timings: HashMap<String, [Histogram; 2]>,
}

impl Series {
    fn new(tenant: &'static str, kind: &'static str) -> Self {
        let labels = [Label::new("tenant", tenant), Label::new("kind", kind)];
        let outcomes = Outcome::LABELS.map(|outcome| TASKS.counter(&with(&labels, "outcome", outcome)));
        Self { labels, outcomes, refusals: HashMap::default(), timings: HashMap::default() }
    }

    fn count<'a>(&mut self, outcome: Outcome, timing: impl Fn() -> Option<Timing<'a>>) {
        self.outcomes[outcome.index()].increment(1);
        match outcome {
            Outcome::Refused(limit) => {
                let register = || REFUSALS.counter(&with(&self.labels, "limit", &limit.to_string()));
                self.refusals.entry(limit).or_insert_with(register).increment(1);
            }
            Outcome::Finished => timing().into_iter().for_each(|timing| self.record(&timing)),
            _ => {}
        }
    }

    fn record(&mut self, &Timing { wait, run, device }: &Timing<'_>) {
        if !self.timings.contains_key(device) {
            let labels = with(&self.labels, "device", device);
            self.timings.insert(device.into(), [TASK_WAIT, TASK_RUN].map(|metric| metric.histogram(&labels)));
        }
        let [waits, runs] = &self.timings[device];
        waits.record(wait);
        runs.record(run);
    }
}

/// `labels`, and one more.
fn with(labels: &[Label], key: &'static str, value: &str) -> Vec<Label> {
    [labels, &[Label::new(key, value.to_owned())]].concat()
}
