//! A solver's kernel, in the form that suits a device.

use clotilla_codegen::ir::{self, opencl};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use super::launch_shape::LaunchShape;
use crate::layout::{RUNNING, Reals};
use crate::members;
use crate::solver::{Kernel, Sharing, Solver, Target, WARP};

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
/// The limit for a program that spills. It measured 4% faster than 255 on a stiff model, and level on another.
const PTX_SPILLED_REGISTERS: usize = 248;
/// On NVIDIA's cards, a model with no more states and operations than these loads its numbers from constant
/// memory. That saves instructions but takes registers, so it makes larger models slower.
const MAX_LOADING_STATES: usize = 4;
const MAX_LOADING_WORK: f64 = 1_500.0;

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
    let is_tiny =
        solver.layout.counts.states <= MAX_LOADING_STATES && solver.attempt_work <= MAX_LOADING_WORK;
    let functions = if !ptx.is_empty() && may_spill && is_tiny {
        opencl::functions_with_loaded_numbers(program)
    } else {
        opencl::functions(program, lanes)
    };
    let kernel = include_str!("kernel.cl").replace(FUNCTIONS_MARKER, &functions);
    let has_records = solver.options.timetable.as_ref().is_some_and(|plan| plan.has_records);
    let vendor = if device.ptx { "#define NVIDIA" } else { "" };
    let parts = [
        vendor,
        &opencl::prelude(program.float, lanes),
        ptx,
        if has_records { "#define RECORDS" } else { "" },
        if solver.options.is_saltelli { "#define SALTELLI" } else { "" },
        &definitions,
        &members::kernel_source(),
        &kernel,
    ];
    let registers = sharing.map(|sharing| ptx_registers(program, sharing));
    let registers = registers.or(spilled.is_some().then_some(PTX_SPILLED_REGISTERS)).filter(|_| device.ptx);
    let registers = registers.map(|registers| format!("-cl-nv-maxrregcount={registers}"));
    let division = opencl::division_option(program).filter(|_| device.rounds_f32_division);
    Source {
        text: parts.join("\n"),
        options: Vec::from_iter(registers.as_deref().into_iter().chain(division)).join(" "),
    }
}
