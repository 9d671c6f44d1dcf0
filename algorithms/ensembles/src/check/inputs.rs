//! The values of a model's inputs in a sweep. Its inputs are its parameters and then its initial states.

use std::collections::HashSet;
use std::sync::Arc;

use clotilla_codegen::expr::Budget;
use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::ModelExt;

use crate::define::Settings;
use crate::limits;
use crate::members::varied_names;

pub(super) struct Inputs {
    /// The value that all members share, of each input. None for a state that starts from an expression.
    pub(super) values: Vec<Option<f64>>,
    /// The input that each varied name stands for.
    pub(super) varied: Vec<usize>,
    /// The inputs that gradients are taken by.
    pub(super) differentiated: Vec<usize>,
}

impl Inputs {
    /// `names` has each varied name with its key.
    pub(super) fn new(settings: &Settings, names: &[(&str, Key)]) -> Result<Self, InputError> {
        let model = settings.model.equations();
        let (mut values, mut varied, mut seen) = (model.defaults.clone(), Vec::new(), HashSet::new());
        let input = |name: &str, key: &Key| model.input_named(name, &key.name(), &mut Budget::default());
        // A computed parameter is its expression plus its input.
        values[..model.parameters.len()].iter_mut().for_each(|value| _ = value.get_or_insert(0.0));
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
        Ok(Self { values, varied, differentiated: Vec::new() })
    }
}

/// `settings`, with a model that does not compute any input that they set or vary.
pub(super) fn with_given_inputs(mut settings: Arc<Settings>) -> Result<Arc<Settings>, InputError> {
    let varied = varied_names(&settings).into_iter().map(|(name, _)| name);
    let given = varied.chain(settings.values.iter().map(|(name, _)| name.as_str()));
    if let Some(model) = settings.model.with_given(given)? {
        Arc::make_mut(&mut settings).model = model;
    }
    Ok(settings)
}
