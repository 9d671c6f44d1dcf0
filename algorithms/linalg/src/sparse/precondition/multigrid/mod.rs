//! Smoothed-aggregation multigrid (Vaněk, Mandel and Brezina, 1996), as one symmetric V-cycle.
//!
//! Strongly coupled unknowns are joined into aggregates, each of which is one unknown of the next level. The
//! coarse levels represent vectors that are constant on each aggregate, after one step of smoothing.

mod aggregates;
mod coarsest;
mod hierarchy;
mod level;
mod prolongation;

pub(super) use hierarchy::build;
