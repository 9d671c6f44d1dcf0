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
/// The length of a step of Euler and Maruyama's method.
pub(crate) const STEP: Group = Group(40);
/// The increment of each Wiener process over that step.
pub(crate) const WIENER: Group = Group(41);
/// The side of zero that each of the triggers' relations is on.
pub(crate) const SIDES: Group = Group(65);
/// The large expressions that the values of events share.
pub(crate) const COMMON: Group = Group(66);
/// The derivatives of [`INFUSION`] by each name that the timetable reads.
pub(crate) const INFUSION_SLOPES: Group = Group(100);
/// How the times of what is due in the timetable move with each such name.
pub(crate) const DUE_SHIFTS: Group = Group(101);
/// A few times and sizes, which each routine of the gradients defines for itself.
pub(crate) const MOMENT: Group = Group(102);
/// What is added to each switch's argument, to put it on one side of a threshold that it is at.
pub(crate) const OFFSETS: Group = Group(103);
/// What is added to each state's rate, to give its velocity at a jump.
pub(crate) const BIAS: Group = Group(104);
/// The size of each state along the last step.
pub(crate) const SIZES: Group = Group(105);
/// How fast each entry of [`TANGENT`] changes.
pub(crate) const CURVATURE: Group = Group(106);
/// The record of each differentiated extreme's highest point.
pub(crate) const PEAKS: Group = Group(107);
/// The greatest value so far of each such extreme, and then the time of each.
pub(crate) const HIGHEST: Group = Group(108);
/// How the time of the last jump moves with each name that can move one.
pub(crate) const PEAK_SHIFTS: Group = Group(109);
/// The mean of each integrand, as the observers found it.
pub(crate) const MEANS: Group = Group(110);
