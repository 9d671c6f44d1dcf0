//! What users can learn of a checked sweep.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use clotilla_core::Precision;

use super::{Column, Content, Problem, definition};
use crate::Method;

/// What a checked sweep will give, from [`Sweep::schema`](crate::Sweep::schema).
#[derive(Clone)]
pub struct Schema(pub(crate) Arc<Problem>);

impl Schema {
    /// How many members the whole sweep has, whatever [`range`](crate::Sweep::range) was chosen.
    pub fn member_count(&self) -> u64 {
        self.0.members.count
    }

    /// How many rows each member has: one for each saved time, or else one.
    pub fn rows_per_member(&self) -> u64 {
        self.0.saved_times.len().max(1) as u64
    }

    /// The columns of the results, as a CSV file has them.
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// The names of the states that the results have: all of the model's, unless
    /// [`output_states`](crate::Sweep::output_states) chose some.
    pub fn states(&self) -> &[String] {
        &self.0.states
    }

    /// The names of the [values](crate::Sweep::output_value), whose columns follow those of the states.
    /// The [gradients](crate::Sweep::gradients) of states and values are the last of them.
    pub fn values(&self) -> &[String] {
        &self.0.written[self.0.states.len()..]
    }

    /// The names that differ between members.
    pub fn varied(&self) -> &[String] {
        &self.0.varied
    }

    /// The saved times, rounded to the sweep's precision. Empty if only the end is kept.
    pub fn saved_times(&self) -> &[f64] {
        &self.0.saved_times
    }

    /// The names that its events [`record`](clotilla_models::Event::record), as the columns of the log have
    /// them. `None` if no event is logged.
    pub fn recorded(&self) -> Option<&[String]> {
        self.0.solver.log().map(|log| &log.names[..])
    }

    /// The most rows that one member's log can have.
    pub fn max_firings(&self) -> u64 {
        self.0.log_rows as u64
    }

    /// The method that members are first solved by.
    pub fn method(&self) -> Method {
        self.0.settings.method
    }

    /// The precision of the results.
    pub fn precision(&self) -> Precision {
        self.0.precision()
    }

    /// Whether the sweep asks for statistics, as a file does with `[statistics]` or a saltelli sample.
    pub fn reports_statistics(&self) -> bool {
        self.0.settings.reports_statistics || self.0.settings.saltelli().is_some()
    }

    /// Whether its listed members have doses of their own, as a file gives them with `[dose_records]`.
    pub fn has_dose_records(&self) -> bool {
        self.0.records.is_some()
    }

    /// The [quantiles](crate::Sweep::quantiles) that the sweep asks for, in its order.
    pub fn quantiles(&self) -> &[f64] {
        &self.0.grouping.levels
    }

    /// If statistics are [by point](crate::Sweep::statistics_by_point), how many points the whole sweep has.
    pub fn point_count(&self) -> Option<u64> {
        self.0.grouping.is_by_point.then(|| self.member_count() / self.0.grouping.members)
    }

    /// The columns that tell the points apart: the listed names, those of the grid, and the labels. There are
    /// none unless statistics are by point.
    pub fn point_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns().iter().filter(|column| self.is_point_column(column))
    }

    /// A point's number in one of the [`point_columns`](Self::point_columns) that is not a label.
    pub fn point_value(&self, column: &Column, point: u64) -> Option<f64> {
        let Content::Varied(name) = column.content else { return None };
        Some(self.0.varied_value(name, self.first_member(column, point)?))
    }

    /// A point's text in one of the [`point_columns`](Self::point_columns) that is a label.
    pub fn point_label<'a>(&self, column: &'a Column, point: u64) -> Option<&'a str> {
        let row = self.0.members.listed_row(self.first_member(column, point)?);
        column.labels()?.get(row as usize).map(String::as_str)
    }

    fn is_point_column(&self, column: &Column) -> bool {
        let settings = &self.0.settings;
        settings.statistics_by_point
            && match column.content {
                Content::Varied(name) => name < settings.listed.len() + settings.axes.len(),
                content => content == Content::Label,
            }
    }

    /// The first member of a point, if the sweep has that point, and `column` is the same for all its members.
    fn first_member(&self, column: &Column, point: u64) -> Option<u64> {
        (point < self.point_count()? && self.is_point_column(column)).then(|| point * self.0.grouping.members)
    }

    /// The start and the end of the span of time, rounded to the sweep's precision.
    pub fn time(&self) -> Range<f64> {
        self.0.span[0]..self.0.span[1]
    }

    /// What is allowed but probably not meant, such as a parameter that is zero in `f32`.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The precision in which failed members are solved again, if the sweep has a rescue.
    pub fn rescue_precision(&self) -> Option<Precision> {
        self.0.rescue.as_ref().map(|rescue| rescue.precision())
    }

    /// The text of the file that the sweep was read from, whatever has been changed since.
    pub fn source(&self) -> Option<&str> {
        self.0.settings.source.as_deref()
    }

    /// The other files that the sweep's file named, such as those of arrays. Their numbers are in the sweep.
    pub fn named_files(&self) -> &[PathBuf] {
        &self.0.settings.named_files
    }

    /// All that determines the results, as keys and values that stay the same in later releases.
    /// Comments, spacing and the spelling of values do not count. Long lists are hashed.
    pub fn definition(&self) -> Vec<(String, String)> {
        definition::of(&self.0.settings, &self.0.states)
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
