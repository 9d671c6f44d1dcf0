//! Each member's varied values, from its number alone.
//!
//! Devices compute them with `members.cl`, so nothing is uploaded for a grid or a sample, and the
//! host computes the same bits with `rule.rs`, so nothing is downloaded. Both use only integers,
//! products and fused multiply-adds, on tables that `grid.rs` and `draws.rs` make.

mod correlations;
mod draws;
mod generator;
mod grid;
mod list;
mod normal;
mod rule;
mod sobol;

pub(crate) use draws::unit_points;
pub(crate) use generator::{Listed, MemberGenerator, varied_names};
#[cfg(test)]
pub(crate) use rule::mix;
pub(crate) use rule::{Rule, kernel_source, value};
