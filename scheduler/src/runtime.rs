//! Starting the scheduler's private actix `System`, with its devices and router, on a thread of its own.
//!
//! The router and the device actors share this one thread. None of them ever blocks, and a task's round
//! trip then crosses three threads, not four.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::Duration;

use actix::System;
use clotilla_device_actors::fork::pause_during_forks;
use clotilla_device_actors::{
    Backend, DeviceProblem, Environment, OpenDevice, SchedulerId, ThreadRegistry, opencl,
};
use clotilla_policies::config::{MemoryLimit, Registry, Settings};
use clotilla_policies::{DeviceSet, MAX_DEVICES};
use futures::channel::oneshot;

use crate::admission::Admission;
use crate::configuration::{Inventory, RouterSettings};
use crate::offers::{self, DevicePool};
use crate::planning::PlanningPool;
use crate::router::{Inbox, Request, Router, RouterLinks};
use crate::{Error, Policy, spin};

/// The longest that shutdown waits for a thread that is inside a driver.
const MAX_JOIN_WAIT: Duration = Duration::from_secs(30);

/// Changes the discovered devices before they are filtered. Only tests give one.
pub(crate) type BackendHook = Box<dyn FnOnce(&mut Vec<Backend>) + Send>;

/// What a scheduler's builder gives it beside the configuration.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) registry: Registry,
    pub(crate) adopted: Vec<opencl::Queue>,
    pub(crate) skip_discovery: bool,
    pub(crate) hook: Option<BackendHook>,
}

/// What the scheduler's thread hands back once the router is running.
pub(crate) struct Started {
    pub(crate) router: Arc<Inbox<Request>>,
    pub(crate) links: RouterLinks,
    pub(crate) inventory: Inventory,
    pub(crate) may_spin: Arc<AtomicBool>,
    pub(crate) problems: Vec<DeviceProblem>,
    /// Closes when the devices' threads have been joined.
    pub(crate) joined: oneshot::Receiver<()>,
}

pub(crate) async fn start(
    settings: Settings,
    policy: Policy,
    sources: Sources,
) -> Result<(Started, JoinHandle<()>), Error> {
    let (started, has_started) = oneshot::channel();
    let thread = std::thread::Builder::new().name("clotilla-router".into()).spawn(move || {
        let (threads, (_joining, joined)) = (ThreadRegistry::default(), oneshot::channel());
        let join_timeout = settings.device_timeout.min(MAX_JOIN_WAIT);
        let planning = System::with_tokio_rt(timers_only).block_on(async {
            let (stop_signal, stopped) = oneshot::channel();
            let result =
                start_devices_and_router(&settings, &policy, sources, &threads, stop_signal, joined).await;
            let planning = result.as_ref().ok().map(|started| started.links.planning.clone());
            // If the caller has stopped waiting for the scheduler, nobody would ever stop it, so it ends at
            // once.
            if started.send(result).is_ok() {
                futures::future::select(stopped, std::pin::pin!(pause_during_forks())).await;
            }
            planning
        });
        planning.inspect(|planning| planning.join());
        for thread in threads.join(join_timeout) {
            tracing::warn!(thread, "a thread is stuck in a driver, and was left behind");
        }
    });
    let thread = thread.map_err(|error| Error::Start { cause: error.to_string() })?;
    let started = has_started.await.map_err(|_| Error::Start { cause: "its thread panicked".into() })?;
    Ok((started?, thread))
}

/// A tokio runtime with timers and no I/O driver. With an I/O driver, every message from another thread
/// would cost a system call, and so would every round of the event loop.
pub(crate) fn timers_only() -> tokio::runtime::Runtime {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.expect("only an I/O driver can fail to start")
}

/// Finds, selects and opens the devices, and starts the router over those that work.
async fn start_devices_and_router(
    settings: &Settings,
    policy: &Policy,
    sources: Sources,
    threads: &ThreadRegistry,
    stop_signal: oneshot::Sender<()>,
    joined: oneshot::Receiver<()>,
) -> Result<Started, Error> {
    let opencl::Discovery { mut backends, mut problems } =
        if settings.may_use_opencl() && !sources.skip_discovery {
            opencl::discover(threads).await
        } else {
            opencl::Discovery::default()
        };
    sources.adopted.into_iter().for_each(|queue| queue.join(&mut backends));
    backends.truncate(MAX_DEVICES - 1);
    backends.push(Backend::host());
    sources.hook.into_iter().for_each(|hook| hook(&mut backends));
    // The host is the last backend, and has every core until the limits are applied.
    let cores = backends.last().map_or(1, |host| host.capabilities.compute_units);
    let found: Vec<_> = backends.iter().map(|backend| offers::device(&backend.capabilities)).collect();
    let skipped_drivers = !settings.may_use_opencl() && !sources.skip_discovery;
    let inventory =
        Inventory { selected: settings.select(&found)?, found, skipped_drivers, registry: sources.registry };
    let backends = select(settings, &backends, inventory.selected);

    let environment = Environment {
        threads: threads.clone(),
        owner: SchedulerId::unique(),
        pooled_bytes: settings.pooled_bytes,
        timeout: settings.device_timeout,
        may_spin: Arc::new(settings.spin.into()),
        host_threads: u64::from(cores).min(settings.host_threads) as usize,
        cache: cache_directory(settings).filter(|_| settings.disk_cache),
    };
    let results = futures::future::join_all(backends.iter().map(|backend| backend.open(&environment))).await;
    let (mut working, mut opened) = (Vec::new(), Vec::<OpenDevice>::new());
    for (backend, result) in backends.into_iter().zip(results) {
        match result {
            Ok(device) => {
                working.push(backend);
                opened.push(device);
            }
            Err(problem) => problems.push(problem),
        }
    }
    if working.is_empty() {
        return Err(Error::Start {
            cause: problems.iter().map(DeviceProblem::to_string).collect::<Vec<_>>().join("; "),
        });
    }
    let pool = Arc::new(DevicePool::new(working, environment.owner));
    let admission = Arc::new(Admission::new(settings.clone()));
    let for_router = RouterSettings::new(settings, policy, &inventory.registry, &pool.devices, &admission)?;
    problems.extend(inventory.warn_of_unmatched_words(settings, policy));
    let is_spin_affordable = spin::is_affordable(&pool.backends, cores);
    let links = RouterLinks { pool, admission, planning: Arc::new(PlanningPool::new()), is_spin_affordable };
    let may_spin = environment.may_spin.clone();
    let router = Router::start(links.clone(), opened, environment, for_router, stop_signal);
    Ok(Started { router, links, inventory, may_spin, problems, joined })
}

/// The `chosen` backends, with the configuration's limits on memory and host threads.
fn select(settings: &Settings, backends: &[Backend], chosen: DeviceSet) -> Vec<Backend> {
    let mut selected: Vec<_> = chosen.iter().map(|index| backends[index].clone()).collect();
    // A GPU's worker polls and so needs a core, and is only kept fed if the router has one too. The host
    // device leaves those cores free.
    let gpus = selected.iter().filter(|backend| !backend.capabilities.kind.is_cpu()).count() as u32;
    let reserved = if gpus > 0 { gpus + 1 } else { 0 };
    for Backend { capabilities, memory_limit, .. } in &mut selected {
        match (capabilities.memory, settings.device_memory) {
            (None, _) => {
                let cores = u64::from(capabilities.compute_units).min(settings.host_threads) as u32;
                capabilities.compute_units = cores.saturating_sub(reserved).max(1);
            }
            (Some(memory), MemoryLimit::Percent(percent)) => {
                *memory_limit = (memory as f64 * percent / 100.0) as u64
            }
            (Some(memory), MemoryLimit::Bytes(bytes)) => *memory_limit = memory.min(bytes),
            (Some(_), _) => {}
        }
    }
    selected
}

fn cache_directory(settings: &Settings) -> Option<PathBuf> {
    let from_environment =
        || std::env::var_os("CLOTILLA_CACHE_DIR").filter(|path| !path.is_empty()).map(Into::into);
    settings
        .cache_directory
        .clone()
        .or_else(from_environment)
        .or_else(|| Some(dirs::cache_dir()?.join("clotilla")))
}
