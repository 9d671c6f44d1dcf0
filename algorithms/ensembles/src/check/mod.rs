//! From a sweep as it was written to a problem that is ready to run.

mod chance;
mod columns;
mod constants;
mod data;
mod definition;
mod fit;
mod gradients;
mod grouping;
mod ids;
mod inputs;
mod log;
mod names;
mod problem;
mod saltelli;
mod schema;
mod statistics;
mod times;
mod timetable;
mod warnings;
mod windows;
mod written;

pub(crate) use columns::Content;
pub use columns::{Column, ColumnKind};
pub(crate) use data::MatchedData;
pub(crate) use fit::fitted_inputs;
pub(crate) use gradients::gradient_name;
pub(crate) use grouping::{Grouping, KEPT_VALUES};
pub(crate) use ids::member_ids;
pub(crate) use problem::Problem;
pub use schema::Schema;
pub(crate) use statistics::{Bins, StatisticColumn};
pub(crate) use timetable::PackedRecords;
