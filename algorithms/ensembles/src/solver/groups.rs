//! The groups of variables that a solver adds to a model's expression graph.

use clotilla_codegen::expr::Group;
pub(crate) use clotilla_models::{CAPTURED, DISCRETE, STATES, TIME};

/// What the right side holds constant from one of its switches in time to the next.
pub(crate) const RIGHT_SIDE_HELD: Group = Group(2);
/// What events and summaries hold constant from one of their switches in time to the next.
pub(crate) const OBSERVED_HELD: Group = Group(3);
/// What is held constant between the switches that are found by scanning a step.
pub(crate) const SCANNED_HELD: Group = Group(4);
/// Where the search for the next switch in time starts. `switches::Origin` names the places.
pub(crate) const ORIGIN: Group = Group(5);
/// A point of a step: the states that are observed, and then the time.
pub(crate) const POINT: Group = Group(6);
/// How fast each entry of [`POINT`] changes, or how large its error is.
pub(crate) const TANGENT: Group = Group(7);
/// The lower and the upper bounds of [`POINT`] over part of a step.
pub(crate) const POINT_BOUNDS: [Group; 2] = [Group(8), Group(9)];
/// The lower and the upper bounds of [`TANGENT`] over part of a step.
pub(crate) const TANGENT_BOUNDS: [Group; 2] = [Group(10), Group(11)];
/// The weights with which coupled constraints are combined during one step.
pub(crate) const CONSTRAINT_WEIGHTS: Group = Group(32);
/// The member's own values of the varied names.
pub(crate) const VARIED: Group = Group(12);
/// For each state that can be dosed, the rate of its infusions.
pub(crate) const INFUSION: Group = Group(20);
/// One row of data: each column's measurement, and the reciprocal of its sigma.
pub(crate) const MEASURED: Group = Group(90);
/// The side of zero that each of the triggers' relations is on.
pub(crate) const SIDES: Group = Group(65);
/// The large expressions that the values of events share.
pub(crate) const COMMON: Group = Group(66);
