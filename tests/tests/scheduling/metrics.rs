//! The metrics, as the Prometheus exporter of the `metrics` crate shows them. Each test runs in a process of
//! its own, and so has the recorder to itself.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use clotilla::tenants::TenantConfig;
use clotilla::testing::{Fault, Probe, SlowToPlan};
use clotilla::{Config, Dot, Shutdown};
use clotilla_tests::sweeps::{decay, load, slow_decay};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::{DEVICES, on_rig, product};

struct Recorder(PrometheusHandle);

impl Recorder {
    fn install() -> Self {
        Self(PrometheusBuilder::new().set_buckets(&[1.0]).unwrap().install_recorder().unwrap())
    }

    /// The sum of the series of `clotilla_{name}` that have all of these values among their labels.
    fn sum(&self, name: &str, values: &[&str]) -> f64 {
        let text = self.0.render();
        let is_wanted = |series: &str| {
            series.split('{').next() == Some(&format!("clotilla_{name}"))
                && values.iter().all(|value| series.contains(&format!("=\"{value}\"")))
        };
        let samples = text.lines().filter_map(|line| line.rsplit_once(' '));
        samples.filter(|(series, _)| is_wanted(series)).map(|(_, value)| value.parse::<f64>().unwrap()).sum()
    }

    /// Checks that `action` counts one task, and that it has these values among its labels.
    #[track_caller]
    fn assert_counts<T>(&self, values: &[&str], action: impl FnOnce() -> T) {
        let counts = || [self.sum("tasks_total", values), self.sum("tasks_total", &[])];
        let before = counts();
        drop(action());
        assert_eq!(counts(), before.map(|count| count + 1.0), "{values:?} in\n{}", self.0.render());
    }

    fn tenant_labels(&self) -> BTreeSet<String> {
        let text = self.0.render();
        text.split("tenant=\"").skip(1).map(|rest| rest.split('"').next().unwrap().into()).collect()
    }
}

fn host() -> Config {
    Config::default().devices(["host"])
}

#[test]
fn each_task_is_counted_once_as_its_caller_saw_it_end() {
    on_rig(host().tenant("lab", TenantConfig::default().queued_tasks(1).resident_bytes(8)), |rig| {
        let (recorder, lab) = (Recorder::install(), rig.scheduler.tenant("lab"));
        let endless = || lab.submit(load(&slow_decay(1 << 32, 100)).reduce());
        let unplanned = || SlowToPlan(product(3), Arc::new(|| {}));
        recorder.assert_counts(&["lab", "gemv", "finished"], || block_on(lab.submit(product(3))).unwrap());
        recorder.assert_counts(&["gemv", "finished"], || block_on(lab.submit(unplanned())).unwrap());
        recorder.assert_counts(&["finished"], || block_on(lab.submit(Probe::Relayed(2)).with_report()));
        recorder.assert_counts(&["probe", "failed"], || block_on(lab.submit(Probe::Panics)));
        recorder.assert_counts(&["unknown", "invalid"], || block_on(lab.submit(Dot::new([1.0], [1.0, 2.0]))));
        recorder.assert_counts(&["invalid"], || block_on(lab.submit(product(3)).device("gpu")));
        recorder.assert_counts(&["over_quota"], || block_on(lab.upload(vec![1.0; 2])));
        let timeout = Duration::from_millis(5);
        recorder.assert_counts(&["sweep", "timed_out"], || block_on(endless().timeout(timeout)));
        recorder.assert_counts(&["dropped"], endless);
        recorder.assert_counts(&["dropped"], || begin(endless()));
        recorder.assert_counts(&["dropped"], || {
            let mut unread = lab.submit(product(3));
            rig.faults("host").set_held(true);
            drop(begin(&mut unread));
            rig.faults("host").set_held(false);
            until("it has ended", || rig.snapshot().queued_tasks == 0);
        });
        recorder.assert_counts(&["cancelled"], || {
            let task = begin(endless());
            lab.cancel_tasks();
            block_on(task)
        });

        let place = block_on(lab.reserve()).unwrap();
        recorder.assert_counts(&["gemv", "refused"], || lab.try_submit(product(3)).err());
        recorder.assert_counts(&["unknown", "refused"], || lab.try_submit(unplanned()).err());
        recorder.assert_counts(&["sweep", "refused"], || lab.try_stream(load(&decay(5))).err());
        recorder.assert_counts(&["timed_out"], || block_on(lab.submit(product(3)).timeout(timeout)));
        recorder.assert_counts(&["finished"], || block_on(place.submit(product(3))));
        assert_eq!(recorder.sum("refusals_total", &["lab", "tenants.queued_tasks"]), 3.0);
        for histogram in ["task_wait_seconds_count", "task_run_seconds_count"] {
            assert_eq!(recorder.sum(histogram, &["lab", "host"]), 4.0);
        }

        block_on(lab.shutdown(Shutdown::Abort));
        recorder.assert_counts(&["shut_down"], || lab.try_submit(product(3)).err());
        recorder.assert_counts(&["shut_down"], || block_on(lab.submit(product(3))));
    });
}

#[test]
fn a_stream_has_finished_once_its_last_chunk_is_read() {
    on_rig(host(), |rig| {
        let recorder = Recorder::install();
        let three_chunks = || rig.scheduler.stream(load(&decay(3))).chunking(1, 1e9);
        recorder.assert_counts(&["finished"], || block_on(three_chunks().try_collect::<Vec<_>>()).unwrap());
        for (read, outcome) in [(0, "dropped"), (2, "dropped"), (3, "finished")] {
            recorder
                .assert_counts(&[outcome], || assert_eq!(block_on(three_chunks().take(read).count()), read));
        }
        recorder.assert_counts(&["invalid"], || block_on(three_chunks().device("gpu").next()));
        let endless =
            rig.scheduler.stream(load(&slow_decay(1 << 32, 100))).timeout(Duration::from_millis(50));
        recorder.assert_counts(&["timed_out"], || block_on(endless.count()));
    });
}

#[test]
fn times_and_the_devices_totals_equal_those_of_reports_and_snapshots() {
    on_rig(Config::default(), |rig| {
        let recorder = Recorder::install();
        for device in DEVICES {
            rig.faults(device).inject([Fault::Error]);
            let (_, report) =
                block_on(rig.scheduler.submit(product(3)).device(device).with_report()).unwrap();
            let [wait, run] =
                ["wait", "run"].map(|time| recorder.sum(&format!("task_{time}_seconds_sum"), &[device]));
            assert_eq!(wait, report.waited().as_secs_f64());
            assert_eq!(run, (report.elapsed() - report.waited()).as_secs_f64());
        }
        rig.until_empty();
        let snapshot = rig.snapshot();
        assert_eq!(recorder.sum("device_discarded_chunks_total", &[]), 3.0);
        for device in snapshot.devices {
            let value = |name| recorder.sum(&format!("device_{name}"), &[&device.id]);
            assert_eq!(
                ["faults_total", "builds_total", "chunks_total", "uploaded_bytes_total"].map(value),
                [1, device.builds, device.finished_chunks, device.uploaded_bytes].map(|count| count as f64)
            );
            assert!(
                value("busy_seconds") > 0.0
                    && (value("busy_seconds") - device.busy.as_secs_f64()).abs() < 1e-6
            );
        }
        let busy = recorder.sum("tenant_busy_seconds", &["default"]);
        assert!(busy > 0.0 && (busy - snapshot.tenants[0].busy.as_secs_f64()).abs() < 1e-6);
        assert!(recorder.sum("device_builds_total", &[]) >= 2.0);

        let (text, manual) = (recorder.0.render(), include_str!("../../../docs/services.md"));
        for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
            assert!(text.contains(&format!("# HELP {name} ")), "{name} has no description");
            assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        }
    });
}

#[test]
fn a_recorder_that_is_installed_late_gets_later_tasks_and_the_whole_state() {
    on_rig(host(), |rig| {
        block_on(rig.scheduler.submit(product(3))).unwrap();
        rig.until_empty();
        let waiting = rig.scheduler.try_submit(product(3)).unwrap();
        assert_eq!(rig.snapshot().queued_tasks, 1);
        let recorder = Recorder::install();
        until("it samples unasked", || recorder.sum("queued_tasks", &[]) == 1.0);
        until("it has the totals", || recorder.sum("device_chunks_total", &["host"]) == 1.0);
        recorder.assert_counts(&["finished"], || block_on(waiting));
    });
}

#[test]
fn two_schedulers_add_up_and_each_takes_its_gauges_back_when_it_stops() {
    Drivers::None.run(|| {
        let (recorder, rigs) = (Recorder::install(), [(); 2].map(|()| Rig::new(host().queued_tasks(1))));
        let _held = rigs.each_ref().map(|rig| {
            let tenant = rig.scheduler.tenant("anyone");
            let resident = block_on(tenant.upload(vec![1.0; 10])).unwrap();
            let tasks = (tenant.try_submit(product(100)).unwrap(), begin(tenant.submit(product(1))));
            // A result reaches its caller before the router hears of it.
            until("the upload is counted", || rig.device("host").finished_chunks == 1);
            (resident, tasks)
        });
        assert_eq!(recorder.sum("tasks_total", &["finished"]), 2.0);
        for (rig, running) in rigs.iter().zip([2.0, 1.0]) {
            let names = ["queued_tasks", "waiting_callers", "queued_bytes", "resident_bytes"];
            let levels = names.map(|name| recorder.sum(name, &["(unlisted)"]));
            assert_eq!(levels, [1.0, 1.0, 1608.0, 80.0].map(|level| level * running));
            assert_eq!(recorder.sum("device_health", &["host", "healthy"]), running);
            block_on(rig.scheduler.shutdown(Shutdown::Abort));
        }
        for name in ["queued_tasks", "waiting_callers", "queued_bytes", "resident_bytes", "device_health"] {
            assert_eq!(recorder.sum(name, &[]), 0.0, "{name}");
        }
        assert_eq!(recorder.sum("device_chunks_total", &[]), 2.0);
    });
}

#[test]
fn only_listed_tenants_get_labels_and_only_so_many_over_all_reconfigurations() {
    on_rig(host(), |rig| {
        let recorder = Recorder::install();
        for name in 0..20_000 {
            drop(rig.scheduler.tenant(name.to_string()).try_submit(Probe::Empty));
        }
        rig.snapshot();
        assert_eq!(recorder.tenant_labels(), ["(unlisted)", "default"].map(String::from).into());
        for name in (0..300).map(|number| format!("lab-{number}")) {
            rig.scheduler.reconfigure(host().tenant(&name, TenantConfig::default())).unwrap();
            drop(rig.scheduler.tenant(name).submit(Probe::Empty));
        }
        assert_eq!(recorder.tenant_labels().len(), 2 + 256);
        assert_eq!(recorder.sum("tasks_total", &["lab-255"]), 1.0);
        assert_eq!(recorder.sum("tasks_total", &["(unlisted)"]), 20_044.0);
    });
}
