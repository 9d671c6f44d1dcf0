//! How a solver's members are divided among a device's work-items.

use clotilla_core::PrecisionExt;
use clotilla_device_actors::Capabilities;

use crate::solver::{GroupLimits, Solver, Target};

/// The most work-items in a group that shares members. Larger groups leave each too few registers.
const MAX_SHARING_ITEMS: usize = 256;
/// The most local memory of such a group. With more, a compute unit would hold too few of them.
const MAX_SHARING_BYTES: usize = 48 << 10;
/// The local memory that is left for votes, and for what a driver keeps there itself.
const RESERVED_LOCAL_BYTES: usize = 128;
/// About how many states a GPU's compute unit keeps in its registers.
const STATES_IN_COMPUTE_UNIT: usize = 2_048;
/// A stochastic step is one long chain of operations, so a compute unit needs many members to stay busy.
const STOCHASTIC_MEMBERS_IN_COMPUTE_UNIT: usize = 1_024;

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

/// Where several work-items share each member, the kernel itself has the size of its groups.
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
            let in_unit = if solver.options.method.is_stochastic() && (is_unrolled || !solver.can_be_shared())
            {
                STOCHASTIC_MEMBERS_IN_COMPUTE_UNIT
            } else if is_unrolled {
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
