//! The table of results that a sweep makes.

use clotilla_models::ModelExt;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key};

use super::limits::{self, within};
use super::{Problem, definition};
use crate::Method;
use crate::define::{Name, Settings, check_name};
use clotilla_core::Precision;

/// What a checked sweep will give, from [`Sweep::schema`](crate::Sweep::schema).
#[derive(Clone)]
pub struct Schema(pub(crate) Arc<Problem>);

impl Schema {
    /// How many members the whole sweep has, whatever [`range`](crate::Sweep::range) was chosen.
    pub fn member_count(&self) -> u64 {
        self.0.members.count
    }

    /// One for each saved time, or just one.
    pub fn rows_per_member(&self) -> u64 {
        self.0.saved_times.len().max(1) as u64
    }

    /// The columns of the results, as a CSV file has them.
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// The names of the states.
    pub fn states(&self) -> &[String] {
        self.0.settings.model.states()
    }

    /// The names that differ between members.
    pub fn varied(&self) -> &[String] {
        &self.0.varied
    }

    /// The saved times, rounded to the sweep's precision. Empty if only the end is kept.
    pub fn saved_times(&self) -> &[f64] {
        &self.0.saved_times
    }

    /// The method that members are first solved by.
    pub fn method(&self) -> Method {
        self.0.settings.method
    }

    /// The precision of the results.
    pub fn precision(&self) -> Precision {
        self.0.precision()
    }

    /// Whether the sweep asks for statistics, as a file does with `[statistics]`.
    pub fn reports_statistics(&self) -> bool {
        self.0.settings.reports_statistics
    }

    /// The text of the file that the sweep was read from, whatever has been changed since.
    pub fn source(&self) -> Option<&str> {
        self.0.settings.source.as_deref()
    }

    /// All that determines the results, as keys and values that stay the same in later releases.
    /// Comments, spacing and the spelling of values do not count. Long lists are hashed.
    pub fn definition(&self) -> Vec<(String, String)> {
        definition::of(&self.0.settings)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("members", &self.member_count())
            .field("columns", &self.columns())
            .finish_non_exhaustive()
    }
}

/// One column of the results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    pub(crate) content: Content,
}

/// The type of a [`Column`]'s values. No release will add one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnKind {
    /// Whole numbers that are not negative.
    Integer,
    /// Numbers in the sweep's precision.
    Real,
    /// A [`Status`](crate::Status).
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Member,
    Varied(usize),
    Time,
    State(usize),
    Summary(usize),
    EventCount(usize),
    EventFirst(usize),
    EventLast(usize),
    EndTime,
    Status,
    Steps,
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
            Content::Status => ColumnKind::Status,
            _ => ColumnKind::Real,
        }
    }
}

pub(super) fn columns(settings: &Settings, varied: &[(&str, Key)]) -> Result<Vec<Column>, InputError> {
    let (model, summaries) = (settings.model.equations(), Key::of(&["output", "summaries"]));
    within(&Key::of(&["events"]), settings.events.len(), limits::EVENTS, "events")?;
    within(&summaries, settings.summaries.len(), limits::SUMMARIES, "summaries")?;
    // Each with the key of the name that it comes from, unless it is always there.
    let mut columns = vec![("member".to_owned(), Content::Member, None)];
    for (index, (name, key)) in varied.iter().enumerate() {
        let is_state = matches!(model.names.get(*name), Some((Name::State(_), _)));
        columns.push((
            format!("{name}{}", if is_state { "_initial" } else { "" }),
            Content::Varied(index),
            Some(key.name()),
        ));
    }
    columns.push(("t".into(), Content::Time, None));
    for (index, name) in model.states.iter().enumerate() {
        columns.push((name.clone(), Content::State(index), Some(Key::of(&["states", name]).name())));
    }
    for (index, (name, _)) in settings.summaries.iter().enumerate() {
        check_name(&summaries.at(name).name(), name)?;
        columns.push((name.clone(), Content::Summary(index), Some(summaries.at(name).name())));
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

    let mut seen = HashMap::new();
    for (name, _, key) in &columns {
        if let Some(key) = seen.insert(name, key).and_then(|earlier| key.as_ref().or(earlier.as_ref())) {
            return Err(key.error(
                InputErrorKind::Duplicate,
                format!("the results would have two columns named `{name}`"),
            ));
        }
    }
    Ok(columns.into_iter().map(|(name, content, _)| Column { name, content }).collect())
}
