//! Checking `[fit]`.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::expr::Budget;
use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::{ModelExt, narrowest_last};

use crate::define::{FitSettings, Settings};
use crate::limits;
use crate::numbers::width;

/// The inputs that `fit` varies, with arrays written out, and the bounds of each.
pub(crate) fn fitted_inputs(
    settings: &Settings,
    fit: &FitSettings,
) -> Result<Vec<(usize, [f64; 2])>, InputError> {
    let (model, section, budget) = (settings.model.equations(), Key::of(&["fit"]), &mut Budget::default());
    if settings.data.is_none() {
        return Err(section.name().error(InputErrorKind::Missing, "a fit needs measurements, in [data]"));
    }
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (name, bounds) in &fit.varied {
        let key = section.at("vary").at(name);
        let inputs = model.inputs_named(name, &key.name(), budget)?;
        within(&key, inputs.len(), limits::FITTED, "fitted names")?;
        if !seen.insert(inputs.clone()) {
            return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is varied twice")));
        }
        let (width, [low, high]) = (width(*bounds, &key, settings.precision)?, *bounds);
        if width < 0.0 {
            return Err(key.invalid(format!(
                "the bounds are reversed: the lower one comes first, as in [{high}, {low}]"
            )));
        } else if settings.precision.round(low) == settings.precision.round(high) {
            return Err(key.invalid("the bounds are equal; to hold it at that value, leave it out of `vary`"));
        }
        entries.push((inputs, *bounds));
    }
    let order = Vec::from_iter(entries.iter().flat_map(|(inputs, _)| inputs.clone()));
    let mut bounds: HashMap<_, _> = narrowest_last(entries).collect();
    let inputs = Vec::from_iter(order.into_iter().filter_map(|input| Some((input, bounds.remove(&input)?))));
    if inputs.is_empty() {
        return Err(section
            .at("vary")
            .error(InputErrorKind::Missing, "a fit needs at least one name to vary"));
    }
    within(&section.at("vary"), inputs.len(), limits::FITTED, "fitted names")?;
    let most_starts = limits::STARTS.min(limits::START_ENTRIES / (inputs.len() as u64).pow(2));
    for (name, count, limit) in
        [("starts", fit.starts, most_starts), ("max_iterations", fit.max_iterations, limits::ITERATIONS)]
    {
        within(&section.at(name), count, limit, name.trim_start_matches("max_"))?;
        if count == 0 {
            return Err(section.at(name).invalid("must be at least 1"));
        }
    }
    Ok(inputs)
}
