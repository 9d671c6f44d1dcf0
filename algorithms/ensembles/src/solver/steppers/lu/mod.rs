//! Sparse LU factors of `shift · M + A`, with pivots in an order that is fixed beforehand.
//!
//! Choosing pivots as it goes would make neighbouring members take different paths. Here a bad
//! pivot only rejects the step: a shorter step has a larger shift, which makes every pivot good.
//! M is the identity, but for a zero in the row of each algebraic state.
//!
//! - `pattern` orders the pivots, and finds the entries of the factors.
//! - `by_rows` factorises and solves in one work-item.
//! - `by_levels` does so in several, from the `updates` that do not wait for each other.
//! - `blocks` solves for sensitivities with the same factors.

mod blocks;
mod by_levels;
mod by_rows;
mod factors;
mod pattern;
mod updates;

pub(crate) use blocks::Origin;
pub(super) use blocks::{Blocks, BlocksByRows};
pub(super) use by_levels::{ByLevels, Elimination};
pub(super) use by_rows::ByRows;
pub(super) use factors::{Factors, Shift};
pub(super) use pattern::{Ordering, Pattern};
