//! Checking `[output.gradients]`, and naming its columns.

use std::collections::HashSet;

use clotilla_codegen::expr::Budget;
use clotilla_input::{InputError, InputErrorKind, Key, compact, suggestion, within};
use clotilla_models::{Equations, ModelExt, Name};

use crate::define::{GradientSettings, LOSS, Settings};
use crate::limits;
use crate::solver::{GradientPlan, Subject};

/// The gradients that a sweep asks for.
#[derive(Default)]
pub(super) struct GradientColumns {
    pub(super) plan: Option<GradientPlan>,
    /// The columns that follow the values, and those that follow the summaries, each with the key that asks for it.
    pub(super) of_rows: Vec<(String, Key)>,
    pub(super) of_summaries: Vec<(String, Key)>,
}

/// The heading of the derivative of `of` by the parameter or the initial value `by`.
pub(crate) fn gradient_name(model: &Equations, of: &str, by: &str) -> String {
    format!("d({of})/d({by}{})", if model.is_variable(by) { "_initial" } else { "" })
}

impl GradientColumns {
    /// `values` are the names of the sweep's values.
    pub(super) fn new(settings: &Settings, values: &[(String, Key)]) -> Result<Self, InputError> {
        let Some(GradientSettings { of, by }) = &settings.gradients else { return Ok(Self::default()) };
        let (model, key) = (settings.model.equations(), Key::of(&["output", "gradients"]));
        let by = inputs(model, by, &key.at("by"))?;
        let (mut plan, mut all, mut seen) = (GradientPlan::default(), Self::default(), HashSet::new());
        let mut of_loss = Vec::new();
        for (place, name) in of.iter().enumerate() {
            let key = key.at("of").item(place);
            let mut add = |columns: &mut Vec<(String, Key)>, of: &str| {
                let is_new = seen.insert(of.to_owned());
                within(&key, seen.len() * by.len(), limits::GRADIENTS, "columns of gradients")?;
                let column =
                    |&input: &usize| (gradient_name(model, of, model.input_name(input)), key.clone());
                columns.extend(by.iter().filter(|_| is_new).map(column));
                Ok::<_, InputError>(is_new)
            };
            if let Some(summary) = settings.summaries.iter().position(|(summary, _)| summary == name) {
                plan.summaries.extend(add(&mut all.of_summaries, name)?.then_some(summary));
                continue;
            }
            if name == LOSS && settings.has_loss() {
                plan.has_loss |= add(&mut of_loss, name)?;
                continue;
            }
            for subject in subjects(settings, values, name, &key)? {
                let name = match subject {
                    Subject::Variable(variable) => model.variable_name(variable),
                    Subject::Value(value) => &values[value].0,
                };
                plan.subjects.extend(add(&mut all.of_rows, name)?.then_some(subject));
            }
        }
        all.of_summaries.splice(..0, of_loss);
        Ok(Self { plan: Some(GradientPlan { by, ..plan }), ..all })
    }
}

/// The inputs that `names` stand for, each once.
fn inputs(model: &Equations, names: &[String], key: &Key) -> Result<Vec<usize>, InputError> {
    let (mut inputs, mut seen, budget) = (Vec::new(), HashSet::new(), &mut Budget::default());
    for (place, name) in names.iter().enumerate() {
        // An initial value may be spelt as its column is.
        let state =
            name.strip_suffix("_initial").filter(|it| model.kind_of(name).is_none() && model.is_variable(it));
        let found = model.inputs_named(state.unwrap_or(name), &key.item(place), budget)?;
        inputs.extend(found.into_iter().filter(|&input| seen.insert(input)));
        within(&key.item(place), inputs.len(), limits::GRADIENT_NAMES, "names to differentiate by")?;
    }
    if inputs.is_empty() {
        return Err(
            key.error(InputErrorKind::Missing, "name a parameter or an initial state to differentiate by")
        );
    }
    Ok(inputs)
}

/// The values, states or discrete values that `name` stands for.
fn subjects(
    settings: &Settings,
    values: &[(String, Key)],
    name: &str,
    key: &Key,
) -> Result<Vec<Subject>, InputError> {
    fn array(element: &str) -> &str {
        element.split('[').next().unwrap_or(element)
    }
    let (model, spelling) = (settings.model.equations(), compact(name));
    let is_named = |&value: &usize| values[value].0 == spelling || array(&values[value].0) == spelling;
    let named = Vec::from_iter((0..values.len()).filter(is_named).map(Subject::Value));
    if !named.is_empty() {
        return Ok(named);
    }
    let (name, expected) = (name.escape_debug(), "is not a state, a value or a summary");
    match model.kind_of(&spelling) {
        Some(Name::State(_) | Name::Discrete(_)) => {
            let variables = model.variables_named(&spelling, key, &mut Budget::default())?;
            Ok(variables.into_iter().map(Subject::Variable).collect())
        }
        Some(_) => Err(key.invalid(format!("`{name}` {expected}; give it a name under [output.values]"))),
        None if spelling == LOSS => {
            Err(key.error(InputErrorKind::Missing, "there is no loss without [data]"))
        }
        None => {
            let known = (model.names_of(|kind| model.variable_of(kind).is_some()))
                .chain(values.iter().map(|(value, _)| array(value)))
                .chain(settings.summary_names());
            Err(key.error(
                InputErrorKind::Unknown,
                format!("`{name}` {expected}{}", suggestion(&spelling, known)),
            ))
        }
    }
}
