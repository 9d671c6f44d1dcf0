//! The source, name and build options of a user's kernel.

use std::sync::Arc;

use clotilla_core::task::key_of;
use clotilla_device_actors::opencl::{SIGNATURES_OPTION, Source};

/// A function in OpenCL C. Clones are cheap, and share their builds.
///
/// Nothing is added to the source, so the line numbers in a compiler's log are those of the source.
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
pub struct Kernel(pub(super) Arc<KernelCode>);

#[derive(Debug)]
pub(super) struct KernelCode {
    pub(super) source: Source,
    /// The name of the `__kernel` function.
    pub(super) name: String,
    /// A hash of the source and options, so that kernels of one program share its build.
    pub(super) program_key: u128,
    /// A hash of the program and the name, under which the scheduler records this kernel's speed.
    pub(super) key: u128,
}

impl Kernel {
    /// The `__kernel` function `name` in `source`. It is built when a device first needs it.
    pub fn new(source: impl Into<String>, name: impl Into<String>) -> Self {
        let mut text = source.into();
        // Some editors write a byte-order mark, and not every compiler skips it.
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self::from_source(Source { text, options: SIGNATURES_OPTION.into() }, name.into())
    }

    /// Adds build options, as for `clBuildProgram`: `-DWIDTH=4 -cl-fast-relaxed-math`.
    pub fn options(self, options: impl AsRef<str>) -> Self {
        let Source { text, options: earlier } = &self.0.source;
        Self::from_source(
            Source { text: text.clone(), options: with_options(earlier, options.as_ref()) },
            self.0.name.clone(),
        )
    }

    fn from_source(source: Source, name: String) -> Self {
        let program_key = key_of(("kernel", &source.text, &source.options));
        Self(Arc::new(KernelCode { key: key_of((program_key, &name)), program_key, source, name }))
    }
}

/// Appends the user's `more` options to the `earlier` ones. The option that asks for the kernels' signatures
/// stays last, so that an unfinished option of the user's cannot make a driver read past the end.
fn with_options(earlier: &str, more: &str) -> String {
    let earlier = earlier.strip_suffix(SIGNATURES_OPTION).unwrap_or(earlier);
    format!("{earlier}{} {SIGNATURES_OPTION}", more.replace(['\n', '\r', '\t'], " "))
}
