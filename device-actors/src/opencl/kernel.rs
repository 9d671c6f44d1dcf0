//! A program's kernels: their limits, and what the driver says of their parameters.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CString;
use std::rc::Rc;
use std::sync::Arc;

use opencl3::{kernel, program};
use serde::{Deserialize, Serialize};

use super::handle::Handle;
use super::session::Device;
use super::{Argument, status};
use crate::JobError;
use crate::launch::{self, Group, Launch, Limits, Request};

/// The build option with which a [`Program`] knows its [`Signature`]s.
pub const SIGNATURES_OPTION: &str = "-cl-kernel-arg-info";

/// A kernel's name and parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    /// The name of the function.
    pub name: String,
    /// Each one, as far as the driver reports it.
    pub parameters: Vec<Option<Parameter>>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Such as `float*`.
    pub type_name: String,
    /// Where it points.
    pub space: Space,
}

/// An address space of OpenCL C. That of a parameter that is passed by value is private.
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
    // SAFETY: just created.
    Ok(unsafe { Handle::new(raw, kernel::release_kernel) })
}

/// Drivers need only report parameters for a program that was built from source.
pub(super) fn signatures(program: &Handle) -> Result<Vec<Signature>, JobError> {
    let info = |name| program::get_program_info(program.raw(), name);
    // With no kernel, some drivers fail these calls, and PoCL gives arbitrary bytes as the names.
    if info(program::CL_PROGRAM_NUM_KERNELS).is_ok_and(|count| count.to_size() == 0) {
        return Ok(Vec::new());
    }
    let names = info(program::CL_PROGRAM_KERNEL_NAMES).map(String::from).unwrap_or_default();
    let signature = |name: &str| {
        let kernel = create(program, name)?;
        let count = kernel::get_kernel_info(kernel.raw(), kernel::CL_KERNEL_NUM_ARGS);
        let count = count.map_err(status::of("clGetKernelInfo"))?.to_uint();
        Ok(Signature { name: name.into(), parameters: (0..count).map(|at| parameter(&kernel, at)).collect() })
    };
    names.split(';').map(str::trim).filter(|name| !name.is_empty()).map(signature).collect()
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

/// A built program, as the compiler thread hands it over.
pub(super) struct Built {
    pub(super) handle: Handle,
    pub(super) signatures: Vec<Signature>,
}

/// A built program.
#[derive(Clone)]
pub struct Program {
    // Before the program, so that they are released first.
    kernels: Rc<RefCell<HashMap<String, Rc<Kernel>>>>,
    built: Arc<Built>,
}

impl Program {
    pub(super) fn new(built: Built) -> Self {
        Self { kernels: Rc::default(), built: Arc::new(built) }
    }

    /// Its kernels, if it was built with [`SIGNATURES_OPTION`].
    pub fn signatures(&self) -> &[Signature] {
        &self.built.signatures
    }

    pub(super) fn kernel(&self, name: &str, device: &Device) -> Result<Rc<Kernel>, JobError> {
        if let Some(kernel) = self.kernels.borrow().get(name) {
            return Ok(kernel.clone());
        }
        let handle = create(&self.built.handle, name)?;
        let info = |name| {
            kernel::get_kernel_work_group_info(handle.raw(), device.context.device.0, name)
                .map_err(status::of("clGetKernelWorkGroupInfo"))
        };
        let group = info(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size();
        let group = group.min(device.capabilities.max_group_size.unwrap_or(usize::MAX));
        let required = <[usize; 3]>::try_from(info(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size());
        let signature = self.signatures().iter().find(|signature| signature.name == name);
        let is_constant = |parameter: &Option<Parameter>| {
            parameter.as_ref().is_some_and(|parameter| parameter.space == Space::Constant)
        };
        let kernel = Rc::new(Kernel {
            limits: Limits { group, group_sizes: device.capabilities.max_group_sizes },
            required: required.ok().filter(|sizes| !sizes.contains(&0)),
            local_bytes: info(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong(),
            constant: signature.iter().flat_map(|signature| &signature.parameters).map(is_constant).collect(),
            handle,
        });
        self.kernels.borrow_mut().insert(name.into(), kernel.clone());
        Ok(kernel)
    }
}

pub(super) struct Kernel {
    pub(super) handle: Handle,
    pub(super) limits: Limits,
    /// Its `reqd_work_group_size`.
    required: Option<[usize; 3]>,
    /// Local memory that it declares itself.
    local_bytes: u64,
    /// Which parameters are known to be `__constant`.
    constant: Vec<bool>,
}

impl Kernel {
    /// Checks all that a driver would answer with a bare code, or by faulting, and plans the launch.
    pub(super) fn plan(
        &self,
        request: &Request,
        arguments: &[Argument<'_>],
        device: &Device,
    ) -> Result<Option<Launch>, JobError> {
        let refuse = |why| Err(JobError::Refused(why));
        let mut local = self.local_bytes;
        for (index, argument) in arguments.iter().enumerate() {
            match (argument, device.context.constant_bytes) {
                (Argument::Local(bytes), _) => local = local.saturating_add(*bytes as u64),
                (Argument::Buffer(buffer), limit)
                    if self.constant.get(index) == Some(&true) && buffer.bytes() as u64 > limit =>
                {
                    let bytes = buffer.bytes();
                    return refuse(format!(
                        "{bytes} __constant bytes are above the device's limit of {limit}"
                    ));
                }
                _ => {}
            }
        }
        if local > device.context.local_bytes {
            let limit = device.context.local_bytes;
            return refuse(format!("{local} bytes of local memory are above the device's limit of {limit}"));
        }
        let mut limits = self.limits;
        let group = match (request.group, self.required) {
            (Group::Exactly(sizes), Some(required)) if sizes != required => {
                return refuse(format!("the kernel requires groups of {required:?}, not {sizes:?}"));
            }
            (_, Some(required)) => {
                // It was compiled for this size, whatever the driver reports as its limit.
                limits.group = device.capabilities.max_group_size.unwrap_or(limits.group);
                Group::Exactly(required)
            }
            (group, None) => group,
        };
        launch::plan(&Request { group, ..*request }, &limits).or_else(|error| refuse(error.to_string()))
    }
}
