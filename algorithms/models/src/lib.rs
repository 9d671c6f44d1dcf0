//! Implementation detail of `clotilla`: what a model is, and its checks.
#![forbid(unsafe_code)]

mod builder;
mod event;
mod formula;
mod limits;
mod model;

pub use builder::{ModelBuilder, check_name};
pub use event::{Direction, Event};
pub use formula::Formula;
pub use model::{Equations, Model, Name};
