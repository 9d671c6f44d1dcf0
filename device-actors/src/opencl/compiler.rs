//! Building programs on a thread of their own, so that kernels keep running meanwhile.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CString;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{LocalBoxFuture, Shared};
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS};
use opencl3::{kernel, program};

use super::context::Context;
use super::handle::Handle;
use super::{disk_cache, exit, status};
use crate::engine::Link;
use crate::launch::Limits;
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
type Request = (Generate, tracing::Span, oneshot::Sender<Result<Arc<Handle>, JobError>>);
type Building = Shared<LocalBoxFuture<'static, Result<Program, JobError>>>;

/// A built program.
#[derive(Clone)]
pub struct Program {
    // Before the program, so that they are released first.
    kernels: Rc<RefCell<HashMap<String, Rc<Kernel>>>>,
    handle: Arc<Handle>,
}

pub(super) struct Kernel {
    pub(super) handle: Handle,
    pub(super) limits: Limits,
}

impl Program {
    pub(super) fn kernel(
        &self,
        name: &str,
        context: &Context,
        device: &Capabilities,
    ) -> Result<Rc<Kernel>, JobError> {
        if let Some(kernel) = self.kernels.borrow().get(name) {
            return Ok(kernel.clone());
        }
        let raw = kernel::create_kernel(self.handle.raw(), &c_string(name)?)
            .map_err(status::of("clCreateKernel"))?;
        // SAFETY: just created.
        let handle = unsafe { Handle::new(raw, kernel::release_kernel) };
        let group =
            kernel::get_kernel_work_group_info(raw, context.device.0, kernel::CL_KERNEL_WORK_GROUP_SIZE)
                .map_err(status::of("clGetKernelWorkGroupInfo"))?;
        let group = usize::from(group).min(device.max_group_size.unwrap_or(usize::MAX));
        let kernel =
            Rc::new(Kernel { handle, limits: Limits { group, group_sizes: device.max_group_sizes } });
        self.kernels.borrow_mut().insert(name.into(), kernel.clone());
        Ok(kernel)
    }
}

fn c_string(text: &str) -> Result<CString, JobError> {
    CString::new(text).map_err(|_| JobError::Refused(format!("{text:?} has a NUL character")))
}

/// The worker's end of the compiler thread, with the programs that it has built.
pub(super) struct Programs {
    requests: mpsc::Sender<Request>,
    /// The most recently used last.
    kept: RefCell<Vec<(u128, Building)>>,
}

impl Programs {
    pub(super) fn start(
        context: Arc<Context>,
        device: Capabilities,
        environment: &Environment,
        link: Arc<Link>,
    ) -> std::io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let compiler = Compiler { context, device, cache: environment.cache.clone() };
        environment.threads.spawn(format!("{}compiler", link.thread_prefix), move || {
            link.guard(|| {
                inbox.iter().take_while(|_| !link.is_retired()).for_each(|request| compiler.serve(request))
            });
        })?;
        Ok(Self { requests, kept: RefCell::default() })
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
                    let handle =
                        built.unwrap_or_else(|_| Err(JobError::Device("its compiler stopped".into())))?;
                    Ok(Program { kernels: Rc::default(), handle })
                });
                program.boxed_local().shared()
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
    cache: Option<PathBuf>,
}

impl Compiler {
    fn serve(&self, (generate, parent, reply): Request) {
        let span =
            tracing::info_span!(parent: &parent, "build", device = self.device.id, cached = false).entered();
        let generating = crate::order::contain(|| async { Ok(generate(&self.device)) });
        let source = match futures::executor::block_on(generating) {
            Ok(source) => source,
            Err(error) => return drop(reply.send(Err(error))),
        };
        let Some(_inside) = exit::try_enter() else { return };
        let entry = self.cache.clone().map(|folder| disk_cache::Entry::new(folder, &self.device, &source));
        let cached = entry.as_ref().and_then(disk_cache::Entry::load);
        let cached = cached.and_then(|binary| self.load(&binary, &source.options).ok());
        span.record("cached", cached.is_some());
        let entry = entry.filter(|_| cached.is_none());
        let program = cached.map_or_else(|| self.compile(&source), Ok).map(Arc::new);
        // Before the reply: CPU drivers hold one lock for this and for a kernel's first launch.
        if let (Some(entry), Ok(program)) = (entry, &program) {
            let binaries = program::get_program_info(program.raw(), program::CL_PROGRAM_BINARIES);
            let binary = binaries.ok().and_then(|binaries| Vec::<Vec<u8>>::from(binaries).pop());
            if let Some(Err(error)) =
                binary.filter(|binary| !binary.is_empty()).map(|binary| entry.store(&binary))
            {
                tracing::warn!(%error, "a built kernel could not be cached");
            }
        }
        drop((span, parent));
        let _ = reply.send(program);
    }

    fn load(&self, binary: &[u8], options: &str) -> Result<Handle, JobError> {
        let (context, device) = (self.context.handle.raw(), self.context.device.0);
        // SAFETY: the device is the context's, and the binary is whole and from this driver.
        let raw = unsafe { program::create_program_with_binary(context, &[device], &[binary]) };
        self.build(raw.map_err(status::of("clCreateProgramWithBinary"))?, options)
    }

    fn compile(&self, source: &Source) -> Result<Handle, JobError> {
        // A length of zero would make the driver look for a terminator.
        let text = if source.text.is_empty() { "\n" } else { &source.text };
        let raw = program::create_program_with_source(self.context.handle.raw(), &[text]);
        self.build(raw.map_err(status::of("clCreateProgramWithSource"))?, &source.options)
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
            Err(code @ (CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS)) => {
                Err(JobError::Build(format!("{}\n{log}", status::describe("clBuildProgram", code))))
            }
            Err(code) => Err(status::of("clBuildProgram")(code)),
        }
    }
}
