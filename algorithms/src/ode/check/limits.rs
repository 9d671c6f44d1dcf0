//! The limits of size. `docs/limits.md` lists them.

use std::fmt::Display;

use clotilla_policies::input::{InputError, InputErrorKind, Key};

pub(in crate::ode) const STATES: usize = 2_000;
pub(in crate::ode) const PARAMETERS: usize = 20_000;
pub(in crate::ode) const VARIED: usize = 4_096;
pub(in crate::ode) const TABLES: usize = 1_000;
pub(in crate::ode) const TABLE_POINTS: usize = 1_000_000;
/// With more corners than this inside the span, steps do not end at them.
pub(in crate::ode) const CORNERS: usize = 10_000;
pub(in crate::ode) const EVENTS: usize = 64;
pub(in crate::ode) const SUMMARIES: usize = 64;
pub(in crate::ode) const SAVED_TIMES: u64 = 1_000_000;
/// Saved times times states.
pub(in crate::ode) const SAVED_VALUES: u64 = 1 << 24;
pub(in crate::ode) const MEMBERS: u64 = 1 << 48;
pub(in crate::ode) const AXIS_VALUES: usize = 1_000_000;
pub(in crate::ode) const STEPS: u64 = 100_000_000;
/// In the LU factors of a stiff method.
pub(in crate::ode) const FACTOR_ENTRIES: usize = 100_000;
pub(in crate::ode) const BINS: u64 = 4_096;
/// Quantities and bins in one set of statistics.
pub(in crate::ode) const STATISTICS: u64 = 1_000_000;

pub(in crate::ode) fn within<T: PartialOrd + Display>(
    key: &Key,
    count: T,
    limit: T,
    what: &str,
) -> Result<(), InputError> {
    if count <= limit {
        return Ok(());
    }
    Err(key.error(InputErrorKind::Limit, format!("there are {count} {what}, and the limit is {limit}")))
}
