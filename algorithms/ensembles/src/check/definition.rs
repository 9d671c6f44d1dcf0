//! A sweep as canonical text. Run directories store it, so no key or spelling here may change, and
//! a new setting may add a key only where it is used.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::expr::{Array, Budget};
use clotilla_input::{Key, compact};
use clotilla_models::{
    Between, Cause, DirectionExt, Equations, EventDefinition, FiringRules, ModelExt, Name, ValuesFrom,
};

use super::log;
use super::timetable;
use crate::Axis;
use crate::define::{Calculus, GradientSettings, Method, Points, Settings, Sigma, SummaryDefinition};

/// The longest list that is written out. A longer one is hashed.
const MAX_WRITTEN_VALUES: usize = 16;

/// The keys and values that define a sweep, in the order of the keys. It writes the states `written`.
pub(super) fn of(settings: &Settings, written: &[String]) -> Vec<(String, String)> {
    let (model, mut entries) = (settings.model.equations(), Vec::new());
    let mut add = |key: &str, text: String| entries.push((key.to_owned(), text));
    for (constant, values) in model.constants() {
        add(&format!("constants.{}", constant.name), array(constant, values));
    }
    let set: HashMap<_, _> = settings.values.iter().map(|(name, value)| (name, *value)).collect();
    let value = |input| set.get(model.input_name(input)).copied().or(model.defaults[input]);
    let mut replaced = HashSet::new();
    for (inputs, &kind) in model.scope.arrays().iter().zip(&model.kinds) {
        let Some(first) = model.input_of(kind) else { continue };
        let section = match kind {
            Name::Parameter(_) => "parameters",
            Name::Discrete(_) => "discrete",
            _ => "states",
        };
        let key = format!("{section}.{}", inputs.name);
        let values: Vec<_> = (first..first + inputs.shape.count()).map(value).collect();
        if let Some(values) = values.iter().copied().collect::<Option<Vec<_>>>() {
            add(&key, array(inputs, &values));
            replaced.insert(key);
        } else {
            // Some elements start from expressions, which are among the texts.
            for (input, value) in (first..).zip(values) {
                value
                    .into_iter()
                    .for_each(|it| add(&format!("initial.{}", model.input_name(input)), numbers(&[it])));
            }
        }
    }
    add("states", model.states.join(", "));
    for (key, text) in model.texts.iter().filter(|(key, _)| !replaced.contains(key)) {
        add(&compact(key), expression(text));
    }
    for clotilla_models::Table { name, x, y, between } in &model.tables {
        let steps = if *between == Between::Step { ", in steps" } else { "" };
        add(&format!("tables.{name}"), format!("x {}, y {}{steps}", numbers(x), numbers(y)));
    }

    add("solve.time", numbers(&settings.time));
    add("solve.method", settings.method.to_string());
    (settings.calculus == Calculus::Stratonovich).then(|| add("solve.calculus", "stratonovich".into()));
    if settings.method == Method::Ssa {
        // A draw chooses a reaction by its place.
        add("reactions", labels(&Vec::from_iter(model.reactions.iter().map(|it| it.name.clone()))));
    }
    add("solve.precision", settings.precision.to_string());
    add("solve.rtol", numbers(&[settings.rtol]));
    let atols: HashMap<_, _> = settings.state_atols.iter().map(|(state, atol)| (state, *atol)).collect();
    let atol = |state| atols.get(state).copied().unwrap_or(settings.atol);
    add("solve.atol", numbers(&model.states.iter().map(atol).collect::<Vec<_>>()));
    add("solve.max_steps", settings.max_steps.to_string());
    settings.dt.into_iter().for_each(|dt| add("solve.dt", numbers(&[dt])));
    settings.max_dt.into_iter().for_each(|max_dt| add("solve.max_dt", numbers(&[max_dt])));
    if let Some(rescue) = settings.rescue {
        let (method, precision) =
            (rescue.method.unwrap_or(settings.method), rescue.precision.unwrap_or(settings.precision));
        add(
            "solve.rescue",
            format!("{method}, {precision}, {} steps", rescue.max_steps.unwrap_or(settings.max_steps)),
        );
    }

    for (index, (name, points)) in settings.axes.iter().enumerate() {
        add(&format!("sweep.{name}"), format!("axis {index}: {}", axis(points)));
    }
    if let Some(sample) = &settings.sample {
        add("sample", format!("{} by {}, seed {}", sample.count, sample.method.word(), sample.seed));
        for (index, (name, law)) in sample.varied.iter().enumerate() {
            add(
                &format!("sample.vary.{name}"),
                format!("name {index}: {} {}", law.law.word(), numbers(&law.numbers)),
            );
        }
        for ([first, second], correlation) in &sample.correlations {
            let key = format!("sample.correlations.{} and {}", first.min(second), first.max(second));
            add(&key, numbers(&[*correlation]));
        }
    }
    for (index, (name, values)) in settings.listed.iter().enumerate() {
        add(&format!("members.{name}"), format!("column {index}: {}", numbers(values)));
    }
    for (index, (name, texts)) in settings.labels.iter().enumerate() {
        add(&format!("members.{name}"), format!("label {index}: {}", labels(texts)));
    }
    settings.seed.into_iter().filter(|&seed| seed != 0).for_each(|seed| add("solve.seed", seed.to_string()));
    settings.replicates.into_iter().for_each(|count| add("solve.replicates", count.to_string()));

    for (index, event) in settings.events.iter().enumerate() {
        add(&format!("events.{}", event.name), format!("event {index}: {}", event_text(model, event)));
        if let (Some(names), Ok((from, most))) =
            (&event.record, log::bounds(settings, event, &Key::default()))
        {
            let (names, from) = (compact(&names.join(",")), numbers(&[from.unwrap_or(settings.time[0])]));
            add(&format!("events.{}.record", event.name), format!("[{names}] from {from}, at most {most}"));
        }
    }
    (!written.iter().eq(model.variables())).then(|| add("output.states", written.join(", ")));
    settings.save_at.iter().for_each(|times| add("output.save_at", axis(times)));
    for (index, (name, text)) in settings.output_values.iter().enumerate() {
        add(&format!("output.values.{}", compact(name)), format!("value {index}: {}", expression(text)));
    }
    for (index, (name, SummaryDefinition { of, over })) in settings.summaries.iter().enumerate() {
        let window =
            over.as_ref().map(|[start, end]| format!(" from {} to {}", expression(start), expression(end)));
        let text = format!("summary {index}: {}{}", expression(of), window.unwrap_or_default());
        add(&format!("output.summaries.{name}"), text);
    }
    if let Some(data) = &settings.data {
        add("data.time", numbers(&data.times));
        data.ids.iter().for_each(|ids| add("data.ID", labels(ids)));
        for (index, column) in data.columns.iter().enumerate() {
            let sigma = match data.sigma_of(&column.name) {
                Some(Sigma::Each(sigmas, _)) => numbers(sigmas),
                shared => numbers(&[shared.map_or(1.0, |sigma| sigma.at(0))]),
            };
            let (of, values) = (expression(&column.expression), numbers(&column.values));
            add(
                &format!("data.columns.{}", column.name),
                format!("column {index}: {of} is {values}, sigma {sigma}"),
            );
        }
    }
    if let Some(GradientSettings { of, by }) = &settings.gradients {
        add("output.gradients", format!("of {} by {}", compact(&of.join(",")), compact(&by.join(","))));
    }
    settings.statistics_at_saved.then(|| add("statistics.at", "saved".into()));
    settings.statistics_by_point.then(|| add("statistics.by", "point".into()));
    (!settings.quantiles.is_empty()).then(|| add("statistics.quantiles", numbers(&settings.quantiles)));
    for (name, range, bins) in &settings.histograms {
        add(
            &format!("statistics.histograms.{name}"),
            format!("{bins} bins in {}", numbers(&[range.start, range.end])),
        );
    }
    entries.extend(timetable::definition(settings));
    entries.sort();
    entries
}

fn event_text(model: &Equations, event: &EventDefinition) -> String {
    let cause = match &event.cause {
        Cause::When(when) => format!("{} {}", expression(when), event.direction.unwrap_or_default().word()),
        Cause::Trigger(trigger) => format!("trigger {}", expression(trigger)),
        Cause::At(times) => timetable::times_definition(times),
    };
    let target = |name: &str| match model.input_named(name, &Key::default(), &mut Budget::default()) {
        Ok(input) if event.ranges.is_none() => model.input_name(input).clone(),
        _ => compact(name),
    };
    let mut parts: Vec<_> =
        event.sets.iter().map(|(name, text)| format!("; {}={}", target(name), expression(text))).collect();
    parts.sort();
    parts.extend(event.stops.then(|| "; stop".into()));
    parts.extend(event.ranges.as_ref().map(|ranges| format!("; for {}", expression(ranges))));
    let FiringRules { delay, priority, max_pending, is_persistent, fires_at_start, values_from } =
        &event.firing;
    parts.extend(delay.iter().map(|delay| format!("; delay {}", expression(delay))));
    parts.extend(priority.iter().map(|priority| format!("; priority {}", expression(priority))));
    parts.extend(max_pending.map(|count| format!("; at most {count} pending")));
    parts.extend((!is_persistent).then(|| "; not persistent".into()));
    parts.extend((!fires_at_start).then(|| "; not at the start".into()));
    parts.extend((*values_from == ValuesFrom::Trigger).then(|| "; values from the trigger".into()));
    cause + &parts.concat()
}

fn expression(text: &str) -> String {
    compact(text).replace("**", "^")
}

/// The values of an array, after its indices. A single value has none.
fn array(Array { shape, .. }: &Array, values: &[f64]) -> String {
    if shape.rank() == 0 {
        return numbers(values);
    }
    let indices = (0..shape.count()).flat_map(|position| shape.indices(position)).map(|index| index as f64);
    format!("{} at the indices {}", numbers(values), numbers(&Vec::from_iter(indices)))
}

fn numbers(values: &[f64]) -> String {
    match values {
        [only] => format!("{only:?}"),
        _ if values.len() <= MAX_WRITTEN_VALUES => format!("{values:?}"),
        _ => {
            let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            format!("{} values with the hash {}", values.len(), &blake3::hash(&bytes).to_hex()[..32])
        }
    }
}

fn labels(texts: &[String]) -> String {
    let mut hasher = blake3::Hasher::new();
    for text in texts {
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
    }
    format!("{} texts with the hash {}", texts.len(), &hasher.finalize().to_hex()[..32])
}

fn axis(axis: &Axis) -> String {
    match &axis.0 {
        Points::Linear(ends, count) => format!("linspace {} in {count}", numbers(ends)),
        Points::Geometric(ends, count) => format!("geomspace {} in {count}", numbers(ends)),
        Points::Values(values) => numbers(values),
    }
}
