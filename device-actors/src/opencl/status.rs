//! The one place where OpenCL's error codes become job errors.

use opencl3::error_codes::*;

use crate::JobError;

/// A message that names a failed OpenCL call and its error code.
pub(super) fn describe(call: &str, code: i32) -> String {
    format!("{call} failed with {} ({code})", error_text(code))
}

/// A function for `map_err` that classifies the error code of the OpenCL function `call`.
pub(super) fn of(call: &'static str) -> impl Fn(i32) -> JobError {
    move |code| match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
            JobError::OutOfMemory
        }
        CL_INVALID_VALUE
        | CL_INVALID_KERNEL_NAME
        | CL_INVALID_ARG_INDEX
        | CL_INVALID_ARG_VALUE
        | CL_INVALID_ARG_SIZE
        | CL_INVALID_MEM_OBJECT
        | CL_INVALID_SAMPLER
        | CL_MISALIGNED_SUB_BUFFER_OFFSET
        | CL_INVALID_KERNEL_ARGS
        | CL_INVALID_WORK_DIMENSION
        | CL_INVALID_WORK_GROUP_SIZE
        | CL_INVALID_WORK_ITEM_SIZE
        | CL_INVALID_GLOBAL_WORK_SIZE => JobError::Refused(describe(call, code)),
        // Any other code is a device fault. That includes CL_OUT_OF_RESOURCES, which drivers give after a
        // kernel has faulted.
        _ => JobError::Device(describe(call, code)),
    }
}

/// As [`of`], for a call that only allocates memory. There `CL_OUT_OF_RESOURCES` means what it says.
pub(super) fn of_allocation(call: &'static str) -> impl Fn(i32) -> JobError {
    move |code| if code == CL_OUT_OF_RESOURCES { JobError::OutOfMemory } else { of(call)(code) }
}
