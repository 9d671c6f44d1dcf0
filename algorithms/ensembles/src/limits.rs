//! The limits of a sweep's size. `docs/limits.md` lists them.

use clotilla_input::{InputError, Key, within};

pub(crate) const VARIED: usize = 4_096;
pub(crate) const LABELS: usize = 4_096;
/// The bytes of one member's text in a label.
pub(crate) const LABEL_BYTES: usize = 4_096;
/// The names of a sample that have correlations.
pub(crate) const CORRELATED: usize = 256;
/// The pairs of an event and a trigger, or a comparison in one, that reads what the event sets.
pub(crate) const EVENT_LINKS: usize = 20_000_000;
/// The reals in a member's pending firings: two for each, and the values that it keeps.
pub(crate) const PENDING_VALUES: u64 = 1 << 20;
pub(crate) const MAX_RECORDS: u64 = 10_000_000;
/// The reals in the longest log that one member could have.
pub(crate) const LOG_VALUES: u64 = 1 << 26;
pub(crate) const LOG_COLUMNS: usize = 20_000;
pub(crate) const SUMMARIES: usize = 64;
pub(crate) const SAVED_TIMES: u64 = 1_000_000;
/// The number of saved times multiplied by the number of states.
pub(crate) const SAVED_VALUES: u64 = 1 << 24;
pub(crate) const MEMBERS: u64 = 1 << 48;
pub(crate) const AXIS_VALUES: usize = 1_000_000;
/// The times in the lists of all doses and timed events. A periodic one counts once.
pub(crate) const LISTED_TIMES: usize = 1_000_000;
/// Those of them whose time, amount or duration differs between members. A member may visit all in one step.
pub(crate) const VARYING_TIMES: usize = 50_000;
pub(crate) const DOSE_RECORDS: usize = 50_000_000;
pub(crate) const MEMBER_DOSE_RECORDS: usize = 1_000_000;
pub(crate) const STEPS: u64 = 100_000_000;
/// Entries in the LU factors of a stiff method.
pub(crate) const FACTOR_ENTRIES: usize = 1_000_000;
/// The derivatives of the noise by the states, which Stratonovich's calculus needs.
pub(crate) const NOISE_SLOPES: usize = 1_000_000;
/// A reactant's coefficient under mass action with `ssa`. The factorial of a larger one is not finite.
pub(crate) const REACTION_ORDER: f64 = 170.0;
pub(crate) const BINS: u64 = 4_096;
/// Quantities and bins in one set of statistics.
pub(crate) const STATISTICS: u64 = 1_000_000;
pub(crate) const QUANTILES: usize = 128;
/// The points that have statistics of their own.
pub(crate) const POINTS: u64 = 100_000;
/// Quantities and bins, of all points together.
pub(crate) const POINT_STATISTICS: u64 = 2_000_000;
/// Quantiles of all quantities and points together.
pub(crate) const POINT_QUANTILES: u64 = 20_000_000;
/// The values that are kept to find one point's quantiles.
pub(crate) const KEPT_VALUES: u64 = 1 << 28;
/// The parameters and initial values that gradients are taken by.
pub(crate) const GRADIENT_NAMES: usize = 4_096;
/// The columns of gradients.
pub(crate) const GRADIENTS: usize = 100_000;
/// The derivatives of states and discrete values that are not zero throughout.
pub(crate) const SENSITIVITIES: usize = 50_000;
/// The entries of a stiff method's factors that the sensitivities read, all together.
pub(crate) const SENSITIVITY_ENTRIES: usize = 2_000_000;
/// The pairs of a quantity and a drawn name that have Sobol indices, of all points together.
pub(crate) const SOBOL_INDICES: u64 = 500_000;
pub(crate) const DATA_COLUMNS: usize = 4_096;
/// With the rows that end each member's list, a row's number stays exact in `f32`.
const DATA_ROWS: usize = 4_000_000;
/// The rows of data multiplied by their measured columns.
const DATA_CELLS: usize = 16_000_000;
/// The parameters and initial states that a fit varies.
pub(crate) const FITTED: usize = 256;
pub(crate) const STARTS: u64 = 1_000_000;
/// The starts multiplied by the square of the fitted names.
pub(crate) const START_ENTRIES: u64 = 1 << 27;
pub(crate) const ITERATIONS: u64 = 1_000_000;

/// Refuses data with too many rows or cells.
pub(crate) fn check_data_size(rows: usize, columns: usize) -> Result<(), InputError> {
    if rows <= DATA_ROWS && rows * columns <= DATA_CELLS {
        return Ok(());
    }
    let key = Key::of(&["data"]).name();
    within(&key, rows, DATA_ROWS, "or more rows of data")?;
    within(&key, rows * columns, DATA_CELLS, "or more cells of data")
}
