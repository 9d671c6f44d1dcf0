//! The name, unit and description of every metric, and registering a series of one with the recorder.

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Unit, with_recorder};

static METADATA: Metadata<'static> = Metadata::new("clotilla", Level::INFO, None);

/// A family of series, which differ in their labels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Metric {
    name: &'static str,
    description: &'static str,
}

impl Metric {
    const fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description }
    }

    pub(super) fn counter(self, labels: &[Label]) -> Counter {
        with_recorder(|recorder| {
            recorder.describe_counter(self.name.into(), self.unit(), self.description.into());
            recorder.register_counter(&self.key(labels), &METADATA)
        })
    }

    pub(super) fn gauge(self, labels: &[Label]) -> Gauge {
        with_recorder(|recorder| {
            recorder.describe_gauge(self.name.into(), self.unit(), self.description.into());
            recorder.register_gauge(&self.key(labels), &METADATA)
        })
    }

    pub(super) fn histogram(self, labels: &[Label]) -> Histogram {
        with_recorder(|recorder| {
            recorder.describe_histogram(self.name.into(), self.unit(), self.description.into());
            recorder.register_histogram(&self.key(labels), &METADATA)
        })
    }

    fn key(self, labels: &[Label]) -> Key {
        Key::from_parts(self.name, labels.to_vec())
    }

    /// By Prometheus's convention, a name ends in its unit, and a counter's then in `_total`.
    fn unit(self) -> Option<Unit> {
        let suffix = self.name.trim_end_matches("_total").rsplit('_').next()?;
        Unit::from_string(suffix).or(Some(Unit::Count))
    }
}

/// The address of the recorder in force, which changes when one is installed. Handles that were registered
/// before that lead nowhere.
pub(super) fn recorder_address() -> usize {
    with_recorder(|recorder| std::ptr::from_ref(recorder).addr())
}

pub(super) const TASKS: Metric =
    Metric::new("clotilla_tasks_total", "Tasks, each counted once, by how their callers saw them end.");
pub(super) const REFUSALS: Metric =
    Metric::new("clotilla_refusals_total", "Tasks handed back for lack of room, by the limit that was met.");
pub(super) const TASK_WAIT: Metric = Metric::new(
    "clotilla_task_wait_seconds",
    "Time from a finished task's first poll until a device was given work.",
);
pub(super) const TASK_RUN: Metric = Metric::new(
    "clotilla_task_run_seconds",
    "Time from the end of a finished task's wait until its last result, by the device that did most of it.",
);

pub(super) const QUEUED_TASKS: Metric =
    Metric::new("clotilla_queued_tasks", "Tasks that are admitted and have not ended.");
pub(super) const QUEUED_BYTES: Metric =
    Metric::new("clotilla_queued_bytes", "Bytes of operands and results among the admitted tasks.");
pub(super) const WAITING_TASKS: Metric =
    Metric::new("clotilla_waiting_tasks", "Admitted tasks that have no chunk on a device.");
pub(super) const WAITING_CALLERS: Metric =
    Metric::new("clotilla_waiting_callers", "Callers that wait for room in the queue.");
pub(super) const RESIDENT_BYTES: Metric =
    Metric::new("clotilla_resident_bytes", "Bytes of resident data that a tenant's tasks have made.");
pub(super) const TENANT_BUSY: Metric =
    Metric::new("clotilla_tenant_busy_seconds", "Device time that a tenant has used. It only rises.");

pub(super) const DEVICE_HEALTH: Metric =
    Metric::new("clotilla_device_health", "The number of schedulers in which a device has this health.");
pub(super) const DEVICE_BUSY: Metric =
    Metric::new("clotilla_device_busy_seconds", "Time for which a device has had work. It only rises.");
pub(super) const DEVICE_MEMORY: Metric = Metric::new(
    "clotilla_device_memory_bytes",
    "Bytes of a device's own memory that running work and resident data hold.",
);
pub(super) const DEVICE_POOLED: Metric = Metric::new(
    "clotilla_device_pooled_bytes",
    "Bytes of a device's pooled host memory that results and transfers hold.",
);
pub(super) const RUNNING_CHUNKS: Metric =
    Metric::new("clotilla_device_running_chunks", "Chunks that a device holds.");
pub(super) const CHUNKS: Metric = Metric::new(
    "clotilla_device_chunks_total",
    "Chunks that a device has finished, and whose results counted.",
);
pub(super) const DISCARDED_CHUNKS: Metric = Metric::new(
    "clotilla_device_discarded_chunks_total",
    "Chunks that lost to another device's run of them, failed or were cancelled.",
);
pub(super) const BACKUP_CHUNKS: Metric = Metric::new(
    "clotilla_device_backup_chunks_total",
    "Late chunks of other devices that a device was given to run again.",
);
pub(super) const BUILDS: Metric =
    Metric::new("clotilla_device_builds_total", "Kernel builds that a device has begun, cached or not.");
pub(super) const FAULTS: Metric =
    Metric::new("clotilla_device_faults_total", "Times that a device has failed and been restarted.");
pub(super) const EVICTIONS: Metric =
    Metric::new("clotilla_device_evictions_total", "Times that resident data was evicted from a device.");
pub(super) const UPLOADED: Metric =
    Metric::new("clotilla_device_uploaded_bytes_total", "Bytes copied from host memory to a device.");
pub(super) const DOWNLOADED: Metric =
    Metric::new("clotilla_device_downloaded_bytes_total", "Bytes copied from a device to host memory.");
