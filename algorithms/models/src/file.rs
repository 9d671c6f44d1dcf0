//! The keys of a model in a sweep file, which serde reads and writes too.

use std::collections::HashMap;

use clotilla_input::{InputError, Key, KeyOrder, Named, NamedFiles, Number, TableOr};
use serde::{Deserialize, Serialize, Serializer};

use crate::definition::Definition;
use crate::formula::NumberOrText;
use crate::limits;
use crate::noise::NoiseFile;
use crate::table::TableFile;

/// A model as it was written, in a file or with the builder, before any check.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelFile {
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) constants: Named<Definition>,
    #[serde(default, skip_serializing_if = "Named::is_empty", serialize_with = "write_parameters")]
    pub(crate) parameters: Named<Definition>,
    /// Each state's initial value.
    #[serde(default)]
    pub(crate) states: Named<Definition>,
    /// Each discrete value's initial value.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) discrete: Named<Definition>,
    #[serde(rename = "let", default, skip_serializing_if = "Named::is_empty")]
    pub(crate) lets: Named<NumberOrText>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) functions: Named<NumberOrText>,
    /// Each state's time derivative, apart from what reactions add.
    #[serde(default)]
    pub(crate) equations: Named<NumberOrText>,
    /// For each state, the factors of the Wiener processes that drive it.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) noise: Named<NoiseFile>,
    /// For each algebraic state, an expression that stays zero.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) constraints: Named<NumberOrText>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) reactions: Named<ReactionFile>,
    /// For each state that is a concentration, the volume by which reactions' changes of it are divided.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) volumes: Named<NumberOrText>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) tables: Named<TableFile>,
    /// Parameters and initial states that have another value than their array or family gives them.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(crate) overrides: Named<Number>,
}

/// Writes a parameter that is one number as a [`Number`], which is how every release reads it.
fn write_parameters<S: Serializer>(parameters: &Named<Definition>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(parameters.iter().map(|(name, definition)| match *definition {
        Definition::One(NumberOrText::Number(number)) => (name, TableOr::Other(Number(number))),
        _ => (name, TableOr::Table(definition)),
    }))
}

/// One entry of `[reactions]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReactionFile {
    pub(crate) equation: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) k: Option<NumberOrText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rate: Option<NumberOrText>,
}

impl ModelFile {
    /// Replaces the name of each file with its numbers.
    pub(crate) fn load(&mut self, files: &mut NamedFiles) -> Result<(), InputError> {
        let Self { constants, parameters, states, discrete, .. } = self;
        let mut room = limits::ELEMENTS;
        for (section, table) in
            [("constants", constants), ("parameters", parameters), ("states", states), ("discrete", discrete)]
        {
            for (name, definition) in table.iter_mut() {
                definition.load(&Key::of(&[section, name]), files, &mut room)?;
            }
        }
        let mut room = limits::TABLE_POINTS;
        self.tables
            .iter_mut()
            .try_for_each(|(name, table)| table.load(&Key::of(&["tables", name]), files, &mut room))
    }

    /// A copy in which these parameters and initial states have these values. A name's last entry counts.
    /// Elements must be spelt as results spell them.
    pub fn with_values(&self, values: &[(String, f64)]) -> Self {
        let mut file = self.clone();
        file.overrides.extend(values.iter().map(|(name, value)| (name.clone(), Number(*value))));
        let places: HashMap<_, _> = file.overrides.names().map(String::from).zip(0..).collect();
        let mut is_kept = vec![false; file.overrides.len()];
        places.values().for_each(|&last| is_kept[last] = true);
        // A single value is replaced where it is defined, and only elements stay among the overrides.
        for (name, definition) in
            file.parameters.iter_mut().chain(file.states.iter_mut()).chain(file.discrete.iter_mut())
        {
            if let (Some(&place), Definition::One(_), false) =
                (places.get(name), &*definition, name.contains('['))
            {
                (*definition, is_kept[place]) = (file.overrides[place].1.0.into(), false);
            }
        }
        let mut is_kept = is_kept.into_iter();
        file.overrides.retain(|_| is_kept.next() == Some(true));
        file
    }

    /// The order of the sections in which it matters. That of `[let]`, `[reactions]` and `[tables]` numbers
    /// the nodes of the expression graph, and so can change how results are rounded.
    pub fn key_order(&self) -> KeyOrder {
        KeyOrder::default()
            .with("parameters", Some(&self.parameters))
            .with("states", Some(&self.states))
            .with("discrete", Some(&self.discrete))
            .with("let", Some(&self.lets))
            .with("reactions", Some(&self.reactions))
            .with("volumes", Some(&self.volumes))
            .with("tables", Some(&self.tables))
            .with("overrides", Some(&self.overrides))
    }
}
