//! Implementation detail of `clotilla`: what a model is, and its checks.
#![forbid(unsafe_code)]

mod base_model;
mod builder;
mod captures;
mod check;
mod computed;
mod constraints;
mod declaration;
mod definition;
mod dose;
mod equations;
mod event;
mod event_file;
mod event_instances;
mod file;
mod firing_rules;
mod formula;
mod functions;
mod limits;
mod matching;
mod model;
mod noise;
mod order;
mod overrides;
mod reactions;
#[cfg(feature = "sbml")]
pub mod sbml;
mod table;
mod times;
mod values;
mod variables;
mod volumes;

pub use base_model::BaseModel;
pub use builder::ModelBuilder;
pub use declaration::check_name;
pub use dose::{Dose, DoseFile};
pub use equations::{Equations, Name, NoiseTerm, Process, Reaction, narrowest_last};
pub use event::{Cause, Direction, DirectionExt, Event, EventDefinition};
pub use event_file::EventFile;
pub use event_instances::{EventInstance, EventInstances};
pub use file::ModelFile;
pub use firing_rules::{FiringRules, ValuesFrom};
pub use formula::{Formula, NumberOrText, formula_text};
pub use model::{Model, ModelExt};
pub use table::{Between, Table};
pub use times::{Periodic, Times, TimesFile};
pub use values::OutputValues;
pub use variables::{CAPTURED, DISCRETE, STATES, TIME};
