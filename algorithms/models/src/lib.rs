//! Implementation detail of `clotilla`: what a model is, and its checks.
#![forbid(unsafe_code)]

mod builder;
mod check;
mod equations;
mod event;
mod file;
mod formula;
mod limits;
mod model;
mod order;
mod variables;

pub use builder::ModelBuilder;
pub use check::check_name;
pub use equations::{Equations, Name, Table};
pub use event::{Direction, DirectionExt, Event, EventDefinition};
pub use file::{EventFile, ModelFile};
pub use formula::Formula;
pub use model::{Model, ModelExt};
pub use variables::{STATES, TIME};
