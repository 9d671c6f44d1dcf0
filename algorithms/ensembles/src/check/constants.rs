//! Checking a sweep's tolerances, tables and limit of steps, and writing them to its constants.

use clotilla_codegen::expr::Budget;
use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, Key, within};
use clotilla_models::{Between, Equations, ModelExt, Table};

use crate::define::Settings;
use crate::layout::{Constants, Layout, Outcome};
use crate::limits;
use crate::numbers::{finite, positive};
use crate::solver::Solver;

/// Allows `max_steps` attempts beyond the `required` ones, which the settings themselves force.
pub(super) fn write_max_attempts(
    max_steps: u64,
    required: u64,
    layout: &Layout,
    constants: &mut Constants,
) -> Result<(), InputError> {
    let key = Key::of(&["solve", "max_steps"]);
    within(&key, max_steps, limits::STEPS, "steps")?;
    if max_steps == 0 {
        return Err(key.invalid("must be at least 1"));
    }
    constants.set_word(layout.max_attempts, (max_steps + required).min(Outcome::MAX_STEPS.into()) as u32);
    Ok(())
}

pub(super) fn write_seed(seed: u64, layout: &Layout, constants: &mut Constants) {
    constants.set_words(layout.seed, &[seed as u32, (seed >> 32) as u32][..layout.seed.len()]);
}

/// A sensitivity has the absolute tolerance of its state.
pub(super) fn write_tolerances(
    settings: &Settings,
    solver: &Solver,
    constants: &mut Constants,
) -> Result<(), InputError> {
    let (model, precision, key) =
        (settings.model.equations(), settings.precision, Key::of(&["solve", "atol"]));
    let layout = &solver.layout;
    let rtol = positive(&Key::of(&["solve", "rtol"]), settings.rtol, precision)?;
    constants.set_real(layout.rtol, rtol);
    let atol = positive(&key, settings.atol, precision)?;
    let mut atols = vec![atol; layout.atols.len() - layout.counts.sensitivities];
    for (name, atol) in &settings.state_atols {
        for state in model.states_named(name, &key.at(name).name(), &mut Budget::default())? {
            atols[state] = positive(&key.at(name), *atol, precision)?;
        }
    }
    let states = (0..atols.len()).chain(solver.differentiated_states());
    layout.atols.slots().zip(states).for_each(|(slot, state)| constants.set_real(slot, atols[state]));
    Ok(())
}

pub(super) fn write_tables(
    model: &Equations,
    layout: &Layout,
    constants: &mut Constants,
) -> Result<(), InputError> {
    let (precision, mut words) = (constants.precision, Vec::new());
    for Table { name, x, y, between } in &model.tables {
        let [x, y] =
            [x, y].map(|values| values.iter().map(|&value| precision.round(value)).collect::<Vec<_>>());
        // Two points that rounding has merged are a jump, and the slope between them is never used.
        let slope = |index: usize| match x.get(index + 1) {
            Some(&next) if next > x[index] && *between == Between::Linear => {
                (y[index + 1] - y[index]) / (next - x[index])
            }
            _ => 0.0,
        };
        let (reals, key) =
            (x.iter().chain(&y).copied().chain((0..x.len()).map(slope)), Key::of(&["tables", name]));
        reals.clone().try_for_each(|value| finite(&key, value, precision).map(drop))?;
        words.extend([constants.push_reals(reals), x.len() as u32]);
    }
    constants.set_words(layout.tables, &words);
    Ok(())
}
