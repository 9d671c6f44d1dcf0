//! Starting a device, for the first time or after a fault.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::oneshot;

use crate::engine::Engine;
use crate::instance::Instance;
use crate::{Backend, DeviceProblem, Environment, host, opencl};

/// How long a restart waits for the device's threads to end their earlier work, before it replaces them.
const THREAD_REUSE_WAIT: Duration = Duration::from_secs(1);

/// A device whose threads are running, to be handed to [`DeviceActor::start`](crate::DeviceActor::start).
pub struct OpenDevice {
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) instance: Arc<Instance>,
}

impl Backend {
    /// Creates the device's threads, context and queues, and checks that they work.
    ///
    /// Must be awaited inside an actix `System`, whose timer bounds the wait.
    pub async fn open(&self, environment: &Environment) -> Result<OpenDevice, DeviceProblem> {
        // On a busy machine a driver may be slow to start, so a short stall timeout does not apply here.
        let start_timeout = environment.timeout.max(Duration::from_secs(30));
        let instance = Arc::new(Instance::new(self, environment));
        let (start, prefix) = (Instant::now(), &instance.state.thread_prefix);
        while environment.threads.is_any_busy(prefix) && start.elapsed() < THREAD_REUSE_WAIT {
            actix::clock::sleep(Duration::from_millis(2)).await;
        }
        let (ready, is_ready) = oneshot::channel();
        let engine = instance.inject_start_fault().and_then(|()| match self.opencl {
            Some(device_id) => opencl::start(self, device_id, environment, instance.clone(), ready),
            None => host::start(&self.capabilities, environment, instance.clone(), ready),
        });
        let cause = match engine {
            Err(cause) => cause,
            Ok(engine) => match actix::clock::timeout(start_timeout, is_ready).await {
                Ok(Ok(Ok(()))) => return Ok(OpenDevice { engine, instance }),
                Ok(Ok(Err(cause))) => cause,
                Ok(Err(_)) => "it panicked while starting".into(),
                Err(_) => {
                    environment.threads.abandon(&instance.state.thread_prefix);
                    format!("it did not start within {start_timeout:?}")
                }
            },
        };
        Err(DeviceProblem::of_device(&self.capabilities, cause))
    }
}
