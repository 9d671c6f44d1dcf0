//! A solver's kernel, in the form that suits a device.

use clotilla_codegen::ir::{self, opencl};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use crate::layout::{RUNNING, Reals};
use crate::members;
use crate::solver::{GroupLimits, Kernel, Sharing, Solver, Target, WARP};

/// Where the solver's own functions go in `kernel.cl`.
const FUNCTIONS_MARKER: &str = "// The solver's functions\n";
/// The bytes of reals that a GPU's work-item keeps in registers, of the 1,020 that it can have.
const REGISTER_BYTES: usize = 700;
/// A work-item's share of local memory, for the reals that do not fit in registers.
/// OpenCL promises 32 KiB, which should serve 256 work-items.
const LOCAL_BYTES: usize = 128;
/// A work-group's share of local memory on NVIDIA's cards. A multiprocessor can hold six such groups.
const PTX_LOCAL_BYTES: usize = 37_120;
/// The local memory of one multiprocessor of NVIDIA's Hopper cards.
const PTX_UNIT_LOCAL_BYTES: usize = 228 << 10;
/// Limits on a work-item's registers, each with the warps that one of NVIDIA's multiprocessors can then hold.
const PTX_REGISTERS: [(usize, usize); 4] = [(96, 20), (128, 16), (168, 12), (255, 8)];
/// The most work-items in a group that shares members. Larger groups leave each too few registers.
const MAX_SHARING_ITEMS: usize = 256;
/// The most local memory of such a group. With more, a compute unit would hold too few of them.
const MAX_SHARING_BYTES: usize = 48 << 10;
/// The local memory that is left for votes, and for what a driver keeps there itself.
const RESERVED_LOCAL_BYTES: usize = 128;
/// About how many states a GPU's compute unit keeps in its registers.
const STATES_IN_COMPUTE_UNIT: usize = 2_048;

/// The kind of device that `device` is, with work-groups as large as it promises.
pub(super) fn target(device: &Capabilities) -> Target {
    if device.kind.is_cpu() {
        return Target::Cpu;
    }
    Target::Gpu(GroupLimits {
        items: device.max_group_size.unwrap_or(1).min(device.max_group_sizes[0]).min(MAX_SHARING_ITEMS),
        local_bytes: device.local_memory.min(MAX_SHARING_BYTES).saturating_sub(RESERVED_LOCAL_BYTES),
    })
}

/// How a solver's members are divided among a device's work-items, unless several share each.
#[derive(Clone, Copy)]
pub(super) struct LaunchShape {
    /// Members in a work-item.
    pub(super) lanes: usize,
    /// Work-items in a group.
    pub(super) group: usize,
    /// The members that keep the whole device busy.
    pub(super) min_saturating: usize,
}

impl LaunchShape {
    pub(super) fn new(solver: &Solver, device: &Capabilities) -> Self {
        let (units, states) = (device.compute_units as usize, solver.layout.counts.states);
        let is_unrolled = solver.is_unrolled(target(device));
        let is_small = is_unrolled && states <= 8;
        if !device.kind.is_cpu() {
            let in_unit = if is_unrolled {
                256 << u8::from(is_small)
            } else {
                (STATES_IN_COMPUTE_UNIT / states.max(1)).clamp(2, 64)
            };
            return Self {
                lanes: 1,
                group: if device.ptx && !is_small { 32 } else { 64 },
                min_saturating: units * in_unit,
            };
        }
        if device.vector_bytes == 0 {
            // The driver vectorises across a group's work-items itself.
            return Self { lanes: 1, group: 32, min_saturating: units * 32 };
        }
        // Two vectors hide each other's latency, as long as the states are few enough for registers. In loops
        // they also share the reading of subscripts. A function is one long chain of operations, and needs four.
        let bytes = device.vector_bytes
            * if solver.calls_functions { 4 } else { 1 + usize::from(is_small || !is_unrolled) };
        let lanes = (bytes / solver.options.precision.bytes()).next_power_of_two().clamp(2, 16);
        // A larger group would only multiply the stack that it needs.
        Self { lanes, group: 1, min_saturating: units * lanes }
    }
}

/// The bytes that come before a problem's constants in the kernel's inputs: the program's literals, and then
/// its index tables. Each takes an even number of words.
pub(super) fn tables(program: &ir::Program, precision: Precision) -> [Vec<u8>; 2] {
    let literals = Reals::new(precision, program.literals.iter().copied());
    [literals.bytes(), bytemuck::cast_slice(&program.index_tables)].map(|bytes| {
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
        padded
    })
}

/// The registers to allow a work-item of a shared program on NVIDIA's cards. Left alone, their compiler takes
/// so many that too few groups are resident to hide each other's barriers.
fn ptx_registers(program: &ir::Program, Sharing { members, register_bytes }: Sharing) -> usize {
    let (warps, local_bytes) =
        ((members * program.parts).div_ceil(WARP), program.local_memory * members * program.float.bytes());
    let groups =
        |&(_, resident): &(usize, usize)| (resident / warps).min(PTX_UNIT_LOCAL_BYTES / local_bytes.max(1));
    // Of the limits that allow the most groups, this takes the last.
    let enough =
        PTX_REGISTERS.into_iter().filter(|(registers, _)| registers * size_of::<u32>() >= register_bytes);
    enough.max_by_key(groups).map_or(255, |(registers, _)| registers)
}

pub(super) fn source(solver: &Solver, device: &Capabilities, target: Target) -> Source {
    let (LaunchShape { lanes, group, .. }, precision) =
        (LaunchShape::new(solver, device), solver.options.precision);
    let (Kernel { program, sharing }, real) = (&*solver.kernel(target), precision.bytes());
    let positions = if device.ptx { PTX_LOCAL_BYTES / group } else { LOCAL_BYTES } / real;
    let may_spill = !device.kind.is_cpu() && solver.is_unrolled(target);
    let spilled = may_spill.then(|| ir::spill(program, REGISTER_BYTES / real, positions)).flatten();
    let program = spilled.as_ref().unwrap_or(program);
    let uniforms = |kind| (0..program.uniforms).map(|slot| format!(", {kind}u{slot}")).collect::<String>();
    let [literal_words, index_words] = tables(program, precision).map(|bytes| bytes.len() / size_of::<u32>());
    let definitions = format!(
        "#define SPILLED {}\n#define PARTS {}\n#define GROUP {}\n#define MEMORY_SIZE {}\n#define LOCAL_SIZE {}\n\
         #define LITERAL_WORDS {literal_words}\n#define INDEX_WORDS {index_words}\n\
         #define UNIFORM_PARAMETERS {}\n#define UNIFORM_ARGUMENTS {}\n\
         #define RUNNING {RUNNING}\n#define FIRST_RULE {}\n",
        u8::from(spilled.is_some()),
        program.parts,
        sharing.map_or(group, |sharing| sharing.members),
        program.memory,
        program.local_memory,
        uniforms("real "),
        uniforms(""),
        solver.layout.rules.range().start,
    );
    let ptx = if device.ptx && precision == Precision::F64 { opencl::PTX } else { "" };
    let kernel = include_str!("kernel.cl").replace(FUNCTIONS_MARKER, &opencl::functions(program, lanes));
    let vendor = if device.ptx { "#define NVIDIA" } else { "" };
    let parts = [
        vendor,
        &opencl::prelude(program.float, lanes),
        ptx,
        &definitions,
        &members::kernel_source(),
        &kernel,
    ];
    let registers = sharing
        .filter(|_| device.ptx)
        .map(|sharing| format!("-cl-nv-maxrregcount={}", ptx_registers(program, sharing)));
    let division = opencl::division_option(program).filter(|_| device.rounds_f32_division);
    Source {
        text: parts.join("\n"),
        options: Vec::from_iter(registers.as_deref().into_iter().chain(division)).join(" "),
    }
}
