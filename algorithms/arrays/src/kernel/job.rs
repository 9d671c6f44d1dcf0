//! Running a call, whole or a chunk at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clotilla_device_actors::launch::{self, Group, Limits, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session};
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::{InputError, InputErrorKind, Key};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::call::{Call, Given, Role};
use super::signature;
use clotilla_core::data::{Made, host_bytes};
use clotilla_core::task::misshapen;
use clotilla_core::{Precision, PrecisionExt};

const GROUP: usize = 256;
/// A guess at a work-item's operations, which measurement corrects.
const WORK_PER_ITEM: f64 = 32.0;
const NEEDS_OPENCL: &str = "a custom kernel needs an OpenCL device: install the driver for your GPU, or PoCL for \
                            the CPU (`apt install pocl-opencl-icd`), and let the configuration include it";

/// What one chunk made of each output.
pub(super) type Outputs = Vec<Made<u8>>;

/// How far a task has got with the application's buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loan {
    Open,
    /// A launch has changed them, so it cannot be run again.
    Written,
    /// The future has gone, and the application may be using them again.
    Recalled,
}

fn lock(loan: &Mutex<Loan>) -> MutexGuard<'_, Loan> {
    loan.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Held by the task's future. Once it is dropped, a launch is either ordered before the
/// application's next command, or never happens.
pub(super) struct Recall(Arc<Mutex<Loan>>);

impl Drop for Recall {
    fn drop(&mut self) {
        *lock(&self.0) = Loan::Recalled;
    }
}

pub(super) struct KernelJob {
    call: Call,
    request: Request,
    /// The work-items of a unit, if the call is shared out.
    step: Option<usize>,
    loan: Option<Arc<Mutex<Loan>>>,
}

impl Given {
    fn operand(&self) -> Option<&Operand> {
        match &self.role {
            Role::Input { values, .. } | Role::Update { values, .. } | Role::Shared(values) => Some(values),
            _ => None,
        }
    }

    /// The size of its buffer, if a divisible call divides that.
    fn divided_bytes(&self) -> Option<usize> {
        match self.role {
            Role::Input { whole: true, .. } => None,
            Role::Output { len, .. } => Some(len.saturating_mul(self.value_bytes)),
            _ => self.operand().map(Operand::size),
        }
    }

    /// Whether it is kept on the device, if it is an output.
    fn kept(&self) -> Option<bool> {
        if let Role::Output { keep, .. } | Role::Update { keep, .. } = self.role { Some(keep) } else { None }
    }

    fn allows_chunks(&self) -> bool {
        let on_host = self.operand().is_none_or(|values| values.as_host().is_some());
        self.divided_bytes().is_none() || (on_host && self.kept() != Some(true))
    }
}

impl KernelJob {
    pub(super) fn new(call: Call) -> Result<(Self, Option<Recall>), InputError> {
        let request = request(&call)?;
        let items = request.items[0];
        for (position, given) in (1..).zip(&call.arguments) {
            let len = given.divided_bytes().unwrap_or(0) / given.value_bytes;
            let fault = match &given.role {
                Role::Local { len: 0 } => "is local memory of no size".into(),
                Role::Shared(Operand::Shared(memory)) if !memory.is_writable() => {
                    "is a read-only buffer; give it as an input".into()
                }
                _ if call.divisible && !len.is_multiple_of(items) => {
                    format!("has {len} values, which {items} work-items cannot share equally")
                }
                _ => continue,
            };
            return Err(misshapen(format!("argument {position} {fault}")));
        }
        let in_chunks = call.divisible && items > 0 && call.arguments.iter().all(Given::allows_chunks);
        let step = in_chunks.then(|| call.local.as_ref().map_or(1, |local| local[0]));
        let borrows = call.arguments.iter().any(|given| matches!(given.operand(), Some(Operand::Shared(_))));
        let loan = borrows.then(|| Arc::new(Mutex::new(Loan::Open)));
        Ok((Self { call, request, step, loan: loan.clone() }, loan.map(Recall)))
    }

    fn units(&self) -> u64 {
        self.step.map_or(1, |step| self.request.items[0].div_ceil(step) as u64)
    }

    fn items(&self) -> u64 {
        self.request.items.iter().fold(1, |total: u64, &items| total.saturating_mul(items as u64))
    }

    fn bytes_per_unit(&self, counts: impl Fn(&Given) -> bool) -> u64 {
        let sizes = self.call.arguments.iter().filter(|given| counts(given)).filter_map(Given::divided_bytes);
        (sizes.fold(0, usize::saturating_add) as u64).div_ceil(self.units())
    }

    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        let kernel = self.call.kernel.clone();
        session.program(kernel.0.program_key, move |_| kernel.0.source.clone()).await
    }

    /// A buffer for each argument that has one, for these work-items of the first dimension.
    async fn buffers(&self, items: &Range<usize>, session: &Session) -> Result<Vec<Buffer>, JobError> {
        let part = |given: &Given| {
            let per_item = given.divided_bytes().filter(|_| self.step.is_some())? / self.request.items[0];
            Some(items.start * per_item..items.end * per_item)
        };
        // Borrowed, so that the last handle to a resident vector is still seen to be the last.
        let operand = |given| match (Given::operand(given)?, part(given)) {
            (Operand::Host(bytes), Some(part)) => Some(Cow::Owned(Operand::Host(bytes.slice(part)))),
            (operand, _) => Some(Cow::Borrowed(operand)),
        };
        let operands: Vec<_> = self.call.arguments.iter().map(operand).collect();
        let needs = self.call.arguments.iter().zip(&operands).filter_map(|(given, operand)| match operand {
            Some(operand) if given.kept().is_some() => Some(Need::Update(operand)),
            Some(operand) => Some(Need::Read(operand)),
            None => part(given).map(|part| part.len()).or(given.divided_bytes()).map(Need::Fresh),
        });
        let needs: Vec<_> = needs.collect();
        let buffers = session.reserve_all(&needs).await?;
        // What the kernel leaves unwritten must not show another task's data.
        for (_, buffer) in needs.iter().zip(&buffers).filter(|(need, _)| matches!(need, Need::Fresh(_))) {
            session.zero(buffer, 0..buffer.bytes())?;
        }
        Ok(buffers)
    }

    async fn run(&self, units: Range<u64>, session: &Session) -> Result<Done, JobError> {
        let (program, name) = (self.program(session).await?, &self.call.kernel.0.name);
        signature::check(program.signatures(), name, &self.call.arguments).map_err(JobError::Refused)?;
        let (mut request, all) = (self.request, self.request.items[0]);
        let items =
            self.step.map_or(0..all, |step| units.start as usize * step..all.min(units.end as usize * step));
        request.items[0] = items.len();

        let buffers = self.buffers(&items, session).await?;
        let (mut buffers, first, count) = (buffers.iter(), items.start as u64, items.len() as u64);
        let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
        for given in &self.call.arguments {
            arguments.extend(match &given.role {
                Role::Scalar(bytes) => Some(Argument::Value(bytes)),
                Role::ItemCount => Some(Argument::value(&count)),
                Role::FirstItem => Some(Argument::value(&first)),
                Role::Local { len } => Some(Argument::Local(len.saturating_mul(given.value_bytes))),
                _ => buffers
                    .next()
                    .inspect(|&buffer| outputs.extend(Some(buffer).zip(given.kept())))
                    .map(Argument::Buffer),
            });
        }
        // SAFETY: the caller of `KernelCall::build` vouched for the kernel with these arguments.
        self.lend(session, || unsafe { session.launch(&program, name, &request, &arguments) })?;
        let mut made = Outputs::new();
        for (buffer, keep) in outputs {
            made.push(Made::on_device(buffer.clone(), keep, session).await?);
        }
        session.finish().await;
        Ok(Done::part(made, self.profile().work_per_unit * (units.end - units.start) as f64))
    }

    /// Launches, in order with the application's use of any shared buffers.
    fn lend(&self, session: &Session, launch: impl FnOnce() -> Result<(), JobError>) -> Result<(), JobError> {
        let Some(mut loan) = self.loan.as_deref().map(lock) else { return launch() };
        if *loan != Loan::Open {
            let why =
                "its device failed while it was changing a shared buffer, whose contents are now unknown";
            return Err(JobError::Refused(why.into()));
        }
        launch()?;
        if self.call.arguments.iter().any(|given| matches!(given.role, Role::Shared(_))) {
            *loan = Loan::Written;
        }
        self.operands().into_iter().try_for_each(|operand| match operand {
            Operand::Shared(memory) => session.hand_back(memory),
            _ => Ok(()),
        })
    }
}

/// The whole launch, checked as far as it can be without a device.
fn request(Call { global, local, guards_tail, divisible, .. }: &Call) -> Result<Request, InputError> {
    let dimensions = global.len();
    if !(1..=3).contains(&dimensions) {
        return Err(misshapen(format!("a kernel has 1 to 3 dimensions, not {dimensions}")));
    } else if *divisible && dimensions > 1 {
        return Err(misshapen(format!("a divisible call has 1 dimension, not {dimensions}")));
    } else if let Some(local) = local.as_ref().filter(|local| local.len() != dimensions || local.contains(&0))
    {
        return Err(misshapen(format!("the local size {local:?} does not suit the global size {global:?}")));
    }
    let padded = |sizes: &Vec<usize>| std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(1));
    let group = local.as_ref().map_or(Group::About(GROUP), |local| Group::Exactly(padded(local)));
    let request = Request { items: padded(global), dimensions, group, guards_tail: *guards_tail };
    let generous = Limits { group: launch::MAX_ITEMS, group_sizes: [launch::MAX_ITEMS; 3] };
    match launch::plan(&request, &generous) {
        Ok(_) => Ok(request),
        Err(error @ launch::LaunchError::NotDividing { .. }) => Err(misshapen(error.to_string())),
        Err(error) => Err(Key::default().error(InputErrorKind::Limit, error.to_string())),
    }
}

impl Job for KernelJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "kernel",
            size: self.items(),
            key: self.call.kernel.0.key,
            merge_key: None,
            units: self.units(),
            work_per_unit: (WORK_PER_ITEM * self.items() as f64 / self.units() as f64).max(1.0),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: self.bytes_per_unit(|given| given.kept() == Some(false)),
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        if device.kind == DeviceKind::Host {
            return Err(NEEDS_OPENCL.into());
        } else if self.call.arguments.iter().any(|given| given.c_type == "double") {
            Precision::F64.efficiency(device)?;
        }
        if self.call.local.is_some() {
            let group = device.max_group_size.unwrap_or(usize::MAX);
            let limits = Limits { group, group_sizes: device.max_group_sizes };
            launch::plan(&self.request, &limits).map_err(|error| error.to_string())?;
        }
        let units_of = |items: usize| self.step.map_or(1, |step| items.div_ceil(step) as u64);
        Ok(Shape {
            // Chunks then have one group size, and some drivers compile again for each.
            granularity: units_of(GROUP),
            min_efficient_units: units_of(device.compute_units as usize * 8 * GROUP),
            memory_per_unit: self.bytes_per_unit(|_| true),
            traffic: self.profile().output_bytes_per_unit as f64 * self.units() as f64,
            needs_build: true,
            ..Shape::default()
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.call.arguments.iter().filter_map(Given::operand).collect()
    }

    fn listing(&self, _: &Capabilities) -> Option<String> {
        Some(self.call.kernel.0.source.text.clone())
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, _: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        futures::future::err(JobError::Refused(NEEDS_OPENCL.into())).boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { self.run(range, &session).await }.boxed_local()
    }
}
