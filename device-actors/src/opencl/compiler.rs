//! Building programs on a compiler thread, so that the device's worker thread keeps running kernels
//! meanwhile.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Arc;

use futures::FutureExt;
use futures::channel::oneshot;
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BINARY, CL_INVALID_BUILD_OPTIONS};
use opencl3::program;
use parking_lot::Mutex;

use super::context::Context;
use super::handle::Handle;
use super::kernel::{self, BuiltProgram, c_string};
use super::{SIGNATURES_OPTION, Source, disk_cache, exit, loop_limit, status};
use crate::state::DeviceState;
use crate::threads::compiler_name;
use crate::{Capabilities, Environment, JobError, ThreadRegistry};

/// Generates a program's source. It runs on the compiler thread, since it can be slow.
pub(super) type SourceGenerator = Box<dyn FnOnce(&Capabilities) -> Source + Send>;

struct BuildRequest {
    key: u128,
    generate: SourceGenerator,
    /// The span of the work that asked for the build.
    parent: tracing::Span,
    reply: oneshot::Sender<Result<BuiltProgram, JobError>>,
}

/// The builds that wait for a device's compiler thread, which outlives the device's restarts.
pub(super) struct BuildQueue {
    waiting: Arc<Mutex<VecDeque<BuildRequest>>>,
    compiler: Arc<Compiler>,
    threads: ThreadRegistry,
    state: Arc<DeviceState>,
}

impl BuildQueue {
    /// An empty queue. `options` precede those of every program.
    pub(super) fn new(
        context: Arc<Context>,
        device: Capabilities,
        options: String,
        environment: &Environment,
        state: Arc<DeviceState>,
    ) -> Self {
        let compiler = Arc::new(Compiler { context, device, options, cache: environment.cache.clone() });
        Self { waiting: Arc::default(), compiler, threads: environment.threads.clone(), state }
    }

    /// Queues a build, and returns the future of its program.
    pub(super) fn push(
        &self,
        key: u128,
        generate: SourceGenerator,
    ) -> impl Future<Output = Result<BuiltProgram, JobError>> + use<> {
        let (reply, built) = oneshot::channel();
        let request = BuildRequest { key, generate, parent: tracing::Span::current(), reply };
        self.waiting.lock().push_back(request);
        let (waiting, compiler, state) = (self.waiting.clone(), self.compiler.clone(), self.state.clone());
        let build_next = move || {
            // A stopped device's request is dropped, which tells a worker that blocks for it.
            let next = waiting.lock().pop_front().filter(|_| !state.is_stopped());
            next.map(|request| state.catch_device_panic(|| compiler.serve(request)));
        };
        if self.state.is_stopped()
            || self.threads.queue(compiler_name(&self.state.device_id), build_next).is_err()
        {
            self.cancel(key);
        }
        built.map(|built| built.unwrap_or_else(|_| Err(JobError::Device("its compiler stopped".into()))))
    }

    /// Drops the build with this key, and returns `true`, unless it has started.
    pub(super) fn cancel(&self, key: u128) -> bool {
        let mut waiting = self.waiting.lock();
        let position = waiting.iter().position(|request| request.key == key);
        position.and_then(|position| waiting.remove(position)).is_some()
    }
}

struct Compiler {
    context: Arc<Context>,
    device: Capabilities,
    /// Build options that precede those of every program.
    options: String,
    cache: Option<PathBuf>,
}

impl Compiler {
    /// Answers one request, from the disk cache if possible.
    fn serve(&self, BuildRequest { generate, parent, reply, .. }: BuildRequest) {
        let span =
            tracing::info_span!(parent: &parent, "build", device = self.device.id, cached = false).entered();
        let generating = crate::error::catch_job_panic(|| async { Ok(generate(&self.device)) });
        let source = match futures::executor::block_on(generating) {
            Ok(source) => self.adapt(source),
            Err(error) => return drop(reply.send(Err(error))),
        };
        let Ok(_permit) = exit::try_enter() else { return };
        #[cfg(unix)]
        let _signals = super::signals::HandlerGuard::while_building();
        // The disk cache cannot tell when an included file has changed, so such programs bypass it.
        let folder = self.cache.as_ref().filter(|_| !includes_a_file(&source));
        let entry = folder.and_then(|folder| {
            let entry = disk_cache::Entry::new(folder, &self.device, &source);
            entry.inspect_err(|error| tracing::warn!(%error, "the kernel cache cannot be used")).ok()
        });
        let cached = entry.as_ref().and_then(disk_cache::Entry::load);
        let cached = cached.and_then(|contents| self.load(&contents, &source));
        span.record("cached", cached.is_some());
        let entry = entry.filter(|_| cached.is_none());
        let program = cached.map_or_else(|| self.compile(&source), Ok);
        // Stored before the reply: CPU drivers take one lock both to read a binary and for a kernel's first
        // launch.
        if let (Some(entry), Ok(program)) = (entry, &program)
            && let Some(Err(error)) = cache_contents(program).map(|contents| entry.store(&contents))
        {
            tracing::warn!(%error, "a built kernel could not be cached");
        }
        exit::register_exit_handler(exit::Occasion::Building);
        drop((span, parent));
        let _ = reply.send(program);
    }

    /// Adds to a job's program what this device's driver needs.
    fn adapt(&self, source: Source) -> Source {
        #[cfg(feature = "testing")]
        let source = if self.device.supports_f64 { source } else { source.without_f64() };
        let source =
            if self.device.max_loop_iterations.is_some() { loop_limit::with_checks(source) } else { source };
        // Drivers with clang inside print their warnings, or a count of them, on the application's standard
        // error. `-w` would also override a kernel's own `-Werror`.
        let quiet = if source.options.contains("-Werror") { "" } else { "-w " };
        Source { options: format!("{}{quiet}{}", self.options, source.options), ..source }
    }

    /// Rebuilds a program from what [`cache_contents`] gave. Any failure means compiling it again.
    fn load(&self, contents: &[u8], source: &Source) -> Option<BuiltProgram> {
        let (signatures, binary) = contents.split_at(contents.iter().position(|&byte| byte == b'\n')? + 1);
        let signatures = serde_json::from_slice(signatures).ok()?;
        let (context, device) = (self.context.handle.raw(), self.context.device.0);
        // SAFETY: the device is the context's, and the binary is whole and from this driver.
        let raw = unsafe { program::create_program_with_binary(context, &[device], &[binary]) };
        let handle = self.build(raw.ok()?, &source.options).ok()?;
        Some(BuiltProgram { handle, signatures, source_bytes: source.text.len() })
    }

    fn compile(&self, source: &Source) -> Result<BuiltProgram, JobError> {
        // A length of zero would make the driver look for a terminator.
        let text = if source.text.is_empty() { "\n" } else { &source.text };
        let raw = program::create_program_with_source(self.context.handle.raw(), &[text]);
        let handle = self.build(raw.map_err(status::of("clCreateProgramWithSource"))?, &source.options)?;
        let described = source.options.contains(SIGNATURES_OPTION);
        Ok(BuiltProgram {
            signatures: if described { kernel::signatures(&handle)? } else { Vec::new() },
            handle,
            source_bytes: source.text.len(),
        })
    }

    /// Takes ownership of `raw`, a program that was just created, and builds it.
    fn build(&self, raw: *mut std::ffi::c_void, options: &str) -> Result<Handle, JobError> {
        // SAFETY: both callers pass a program that they have just created.
        let handle = unsafe { Handle::new(raw, program::release_program) };
        let device = self.context.device.0;
        let built = program::build_program(raw, &[device], &c_string(options)?, None, null_mut());
        let log =
            program::get_program_build_info(raw, device, program::CL_PROGRAM_BUILD_LOG).map(String::from);
        let log = log.unwrap_or_default().trim().to_owned();
        match built {
            Ok(()) => {
                tracing::debug!(log, "built");
                Ok(handle)
            }
            Err(CL_BUILD_PROGRAM_FAILURE) if !log.is_empty() => Err(JobError::Build(log)),
            // NVIDIA's driver reports an invalid binary when a function is called but never defined.
            Err(code @ (CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS | CL_INVALID_BINARY)) => {
                Err(JobError::Build(format!("{}\n{log}", status::describe("clBuildProgram", code))))
            }
            Err(code) => Err(status::of("clBuildProgram")(code)),
        }
    }
}

fn includes_a_file(source: &Source) -> bool {
    let mut directives = source.text.split('#').skip(1);
    directives.any(|directive| directive.trim_start().starts_with("include"))
        || source.options.contains("-include")
}

/// A program's form in the disk cache: a line of JSON with its kernels' signatures, which a driver need not
/// report for a binary, and then the binary.
fn cache_contents(built: &BuiltProgram) -> Option<Vec<u8>> {
    let binaries = program::get_program_info(built.handle.raw(), program::CL_PROGRAM_BINARIES).ok()?;
    // The context may have other devices, whose binaries are empty because the program was not built for
    // them.
    let binary = Vec::<Vec<u8>>::from(binaries).into_iter().find(|binary| !binary.is_empty())?;
    Some([serde_json::to_vec(&built.signatures).ok()?, vec![b'\n'], binary].concat())
}
