//! The scheduler's private actix `System`, on a thread of its own.
//!
//! The router and the device actors share this one thread. None of them ever blocks, and a task
//! then crosses three threads on its way out and back, not four.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::tasks::task_names;
use actix::System;
use clotilla_device_actors::{Backend, DeviceProblem, Environment, Opened, Owner, Threads, opencl};
use clotilla_policies::MAX_DEVICES;
use clotilla_policies::config::{MemoryLimit, Routing, Settings};
use futures::channel::oneshot;

use crate::Error;
use crate::offers::{self, Fleet};
use crate::router::{Inbox, Request, Router};

/// The longest that shutdown waits for a thread inside a driver.
const LONGEST_JOIN: Duration = Duration::from_secs(30);

/// Changes the discovered devices. Only tests give one.
pub(crate) type Hook = Box<dyn FnOnce(&mut Vec<Backend>) + Send>;

/// Where a scheduler's devices come from.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) adopted: Vec<opencl::Queue>,
    pub(crate) skip_discovery: bool,
    pub(crate) hook: Option<Hook>,
}

pub(crate) struct Started {
    pub(crate) router: Arc<Inbox<Request>>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) problems: Vec<DeviceProblem>,
    /// Closes when the devices' threads have been joined.
    pub(crate) joined: oneshot::Receiver<()>,
}

pub(crate) async fn start(settings: Settings, sources: Sources) -> Result<(Started, JoinHandle<()>), Error> {
    let (started, has_started) = oneshot::channel();
    let thread = std::thread::Builder::new().name("clotilla-router".into()).spawn(move || {
        let (threads, (_joining, joined)) = (Threads::default(), oneshot::channel());
        let patience = settings.device_timeout.min(LONGEST_JOIN);
        System::with_tokio_rt(timers_only).block_on(async {
            let (stopping, stopped) = oneshot::channel();
            let result = assemble(&settings, sources, &threads, stopping).await;
            let result = result.map(|(router, fleet, problems)| Started { router, fleet, problems, joined });
            // If nobody waits for the scheduler any more, nobody will stop it either.
            if started.send(result).is_ok() {
                let _ = stopped.await;
            }
        });
        for thread in threads.join(patience) {
            tracing::warn!(thread, "a thread is stuck in a driver, and was left behind");
        }
    });
    let thread = thread.map_err(|error| Error::Start { cause: error.to_string() })?;
    let started = has_started.await.map_err(|_| Error::Start { cause: "its thread panicked".into() })?;
    Ok((started?, thread))
}

/// With an I/O driver, every message from another thread would cost a system call, and so would
/// every round of the event loop.
fn timers_only() -> tokio::runtime::Runtime {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.expect("only an I/O driver can fail to start")
}

async fn assemble(
    settings: &Settings,
    sources: Sources,
    threads: &Threads,
    stopping: oneshot::Sender<()>,
) -> Result<(Arc<Inbox<Request>>, Arc<Fleet>, Vec<DeviceProblem>), Error> {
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
    let backends = select(settings, backends)?;

    let environment = Environment {
        threads: threads.clone(),
        owner: Owner::unique(),
        pooled_bytes: settings.pooled_bytes,
        timeout: settings.device_timeout,
        cache: cache_directory(settings).filter(|_| settings.disk_cache),
    };
    let results = futures::future::join_all(backends.iter().map(|backend| backend.open(&environment))).await;
    let (mut working, mut opened) = (Vec::new(), Vec::<Opened>::new());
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
    let fleet = Arc::new(Fleet::new(working, environment.owner));
    let routing = Routing::new(&settings.policy, &fleet.devices, &task_names())?;
    Ok((Router::start(fleet.clone(), opened, environment, routing, stopping), fleet, problems))
}

/// Applies the filter and the limits.
fn select(settings: &Settings, backends: Vec<Backend>) -> Result<Vec<Backend>, Error> {
    let devices: Vec<_> = backends.iter().map(|backend| offers::device(&backend.capabilities)).collect();
    let mut selected: Vec<_> =
        settings.select(&devices)?.iter().map(|index| backends[index].clone()).collect();
    // A GPU's worker polls, and so needs a core, and it is only kept fed if the router has one too.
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
    Ok(selected)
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
