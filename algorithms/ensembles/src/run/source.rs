//! A solver's kernel, in the form that suits a device.

use clotilla_core::PrecisionExt;
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use crate::members;
use crate::solver::Solver;
use clotilla_codegen::ir::{self, opencl};
use clotilla_core::Precision;

/// Where the solver's own functions go in `kernel.cl`.
const MARK: &str = "// The solver's functions\n";
/// The bytes of reals that a GPU's work-item keeps in registers, of the 1,020 that it can have.
const REGISTER_BYTES: usize = 700;
/// Its share of local memory for the rest. OpenCL promises 32 KiB, which should serve 256 work-items.
const LOCAL_BYTES: usize = 128;
/// A whole group's share on NVIDIA's cards, of which a multiprocessor can hold six.
const PTX_LOCAL_BYTES: usize = 37_120;

/// How a solver is laid over a device.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    /// Members in a work-item.
    pub(super) lanes: usize,
    /// Work-items in a group.
    pub(super) group: usize,
    /// The members that keep the whole device busy.
    pub(super) fill: usize,
}

impl Spread {
    pub(super) fn new(solver: &Solver, device: &Capabilities) -> Self {
        let (units, is_small) =
            (device.compute_units as usize, solver.is_unrolled && solver.layout.states <= 8);
        if !device.kind.is_cpu() {
            return Self {
                lanes: 1,
                group: if device.ptx && !is_small { 32 } else { 64 },
                fill: units * if is_small { 512 } else { 256 },
            };
        }
        // Two vectors hide each other's latency, as long as the states are few enough for registers.
        let bytes = device.vector_bytes * if is_small { 2 } else { 1 };
        let lanes = (bytes / solver.form.precision.bytes()).next_power_of_two().clamp(2, 16);
        // A larger group would only multiply the stack that it needs.
        Self { lanes, group: 1, fill: units * lanes }
    }
}

pub(super) fn source(solver: &Solver, device: &Capabilities) -> Source {
    let (Spread { lanes, group, .. }, real) = (Spread::new(solver, device), solver.form.precision.bytes());
    let slots = if device.ptx { PTX_LOCAL_BYTES / group } else { LOCAL_BYTES } / real;
    let may_spill = lanes == 1 && solver.is_unrolled;
    let spilled = may_spill.then(|| ir::spill(&solver.program, REGISTER_BYTES / real, slots)).flatten();
    let program = spilled.as_ref().unwrap_or(&solver.program);
    let uniforms = |kind| (0..program.uniforms).map(|slot| format!(", {kind}u{slot}")).collect::<String>();
    let definitions = format!(
        "#define SPILLED {}\n#define GROUP {group}\n#define MEMORY_SIZE {}\n\
         #define UNIFORM_PARAMETERS {}\n#define UNIFORM_ARGUMENTS {}\n",
        u8::from(spilled.is_some()),
        program.memory,
        uniforms("real "),
        uniforms(""),
    );
    let ptx = if device.ptx && solver.form.precision == Precision::F64 { opencl::PTX } else { "" };
    let kernel = include_str!("kernel.cl").replace(MARK, &opencl::functions(program, lanes));
    let parts = [&opencl::prelude(program.precision, lanes), ptx, &definitions, members::KERNEL, &kernel];
    Source { text: parts.join("\n"), ..Source::default() }
}
