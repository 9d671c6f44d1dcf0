//! What is printed when a sweep has ended.

mod json;
mod text;

use clotilla::{Quantity, Schema, Statistics, Status};
use indicatif::HumanCount;

use super::tally::Outcome;
use crate::failure::{Result, print, tell};

const STIFFNESS_HINT: &str = "hint: members that run out of steps are often stiff. In [solve], try method = \"rodas5p\", \
                              or rescue = { method = \"rodas5p\" } for those members alone";

pub fn show(outcome: &Outcome, schema: &Schema, as_json: bool) -> Result<()> {
    if as_json {
        print(json::summary(outcome, schema))?
    } else {
        print(text::summary(outcome, schema))?
    }
    let statistics = &outcome.statistics;
    let failures: Vec<_> = statuses(statistics).filter(|(status, _)| status.is_failure()).collect();
    if !failures.is_empty() {
        let failed = HumanCount(failures.iter().map(|(_, members)| members).sum());
        let each: Vec<_> =
            failures.iter().map(|&(status, members)| format!("{} {status}", HumanCount(members))).collect();
        tell(format_args!(
            "warning: {failed} of {} members failed: {}",
            HumanCount(statistics.member_count()),
            each.join(", ")
        ));
    }
    if statistics.count(Status::MaxSteps) > 0 && !schema.method().is_stiff() {
        tell(STIFFNESS_HINT);
    }
    Ok(())
}

/// Those that any member has, with how many do.
fn statuses(statistics: &Statistics) -> impl Iterator<Item = (Status, u64)> {
    Status::ALL.iter().map(|&status| (status, statistics.count(status))).filter(|&(_, members)| members > 0)
}

/// Each state, with its min, mean and max at the end.
fn states<'a>(
    statistics: &'a Statistics,
    schema: &'a Schema,
) -> impl Iterator<Item = (&'a String, [Option<f64>; 3])> {
    let extent = |state: &Quantity| {
        [state.min().map(|min| min.value()), state.mean(), state.max().map(|max| max.value())]
    };
    let extents = statistics.at_end().iter().map(extent).chain(std::iter::repeat([None; 3]));
    schema.states().iter().zip(extents)
}
