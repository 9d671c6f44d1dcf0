//! The columns of a sweep's table of results.

use std::collections::HashMap;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::{ModelExt, Name, check_name};

use crate::define::{LOSS, Settings};
use crate::limits;

/// One column of the results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    pub(crate) content: Content,
    labels: Option<Arc<[String]>>,
}

/// The type of a [`Column`]'s values. No release will add one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnKind {
    /// Whole numbers that are not negative. In a label's column they are places in [`Column::labels`].
    Integer,
    /// Numbers in the sweep's precision.
    Real,
    /// A [`Status`](crate::Status).
    Status,
}

/// What a [`Column`] holds. The numbers are those of the varied name, written state, summary or event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Member,
    Varied(usize),
    Replicate,
    Time,
    /// A written state, or one of the values that follow those.
    State(usize),
    Summary(usize),
    EventCount(usize),
    EventFirst(usize),
    EventLast(usize),
    EndTime,
    Status,
    Steps,
    Label,
}

impl Column {
    /// Its heading.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its values.
    pub fn kind(&self) -> ColumnKind {
        match self.content {
            Content::Member | Content::EventCount(_) | Content::Steps => ColumnKind::Integer,
            Content::Replicate | Content::Label => ColumnKind::Integer,
            Content::Status => ColumnKind::Status,
            _ => ColumnKind::Real,
        }
    }

    /// If it is a [label](crate::Sweep::label), the text of each listed member. The column's values are
    /// places in this list.
    pub fn labels(&self) -> Option<&[String]> {
        self.labels.as_deref()
    }
}

/// The columns in order, with no two of the same name. `varied` has each varied name with its key,
/// `states` the written states, and `values` and `summary_gradients` those columns with their keys.
pub(super) fn columns(
    settings: &Settings,
    varied: &[(&str, Key)],
    states: &[String],
    values: &[(String, Key)],
    summary_gradients: &[(String, Key)],
) -> Result<Vec<Column>, InputError> {
    let (model, summaries) = (settings.model.equations(), Key::of(&["output", "summaries"]));
    within(&summaries, settings.summaries.len(), limits::SUMMARIES, "summaries")?;
    // Each column has the key of the name that it comes from, unless every sweep has that column.
    let mut columns = vec![("member".to_owned(), Content::Member, None)];
    for (index, (name, key)) in varied.iter().enumerate() {
        let is_state = model.is_variable(name);
        columns.push((
            format!("{name}{}", if is_state { "_initial" } else { "" }),
            Content::Varied(index),
            Some(key.name()),
        ));
    }
    columns.extend(settings.replicates.map(|_| ("replicate".into(), Content::Replicate, None)));
    columns.push(("t".into(), Content::Time, None));
    for (index, name) in states.iter().enumerate() {
        let section =
            if matches!(model.kind_of(name), Some(Name::Discrete(_))) { "discrete" } else { "states" };
        columns.push((name.clone(), Content::State(index), Some(Key::of(&[section, name]).name())));
    }
    for (index, (name, key)) in (states.len()..).zip(values) {
        columns.push((name.clone(), Content::State(index), Some(key.clone())));
    }
    for (index, (name, _)) in settings.summaries.iter().enumerate() {
        check_name(&summaries.at(name).name(), name)?;
        columns.push((name.clone(), Content::Summary(index), Some(summaries.at(name).name())));
    }
    if settings.has_loss() {
        columns.push((LOSS.into(), Content::Summary(settings.summaries.len()), None));
    }
    for (index, (name, key)) in (settings.summary_names().count()..).zip(summary_gradients) {
        columns.push((name.clone(), Content::Summary(index), Some(key.clone())));
    }
    for (index, event) in settings.events.iter().enumerate() {
        let key = Key::of(&["events"]).item(index).at("name");
        check_name(&key, &event.name)?;
        let parts = [
            ("count", Content::EventCount(index)),
            ("first", Content::EventFirst(index)),
            ("last", Content::EventLast(index)),
        ];
        columns.extend(
            parts.map(|(part, content)| (format!("{}_{part}", event.name), content, Some(key.clone()))),
        );
    }
    columns.extend(settings.save_at.as_ref().map(|_| ("t_end".into(), Content::EndTime, None)));
    columns.extend([("status".into(), Content::Status, None), ("steps".into(), Content::Steps, None)]);
    // Labels come last, so that a reader of CSV can tell them from numbers.
    let first_label = columns.len();
    for (name, _) in &settings.labels {
        columns.push((name.clone(), Content::Label, Some(Key::of(&["members", name]).name())));
    }

    let mut seen = HashMap::new();
    for (name, _, key) in &columns {
        if let Some(key) = seen.insert(name, key).and_then(|earlier| key.as_ref().or(earlier.as_ref())) {
            return Err(key.error(
                InputErrorKind::Duplicate,
                format!("the results would have two columns named `{name}`"),
            ));
        }
    }
    let labels = |index: usize| Some(settings.labels[index.checked_sub(first_label)?].1.clone());
    let column = |(index, (name, content, _))| Column { name, content, labels: labels(index) };
    Ok(columns.into_iter().enumerate().map(column).collect())
}
