//! The user's own OpenCL C, as a task.

mod call;
mod job;
mod outputs;
mod signature;

use std::sync::Arc;

pub use call::{KernelCall, KernelTask};
use clotilla_device_actors::opencl::{SIGNATURES_OPTION, Source};
pub use outputs::{KernelOutputs, ThenOutput};

use clotilla_core::task::key_of;

/// A function in OpenCL C. Clones are cheap, and share their builds.
///
/// The source is built as it is, so the lines in a compiler's log are its own.
///
/// ```
/// # use clotilla::{Kernel, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let source = "__kernel void count(__global uint *x) { x[get_global_id(0)] = get_global_id(0); }";
/// let call = Kernel::new(source, "count").call([3]).output::<u32>(3);
/// // SAFETY: there is one work-item for each value.
/// assert_eq!(scheduler.submit(unsafe { call.build() }).await?, [0, 1, 2]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel(Arc<Code>);

#[derive(Debug)]
struct Code {
    source: Source,
    name: String,
    /// Equal for kernels of one program.
    program_key: u128,
    key: u128,
}

impl Kernel {
    /// The `__kernel` function `name` in `source`. It is built when a device first needs it.
    pub fn new(source: impl Into<String>, name: impl Into<String>) -> Self {
        let mut text = source.into();
        // Editors write this mark, and not every compiler skips it.
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self::of(Source { text, options: SIGNATURES_OPTION.into() }, name.into())
    }

    /// Adds build options, as for `clBuildProgram`: `-DWIDTH=4 -cl-fast-relaxed-math`.
    pub fn options(self, options: impl AsRef<str>) -> Self {
        let Source { text, options: earlier } = &self.0.source;
        // Ours stays last, where no unfinished option of the user's can run off the end.
        Self::of(
            Source { text: text.clone(), options: with_options(earlier, options.as_ref()) },
            self.0.name.clone(),
        )
    }

    /// Starts a call with this many work-items in each of one to three dimensions.
    pub fn call<const N: usize>(&self, global_size: [usize; N]) -> KernelCall<()> {
        KernelCall::new(self.clone(), &global_size)
    }

    fn of(source: Source, name: String) -> Self {
        let program_key = key_of(("kernel", &source.text, &source.options));
        Self(Arc::new(Code { key: key_of((program_key, &name)), program_key, source, name }))
    }
}

fn with_options(earlier: &str, more: &str) -> String {
    let earlier = earlier.strip_suffix(SIGNATURES_OPTION).unwrap_or(earlier);
    format!("{earlier}{} {SIGNATURES_OPTION}", more.replace(['\n', '\r', '\t'], " "))
}
