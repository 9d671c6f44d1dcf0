//! Building programs on a thread of their own, so that kernels keep running meanwhile.

use std::cell::RefCell;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Arc, mpsc};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{LocalBoxFuture, Shared};
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BINARY, CL_INVALID_BUILD_OPTIONS};
use opencl3::program;

use super::context::Context;
use super::handle::Handle;
use super::kernel::{self, Built, c_string};
use super::{Program, SIGNATURES_OPTION, disk_cache, exit, pocl, status};
use crate::state::Link;
use crate::{Capabilities, Environment, JobError};

/// Programs kept in memory for each device. The least recently used goes first.
const KEPT: usize = 256;

/// OpenCL C, and the options to build it with.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The program's text.
    pub text: String,
    /// As for `clBuildProgram`.
    pub options: String,
}

type Generate = Box<dyn FnOnce(&Capabilities) -> Source + Send>;
type Request = (Generate, tracing::Span, oneshot::Sender<Result<Built, JobError>>);
type Building = Shared<LocalBoxFuture<'static, Result<Program, JobError>>>;

/// The worker's end of the compiler thread, with the programs that it has built.
pub(super) struct Programs {
    requests: mpsc::Sender<Request>,
    /// The most recently used last.
    kept: RefCell<Vec<(u128, Building)>>,
    /// Oclgrind can abort if a build allocates a program's constants while the worker is in the driver.
    worker_waits: bool,
    _seat: Option<pocl::Seat>,
}

impl Programs {
    pub(super) fn start(
        context: Arc<Context>,
        device: Capabilities,
        environment: &Environment,
        link: Arc<Link>,
    ) -> std::io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let seat = pocl::drives(&device).then(pocl::Seat::take);
        let options = seat.as_ref().map(pocl::Seat::option).unwrap_or_default();
        let worker_waits = device.driver.starts_with("Oclgrind");
        let compiler = Compiler { context, device, options, cache: environment.cache.clone() };
        environment.threads.spawn(format!("{}compiler", link.thread_prefix), move || {
            link.guard(|| {
                inbox.iter().take_while(|_| !link.is_retired()).for_each(|request| compiler.serve(request))
            });
        })?;
        Ok(Self { requests, kept: RefCell::default(), worker_waits, _seat: seat })
    }

    pub(super) fn get(
        &self,
        key: u128,
        generate: impl FnOnce(&Capabilities) -> Source + Send + 'static,
    ) -> Building {
        let mut kept = self.kept.borrow_mut();
        let building = match kept.iter().rposition(|(other, _)| *other == key) {
            Some(position) => kept.remove(position).1,
            None => {
                let (reply, built) = oneshot::channel();
                let _ = self.requests.send((Box::new(generate), tracing::Span::current(), reply));
                let program = built.map(|built| {
                    built
                        .unwrap_or_else(|_| Err(JobError::Device("its compiler stopped".into())))
                        .map(Program::new)
                });
                let building = program.boxed_local().shared();
                if self.worker_waits {
                    let _ = futures::executor::block_on(building.clone());
                    // The wait may have used up a wake-up that was meant for the worker.
                    std::thread::current().unpark();
                }
                building
            }
        };
        if kept.len() == KEPT {
            drop(kept.remove(0));
        }
        kept.push((key, building.clone()));
        building
    }
}

struct Compiler {
    context: Arc<Context>,
    device: Capabilities,
    /// Goes before those of every program.
    options: String,
    cache: Option<PathBuf>,
}

impl Compiler {
    fn serve(&self, (generate, parent, reply): Request) {
        let span =
            tracing::info_span!(parent: &parent, "build", device = self.device.id, cached = false).entered();
        let generating = crate::order::contain(|| async { Ok(generate(&self.device)) });
        let source = match futures::executor::block_on(generating) {
            Ok(source) => Source { options: self.options.clone() + &source.options, ..source },
            Err(error) => return drop(reply.send(Err(error))),
        };
        let Some(_inside) = exit::try_enter() else { return };
        #[cfg(unix)]
        let _signals = super::signals::Guard::new();
        // The cache cannot tell when an included file has changed.
        let folder = self.cache.clone().filter(|_| !includes_a_file(&source));
        let entry = folder.map(|folder| disk_cache::Entry::new(folder, &self.device, &source));
        let cached = entry.as_ref().and_then(disk_cache::Entry::load);
        let cached = cached.and_then(|contents| self.load(&contents, &source.options));
        span.record("cached", cached.is_some());
        let entry = entry.filter(|_| cached.is_none());
        let program = cached.map_or_else(|| self.compile(&source), Ok);
        // Before the reply: CPU drivers hold one lock for this and for a kernel's first launch.
        if let (Some(entry), Ok(program)) = (entry, &program)
            && let Some(Err(error)) = cache_contents(program).map(|contents| entry.store(&contents))
        {
            tracing::warn!(%error, "a built kernel could not be cached");
        }
        exit::after_loading();
        drop((span, parent));
        let _ = reply.send(program);
    }

    fn load(&self, contents: &[u8], options: &str) -> Option<Built> {
        let (signatures, binary) = contents.split_at(contents.iter().position(|&byte| byte == b'\n')? + 1);
        let signatures = serde_json::from_slice(signatures).ok()?;
        let (context, device) = (self.context.handle.raw(), self.context.device.0);
        // SAFETY: the device is the context's, and the binary is whole and from this driver.
        let raw = unsafe { program::create_program_with_binary(context, &[device], &[binary]) };
        Some(Built { handle: self.build(raw.ok()?, options).ok()?, signatures })
    }

    fn compile(&self, source: &Source) -> Result<Built, JobError> {
        // A length of zero would make the driver look for a terminator.
        let text = if source.text.is_empty() { "\n" } else { &source.text };
        let raw = program::create_program_with_source(self.context.handle.raw(), &[text]);
        let handle = self.build(raw.map_err(status::of("clCreateProgramWithSource"))?, &source.options)?;
        let described = source.options.contains(SIGNATURES_OPTION);
        Ok(Built { signatures: if described { kernel::signatures(&handle)? } else { Vec::new() }, handle })
    }

    /// Takes over `raw`, a program that was just created.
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
            // NVIDIA's driver calls it an invalid binary when a function is never defined.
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

/// A line of signatures, which a binary need not have, and then the binary.
fn cache_contents(built: &Built) -> Option<Vec<u8>> {
    let binaries = program::get_program_info(built.handle.raw(), program::CL_PROGRAM_BINARIES).ok()?;
    // The context may have other devices, for which it was not built.
    let binary = Vec::<Vec<u8>>::from(binaries).into_iter().find(|binary| !binary.is_empty())?;
    Some([serde_json::to_vec(&built.signatures).ok()?, vec![b'\n'], binary].concat())
}
