//! Configuring and starting a scheduler.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clotilla_core::data::AdoptedQueueExt;
use clotilla_device_actors::fork::Process;
use clotilla_device_actors::opencl::guard_exit;
use clotilla_policies::config::{DEFAULT_TENANT, Settings};
use futures::FutureExt;
use parking_lot::Mutex;

use crate::admission::Tenant;
use crate::configuration::Configuration;
use crate::inner::SchedulerInner;
use crate::placement::Placement;
use crate::router::RouterLinks;
use crate::runtime::{self, Sources};
use crate::spin::RecentLatency;
use crate::{AdoptedQueue, Config, Error, Scheduler};

/// Sets up a [`Scheduler`].
#[derive(Default)]
#[must_use]
pub struct SchedulerBuilder {
    config: Config,
    sources: Sources,
}

impl Scheduler {
    /// A builder with the default configuration.
    pub fn builder() -> SchedulerBuilder {
        SchedulerBuilder::default()
    }
}

impl SchedulerBuilder {
    /// Replaces the default configuration.
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Uses the device of the application's own queue, in the application's context, so that tasks
    /// can use its [`SharedBuffer`](crate::SharedBuffer)s.
    ///
    /// The adopted device replaces the same device as discovery finds it, and takes its id. Each call adds
    /// a queue, and the configuration's device filter applies to adopted devices too.
    pub fn adopt(mut self, queue: AdoptedQueue) -> Self {
        self.sources.adopted.push(queue.into_inner());
        self
    }

    /// Registers a [placement policy](crate::placement) under `name`. It is used once a configuration chooses
    /// it, with `kind = "name"` or [`Policy::custom`](crate::Policy::custom), at the start or later.
    ///
    /// The scheduler does not start if the name is another policy's, or could be a slip for a built-in one's.
    pub fn placement(mut self, name: impl Into<String>, placement: impl Placement + Clone) -> Self {
        self.sources.registry.add_placement(name.into(), placement);
        self
    }

    /// Lets rules name these [custom tasks](crate::custom). A rule that names an unknown task is refused as a
    /// misspelling. A task that no rule names need not be listed.
    pub fn custom_tasks(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.sources.registry.tasks.extend(names.into_iter().map(Into::into));
        self
    }

    /// Looks for no OpenCL devices, which leaves the adopted ones and the host.
    pub fn without_discovery(mut self) -> Self {
        self.sources.skip_discovery = true;
        self
    }

    /// Changes the discovered devices, of which the host is the last, before they are filtered.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn with_backends(
        mut self,
        hook: impl FnOnce(&mut Vec<crate::testing::Backend>) + Send + 'static,
    ) -> Self {
        self.sources.hook = Some(Box::new(hook));
        self
    }

    /// Finds the devices, and starts each one with its context and queues.
    ///
    /// A missing or broken driver is no error: see [`Scheduler::problems`].
    ///
    /// # Errors
    /// [`Error::Input`] if the configuration is wrong or selects no device, and [`Error::Start`] if none of
    /// the selected devices works.
    pub async fn start(self) -> Result<Scheduler, Error> {
        guard_exit();
        let (settings, policy) = Settings::new(self.config)?;
        let (started, thread) = runtime::start(settings.clone(), policy, self.sources).await?;
        let RouterLinks { pool, admission, planning, is_spin_affordable } = started.links;
        let tenant = Tenant::new(&admission, DEFAULT_TENANT);
        let inner = Arc::new(SchedulerInner {
            process: Process::current(),
            router: started.router,
            configuration: Mutex::new(Configuration::new(settings, &admission)),
            inventory: started.inventory,
            admission,
            planning,
            devices: pool.backends.iter().map(|backend| backend.capabilities.info()).collect(),
            recent_latency: is_spin_affordable.then(RecentLatency::default),
            may_spin: started.may_spin,
            pool,
            problems: started.problems,
            next_task: AtomicU64::new(0),
            has_deferred: false.into(),
            joined: started.joined.shared(),
            thread: Mutex::new(Some(thread)),
        });
        Ok(Scheduler { inner, tenant })
    }
}

impl fmt::Debug for SchedulerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
