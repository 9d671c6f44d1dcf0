//! Resident data, custom kernels, adopted queues and the default scheduler.

mod adoption;
mod elementwise;
mod global;
mod handles;
mod interleavings;
mod kernels;
mod launches;
mod merging;

use clotilla::{
    Config, Element, Kernel, KernelCall, KernelOutputs, KernelTask, MemoryLimit, Resident, Scheduler, Vector,
    VectorOperand,
};
use futures::executor::block_on;

type Handle = Resident<Vector<u32>>;

/// Makes the task of a call of one of this suite's kernels.
fn build_task<O: KernelOutputs>(call: KernelCall<O>) -> KernelTask<O> {
    // SAFETY: every kernel in this suite keeps within the buffers that its test gives it.
    unsafe { call.build() }
}

/// The task that adds the first `len` values of `b` to `a`, and leaves the result on the device.
fn add(
    len: usize,
    a: impl Into<VectorOperand<u32>>,
    b: impl Into<VectorOperand<u32>>,
) -> KernelTask<(Handle,)> {
    let source = "__kernel void add(__global uint *a, __global const uint *b) {
        a[get_global_id(0)] += b[get_global_id(0)];
    }";
    build_task(Kernel::new(source, "add").call([len]).resident_update(a).input(b))
}

/// `0, step, 2·step, …`
fn ramp(len: usize, step: u32) -> Vec<u32> {
    (0..len as u32).map(|index| index.wrapping_mul(step)).collect()
}

/// Downloads the values of `handle`.
fn values<T: Element>(scheduler: &Scheduler, handle: &Resident<Vector<T>>) -> Vec<T> {
    block_on(scheduler.download(handle)).unwrap().to_vec()
}

fn config_with_memory(bytes: usize) -> Config {
    Config::default().device_memory(MemoryLimit::Bytes(bytes as u64))
}

/// The id of the first OpenCL device.
fn first_opencl_id(scheduler: &Scheduler) -> String {
    clotilla_tests::device_ids(scheduler).remove(0)
}

fn on_threads_at_once(threads: usize, run: impl Fn(usize) + Sync) {
    let barrier = std::sync::Barrier::new(threads);
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let (barrier, run) = (&barrier, &run);
            scope.spawn(move || {
                barrier.wait();
                run(thread);
            });
        }
    });
}
