//! The sizes and arguments of one call.

use std::marker::PhantomData;

use clotilla_device_actors::Operand;
use clotilla_input::InputError;

use super::{Kernel, KernelOutputs, ThenOutput, job};
use clotilla_core::data::{Element, Resident, SharedBuffer, Vector, VectorOperand};
use clotilla_core::task::Sealed;
use clotilla_core::{Plan, Task};

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) kernel: Kernel,
    pub(super) global: Vec<usize>,
    pub(super) local: Option<Vec<usize>>,
    pub(super) guards_tail: bool,
    pub(super) divisible: bool,
    pub(super) arguments: Vec<Given>,
}

/// An argument.
#[derive(Clone, Debug)]
pub(super) struct Given {
    pub(super) role: Role,
    pub(super) c_type: &'static str,
    pub(super) value_bytes: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Role {
    Scalar(Vec<u8>),
    ItemCount,
    FirstItem,
    Local { len: usize },
    Input { values: Operand, whole: bool },
    Output { len: usize, keep: bool },
    Update { values: Operand, keep: bool },
    Shared(Operand),
}

/// A call of a [`Kernel`] that is being put together. Give the arguments in the kernel's order.
///
/// `O` is the tuple of its outputs so far. Sizes are checked when the task is submitted, and the
/// arguments against the kernel's parameters before it is launched.
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelCall<O>(Call, PhantomData<fn() -> O>);

impl<O: KernelOutputs> KernelCall<O> {
    pub(super) fn new(kernel: Kernel, global: &[usize]) -> Self {
        let (local, guards_tail, divisible, arguments) = Default::default();
        Self(Call { kernel, global: global.into(), local, guards_tail, divisible, arguments }, PhantomData)
    }

    /// Fixes the size of a work-group. It is used exactly, or the task is refused with the reason.
    ///
    /// Without it a size is chosen that divides the global size.
    pub fn local_size<const N: usize>(mut self, local_size: [usize; N]) -> Self {
        self.0.local = Some(local_size.into());
        self
    }

    /// Declares that the kernel ignores work-items beyond the global size, so that the launch may
    /// be padded to whole groups. That is much faster for a size with no convenient divisor.
    pub fn guards_tail(mut self) -> Self {
        self.0.guards_tail = true;
        self
    }

    /// Declares that the kernel is element-wise, so that devices may share a call of one dimension.
    ///
    /// Each chunk is a launch of its own, whose work-items count from 0, and which sees only their
    /// part of each input, update and output. A call with a resident or shared buffer among those
    /// runs whole, where that is.
    pub fn divisible(mut self) -> Self {
        self.0.divisible = true;
        self
    }

    /// An argument that is passed by value.
    pub fn scalar<T: Element>(self, value: T) -> Self {
        self.with::<T, O>(Role::Scalar(bytemuck::bytes_of(&value).into()))
    }

    /// A `ulong`: the work-items in this launch's first dimension, before any padding.
    pub fn item_count(self) -> Self {
        self.with::<u64, O>(Role::ItemCount)
    }

    /// A `ulong`: where this launch's work-item 0 is in the whole of a divisible call.
    pub fn first_item(self) -> Self {
        self.with::<u64, O>(Role::FirstItem)
    }

    /// A `__local` pointer to `len` values for each group.
    pub fn local_memory<T: Element>(self, len: usize) -> Self {
        self.with::<T, O>(Role::Local { len })
    }

    /// A `__global` or `__constant` pointer to values that the kernel only reads.
    pub fn input<T: Element>(self, values: impl Into<VectorOperand<T>>) -> Self {
        self.with::<T, O>(Role::Input { values: values.into().0, whole: false })
    }

    /// As [`input`](Self::input), but every chunk of a divisible call sees all of it.
    pub fn whole_input<T: Element>(self, values: impl Into<VectorOperand<T>>) -> Self {
        self.with::<T, O>(Role::Input { values: values.into().0, whole: true })
    }

    /// A `__global` pointer to a buffer of the application's, which the kernel may change in place.
    pub fn shared<T: Element>(self, buffer: &mut SharedBuffer<T>) -> Self {
        self.with::<T, O>(Role::Shared(Operand::Shared(buffer.0.clone())))
    }

    /// A `__global` pointer to `len` zeros, which become the task's next output.
    pub fn output<T: Element>(self, len: usize) -> KernelCall<O::All>
    where
        O: ThenOutput<Vec<T>>,
    {
        self.with::<T, _>(Role::Output { len, keep: false })
    }

    /// As [`output`](Self::output), but it stays on the device.
    pub fn resident_output<T: Element>(self, len: usize) -> KernelCall<O::All>
    where
        O: ThenOutput<Resident<Vector<T>>>,
    {
        self.with::<T, _>(Role::Output { len, keep: true })
    }

    /// As [`output`](Self::output), but it starts as a copy of `values`, which do not change.
    pub fn update<T: Element>(self, values: impl Into<VectorOperand<T>>) -> KernelCall<O::All>
    where
        O: ThenOutput<Vec<T>>,
    {
        self.with::<T, _>(Role::Update { values: values.into().0, keep: false })
    }

    /// As [`update`](Self::update), but it stays on the device. Given the last handle to a resident
    /// vector, it uses that memory and copies nothing.
    pub fn resident_update<T: Element>(self, values: impl Into<VectorOperand<T>>) -> KernelCall<O::All>
    where
        O: ThenOutput<Resident<Vector<T>>>,
    {
        self.with::<T, _>(Role::Update { values: values.into().0, keep: true })
    }

    /// Makes the task.
    ///
    /// # Safety
    /// The kernel runs unchecked, on a CPU device in this very process. With these arguments and
    /// sizes it must:
    /// - keep within its buffers, in the padding too if it [`guards_tail`](Self::guards_tail), and
    ///   in any chunk if it is [`divisible`](Self::divisible);
    /// - not write an input;
    /// - have no other undefined behaviour, such as a data race or private arrays that overflow
    ///   the stack;
    /// - have parameters of the arguments' types, where a `typedef` or the driver hides them.
    pub unsafe fn build(self) -> KernelTask<O> {
        KernelTask(self.0, PhantomData)
    }

    fn with<T: Element, Outputs>(mut self, role: Role) -> KernelCall<Outputs> {
        self.0.arguments.push(Given { role, c_type: T::C_TYPE, value_bytes: size_of::<T>() });
        KernelCall(self.0, PhantomData)
    }
}

/// A call of a [`Kernel`], as a task. It runs only on OpenCL devices.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct KernelTask<O>(Call, PhantomData<fn() -> O>);

impl<O> Sealed for KernelTask<O> {}

impl<O: KernelOutputs> Task for KernelTask<O> {
    type Output = O::Value;

    fn plan(&self) -> Result<Plan<O::Value>, InputError> {
        let (job, recall) = job::KernelJob::new(self.0.clone())?;
        Ok(Plan::joining(job, move |chunks: Vec<job::Outputs>| {
            drop(recall);
            let mut chunks: Vec<_> = chunks.into_iter().map(Vec::into_iter).collect();
            O::assemble(std::iter::from_fn(|| chunks.iter_mut().map(Iterator::next).collect()))
        }))
    }
}
