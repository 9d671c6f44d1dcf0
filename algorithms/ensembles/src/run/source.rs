//! A solver's kernel, in the form that suits a device.

use clotilla_codegen::ir::{self, opencl};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use crate::layout::RUNNING;
use crate::members;
use crate::solver::Solver;

/// Where the solver's own functions go in `kernel.cl`.
const FUNCTIONS_MARKER: &str = "// The solver's functions\n";
/// The bytes of reals that a GPU's work-item keeps in registers, of the 1,020 that it can have.
const REGISTER_BYTES: usize = 700;
/// A work-item's share of local memory, for the reals that do not fit in registers.
/// OpenCL promises 32 KiB, which should serve 256 work-items.
const LOCAL_BYTES: usize = 128;
/// A work-group's share of local memory on NVIDIA's cards. A multiprocessor can hold six such groups.
const PTX_LOCAL_BYTES: usize = 37_120;

/// How a solver's members are divided among a device's work-items.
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
        let (units, is_small) =
            (device.compute_units as usize, solver.is_unrolled && solver.layout.counts.states <= 8);
        if !device.kind.is_cpu() {
            return Self {
                lanes: 1,
                group: if device.ptx && !is_small { 32 } else { 64 },
                min_saturating: units * if is_small { 512 } else { 256 },
            };
        }
        if device.vector_bytes == 0 {
            // The driver vectorises across a group's work-items itself.
            return Self { lanes: 1, group: 32, min_saturating: units * 32 };
        }
        // Two vectors hide each other's latency, as long as the states are few enough for registers.
        let bytes = device.vector_bytes * if is_small { 2 } else { 1 };
        let lanes = (bytes / solver.options.precision.bytes()).next_power_of_two().clamp(2, 16);
        // A larger group would only multiply the stack that it needs.
        Self { lanes, group: 1, min_saturating: units * lanes }
    }
}

pub(super) fn source(solver: &Solver, device: &Capabilities) -> Source {
    let (LaunchShape { lanes, group, .. }, real) =
        (LaunchShape::new(solver, device), solver.options.precision.bytes());
    let positions = if device.ptx { PTX_LOCAL_BYTES / group } else { LOCAL_BYTES } / real;
    let may_spill = !device.kind.is_cpu() && solver.is_unrolled;
    let spilled = may_spill.then(|| ir::spill(&solver.program, REGISTER_BYTES / real, positions)).flatten();
    let program = spilled.as_ref().unwrap_or(&solver.program);
    let uniforms = |kind| (0..program.uniforms).map(|slot| format!(", {kind}u{slot}")).collect::<String>();
    let definitions = format!(
        "#define SPILLED {}\n#define GROUP {group}\n#define MEMORY_SIZE {}\n\
         #define UNIFORM_PARAMETERS {}\n#define UNIFORM_ARGUMENTS {}\n\
         #define RUNNING {RUNNING}\n#define FIRST_RULE {}\n",
        u8::from(spilled.is_some()),
        program.memory,
        uniforms("real "),
        uniforms(""),
        solver.layout.rules.range().start,
    );
    let ptx = if device.ptx && solver.options.precision == Precision::F64 { opencl::PTX } else { "" };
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
    Source { text: parts.join("\n"), ..Source::default() }
}
