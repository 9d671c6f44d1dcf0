//! A scheduler, with the settings that its tasks are submitted with.

use std::path::PathBuf;
use std::time::Duration;

use clotilla::{Config, DeviceKind, Priority, Shutdown, Submit, Task};
use futures::{FutureExt, TryFutureExt};
use pyo3::prelude::*;

use crate::error::{Raise, invalid, to_json};
use crate::keys::Keys;
use crate::pending::Pending;

#[pyclass(frozen, module = "clotilla._native")]
pub struct Scheduler {
    pub inner: clotilla::Scheduler,
    pub priority: Priority,
    pub devices: Vec<String>,
    pub timeout: Option<Duration>,
}

/// Gives a future or a stream the settings of a [`Scheduler`].
macro_rules! with_settings {
    ($scheduler:expr, $task:expr) => {{
        let task = $task.priority($scheduler.priority);
        let task = $scheduler.devices.iter().fold(task, |task, word| task.device(word));
        $scheduler.timeout.into_iter().fold(task, |task, timeout| task.timeout(timeout))
    }};
}

pub(crate) use with_settings;

impl Scheduler {
    pub fn submit<T: Task>(&self, task: T) -> Submit<T> {
        with_settings!(self, self.inner.submit(task))
    }

    /// Submits `task`, whose output reaches Python through `convert`.
    pub fn pending<T: Task, V>(&self, task: T, convert: fn(T::Output) -> V) -> Pending
    where
        V: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Pending::new(self.submit(task).map_ok(convert).map_err(Raise::raise))
    }

    /// How many threads it may keep busy on the host.
    pub fn host_threads(&self) -> usize {
        let host = self.inner.devices().iter().find(|device| device.kind() == DeviceKind::Host);
        host.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            |host| host.compute_units() as usize,
        )
    }
}

#[pymethods]
impl Scheduler {
    /// `config` is a path, or has the file's keys. The other arguments go on top, as the command's flags do.
    #[staticmethod]
    fn start(
        config: &Bound<'_, PyAny>,
        simplify: &Bound<'_, PyAny>,
        devices: Vec<String>,
        exclude: Vec<String>,
        threads: Option<u64>,
    ) -> PyResult<Pending> {
        let mut config: Config = match config.extract::<PathBuf>() {
            Ok(path) => Config::from_path(path).map_err(Raise::raise)?,
            Err(_) => Keys::copy(config, simplify)?.read()?,
        };
        if !devices.is_empty() {
            config = config.devices(devices);
        }
        config = threads.into_iter().fold(config.exclude(exclude), Config::host_threads);
        let started = clotilla::Scheduler::builder().config(config).start().map_err(Raise::raise);
        Ok(Pending::new(started.map_ok(|inner| Self {
            inner,
            priority: Priority::default(),
            devices: Vec::new(),
            timeout: None,
        })))
    }

    /// The same scheduler, with other settings for its tasks.
    fn with_settings(&self, priority: &str, devices: Vec<String>, timeout: Option<f64>) -> PyResult<Self> {
        let priorities = [Priority::Low, Priority::Normal, Priority::High];
        let Some(priority) = priorities.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(priority))
        else {
            return Err(invalid(format!("unknown priority {priority:?}; expected low, normal or high")));
        };
        let timeout = timeout.filter(|&seconds| seconds != f64::INFINITY).map(Duration::try_from_secs_f64);
        let timeout = timeout.transpose().map_err(|error| invalid(format!("timeout: {error}")))?;
        Ok(Self { inner: self.inner.clone(), priority, devices, timeout })
    }

    fn devices_json(&self) -> PyResult<String> {
        to_json(&self.inner.devices())
    }

    /// Each problem, and whether it deserves a warning. Having no driver at all does not.
    fn problems(&self) -> Vec<(String, bool)> {
        let problems = self.inner.problems().iter();
        problems.map(|it| (it.to_string(), it.device().is_some() || it.is_in_configuration())).collect()
    }

    fn snapshot_json(&self) -> Pending {
        Pending::new(self.inner.snapshot().map(|snapshot| to_json(&snapshot.map_err(Raise::raise)?)))
    }

    fn shutdown(&self, drain: bool) -> Pending {
        Pending::new(self.inner.shutdown(if drain { Shutdown::Drain } else { Shutdown::Abort }).map(Ok))
    }
}

/// The machine's devices as JSON, without opening any.
#[pyfunction]
pub fn discover() -> Pending {
    Pending::new(clotilla::Scheduler::discover().map(|devices| to_json(&devices.map_err(Raise::raise)?)))
}
