//! Running host code, such as the analysis of a pattern, on whichever device a task was given.

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Data, Host, JobError, Operand};

/// What host code needs of the device that runs its task.
pub(super) trait Site {
    /// An operand's bytes in host memory.
    async fn read(&self, operand: &Operand) -> Result<Bytes, JobError>;

    /// Makes `bytes` resident, in host memory.
    fn keep_bytes(&self, bytes: Bytes) -> Data;

    /// Awaits `code`, which may use rayon and waits for nothing but `yield_now`.
    async fn compute<R: Send + 'static>(
        &self,
        code: impl Future<Output = R> + Send + 'static,
    ) -> Result<R, JobError>;

    /// `operand` as resident data, which it may be already. It must not be a shared buffer.
    async fn resident(&self, operand: &Operand) -> Result<Data, JobError> {
        match operand {
            Operand::Resident(data) => Ok(data.clone()),
            _ => Ok(self.keep_bytes(self.read(operand).await?)),
        }
    }
}

impl Site for Host {
    async fn read(&self, operand: &Operand) -> Result<Bytes, JobError> {
        Host::read(self, operand).await
    }

    fn keep_bytes(&self, bytes: Bytes) -> Data {
        self.keep(bytes)
    }

    async fn compute<R: Send + 'static>(
        &self,
        code: impl Future<Output = R> + Send + 'static,
    ) -> Result<R, JobError> {
        Ok(code.await)
    }
}

impl Site for Session {
    async fn read(&self, operand: &Operand) -> Result<Bytes, JobError> {
        match operand {
            Operand::Host(bytes) => Ok(bytes.clone()),
            Operand::Resident(data) => self.on_host(data).await,
            Operand::Shared(_) => Err(JobError::Refused("the host cannot read a shared buffer".into())),
        }
    }

    fn keep_bytes(&self, bytes: Bytes) -> Data {
        self.keep_host(bytes)
    }

    async fn compute<R: Send + 'static>(
        &self,
        code: impl Future<Output = R> + Send + 'static,
    ) -> Result<R, JobError> {
        self.offload(code).await
    }
}
