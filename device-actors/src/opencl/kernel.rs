//! Built programs and their kernels: each kernel's limits, and what the driver reports of its parameters.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Arc;

use opencl3::{kernel, program};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::handle::Handle;
use super::{Argument, loop_limit, status};
use crate::launch::{self, Group, Launch, Limits, Request};
use crate::{Capabilities, JobError};

/// The build option that makes [`Program::signatures`] available.
pub const SIGNATURES_OPTION: &str = "-cl-kernel-arg-info";

/// A kernel's name and parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    /// The name of the kernel function.
    pub name: String,
    /// The kernel's parameters in order. `None` for one that the driver does not describe.
    pub parameters: Vec<Option<Parameter>>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// The parameter's name.
    pub name: String,
    /// The parameter's OpenCL C type, such as `float*`.
    pub type_name: String,
    /// The address space that the parameter points into.
    pub space: Space,
}

/// An address space of OpenCL C. A parameter that is passed by value is `Private`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are OpenCL's")]
pub enum Space {
    Global,
    Constant,
    Local,
    Private,
}

pub(super) fn c_string(text: &str) -> Result<CString, JobError> {
    CString::new(text).map_err(|_| JobError::Refused(format!("{text:?} has a NUL character")))
}

fn create(program: &Handle, name: &str) -> Result<Handle, JobError> {
    let raw = kernel::create_kernel(program.raw(), &c_string(name)?).map_err(status::of("clCreateKernel"))?;
    // SAFETY: the kernel was just created, so this reference is owned.
    Ok(unsafe { Handle::new(raw, kernel::release_kernel) })
}

/// The signatures of a program's kernels. A driver need only report parameters for a program that was built
/// from source.
pub(super) fn signatures(program: &Handle) -> Result<Vec<Signature>, JobError> {
    let info = |name| program::get_program_info(program.raw(), name);
    // For a program with no kernel, some drivers fail these calls, and PoCL gives arbitrary bytes as the
    // names.
    if info(program::CL_PROGRAM_NUM_KERNELS).is_ok_and(|count| count.to_size() == 0) {
        return Ok(Vec::new());
    }
    let names = info(program::CL_PROGRAM_KERNEL_NAMES).map(String::from).unwrap_or_default();
    let signature = |name: &str| {
        let kernel = create(program, name)?;
        let count = parameter_count(&kernel)?;
        let last = count.checked_sub(1).and_then(|last| parameter(&kernel, last));
        let count = count - u32::from(last.is_some_and(|last| last.name == loop_limit::PARAMETER));
        Ok(Signature { name: name.into(), parameters: (0..count).map(|at| parameter(&kernel, at)).collect() })
    };
    names.split(';').map(str::trim).filter(|name| !name.is_empty()).map(signature).collect()
}

/// Enqueues a launch with no event, and returns the driver's status. The kernel's arguments must have been set.
pub(super) fn enqueue_kernel(
    cl: &cl3::OpenCl,
    (queue, kernel): (*mut c_void, *mut c_void),
    (dimensions, sizes): (u32, Launch),
) -> Option<i32> {
    let (global, local) = (sizes.global.as_ptr(), sizes.local.as_ptr());
    cl.clEnqueueNDRangeKernel(queue, kernel, dimensions, null(), global, local, 0, null(), null_mut())
}

pub(super) fn parameter_count(kernel: &Handle) -> Result<u32, JobError> {
    let count = kernel::get_kernel_info(kernel.raw(), kernel::CL_KERNEL_NUM_ARGS);
    Ok(count.map_err(status::of("clGetKernelInfo"))?.to_uint())
}

fn parameter(kernel: &Handle, index: u32) -> Option<Parameter> {
    let info = |name| kernel::get_kernel_arg_info(kernel.raw(), index, name).ok();
    let space = match info(kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.to_uint() {
        kernel::CL_KERNEL_ARG_ADDRESS_GLOBAL => Space::Global,
        kernel::CL_KERNEL_ARG_ADDRESS_CONSTANT => Space::Constant,
        kernel::CL_KERNEL_ARG_ADDRESS_LOCAL => Space::Local,
        _ => Space::Private,
    };
    let (name, type_name) = (info(kernel::CL_KERNEL_ARG_NAME)?, info(kernel::CL_KERNEL_ARG_TYPE_NAME)?);
    Some(Parameter { name: name.into(), type_name: type_name.into(), space })
}

/// A built program, as the compiler thread hands it to the worker thread.
pub(super) struct BuiltProgram {
    pub(super) handle: Handle,
    pub(super) signatures: Vec<Signature>,
    pub(super) source_bytes: usize,
}

/// A built program, with the kernel objects that have been created from it. Clones share both.
#[derive(Clone)]
pub struct Program {
    // Declared before `built`, so that the kernels are released before their program.
    kernels: Rc<RefCell<HashMap<String, Rc<Kernel>>>>,
    built: Arc<BuiltProgram>,
}

impl Program {
    pub(super) fn new(built: BuiltProgram) -> Self {
        Self { kernels: Rc::default(), built: Arc::new(built) }
    }

    pub(super) fn source_bytes(&self) -> usize {
        self.built.source_bytes
    }

    /// The signatures of the program's kernels. Empty unless it was built with [`SIGNATURES_OPTION`].
    pub fn signatures(&self) -> &[Signature] {
        &self.built.signatures
    }

    /// The kernel `name`, which is created on first use.
    pub(super) fn kernel(
        &self,
        name: &str,
        context: &Context,
        capabilities: &Capabilities,
    ) -> Result<Rc<Kernel>, JobError> {
        if let Some(kernel) = self.kernels.borrow().get(name) {
            return Ok(kernel.clone());
        }
        let handle = create(&self.built.handle, name)?;
        let info = |name| {
            kernel::get_kernel_work_group_info(handle.raw(), context.device.0, name)
                .map_err(status::of("clGetKernelWorkGroupInfo"))
        };
        let group = info(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size();
        let group = group.min(capabilities.max_group_size.unwrap_or(usize::MAX));
        let required_group =
            <[usize; 3]>::try_from(info(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size());
        let signature = self.signatures().iter().find(|signature| signature.name == name);
        let is_constant = |parameter: &Option<Parameter>| {
            parameter.as_ref().is_some_and(|parameter| parameter.space == Space::Constant)
        };
        let kernel = Rc::new(Kernel {
            limits: Limits { group, group_sizes: capabilities.max_group_sizes },
            required_group: required_group.ok().filter(|sizes| !sizes.contains(&0)),
            local_bytes: info(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong(),
            is_constant: signature
                .iter()
                .flat_map(|signature| &signature.parameters)
                .map(is_constant)
                .collect(),
            handle,
            has_launched: Cell::new(false),
        });
        self.kernels.borrow_mut().insert(name.into(), kernel.clone());
        Ok(kernel)
    }
}

pub(super) struct Kernel {
    pub(super) handle: Handle,
    pub(super) limits: Limits,
    /// The kernel's `reqd_work_group_size`, if it declares one.
    required_group: Option<[usize; 3]>,
    /// Bytes of local memory that the kernel declares itself, not counting its arguments.
    local_bytes: u64,
    /// For each parameter, whether it is known to be `__constant`.
    is_constant: Vec<bool>,
    /// Whether the driver has accepted a launch of the kernel.
    pub(super) has_launched: Cell<bool>,
}

impl Kernel {
    /// Plans a launch, after checking each limit that a driver would report with a bare error code, or by
    /// faulting.
    pub(super) fn plan(
        &self,
        request: &Request,
        arguments: &[Argument<'_>],
        context: &Context,
        capabilities: &Capabilities,
    ) -> Result<Option<Launch>, JobError> {
        let refuse = |why| Err(JobError::Refused(why));
        let mut local = self.local_bytes;
        for (index, argument) in arguments.iter().enumerate() {
            match (argument, context.constant_bytes) {
                (Argument::Local(bytes), _) => local = local.saturating_add(*bytes as u64),
                (Argument::Buffer(buffer), limit)
                    if self.is_constant.get(index) == Some(&true) && buffer.bytes() as u64 > limit =>
                {
                    let bytes = buffer.bytes();
                    return refuse(format!(
                        "{bytes} __constant bytes are above the device's limit of {limit}"
                    ));
                }
                _ => {}
            }
        }
        if local > context.local_bytes {
            let limit = context.local_bytes;
            return refuse(format!("{local} bytes of local memory are above the device's limit of {limit}"));
        }
        let mut limits = self.limits;
        let group = match (request.group, self.required_group) {
            (Group::Exactly(sizes), Some(required_group)) if sizes != required_group => {
                return refuse(format!("the kernel requires groups of {required_group:?}, not {sizes:?}"));
            }
            (_, Some(required_group)) => {
                // The kernel was compiled for this size, whatever the driver reports as the kernel's limit.
                limits.group = capabilities.max_group_size.unwrap_or(limits.group);
                Group::Exactly(required_group)
            }
            (group, None) => group,
        };
        launch::plan(&Request { group, ..*request }, &limits).or_else(|error| refuse(error.to_string()))
    }
}
