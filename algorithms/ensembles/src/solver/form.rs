//! Choosing the form of a solver's program, from the model's size and the device.
//!
//! - Unrolled: every array is registers. It is the fastest while those suffice and the build is quick.
//! - Looped: vectors are in memory, and equations of one shape are a loop. A CPU's cache keeps that fast.
//! - Shared: several work-items of a GPU each keep some states in registers. Its global memory is too slow.
//!
//! The numbers here estimate where the forms cost the same, from timings on an NVIDIA H200 and through PoCL.

use clotilla_codegen::Float;
use clotilla_codegen::expr::Batches;
use clotilla_codegen::ir::{Form, Partition, Vectors};

use super::groups::STATES;
use super::routines::Routines;
use super::system::MAX_INLINE_OPERATIONS;

/// The most states and operations of a program that is unrolled for a GPU.
const MAX_UNROLLED_ON_GPU: [usize; 2] = [40, 12_000];
/// The same for an OpenCL driver on a CPU, which has few registers and takes long to build each operation.
const MAX_UNROLLED_ON_CPU: [usize; 2] = [12, 4_000];
/// The same for the host, where unrolling costs only the memory of the instructions.
const MAX_UNROLLED_ON_HOST: [usize; 2] = [usize::MAX, 500_000];
/// The most varied names that a device keeps in registers.
const MAX_UNROLLED_VARIED: usize = 64;
/// Equations that repeat are shared sooner: once their states take more than these bytes, with an explicit
/// method and with a stiff one.
const MAX_UNROLLED_REGULAR_BYTES: [usize; 2] = [176, 240];
/// Beside vectors that are not unrolled, observers are if they have no more operations than this.
const MAX_UNROLLED_OBSERVERS: usize = 2_000;

/// The bytes of a part's vectors: what leaves registers for several groups, what fits in its registers, and
/// what is still faster spilled by the driver than kept in memory.
const VECTOR_BYTES: [usize; 3] = [512, 800, 3_200];
/// A part should have no more of an attempt's operations than this, however few the states.
const MAX_PART_OPERATIONS: usize = 4_000;
/// The relations of triggers that each part should have, where they are looped.
const PART_RELATIONS: usize = 16;
/// What controlling a step costs each part, as a number of slots.
const CONTROL_SLOTS: f64 = 1.5;
/// The work-items that most GPUs run in lockstep. Only speed depends on it.
pub(crate) const WARP: usize = 32;
/// The work-items of a group: the fewest, and the most that are of use where equations repeat.
const GROUP_ITEMS: [usize; 2] = [2 * WARP, 6 * WARP];

/// The kind of device that a program is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Host,
    Cpu,
    Gpu(GroupLimits),
}

/// What one work-group may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GroupLimits {
    pub(crate) items: usize,
    pub(crate) local_bytes: usize,
}

/// The targets for which a solver's whole program is unrolled.
#[derive(Clone, Copy)]
pub(super) struct Unrolling {
    on_host: bool,
    on_cpu: bool,
    on_gpu: bool,
}

impl Unrolling {
    /// For a sweep that varies this many names. `rates` gives the batches of the right side.
    pub(super) fn new(
        routines: &Routines,
        varied: usize,
        float: Float,
        rates: impl FnOnce() -> Batches,
    ) -> Self {
        let (states, operations) = (routines.rates.outputs(), routines.code_size());
        let has_subscripts = routines.network.as_ref().is_some_and(|network| network.has_subscripts());
        let fits = |[max_states, max_operations]: [usize; 2]| {
            states <= max_states && operations <= max_operations && !has_subscripts
        };
        let is_regular = || {
            let rates = rates();
            3 * rates.code_size(usize::MAX) <= routines.rates.operations() && rates.temporaries() <= states
        };
        let suits_devices = varied <= MAX_UNROLLED_VARIED && !routines.has_looped_events();
        Self {
            on_host: fits(MAX_UNROLLED_ON_HOST),
            on_cpu: fits(MAX_UNROLLED_ON_CPU) && suits_devices,
            on_gpu: fits(MAX_UNROLLED_ON_GPU)
                && suits_devices
                && (states * float.bytes()
                    <= MAX_UNROLLED_REGULAR_BYTES[usize::from(routines.scheme.is_stiff())]
                    || routines.network.is_some()
                    || !is_regular()),
        }
    }

    pub(super) fn on(self, target: Target) -> bool {
        match target {
            Target::Host => self.on_host,
            Target::Cpu => self.on_cpu,
            Target::Gpu(_) => self.on_gpu,
        }
    }
}

/// The form in which one work-item has a member.
pub(super) fn unshared(routines: &Routines, is_unrolled: bool) -> Form {
    let has_few_observers = routines.observer_code_size() <= MAX_UNROLLED_OBSERVERS;
    Form { is_unrolled: is_unrolled || has_few_observers, ..Form::unshared(is_unrolled) }
}

/// The form in which several work-items share a member, and the most members for a group of at most `items`.
/// `rates` are the batches of the right side.
pub(super) fn shared(routines: &Routines, rates: &Batches, float: Float, items: usize) -> (Form, usize) {
    let (states, looped) = (rates.outputs(), unshared(routines, false));
    let slots = VECTOR_BYTES.map(|bytes| bytes / (routines.scheme.vectors() * float.bytes()));
    // Looped observers want a part for each function. They also branch often, so few members should wait together.
    let watched = routines.watched.as_ref().filter(|_| !looped.is_unrolled).map(|watched| watched.len());
    let relations = routines
        .events
        .as_ref()
        .filter(|events| !events.is_unrolled)
        .map(|events| events.relation_count() / PART_RELATIONS);
    let watched = watched.max(relations);
    let fewest = routines.attempt_operations().div_ceil(MAX_PART_OPERATIONS).min(WARP);
    let fewest = fewest.max(watched.unwrap_or(0).min(4 * WARP)).clamp(2, items);
    let members = |parts: usize, most_items: usize| {
        let most_items = if watched.is_some() { GROUP_ITEMS[0] } else { most_items };
        let items = items.min(if relations.is_some() { WARP } else { most_items });
        1 << (items / parts).clamp(1, WARP).ilog2()
    };

    // Equations that repeat can stay in registers, if the parts have whole slots of each shape.
    let cost = |parts: &usize| {
        let members = members(*parts, GROUP_ITEMS[1]);
        (rates.slots(*parts) as f64 + CONTROL_SLOTS) * (parts * members).next_multiple_of(WARP) as f64
            / members as f64
    };
    let regular = |slots: usize, fewest: usize| {
        let fits =
            |&parts: &usize| rates.slots(parts) <= slots && rates.code_size(parts) <= MAX_INLINE_OPERATIONS;
        let parts = (fewest..=items).filter(fits).min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
        let partition = rates.partition(STATES, parts);
        let fits =
            partition.slots() <= slots + 2 && rates.code_in_rounds(&partition) <= MAX_INLINE_OPERATIONS;
        fits.then(|| (parts, members(parts, GROUP_ITEMS[1]), Vectors::Divided(partition)))
    };
    let irregular = || {
        let parts = states.div_ceil(slots[0]).max(fewest).next_power_of_two().min(items);
        let fits = (1..=slots[2]).contains(&states.div_ceil(parts));
        (
            parts,
            members(parts, items),
            if fits { Vectors::Divided(Partition::cyclic(states, parts)) } else { Vectors::InMemory },
        )
    };
    let (parts, members, vectors) = [(slots[0], fewest), (slots[1], fewest), (slots[2], items)]
        .into_iter()
        .filter(|_| states > 0)
        .find_map(|(slots, fewest)| regular(slots, fewest))
        .unwrap_or_else(irregular);
    (Form { vectors, parts, parts_in_lockstep: (WARP / members).max(1), ..looped }, members)
}

/// The members in a group: at most `most`, and so few that each has its `hot_bytes` in local memory, unless
/// that would leave too few work-items.
pub(super) fn members_in_group(most: usize, parts: usize, hot_bytes: usize, limits: GroupLimits) -> usize {
    let fitting = 1 << (limits.local_bytes / hot_bytes.max(1)).max(1).ilog2();
    GROUP_ITEMS[0].div_ceil(parts).next_power_of_two().max(fitting).min(most)
}

/// About how many bytes of registers each part of a shared form needs.
pub(super) fn register_bytes(routines: &Routines, rates: &Batches, form: &Form, float: Float) -> usize {
    let slots = if let Vectors::Divided(partition) = &form.vectors { partition.slots() } else { 1 };
    // Observers hold many values, and so does a Jacobian whose entries all differ.
    let is_irregular = rates.code_size(usize::MAX) > MAX_INLINE_OPERATIONS;
    let scalars = if routines.watched.is_some()
        || routines.events.is_some()
        || routines.scheme.is_stiff() && is_irregular
    {
        40
    } else {
        8
    };
    (slots * routines.scheme.vectors() + scalars) * float.bytes()
}
