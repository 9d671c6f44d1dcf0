//! The application's own OpenCL queue and buffers, as a scheduler and its tasks use them.

use std::ffi::c_void;
use std::marker::PhantomData;

use clotilla_device_actors::opencl::{AdoptError, Queue, SharedMemory};
use clotilla_input::{InputError, InputErrorKind, Key};

use super::Element;

fn input_error(error: AdoptError) -> InputError {
    let kind =
        if error == AdoptError::OtherContext { InputErrorKind::Foreign } else { InputErrorKind::Invalid };
    Key::default().error(kind, error.to_string())
}

/// A command queue of the application's, on whose device and context a scheduler can be built.
///
/// It retains the queue and the context, so the application may release them at any time.
#[derive(Clone, Debug)]
pub struct AdoptedQueue(Queue);

impl AdoptedQueue {
    /// Retains `queue`, which may be in order or out of order.
    ///
    /// # Errors
    /// If the queue is null, or its device cannot be used, as when the device has no compiler.
    ///
    /// # Safety
    /// `queue` must be null, or a live `cl_command_queue` from the system's OpenCL library.
    pub unsafe fn from_raw(queue: *mut c_void) -> Result<Self, InputError> {
        // SAFETY: the caller upholds the contract of this function, which is that of `retain`.
        unsafe { Queue::retain(queue) }.map(Self).map_err(input_error)
    }
}

/// What the scheduler needs of an [`AdoptedQueue`]. It is a trait so that it stays out of the public API.
pub trait AdoptedQueueExt {
    /// The queue, as the device actors take it.
    fn into_inner(self) -> Queue;
}

impl AdoptedQueueExt for AdoptedQueue {
    fn into_inner(self) -> Queue {
        self.0
    }
}

/// A buffer that both the application and tasks use. It is never copied or evicted.
///
/// A task that uses it starts after all that the application had enqueued on the buffer's queue when
/// the task was submitted. Once the task's future has ended or been dropped, whatever the application
/// enqueues there runs after the task's writes. Any scheduler that has adopted a queue of the same
/// context accepts it.
#[derive(Debug)]
pub struct SharedBuffer<T>(pub(crate) SharedMemory, PhantomData<T>);

impl<T: Element> SharedBuffer<T> {
    /// Retains `buffer`, whose first `len` values the application uses on `queue`.
    ///
    /// # Errors
    /// If it is null, too short or write-only, and with [`InputErrorKind::Foreign`] if it belongs
    /// to another context than `queue`.
    ///
    /// # Safety
    /// `buffer` must be null or a live `cl_mem`. From a task's submission to its end, nothing else
    /// may write the buffer, nor read it if the task writes it.
    pub unsafe fn from_raw(
        queue: &AdoptedQueue,
        buffer: *mut c_void,
        len: usize,
    ) -> Result<Self, InputError> {
        // SAFETY: the caller upholds the contract of this function, which is that of `retain`.
        let memory = unsafe { SharedMemory::retain(&queue.0, buffer, len.saturating_mul(size_of::<T>())) };
        memory.map(Self::new).map_err(input_error)
    }

    pub(crate) fn new(memory: SharedMemory) -> Self {
        Self(memory, PhantomData)
    }

    /// The `cl_mem`, which may be longer than [`len`](Self::len). To use it after this value is
    /// dropped, retain it.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.raw()
    }

    /// How many values it has.
    pub fn len(&self) -> usize {
        self.0.size() / size_of::<T>()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
