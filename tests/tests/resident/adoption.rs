//! Sharing an OpenCL queue and its buffers with an application, which is written here in plain opencl3.

use std::ptr::null_mut;

use clotilla::testing::Probe;
use clotilla::{
    AdoptedQueue, Error, Gemv, InputErrorKind, Kernel, KernelTask, Matrix, Scheduler, SharedBuffer, Shutdown,
};
use clotilla_tests::{Drivers, begin, start, until};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::select_all;
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue, enqueue_read_buffer};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, cl_event, cl_mem};

use crate::{add, build_task, first_opencl_id, ramp, values};

const LEN: usize = 1000;

struct Application {
    buffer: Buffer<u32>,
    queue: CommandQueue,
    context: Context,
}

impl Application {
    fn new(queue_properties: u64) -> Self {
        let device = Device::new(*get_all_devices(CL_DEVICE_TYPE_ALL).unwrap().last().unwrap());
        let context = Context::from_device(&device).unwrap();
        let queue = CommandQueue::create_default(&context, queue_properties).unwrap();
        // SAFETY: there is no host pointer.
        let buffer = unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, LEN, null_mut()) }.unwrap();
        Self { buffer, queue, context }
    }

    fn adopted(&self) -> AdoptedQueue {
        // SAFETY: the queue is alive.
        unsafe { AdoptedQueue::from_raw(self.queue.get()) }.unwrap()
    }

    fn scheduler(&self) -> Scheduler {
        block_on(Scheduler::builder().adopt(self.adopted()).without_discovery().start()).unwrap()
    }

    fn share(&self, buffer: cl_mem, len: usize) -> Result<SharedBuffer<u32>, clotilla::InputError> {
        // SAFETY: the buffer is null or alive, and the application and the tasks never use it at the same
        // time.
        unsafe { SharedBuffer::from_raw(&self.adopted(), buffer, len) }
    }

    fn shared(&self) -> SharedBuffer<u32> {
        self.share(self.buffer.get(), LEN).unwrap()
    }

    /// Enqueues a fill, and does not wait for it.
    fn fill(&mut self, value: u32, after: &[cl_event]) {
        // SAFETY: the range is the buffer.
        unsafe { self.queue.enqueue_fill_buffer(&mut self.buffer, &[value], 0, 4 * LEN, after) }.unwrap();
    }

    fn read(&self, buffer: cl_mem) -> Vec<u32> {
        let mut values = vec![0; LEN];
        let (queue, to) = (self.queue.get(), values.as_mut_ptr().cast());
        // SAFETY: the buffer has `LEN` values, and the read blocks.
        let event =
            unsafe { enqueue_read_buffer(queue, buffer, CL_BLOCKING, 0, 4 * LEN, to, 0, std::ptr::null()) };
        drop(Event::new(event.unwrap()));
        values
    }

    fn reference_counts(&mut self) -> [u32; 3] {
        // PoCL keeps a buffer's last command alive, and that keeps its queue and the context.
        self.fill(0, &[]);
        self.queue.finish().unwrap();
        [self.context.reference_count(), self.queue.reference_count(), self.buffer.reference_count()]
            .map(Result::unwrap)
    }
}

fn increment(buffer: &mut SharedBuffer<u32>) -> KernelTask<()> {
    let kernel = Kernel::new("__kernel void f(__global uint *x) { x[get_global_id(0)] += 1; }", "f");
    build_task(kernel.call([LEN]).shared(buffer))
}

fn is_foreign<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Input(error)) if error.kind() == InputErrorKind::Foreign)
}

#[test]
fn a_task_waits_for_the_applications_commands_and_other_tasks_do_not() {
    Drivers::Real.run(|| {
        for properties in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
            let mut application = Application::new(properties);
            let (scheduler, mut shared) = (application.scheduler(), application.shared());
            block_on(scheduler.prepare(&increment(&mut shared))).unwrap();
            let gate = Event::new(create_user_event(application.context.get()).unwrap());
            application.fill(41, &[gate.get()]);
            let mut task = begin(scheduler.submit(increment(&mut shared)));
            for _ in 0..20 {
                block_on(scheduler.submit(Probe::Empty).device(first_opencl_id(&scheduler))).unwrap();
            }
            assert!((&mut task).now_or_never().is_none());
            set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
            block_on(task).unwrap();
            assert_eq!(application.read(application.buffer.get()), [42; LEN]);
            let device = &block_on(scheduler.snapshot()).unwrap().devices[0];
            assert_eq!((device.uploaded_bytes, device.downloaded_bytes), (0, 0));
        }
    });
}

#[test]
fn a_task_that_overlaps_a_writer_of_its_shared_buffer_is_refused() {
    Drivers::Real.run(|| {
        let mut application = Application::new(0);
        let (first, second) = (application.scheduler(), application.scheduler());
        let (task, alias) = (increment(&mut application.shared()), application.shared());
        // Tasks that are made together and awaited in turn do not overlap.
        application.fill(0, &[]);
        let made_together = [first.submit(task.clone()), second.submit(task.clone())];
        assert_eq!(made_together.map(block_on), [Ok(()), Ok(())]);
        assert_eq!(application.read(application.buffer.get()), [2; LEN]);

        // The gate holds whichever task starts first, so the one that ends is the other.
        for other_writes in [true, false] {
            let gate = Event::new(create_user_event(application.context.get()).unwrap());
            let (reader, mut other) = (add(LEN, ramp(LEN, 1), &alias), application.shared());
            block_on(second.prepare(&reader)).unwrap();
            application.fill(41, &[gate.get()]);
            let other = match other_writes {
                true => second.submit(increment(&mut other)).boxed(),
                false => second.submit(reader).map(|sum| sum.map(drop)).boxed(),
            };
            let (refused, _, held) = block_on(select_all([first.submit(task.clone()).boxed(), other]));
            assert!(matches!(refused, Err(Error::Task { cause, .. }) if cause.contains("await that task")));
            // A cancelled task gives up its claim at once.
            drop(held);
            set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
            block_on(first.submit(task.clone())).unwrap();
            assert_eq!(application.read(application.buffer.get()), [42; LEN]);
        }
    });
}

#[test]
fn a_cancelled_task_never_writes_after_the_applications_next_command() {
    Drivers::Real.run(|| {
        let mut application = Application::new(0);
        let (scheduler, mut shared) = (application.scheduler(), application.shared());
        block_on(scheduler.submit(increment(&mut shared))).unwrap();
        for round in 0..300 {
            let task = begin(scheduler.submit(increment(&mut shared)));
            std::thread::sleep(std::time::Duration::from_micros(u64::from(round)));
            drop(task);
            application.fill(round, &[]);
            application.queue.finish().unwrap();
            until("the task has ended", || {
                block_on(scheduler.snapshot()).unwrap().devices[0].running_chunks == 0
            });
            assert_eq!(application.read(application.buffer.get()), [round; LEN]);
        }
    });
}

#[test]
fn two_schedulers_on_one_queue_exchange_a_buffer_without_a_copy() {
    Drivers::Real.run(|| {
        let application = Application::new(0);
        let (first, second) = (application.scheduler(), application.scheduler());
        let computed = block_on(first.submit(add(LEN, ramp(LEN, 1), ramp(LEN, 2)))).unwrap();
        let mut copy = block_on(first.export(computed.clone())).unwrap();
        block_on(second.submit(increment(&mut copy))).unwrap();
        assert_eq!(application.read(copy.as_raw())[..2], [1, 4]);

        block_on(first.snapshot()).unwrap();
        let exported = block_on(first.export(computed)).unwrap();
        let device = &block_on(first.snapshot()).unwrap().devices[0];
        assert_eq!((device.device_bytes, device.downloaded_bytes), (0, 0));
        block_on(first.shutdown(Shutdown::Drain));
        assert_eq!(application.read(exported.as_raw()), ramp(LEN, 3));
        assert_eq!(
            values(&second, &block_on(second.submit(add(LEN, &exported, &exported))).unwrap()),
            ramp(LEN, 6)
        );
        assert_eq!(application.read(exported.as_raw()), ramp(LEN, 3));
    });
}

#[test]
fn an_adopted_device_takes_its_own_place_among_the_discovered_ones() {
    Drivers::TwoPocl.run(|| {
        let mut application = Application::new(0);
        let builder = Scheduler::builder().adopt(application.adopted()).adopt(application.adopted());
        let scheduler = block_on(builder.start()).unwrap();
        assert_eq!(clotilla_tests::device_ids(&scheduler), ["cpu:0", "cpu:1", "host"]);
        assert_eq!(clotilla_tests::device_ids(&application.scheduler()), ["cpu:0", "host"]);

        application.fill(2f32.to_bits(), &[]);
        // SAFETY: the buffer is alive, and nothing writes it from here on.
        let x = unsafe { SharedBuffer::<f32>::from_raw(&application.adopted(), application.buffer.get(), 3) };
        let product = Gemv::new(Matrix::from_row_major(1, 3, [1.0, 2.0, 3.0]).unwrap(), &x.unwrap());
        let (y, report) = block_on(scheduler.submit(product).with_report()).unwrap();
        assert_eq!((y, report.shares()[0].device().id()), (vec![12.0], "cpu:1"));

        let elsewhere =
            block_on(scheduler.submit(add(LEN, ramp(LEN, 1), ramp(LEN, 1))).device("cpu:0")).unwrap();
        assert_eq!(application.read(block_on(scheduler.export(elsewhere)).unwrap().as_raw()), ramp(LEN, 2));
    });
}

#[test]
fn objects_that_do_not_belong_are_typed_errors() {
    Drivers::Real.run(|| {
        let (application, other) = (Application::new(0), Application::new(0));
        let kind = |buffer, len| application.share(buffer, len).unwrap_err().kind();
        assert_eq!(kind(other.buffer.get(), LEN), InputErrorKind::Foreign);
        assert_eq!(
            [kind(null_mut(), 1), kind(application.buffer.get(), LEN + 1)],
            [InputErrorKind::Invalid; 2]
        );
        // SAFETY: null is allowed.
        assert!(unsafe { AdoptedQueue::from_raw(null_mut()) }.is_err());

        let (adopting, plain) = (application.scheduler(), start(&[]));
        assert!(is_foreign(block_on(adopting.submit(increment(&mut other.shared())))));
        assert!(is_foreign(block_on(plain.submit(increment(&mut other.shared())))));
        let exported = block_on(plain.export(block_on(plain.upload([1])).unwrap()));
        assert!(matches!(exported, Err(Error::NoDevice { reason, .. }) if reason.contains("adopted")));

        // SAFETY: there is no host pointer.
        let constant =
            unsafe { Buffer::<u32>::create(&application.context, CL_MEM_READ_ONLY, LEN, null_mut()) }
                .unwrap();
        let mut constant = application.share(constant.get(), LEN).unwrap();
        assert!(
            block_on(adopting.submit(increment(&mut constant)))
                .unwrap_err()
                .to_string()
                .contains("read-only")
        );
    });
}

#[test]
fn reference_counts_are_as_before_once_the_scheduler_and_its_results_are_gone() {
    Drivers::Real.run(|| {
        let mut application = Application::new(0);
        let before = application.reference_counts();
        for waits in [true, false] {
            let (scheduler, mut shared) = (application.scheduler(), application.shared());
            block_on(scheduler.submit(increment(&mut shared))).unwrap();
            let kept = block_on(scheduler.submit(add(LEN, &shared, &shared))).unwrap();
            let results =
                (block_on(scheduler.download(&kept)), block_on(scheduler.export(kept.clone())), kept);
            assert!(application.reference_counts().iter().zip(before).all(|(&now, before)| now > before));
            if waits {
                block_on(scheduler.shutdown(Shutdown::Drain));
            }
            drop((scheduler, shared, results));
            until("the counts are as before", || application.reference_counts() == before);
        }
    });
}

#[test]
fn the_application_may_go_first_and_its_scheduler_may_be_the_default() {
    Drivers::Real.run(|| {
        let mut application = Application::new(0);
        application.scheduler().set_global().unwrap();
        let mut shared = application.shared();
        application.fill(1, &[]);
        drop(application);
        let scheduler = block_on(Scheduler::global()).unwrap();
        block_on(scheduler.submit(increment(&mut shared))).unwrap();
        assert_eq!(
            values(scheduler, &block_on(scheduler.submit(add(LEN, &shared, &shared))).unwrap()),
            [4; LEN]
        );
    });
}
