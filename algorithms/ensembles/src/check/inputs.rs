//! The values of a model's inputs in a sweep. Its inputs are its parameters and then its initial states.

use std::collections::HashSet;

use clotilla_input::{InputError, InputErrorKind, Key, suggestion, within};
use clotilla_models::{Equations, ModelExt, Name};

use crate::define::Settings;
use crate::limits;

pub(super) struct Inputs {
    /// The value that all members share, of each input. None for a state that starts from an expression.
    pub(super) values: Vec<Option<f64>>,
    /// The input that each varied name stands for.
    pub(super) varied: Vec<usize>,
}

impl Inputs {
    /// `names` has each varied name with its key.
    pub(super) fn new(settings: &Settings, names: &[(&str, Key)]) -> Result<Self, InputError> {
        let model = settings.model.equations();
        let (mut values, mut varied, mut seen) = (model.defaults.clone(), Vec::new(), HashSet::new());
        for (name, value) in &settings.values {
            values[input(model, name, &Key::of(&["set", name]))?] = Some(*value);
        }
        for (name, key) in names {
            within(key, names.len(), limits::VARIED, "varied names")?;
            let input = input(model, name, key)?;
            if !seen.insert(input) {
                return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is varied twice")));
            }
            values[input].get_or_insert(0.0);
            varied.push(input);
        }
        Ok(Self { values, varied })
    }
}

/// The number of the model's input with this `name`.
fn input(model: &Equations, name: &str, key: &Key) -> Result<usize, InputError> {
    match model.names.get(name) {
        Some(&(Name::Parameter(index), _)) => Ok(index),
        Some(&(Name::State(index), _)) => Ok(model.parameters.len() + index),
        Some(_) => Err(key.name().invalid(format!("`{name}` is neither a parameter nor a state"))),
        None => {
            let hint = suggestion(name, model.parameters.iter().chain(&model.states).map(String::as_str));
            Err(key.name().error(
                InputErrorKind::Unknown,
                format!("unknown parameter or state `{}`{hint}", name.escape_debug()),
            ))
        }
    }
}
