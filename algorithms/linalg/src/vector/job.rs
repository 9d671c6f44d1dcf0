//! The job of every vector task: its operands, and one operation on them.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::with_real;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::inputs::VectorInputs;
use crate::dense_host::FaerReal;

/// What a vector task computes from a range of its operands' values.
pub(super) trait Operation: Send + Sync + 'static {
    /// The result for one range.
    type Part<T: FaerReal>: Send + 'static;

    /// The size of the whole result that goes to the host, if it grows with the operands.
    fn result_bytes(&self, _inputs: &VectorInputs) -> usize {
        0
    }

    fn on_host<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        host: &Host,
    ) -> impl Future<Output = Result<Self::Part<T>, JobError>> + Send;

    async fn on_device<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        session: &Session,
    ) -> Result<Self::Part<T>, JobError>;
}

pub(super) struct VectorJob<O> {
    pub(super) inputs: VectorInputs,
    pub(super) operation: O,
}

impl<O: Operation> Job for VectorJob<O> {
    fn profile(&self) -> Profile {
        self.inputs.profile(self.operation.result_bytes(&self.inputs))
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        self.inputs.shape(device, self.operation.result_bytes(&self.inputs))
    }

    fn operands(&self) -> Vec<&Operand> {
        self.inputs.operands()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        self.inputs.listing(device)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.inputs.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let values = self.inputs.values(range);
        let work = self.inputs.work(values.len());
        async move {
            with_real!(self.inputs.precision, T => {
                Ok(Done::part(self.operation.on_host::<T>(&self.inputs, values, &host).await?, work))
            })
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let values = self.inputs.values(range);
        let work = self.inputs.work(values.len());
        async move {
            with_real!(self.inputs.precision, T => {
                Ok(Done::part(self.operation.on_device::<T>(&self.inputs, values, &session).await?, work))
            })
        }
        .boxed_local()
    }
}
