//! What is printed when a sweep has ended.

mod facts;
mod json;
mod text;

use clotilla::{Method, Schema, Status};
use facts::status_counts;
use indicatif::HumanCount;
pub use json::statistics_json;

use super::progress::Outcome;
use crate::console::{print_message, print_result};
use crate::failure::Result;
use crate::format::pluralize;

const STIFFNESS_HINT: &str = "hint: members that run out of steps are often stiff. In [solve], \
                              try method = \"rodas5p\", or rescue = { method = \"rodas5p\" } \
                              for those members alone";

/// Prints the summary, and any warnings about failed members.
pub fn print(outcome: &Outcome, schema: &Schema, as_json: bool) -> Result<()> {
    if as_json {
        print_result(json::summary(outcome, schema))?
    } else {
        print_result(text::summary(outcome, schema))?
    }
    let statistics = &outcome.statistics;
    let failures: Vec<_> = status_counts(statistics).filter(|(status, _)| status.is_failure()).collect();
    if !failures.is_empty() {
        let failed = HumanCount(failures.iter().map(|(_, members)| members).sum());
        let each: Vec<_> =
            failures.iter().map(|&(status, members)| format!("{} {status}", HumanCount(members))).collect();
        print_message(format_args!(
            "warning: {failed} of {} members failed: {}",
            HumanCount(statistics.member_count()),
            each.join(", ")
        ));
    }
    if let left_out @ 1.. = statistics.firings_left_out() {
        let left_out = pluralize(left_out, "firing");
        print_message(format_args!(
            "warning: the log lacks {left_out}, which came after an event's `max_records`"
        ));
    }
    match schema.method() {
        _ if statistics.count(Status::MaxSteps) == 0 => {}
        Method::Ssa => {
            print_message("hint: under `ssa` each firing is a step; raise `max_steps` under [solve]")
        }
        method if method.is_stiff() || method.is_stochastic() => {}
        _ => print_message(STIFFNESS_HINT),
    }
    Ok(())
}
