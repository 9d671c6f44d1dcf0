//! The tasks that move data to and from devices.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Need, Session, SharedMemory};
use clotilla_device_actors::{
    Capabilities, Data, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape,
};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::{Element, Resident, SharedBuffer, Storable, Vector, host_bytes};
use crate::task::{Sealed, key_of};
use crate::{Plan, Task};

/// The task of `Scheduler::upload`.
#[derive(Debug)]
pub struct Upload<V>(V);

/// The task of `Scheduler::download`.
#[derive(Debug)]
pub struct Download<V: Storable>(Resident<V>);

/// The task of `Scheduler::export`.
#[derive(Debug)]
pub struct Export<T: Element>(Resident<Vector<T>>);

// These tasks are made by free functions, since a constructor would become part of the public API.

/// The task that uploads `value`.
pub fn upload<V: Storable>(value: V) -> Upload<V> {
    Upload(value)
}

/// The task that downloads `resident`.
pub fn download<V: Storable>(resident: Resident<V>) -> Download<V> {
    Download(resident)
}

/// The task that hands `vector` to the application as a shared buffer.
pub fn export<T: Element>(vector: Resident<Vector<T>>) -> Export<T> {
    Export(vector)
}

impl<V> Sealed for Upload<V> {}
impl<V: Storable> Sealed for Download<V> {}
impl<T: Element> Sealed for Export<T> {}

impl<V: Storable> Task for Upload<V> {
    type Output = Resident<V>;

    fn plan(&self) -> Result<Plan<Resident<V>>, InputError> {
        let (metadata, arrays) = self.0.to_parts();
        let job = TransferJob::new::<V>(Direction::Upload, arrays.into_iter().map(Operand::Host).collect());
        Ok(Plan::joining(job, |mut parts: Vec<Vec<Data>>| Some(Resident { metadata, arrays: parts.pop()? })))
    }
}

impl<V: Storable> Task for Download<V> {
    type Output = V;

    fn plan(&self) -> Result<Plan<V>, InputError> {
        let (job, metadata) =
            (TransferJob::new::<V>(Direction::Download, self.0.operands()), self.0.metadata.clone());
        Ok(Plan::joining(job, |mut parts: Vec<Vec<Bytes>>| V::from_parts(metadata, parts.pop()?)))
    }
}

impl<T: Element> Task for Export<T> {
    type Output = SharedBuffer<T>;

    fn plan(&self) -> Result<Plan<SharedBuffer<T>>, InputError> {
        let job = TransferJob::new::<Vector<T>>(Direction::Export, self.0.operands());
        Ok(Plan::joining(job, |mut parts: Vec<SharedMemory>| parts.pop().map(SharedBuffer::new)))
    }
}

/// The job that uploads some arrays of a `V`. The last `kept_on_host` become resident too, but stay in host
/// memory until a task needs them. Its part is a `Vec<Data>`.
pub(super) fn upload_job<V: Storable>(arrays: Vec<Bytes>, kept_on_host: usize) -> Arc<dyn Job> {
    let arrays = arrays.into_iter().map(Operand::Host).collect();
    Arc::new(TransferJob { kept_on_host, ..TransferJob::new::<V>(Direction::Upload, arrays) })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    /// From host memory to a device.
    Upload,
    /// From a device to host memory.
    Download,
    /// From a device to a buffer in the application's own OpenCL context.
    Export,
}

struct TransferJob {
    direction: Direction,
    arrays: Vec<Operand>,
    /// The number of elements in the first array, which is the size that a policy's rules see.
    values: u64,
    /// The number of arrays, at the end, that an upload does not copy to its device.
    kept_on_host: usize,
}

impl TransferJob {
    fn new<V: Storable>(direction: Direction, arrays: Vec<Operand>) -> Self {
        Self { direction, values: (arrays[0].size() / V::VALUE_BYTES) as u64, arrays, kept_on_host: 0 }
    }

    fn bytes(&self) -> f64 {
        self.arrays.iter().map(|array| array.size() as f64).sum()
    }

    fn host_arrays(&self) -> impl Iterator<Item = Bytes> {
        self.arrays.iter().filter_map(Operand::as_host).cloned()
    }
}

impl Job for TransferJob {
    fn profile(&self) -> Profile {
        let name = match self.direction {
            Direction::Upload => "upload",
            Direction::Download => "download",
            Direction::Export => "export",
        };
        Profile {
            name,
            size: self.values,
            key: key_of(name),
            merge_key: None,
            units: 1,
            work_per_unit: 1.0,
            input_bytes: host_bytes(&self.arrays),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        Ok(match self.direction {
            // An upload to the host device moves nothing, so by cost alone it would always win. Rank
            // GPUs first, then the host, and last OpenCL on the CPU, which gets its copy only when a task
            // needs it.
            Direction::Upload => {
                let fallback_rank = u8::from(device.kind.is_cpu()) + u8::from(device.kind == DeviceKind::Cpu);
                Shape { fallback_rank, ..Shape::default() }
            }
            Direction::Download => Shape { traffic: self.bytes(), ..Shape::default() },
            Direction::Export => Shape { needs_adopted: true, ..Shape::default() },
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.arrays.iter().collect()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            if self.direction == Direction::Upload {
                return Ok(Done::part(
                    self.host_arrays().map(|bytes| host.keep(bytes)).collect::<Vec<_>>(),
                    1.0,
                ));
            }
            let reads = self.arrays.iter().map(|array| host.read(array));
            Ok(Done::part(futures::future::try_join_all(reads).await?, 1.0))
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            match self.direction {
                Direction::Upload => {
                    let arrays: Vec<_> = self.host_arrays().map(|bytes| session.keep_host(bytes)).collect();
                    let copied = &arrays[..arrays.len() - self.kept_on_host];
                    let operands: Vec<_> = copied.iter().cloned().map(Operand::Resident).collect();
                    match session.reserve_all(&operands.iter().map(Need::Read).collect::<Vec<_>>()).await {
                        // What does not fit stays on the host, where tasks can still use it.
                        Ok(_) | Err(JobError::OutOfMemory) => Ok(Done::part(arrays, 1.0)),
                        Err(error) => Err(error),
                    }
                }
                Direction::Download => {
                    let mut arrays = Vec::new();
                    for array in &self.arrays {
                        if let Operand::Resident(data) = array {
                            arrays.push(session.on_host(data).await?);
                        }
                    }
                    Ok(Done::part(arrays, 1.0))
                }
                Direction::Export => {
                    let [buffer] = session.reserve([Need::Update(&self.arrays[0])]).await?;
                    Ok(Done::part(session.give_away(buffer).await?, 1.0))
                }
            }
        }
        .boxed_local()
    }
}
