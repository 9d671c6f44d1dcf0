//! Implementation detail of `clotilla`: what a model is, and its checks.
#![forbid(unsafe_code)]

mod builder;
mod equations;
mod event;
mod formula;
mod limits;
mod model;

pub use builder::{ModelBuilder, check_name};
pub use equations::{Equations, Name, Table};
pub use event::{Direction, Event, EventDefinition};
pub use formula::Formula;
pub use model::{Model, ModelExt};
