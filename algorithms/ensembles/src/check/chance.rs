//! Whether a sweep's method suits its model, and whether `ssa` is given whole counts.

use std::collections::HashMap;

use clotilla_codegen::Function::Mul;
use clotilla_codegen::expr::{Input, Node};
use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, InputErrorKind, Key};
use clotilla_models::{Equations, ModelExt};

use super::inputs::Inputs;
use crate::define::{Method, Settings};
use crate::solver::WHOLE_ROUNDINGS;

/// The initial counts of members are checked until that has taken about this many operations. Any further member
/// with a bad one fails alone.
const MAX_CHECKED_OPERATIONS: u64 = 200_000;

/// Refuses a method that would leave out part of the model, or cannot treat it.
pub(super) fn check_method(settings: &Settings) -> Result<(), InputError> {
    let (model, method, key) = (settings.model.equations(), settings.method, Key::of(&["solve", "method"]));
    let is_sde = method.is_stochastic() && method != Method::Ssa;
    if !model.noise.is_empty() && !is_sde {
        let advice = "use method = \"euler_maruyama\" or \"sriw1\", with a step `dt`";
        return Err(key.invalid(format!("the model has [noise], which `{method}` would leave out; {advice}")));
    }
    if let Some(other) = settings.rescue.and_then(|rescue| rescue.method)
        && (other == Method::Ssa) != (method == Method::Ssa)
    {
        let message = format!("`{other}` cannot rescue `{method}`: only `ssa` counts molecules one by one");
        return Err(Key::of(&["solve", "rescue", "method"]).invalid(message));
    }
    if !method.is_stochastic() {
        return Ok(());
    }
    if settings.time[1] < settings.time[0] {
        return Err(Key::of(&["solve", "time"]).invalid(format!("`{method}` cannot run backwards in time")));
    }
    if settings.gradients.is_some() {
        let message = format!(
            "`{method}` has no gradients: they are for differential equations without noise, whose paths are smooth"
        );
        return Err(Key::of(&["output", "gradients"]).name().invalid(message));
    }
    if !model.algebraic.is_empty() {
        return Err(key.invalid(format!("`{method}` cannot keep constraints; only `rodas5p` can")));
    }
    if is_sde && settings.dt.is_none() {
        return Err(key.error(InputErrorKind::Missing, format!("{method} needs a fixed step, `dt`")));
    }
    if !is_sde && model.reactions.is_empty() {
        return Err(key.invalid("`ssa` fires reactions, and the model has no [reactions]"));
    }
    match model.with_equations.first().map(|&state| &model.states[state]).filter(|_| !is_sde) {
        Some(state) => Err(Key::of(&["equations", state]).invalid(format!(
            "under `ssa` only reactions and events change a state, but `{state}` has an equation of its own"
        ))),
        None => Ok(()),
    }
}

/// A warning if the sweep has a setting that its method has no use for.
pub(super) fn unused_step(settings: &Settings) -> Option<String> {
    let name = settings.dt.map(|_| "dt").or(settings.max_dt.map(|_| "max_dt"))?;
    (settings.method == Method::Ssa)
        .then(|| format!("`ssa` goes from one firing to the next, so `{name}` is not used"))
}

/// Under `ssa`, refuses a dose into `state` that `is_infusion`, or whose `amount` is known and is no count.
pub(super) fn check_dose(
    settings: &Settings,
    state: usize,
    (amount, is_infusion): (Option<f64>, bool),
    key: impl Fn() -> Key,
) -> Result<(), InputError> {
    let model = settings.model.equations();
    let is_count = || !model.volumes.iter().any(|it| it.0 == state) && model.species().contains(&state);
    match amount {
        _ if settings.method != Method::Ssa => Ok(()),
        _ if is_infusion => Err(key().invalid(
            "`ssa` counts whole molecules, so it has no infusions; give the dose at once, or write a reaction `-> X`",
        )),
        Some(amount) if !is_whole(settings, amount) && is_count() => {
            Err(key().invalid(format!("`ssa` counts whole molecules, but this dose is {amount}")))
        }
        _ => Ok(()),
    }
}

fn is_whole(settings: &Settings, count: f64) -> bool {
    let slack = WHOLE_ROUNDINGS * settings.precision.epsilon() * count.abs().max(1.0);
    (count - count.round()).abs() <= slack.min(0.25)
}

/// Under `ssa`, refuses an initial count that is fractional or negative. There are this many `members`, and
/// `varied` gives a member's value of the varied name with a number.
pub(super) fn check_counts(
    settings: &Settings,
    inputs: &Inputs,
    members: u64,
    varied: impl Fn(usize, u64) -> f64,
) -> Result<(), InputError> {
    if settings.method != Method::Ssa || settings.is_given_values {
        return Ok(());
    }
    let model: &Equations = settings.model.equations();
    let (mut graph, species) = (model.graph.clone(), model.species());
    let volumes = HashMap::<_, _>::from_iter(model.volumes.iter().copied());
    let count_of = |state: &usize| {
        let input = model.parameters.len() + state;
        let value =
            inputs.values[input].map_or(model.initial[*state], |_| graph.input(Input::Parameter(input)));
        volumes.get(state).map_or(value, |&volume| graph.apply(Mul, &[value, volume]))
    };
    let counts = Vec::from_iter(species.iter().map(count_of));
    let (needed, mut values) = (graph.needed(&counts), vec![None; graph.node_count()]);
    let names = HashMap::<_, _>::from_iter(inputs.varied.iter().copied().zip(0..));
    let is_varied = |input: &Input| matches!(input, Input::Parameter(input) if names.contains_key(input));
    let differ = graph.inputs(&counts).iter().any(is_varied);
    // The first members have the values of the fastest axis, and the others are spread over the slower ones.
    let each =
        if differ { (MAX_CHECKED_OPERATIONS / 2 / needed.len() as u64).max(2) } else { 1 }.min(members);
    let spread =
        (1..each).map(|place| (u128::from(members - 1) * u128::from(place) / u128::from(each - 1)) as u64);
    for member in (0..each).chain(spread.filter(|&member| member >= each)) {
        for &id in &needed {
            values[id.index()] = match graph.node(id) {
                Node::Input(Input::Parameter(input)) => {
                    names.get(&input).map_or(inputs.values[input], |&name| Some(varied(name, member)))
                }
                Node::Apply(function, operands) => match operands.map(|operand| values[operand.index()]) {
                    [Some(a), Some(b), Some(c)] => Some(function.evaluate([a, b, c])),
                    _ => None,
                },
                _ => graph.value(id),
            };
        }
        for (state, count) in species.iter().zip(&counts) {
            if let Some(count) = values[count.index()].filter(|&it| it < -0.5 || !is_whole(settings, it)) {
                let (name, whose) = (&model.states[*state], format!(" in member {member}"));
                let volume = if volumes.contains_key(state) { " times its volume" } else { "" };
                return Err(Key::of(&["states", name]).invalid(format!(
                    "`ssa` counts molecules, so `{name}`{volume} must start as a whole number that is not negative, \
                     but it is {count}{}",
                    if differ { &whose } else { "" }
                )));
            }
        }
    }
    Ok(())
}
