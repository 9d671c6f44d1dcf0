//! Listing the machine's devices without opening them.

use std::pin::pin;

use clotilla_device_actors::fork::pause_during_forks;
use clotilla_device_actors::{Backend, ThreadRegistry, opencl};
use futures::FutureExt;
use futures::channel::oneshot;

use crate::runtime::timers_only;
use crate::{DeviceInfo, Error, Scheduler};

impl Scheduler {
    /// The devices that a scheduler would find, with the host last. None is opened, so processes that share a
    /// machine can divide its GPUs before any of them takes memory there.
    ///
    /// # Errors
    /// [`Error::Start`] if no thread can be started to ask the drivers.
    pub async fn discover() -> Result<Vec<DeviceInfo>, Error> {
        opencl::guard_exit();
        let (sender, found) = oneshot::channel();
        let ask = || {
            let threads = ThreadRegistry::default();
            let asking = opencl::discover(&threads).map(|discovery| drop(sender.send(discovery.backends)));
            timers_only().block_on(futures::future::select(pin!(asking), pin!(pause_during_forks())));
        };
        let thread = std::thread::Builder::new().name("clotilla-discover".into()).spawn(ask);
        thread.map_err(|error| Error::Start { cause: error.to_string() })?;
        let backends = found.await.map_err(|_| Error::Start { cause: "its thread panicked".into() })?;
        Ok(backends.into_iter().chain([Backend::host()]).map(|backend| backend.capabilities.info()).collect())
    }
}
