//! The limits of a model's size. `docs/limits.md` lists them.

pub(crate) const STATES: usize = 2_000;
pub(crate) const PARAMETERS: usize = 20_000;
pub(crate) const TABLES: usize = 1_000;
/// The points of all tables together.
pub(crate) const TABLE_POINTS: usize = 1_000_000;
