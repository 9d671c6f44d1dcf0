//! Building a task's kernels ahead of time, and listing their code.

use crate::offers::Placement;
use crate::router::Request;
use crate::{DeviceInfo, Error, Scheduler, Task};

impl Scheduler {
    /// Builds the kernels that tasks like `task` would come to use, and waits for them.
    ///
    /// Calling this is optional. It moves the wait for the compiler to a time of your choosing, such as the
    /// start of a service. For a task that no built kernel would speed up, it returns at once.
    ///
    /// # Errors
    /// If the task is wrong or has no device. A failed build shows only when the task is run.
    pub fn prepare<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, true)
    }

    /// Like [`prepare`](Self::prepare), for a task that is to run only once. If the host would finish the
    /// task within moments, nothing is built.
    ///
    /// # Errors
    /// If the task is wrong or has no device. A failed build shows only when the task is run.
    pub fn prepare_once<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, false)
    }

    fn build_for<T: Task>(
        &self,
        task: &T,
        repeated: bool,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let (shared, job, span) =
            (self.0.clone(), task.plan().map(|plan| plan.job), tracing::Span::current());
        async move {
            let job = shared.check_process().and(job.map_err(Error::from))?;
            if job.profile().units == 0 {
                return Ok(());
            }
            let task = shared.pool.task(&*job, &Placement::default(), false)?;
            shared.ask(|reply| Request::Prepare { job, task, repeated, span, reply }).await
        }
    }

    /// The code that `task` would run on each device that can run it: OpenCL C, or for the host a
    /// listing of instructions. It is for reading, and changes between releases.
    ///
    /// # Errors
    /// If the task is wrong.
    pub fn kernels<T: Task>(&self, task: &T) -> Result<Vec<(&DeviceInfo, String)>, Error> {
        let job = task.plan()?.job;
        let devices = self.0.devices.iter().zip(&self.0.pool.backends);
        let able = devices.filter(|(_, backend)| job.shape(&backend.capabilities).is_ok());
        Ok(able.filter_map(|(device, backend)| Some((device, job.listing(&backend.capabilities)?))).collect())
    }
}
