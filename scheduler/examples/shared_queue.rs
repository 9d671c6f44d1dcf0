//! Plain opencl3 code and clotilla take turns on one buffer, which never leaves the device.

use std::error::Error;
use std::ptr::null_mut;

use clotilla::{AdoptedQueue, Kernel, Scheduler, SharedBuffer};
use futures::executor::block_on;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const LEN: usize = 100_000;
const TURNS: usize = 10;
const APPLICATION_SOURCE: &str =
    "__kernel void add_index(__global uint *x) { x[get_global_id(0)] += get_global_id(0); }";
const TASK_SOURCE: &str = "__kernel void triple(__global uint *x) { x[get_global_id(0)] *= 3; }";

fn main() -> Result<(), Box<dyn Error>> {
    // The application's own OpenCL set-up, which clotilla does not change.
    let device =
        *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("this example needs an OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, APPLICATION_SOURCE, "")?;
    let add_index = opencl3::kernel::Kernel::create(&program, "add_index")?;
    // SAFETY: there is no host pointer.
    let mut buffer = unsafe { Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, LEN, null_mut())? };
    // SAFETY: the range is the whole buffer.
    unsafe { queue.enqueue_fill_buffer(&mut buffer, &[1], 0, LEN * size_of::<u32>(), &[])? };

    // SAFETY: the queue is alive.
    let adopted = unsafe { AdoptedQueue::from_raw(queue.get())? };
    // SAFETY: the buffer is alive, and the application leaves it alone while a task has it.
    let mut shared = unsafe { SharedBuffer::<u32>::from_raw(&adopted, buffer.get(), LEN)? };
    let scheduler = block_on(Scheduler::builder().adopt(adopted).without_discovery().start())?;

    let triple = Kernel::new(TASK_SOURCE, "triple");
    for _ in 0..TURNS {
        // There is no need to wait for this launch: the task below is ordered after it.
        // SAFETY: there is one work-item for each value.
        unsafe {
            ExecuteKernel::new(&add_index)
                .set_arg(&buffer)
                .set_global_work_size(LEN)
                .enqueue_nd_range(&queue)?
        };
        // SAFETY: there is one work-item for each value of the buffer.
        block_on(scheduler.submit(unsafe { triple.call([LEN]).shared(&mut shared).build() }))?;
    }

    let mut values = vec![0; LEN];
    // SAFETY: the read blocks, and `values` is as long as the buffer.
    unsafe { queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])? };
    for (index, value) in (0..).zip(values) {
        assert_eq!(value, (0..TURNS).fold(1u32, |x, _| x.wrapping_add(index).wrapping_mul(3)));
    }
    let used = &block_on(scheduler.snapshot())?.devices[0];
    assert_eq!(used.uploaded_bytes + used.downloaded_bytes, 0);
    println!("{TURNS} turns each on {}, with the right answer and no copy", scheduler.devices()[0].name());
    Ok(())
}
