//! Reporting what a scheduler's snapshots show: the state of its queue, its tenants and its devices.

use std::time::Duration;

use foldhash::HashMap;
use metrics::Label;

use super::catalog::{self, Metric, recorder_address};
use super::tenant_labels::{UNLISTED, tenant_label};
use crate::snapshot::{DeviceSnapshot, Health, Snapshot, TenantSnapshot};

/// How often the router takes a snapshot of its own accord, while it is in use.
pub(crate) const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// How the values of a series behave.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    /// An amount that is held now, and is zero once the scheduler has stopped.
    Level,
    /// A running total of whole things.
    Count,
    /// A running total of seconds. It is reported as a gauge, since the counters of `metrics` are integers.
    Seconds,
}

type Values = HashMap<(Shape, Metric, Vec<Label>), f64>;

/// Reports the changes from one snapshot to the next. Dropping it takes the scheduler's levels back to zero.
#[derive(Default)]
pub(crate) struct Sampler {
    /// The address of the recorder that has been told of `reported`.
    recorder: usize,
    reported: Values,
}

impl Sampler {
    pub(crate) fn sample(&mut self, snapshot: &Snapshot) {
        let mut values = Values::default();
        values.insert((Shape::Level, catalog::WAITING_TASKS, Vec::new()), snapshot.waiting_tasks as f64);
        add_tenants(&mut values, &snapshot.tenants);
        snapshot.devices.iter().for_each(|device| add_device(&mut values, device));
        self.report(values);
    }

    fn report(&mut self, mut values: Values) {
        let recorder = recorder_address();
        if std::mem::replace(&mut self.recorder, recorder) != recorder {
            self.reported.clear();
        }
        for series in self.reported.keys().filter(|(shape, ..)| *shape == Shape::Level) {
            values.entry(series.clone()).or_default();
        }
        for (series, value) in values {
            let previous = self.reported.get(&series).copied();
            if previous == Some(value) {
                continue;
            }
            let ((shape, metric, labels), change) = (&series, value - previous.unwrap_or(0.0));
            // The totals of a tenant that is no longer listed start again from zero after it has been idle.
            let rise = if change < 0.0 { value } else { change };
            match shape {
                Shape::Level => metric.gauge(labels).increment(change),
                Shape::Count => metric.counter(labels).increment(rise as u64),
                Shape::Seconds => metric.gauge(labels).increment(rise),
            }
            self.reported.insert(series, value);
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.report(Values::default());
    }
}

fn add_tenants(values: &mut Values, tenants: &[TenantSnapshot]) {
    let metrics =
        [catalog::QUEUED_TASKS, catalog::QUEUED_BYTES, catalog::WAITING_CALLERS, catalog::RESIDENT_BYTES];
    let mut by_label = HashMap::<_, [u64; 4]>::default();
    for tenant in tenants {
        let label = tenant_label(&tenant.name);
        let held = [tenant.queued_tasks, tenant.queued_bytes, tenant.waiting_for_room, tenant.resident_bytes];
        by_label.entry(label).or_default().iter_mut().zip(held).for_each(|(sum, held)| *sum += held);
        // An unlisted tenant can come and go between two snapshots, so no sum of their times would be true.
        if label != UNLISTED {
            let series = (Shape::Seconds, catalog::TENANT_BUSY, vec![Label::new("tenant", label)]);
            values.insert(series, tenant.busy.as_secs_f64());
        }
    }
    for (label, sums) in by_label {
        for (metric, sum) in metrics.into_iter().zip(sums) {
            values.insert((Shape::Level, metric, vec![Label::new("tenant", label)]), sum as f64);
        }
    }
}

fn add_device(values: &mut Values, device: &DeviceSnapshot) {
    let id = Label::new("device", device.id.clone());
    for health in [Health::Healthy, Health::Restarting, Health::Failed, Health::Drained] {
        let labels = vec![id.clone(), Label::new("health", health.to_string())];
        values.insert((Shape::Level, catalog::DEVICE_HEALTH, labels), f64::from(health == device.health));
    }
    values.insert((Shape::Seconds, catalog::DEVICE_BUSY, vec![id.clone()]), device.busy.as_secs_f64());
    for (shape, metric, value) in [
        (Shape::Level, catalog::DEVICE_MEMORY, device.device_bytes),
        (Shape::Level, catalog::DEVICE_POOLED, device.pooled_bytes),
        (Shape::Level, catalog::RUNNING_CHUNKS, device.running_chunks),
        (Shape::Count, catalog::CHUNKS, device.finished_chunks),
        (Shape::Count, catalog::DISCARDED_CHUNKS, device.discarded_chunks),
        (Shape::Count, catalog::BACKUP_CHUNKS, device.backup_chunks),
        (Shape::Count, catalog::BUILDS, device.builds),
        (Shape::Count, catalog::FAULTS, device.faults),
        (Shape::Count, catalog::EVICTIONS, device.evictions),
        (Shape::Count, catalog::UPLOADED, device.uploaded_bytes),
        (Shape::Count, catalog::DOWNLOADED, device.downloaded_bytes),
    ] {
        values.insert((shape, metric, vec![id.clone()]), value as f64);
    }
}
