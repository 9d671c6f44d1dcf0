//! What a solver's code depends on.

use clotilla_core::Precision;
use clotilla_models::EventDefinition;

use super::gradients::GradientPlan;
use super::timetable::TimetablePlan;
use crate::define::{Calculus, Method, SummaryDefinition};

/// All that a solver's code depends on, beside the model. A sweep's numbers are not among them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SolverOptions {
    pub(crate) method: Method,
    pub(crate) calculus: Calculus,
    pub(crate) precision: Precision,
    pub(crate) has_fixed_step: bool,
    pub(crate) has_max_dt: bool,
    /// The model's inputs that differ between members.
    pub(crate) varied: Vec<usize>,
    /// For each state and discrete value, whether it starts from a number, and not from the model's
    /// expression.
    pub(crate) starts_from_input: Vec<bool>,
    pub(crate) events: Vec<EventDefinition>,
    /// What there is of doses and timed events, if anything.
    pub(crate) timetable: Option<TimetablePlan>,
    /// The key and the expression of each entry of `[output.values]`.
    pub(crate) values: Vec<(String, String)>,
    /// Each summary, with its name.
    pub(crate) summaries: Vec<(String, SummaryDefinition)>,
    /// The variables that the results have, in the order of their columns. Discrete values count on from the
    /// states.
    pub(crate) written: Vec<usize>,
    pub(crate) has_saves: bool,
    pub(crate) gradients: Option<GradientPlan>,
    pub(crate) data: Option<DataPlan>,
    /// Whether members are drawn by Saltelli's scheme.
    pub(crate) is_saltelli: bool,
}

/// What the code that reads a sweep's data depends on.
///
/// The data are rows of constant reals, in the order of integration: a time, and then each column's measurement and
/// the reciprocal of its sigma. Both are 0 for an empty cell. A time that is never reached ends a member's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DataPlan {
    /// The name and the expression of each column. None if the rows have only times, at which members save.
    pub(crate) observed: Option<Vec<(String, String)>>,
    /// Whether each member has its own rows.
    pub(crate) has_ids: bool,
}

impl DataPlan {
    /// The reals in a row.
    pub(crate) fn row_width(&self) -> usize {
        1 + 2 * self.observed.as_ref().map_or(0, Vec::len)
    }
}

impl SolverOptions {
    /// If there is a loss, the name and the expression of each measured column.
    pub(crate) fn observed(&self) -> Option<&[(String, String)]> {
        self.data.as_ref()?.observed.as_deref()
    }
}

impl SolverOptions {
    /// Whether members draw random numbers as they run.
    pub(crate) fn is_random(&self) -> bool {
        self.method.is_stochastic() || self.events.iter().any(|event| event.firing.priority.is_some())
    }
}
