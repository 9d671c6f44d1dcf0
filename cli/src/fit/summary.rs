//! What is printed when a fit has ended.

use clotilla::fit::{Estimate, Fitted};
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::format::{align_columns, cells, pluralize, significant};

/// The summary for scripts, which rely on its keys.
pub fn json(fitted: &Fitted, seconds: f64) -> Value {
    let by_name = |estimates: &[Estimate]| {
        Value::from_iter(estimates.iter().map(|it| {
            let fields = json!({"value": it.value(), "standard_error": it.standard_error(), "at_bound": it.is_at_bound()});
            (it.name(), fields)
        }))
    };
    json!({
        "loss": fitted.loss(),
        "parameters": by_name(fitted.parameters()),
        "combinations": by_name(fitted.combinations()),
        "measurements": fitted.measurements(),
        "starts": fitted.starts().len(),
        "converged": fitted.converged(),
        "at_best": fitted.at_best(),
        "seconds": seconds,
    })
}

/// The summary for people.
pub fn text(fitted: &Fitted, seconds: f64) -> String {
    let headline = format!(
        "Fitted {} to {} in {} s\nThe least loss is {}. Of {}, {} converged and {} reached it.",
        pluralize(fitted.parameters().len() as u64, "parameter"),
        pluralize(fitted.measurements(), "measurement"),
        significant(seconds, 3),
        significant(fitted.loss().unwrap_or(f64::NAN), 7),
        pluralize(fitted.starts().len() as u64, "start"),
        HumanCount(fitted.converged()),
        HumanCount(fitted.at_best()),
    );
    let row = |it: &Estimate| {
        let error = it.standard_error().map_or("not determined".into(), |error| significant(error, 3));
        cells([
            it.name(),
            &significant(it.value(), 6),
            &error,
            if it.is_at_bound() { "at a bound" } else { "" },
        ])
    };
    let table = |heading, estimates: &[Estimate]| {
        let header = cells([heading, "value", "standard error"]);
        align_columns(&Vec::from_iter([header].into_iter().chain(estimates.iter().map(row))), 1)
    };
    let mut sections = vec![headline, table("parameter", fitted.parameters())];
    if !fitted.combinations().is_empty() {
        sections.push(table("determined only together", fitted.combinations()));
    }
    if fitted.at_best() == 1 && fitted.converged() > 1 {
        sections
            .push("Only one start reached that loss, so more `starts` in [fit] may find a lower one.".into());
    }
    sections.join("\n\n")
}
