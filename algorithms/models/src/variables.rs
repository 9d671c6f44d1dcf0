//! The variables in a model's expression graph. Solvers number their own groups between these.

use clotilla_codegen::expr::Group;

/// The time, which is the only variable of its group.
pub const TIME: Group = Group(0);
/// The states, in their order.
pub const STATES: Group = Group(1);
/// The discrete values, in their order.
pub const DISCRETE: Group = Group(64);
/// The values that an event has kept from the time of its cause. Each event numbers its own.
pub const CAPTURED: Group = Group(67);
