//! Checking that a sweep's Sobol indices would have a meaning.

use clotilla_input::{InputError, Key, within};

use crate::define::Settings;
use crate::limits;
use crate::members::MemberGenerator;

/// For a sweep with this many quantities at the end.
pub(super) fn check_saltelli(
    settings: &Settings,
    members: &MemberGenerator,
    quantities: usize,
) -> Result<(), InputError> {
    let Some(sample) = settings.saltelli() else { return Ok(()) };
    let (key, points) = (Key::of(&["sample", "method"]), members.count / members.members_per_point);
    if !sample.correlations.is_empty() {
        let message =
            "Sobol indices are for independent names, so a saltelli sample can have no correlations";
        return Err(Key::of(&["sample", "correlations"]).name().invalid(message));
    } else if settings.replicates.is_some_and(|count| count > 1) {
        return Err(key.invalid("a saltelli sample can have no `replicates`; raise its `count` instead"));
    } else if points > 1 && !settings.statistics_by_point {
        return Err(key.invalid(
            "each grid point and listed member has Sobol indices of its own; add by = \"point\" to [statistics]",
        ));
    }
    let pairs = points.saturating_mul((quantities * sample.varied.len()) as u64);
    let what = "pairs of a quantity and a drawn name in all points together (write fewer states)";
    within(&key, pairs, limits::SOBOL_INDICES, what)
}
