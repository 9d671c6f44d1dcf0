//! The keys of a model and of an event in a sweep file, which serde reads and writes too.

use std::collections::HashMap;

use clotilla_input::{KeyOrder, Named, Number};
use serde::{Deserialize, Serialize};

use crate::formula::NumberOrText;
use crate::{Direction, EventDefinition};

/// A model as it was written, in a file or with the builder, before any check.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelFile {
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) parameters: Named<Number>,
    /// Each state's initial value.
    pub(crate) states: Named<NumberOrText>,
    #[serde(rename = "let", default, skip_serializing_if = "Named::is_empty")]
    pub(crate) lets: Named<NumberOrText>,
    /// Each state's time derivative.
    #[serde(default)]
    pub(crate) equations: Named<NumberOrText>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) tables: Named<TableFile>,
}

/// The points of one entry of `[tables]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableFile {
    pub(crate) x: Vec<Number>,
    pub(crate) y: Vec<Number>,
}

impl ModelFile {
    /// A copy in which these parameters and initial states have these values. A name's last entry counts.
    pub fn with_values(&self, values: &[(String, f64)]) -> Self {
        let values: HashMap<_, _> = values.iter().map(|(name, value)| (name, *value)).collect();
        let mut file = self.clone();
        for (name, parameter) in file.parameters.iter_mut() {
            parameter.0 = values.get(name).copied().unwrap_or(parameter.0);
        }
        for (name, initial) in file.states.iter_mut() {
            if let Some(&value) = values.get(name) {
                *initial = NumberOrText::Number(value);
            }
        }
        file
    }

    /// The order of the sections in which it matters. That of `[let]` and `[tables]` numbers the nodes of
    /// the expression graph, and so can change how results are rounded.
    pub fn key_order(&self) -> KeyOrder {
        KeyOrder::default()
            .with("parameters", Some(&self.parameters))
            .with("states", Some(&self.states))
            .with("let", Some(&self.lets))
            .with("tables", Some(&self.tables))
    }
}

/// One entry of `[[events]]`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EventFile {
    name: String,
    when: String,
    #[serde(default)]
    direction: Direction,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    set: Named<NumberOrText>,
    #[serde(default)]
    stop: bool,
}

impl From<EventFile> for EventDefinition {
    fn from(EventFile { name, when, direction, set, stop }: EventFile) -> Self {
        Self { name, when, direction, sets: set.into_entries(|value| value.to_text()), stops: stop }
    }
}

impl From<EventDefinition> for EventFile {
    fn from(EventDefinition { name, when, direction, sets, stops }: EventDefinition) -> Self {
        let set = Named::from_entries(&sets, |text| NumberOrText::Text(text.clone()));
        Self { name, when, direction, set, stop: stops }
    }
}
