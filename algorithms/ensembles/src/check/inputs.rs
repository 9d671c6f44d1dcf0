//! The values of a model's inputs in a sweep. Its inputs are its parameters and then its initial states.

use std::collections::HashSet;

use clotilla_codegen::expr::Budget;
use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::ModelExt;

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
        let input = |name: &str, key: &Key| model.input_named(name, &key.name(), &mut Budget::default());
        for (name, value) in &settings.values {
            values[input(name, &Key::of(&["set", name]))?] = Some(*value);
        }
        for (name, key) in names {
            within(key, names.len(), limits::VARIED, "varied names")?;
            let input = input(name, key)?;
            if !seen.insert(input) {
                return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is varied twice")));
            }
            values[input].get_or_insert(0.0);
            varied.push(input);
        }
        Ok(Self { values, varied })
    }
}
