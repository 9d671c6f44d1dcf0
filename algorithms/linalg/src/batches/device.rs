//! Batches on an OpenCL device: a kernel that factorises, and then one that uses the factors. A small system
//! with one right side needs only the first.

use clotilla_core::data::{Layout, ResultArray};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::launch::Request;
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};

use super::MatrixStatus;
use super::matrix::{NOISE_MARGIN, suspect_bits};
use super::problem::{BatchProblem, Goal, MAX_ORDER};
use crate::opencl::{PACK_BYTES, define, device_group_limit, max_group_size, program_source, whole_groups};
use crate::outputs::Results;

/// The largest order whose rows a GPU's work-items hold in registers. Each such order has its own programs.
const MAX_REGISTER_ORDER: usize = 32;
/// The work-items of a group that takes several matrices, or several right sides.
const GROUP_SIZE: usize = 128;
/// The most local memory for a work-group's matrices, so that several groups share a compute unit.
const MAX_LOCAL_BYTES: usize = 24 << 10;
/// The most work-items in one launch.
const MAX_ITEMS: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kernel {
    /// `registers.cl`, with this many matrices in a work-group, and whether it solves too.
    InRegisters {
        matrices: usize,
        solves: bool,
    },
    /// `memory.cl`, for matrices of up to this many rows.
    InMemory {
        max_rows: usize,
    },
    Substitute,
    Determinants,
}

/// One kernel of a task, which has a program of its own.
#[derive(Clone, Copy, Hash)]
pub(super) struct Stage {
    kernel: Kernel,
    precision: Precision,
    is_cholesky: bool,
    /// The order that the program is built for, if it is built for one.
    order: Option<usize>,
}

/// The most rows that the program of `memory.cl` for this order has local memory for.
fn row_limit(order: usize) -> usize {
    if order <= 128 { 128 } else { MAX_ORDER }
}

/// With the goal and the precision, what determines a problem's programs on any device.
pub(super) fn variant(problem: &BatchProblem) -> impl std::hash::Hash {
    let order =
        if problem.order() <= MAX_REGISTER_ORDER { problem.order() } else { row_limit(problem.order()) };
    (order, problem.squares.is_cholesky, problem.squares.factorised.is_some(), problem.result().columns == 1)
}

/// The kernels that `problem` runs on `device`, in order.
pub(super) fn stages(problem: &BatchProblem, device: &Capabilities) -> Vec<Stage> {
    let (order, precision, is_cholesky) = (problem.order(), problem.precision, problem.squares.is_cholesky);
    // A tile's rows are padded, and beside the tile are a key and scratch values for each row.
    let local_bytes = (order + 1) * (order * precision.bytes() + 4 * PACK_BYTES);
    let matrices = (device_group_limit(device).min(GROUP_SIZE) / order.max(1))
        .min(device.local_memory.min(MAX_LOCAL_BYTES) / local_bytes);
    let in_registers = !device.kind.is_cpu() && (1..=MAX_REGISTER_ORDER).contains(&order) && matrices > 0;
    let stage = |kernel, is_unrolled: bool| Stage {
        kernel,
        precision,
        is_cholesky,
        order: is_unrolled.then_some(order),
    };
    let mut stages = Vec::new();
    if problem.squares.factorised.is_none() {
        let solves = in_registers && problem.right_sides().is_some_and(|b| b.dimensions.columns == 1);
        stages.push(stage(
            if in_registers {
                Kernel::InRegisters { matrices, solves }
            } else {
                Kernel::InMemory { max_rows: row_limit(order) }
            },
            in_registers,
        ));
        if solves {
            return stages;
        }
    }
    match problem.goal {
        Goal::Factors => {}
        Goal::Determinants => stages.push(stage(Kernel::Determinants, false)),
        Goal::Inverses | Goal::Solutions(_) => stages.push(stage(Kernel::Substitute, in_registers)),
    }
    stages
}

impl Stage {
    pub(super) fn source(self, device: &Capabilities) -> Source {
        let mut text = String::new();
        let statuses = [
            ("OVERFLOWED", MatrixStatus::Overflow),
            ("SINGULAR", MatrixStatus::Singular),
            ("NOT_POSITIVE_DEFINITE", MatrixStatus::NotPositiveDefinite),
            ("NOT_FINITE", MatrixStatus::NotFinite),
        ];
        define(&mut text, statuses.map(|(name, status)| (name, status as u32)));
        define(
            &mut text,
            [("CHOLESKY", usize::from(self.is_cholesky))]
                .into_iter()
                .chain(self.order.map(|it| ("ORDER", it))),
        );
        define(&mut text, [("SUSPECT_BITS", suspect_bits(self.precision)), ("NOISE_MARGIN", NOISE_MARGIN)]);
        let kernel = match self.kernel {
            Kernel::InRegisters { matrices, solves } => {
                define(&mut text, [("MATRICES", matrices), ("SOLVES", solves.into())]);
                define(&mut text, [("FACTORS_SPACE", "__local")]);
                concat!(include_str!("noise.cl"), include_str!("registers.cl"))
            }
            Kernel::InMemory { max_rows } => {
                define(&mut text, [("MAX_ROWS", max_rows)]);
                define(&mut text, [("FACTORS_SPACE", "__global")]);
                concat!(include_str!("noise.cl"), include_str!("memory.cl"))
            }
            Kernel::Substitute => include_str!("substitute.cl"),
            Kernel::Determinants => include_str!("determinants.cl"),
        };
        text.extend([include_str!("../pivots.cl"), include_str!("common.cl"), kernel]);
        program_source(self.precision, device, &text)
    }

    pub(super) async fn program(self, session: &Session) -> Result<Program, JobError> {
        session.program(key_of(("batch", self)), move |device| self.source(device)).await
    }

    /// Enqueues the kernel for every matrix, in launches that are short enough to let other work in between.
    ///
    /// # Safety
    /// `buffers` must be the kernel's `PARAMETERS`, with room for all of `problem`'s matrices. The first holds
    /// its matrices if this stage factorises, and otherwise their factors.
    async unsafe fn launch(
        self,
        problem: &BatchProblem,
        buffers: [&Buffer; 6],
        session: &Session,
    ) -> Result<(), JobError> {
        let (program, device, order) = (self.program(session).await?, session.device(), problem.order());
        let (squares, result) = (&problem.squares.matrices, problem.result());
        let name = match self.kernel {
            Kernel::InRegisters { .. } | Kernel::InMemory { .. } => "factorise",
            Kernel::Substitute => "substitute",
            Kernel::Determinants => "determinants",
        };
        // The work-items of a group, and those of a matrix.
        let (group, items) = match self.kernel {
            Kernel::InRegisters { matrices, .. } => (matrices * order, order),
            Kernel::InMemory { .. } if device.kind.is_cpu() => (1, 1),
            Kernel::InMemory { .. } => {
                let group = max_group_size(session, &program, name)?.min(2 * order.next_power_of_two());
                (group, group)
            }
            Kernel::Substitute => (GROUP_SIZE, if order == 0 { 0 } else { result.columns }),
            Kernel::Determinants => (GROUP_SIZE, 1),
        };
        let at_once = ((session.launch_work() / problem.work_per_matrix()) as usize)
            .max(device.compute_units.max(1) as usize)
            .min(MAX_ITEMS / items.max(1));
        let strides =
            [squares.stride, problem.right_sides().map_or(0, |b| b.stride)].map(|stride| stride as u64);
        let layout =
            if self.kernel == Kernel::Substitute { result.layout } else { squares.dimensions.layout };
        for first in (0..problem.count).step_by(at_once) {
            if first > 0 {
                session.finish().await;
            }
            let (count, is_inverse) =
                (at_once.min(problem.count - first), matches!(problem.goal, Goal::Inverses));
            let numbers =
                [first, count, order, result.columns, (layout == Layout::RowMajor).into(), is_inverse.into()]
                    .map(|number| number as u32);
            let arguments = [
                &buffers.map(Argument::Buffer)[..],
                &strides.each_ref().map(Argument::value),
                &numbers.each_ref().map(Argument::value),
            ];
            let request = if name == "factorise" {
                whole_groups((count * items).div_ceil(group), group)
            } else {
                Request::guarded(count * items, group)
            };
            // SAFETY: the caller vouches for the buffers, and each kernel keeps to its `count` matrices.
            unsafe { session.launch(&program, name, &request, &arguments.concat())? };
        }
        Ok(())
    }
}

/// Runs `problem`. `is_part` says whether its results will be joined with others.
pub(super) async fn run(
    problem: &BatchProblem,
    is_part: bool,
    session: &Session,
) -> Result<Results, JobError> {
    let (stages, factorised) = (stages(problem, session.device()), problem.squares.factorised.as_ref());
    let reals = |each: usize| Need::Fresh(problem.count * each * problem.precision.bytes());
    let indices = |each: usize| Need::Fresh(problem.count * each * size_of::<u32>());
    let (gives_factors, has_two_stages) = (matches!(problem.goal, Goal::Factors), stages.len() == 2);
    let own_pivots = indices(if gives_factors || has_two_stages { problem.pivots_len() } else { 0 });
    let needs = [
        Need::Read(&problem.squares.matrices.values),
        problem.right_sides().map_or(Need::Fresh(0), |b| Need::Read(&b.values)),
        reals(if has_two_stages { problem.order().pow(2) } else { 0 }),
        reals(problem.result_len()),
        factorised.map_or(own_pivots, |[pivots, _]| Need::Read(pivots)),
        factorised.map_or(indices(1), |[_, statuses]| Need::Update(statuses)),
        Need::Fresh(size_of::<u32>()),
    ];
    let [squares, b, factors, results, pivots, statuses, has_failures] = session.reserve(needs).await?;
    session.zero(&has_failures, 0..has_failures.bytes())?;
    for (index, stage) in stages.iter().enumerate() {
        let (from, to) = (
            if index == 0 { &squares } else { &factors },
            if index + 1 == stages.len() { &results } else { &factors },
        );
        // SAFETY: the operands' sizes were checked, and the other buffers were sized for these stages above.
        unsafe { stage.launch(problem, [from, &b, to, &pivots, &statuses, &has_failures], session).await? };
    }
    // Downloading the statuses of small matrices would take a good part of the time. Those of a whole batch are
    // left out if all are good.
    let flag = session.download(&has_failures, 0..has_failures.bytes()).await?;
    let is_left_out = flag.as_slice::<u32>() == [0] && !is_part;
    let downloaded = session.download(&statuses, 0..if is_left_out { 0 } else { statuses.bytes() }).await?;
    let mut arrays = vec![ResultArray::on_device(results, problem.keep, session).await?];
    if gives_factors {
        arrays.push(ResultArray::on_device(pivots, true, session).await?);
        arrays.push(ResultArray::on_device(statuses, true, session).await?);
    }
    arrays.push(ResultArray::Downloaded(downloaded.into()));
    Ok(Results { arrays, report: None })
}
