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

/// Every kernel of these tests keeps within the buffers that it is given there.
fn vouch<O: KernelOutputs>(call: KernelCall<O>) -> KernelTask<O> {
    // SAFETY: as above.
    unsafe { call.build() }
}

/// `a + b`, left on the device.
fn add(
    len: usize,
    a: impl Into<VectorOperand<u32>>,
    b: impl Into<VectorOperand<u32>>,
) -> KernelTask<(Handle,)> {
    let source = "__kernel void add(__global uint *a, __global const uint *b) {
        a[get_global_id(0)] += b[get_global_id(0)];
    }";
    vouch(Kernel::new(source, "add").call([len]).resident_update(a).input(b))
}

fn ramp(len: usize, step: u32) -> Vec<u32> {
    (0..len as u32).map(|index| index.wrapping_mul(step)).collect()
}

fn values<T: Element>(scheduler: &Scheduler, handle: &Resident<Vector<T>>) -> Vec<T> {
    block_on(scheduler.download(handle)).unwrap().to_vec()
}

fn limited(bytes: usize) -> Config {
    Config::default().device_memory(MemoryLimit::Bytes(bytes as u64))
}

/// The id of the first OpenCL device.
fn opencl(scheduler: &Scheduler) -> String {
    clotilla_tests::device_ids(scheduler).remove(0)
}

fn at_once(threads: usize, run: impl Fn(usize) + Sync) {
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
