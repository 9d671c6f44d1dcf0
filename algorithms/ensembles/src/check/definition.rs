//! A sweep as canonical text. Run directories store it, so no key or spelling here may change, and
//! a new setting may add a key only where it is used.

use crate::Axis;
use crate::define::{Points, Settings};
use clotilla_models::{DirectionExt, ModelExt};

/// The longest list that is written out. A longer one is hashed.
const MAX_WRITTEN_VALUES: usize = 16;

/// The keys and values that define a sweep, in the order of the keys. It writes the states `written`.
pub(super) fn of(settings: &Settings, written: &[String]) -> Vec<(String, String)> {
    let (model, mut entries) = (settings.model.equations(), Vec::new());
    let mut add = |key: &str, text: String| entries.push((key.to_owned(), text));
    let value = |name: &String, number| {
        settings.values.iter().rfind(|(set, _)| set == name).map(|(_, value)| *value).or(number)
    };
    let sections = model
        .parameters
        .iter()
        .map(|name| ("parameters", name))
        .chain(model.states.iter().map(|name| ("states", name)));
    let mut texts = model.texts.clone();
    for ((section, name), &number) in sections.zip(&model.defaults) {
        let Some(value) = value(name, number) else { continue };
        let key = format!("{section}.{name}");
        if number.is_none() {
            texts.retain(|(other, _)| *other != key);
        }
        add(&key, numbers(&[value]));
    }
    add("states", model.states.join(", "));
    texts.iter().for_each(|(key, text)| add(key, expression(text)));
    for clotilla_models::Table { name, x, y } in &model.tables {
        add(&format!("tables.{name}"), format!("x {}, y {}", numbers(x), numbers(y)));
    }

    add("solve.time", numbers(&settings.time));
    add("solve.method", settings.method.to_string());
    add("solve.precision", settings.precision.to_string());
    add("solve.rtol", numbers(&[settings.rtol]));
    let atol = |state| {
        settings.state_atols.iter().rfind(|(name, _)| name == state).map_or(settings.atol, |(_, atol)| *atol)
    };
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
    }
    for (index, (name, values)) in settings.listed.iter().enumerate() {
        add(&format!("members.{name}"), format!("column {index}: {}", numbers(values)));
    }

    for (index, event) in settings.events.iter().enumerate() {
        let mut actions: Vec<_> =
            event.sets.iter().map(|(state, text)| format!("; {state}={}", expression(text))).collect();
        actions.sort();
        actions.extend(event.stops.then(|| "; stop".into()));
        let text = format!(
            "event {index}: {} {}{}",
            expression(&event.when),
            event.direction.word(),
            actions.concat()
        );
        add(&format!("events.{}", event.name), text);
    }
    (written != model.states).then(|| add("output.states", written.join(", ")));
    settings.save_at.iter().for_each(|times| add("output.save_at", axis(times)));
    for (index, (name, text)) in settings.summaries.iter().enumerate() {
        add(&format!("output.summaries.{name}"), format!("summary {index}: {}", expression(text)));
    }
    settings.statistics_at_saved.then(|| add("statistics.at", "saved".into()));
    for (name, range, bins) in &settings.histograms {
        add(
            &format!("statistics.histograms.{name}"),
            format!("{bins} bins in {}", numbers(&[range.start, range.end])),
        );
    }
    entries.sort();
    entries
}

fn expression(text: &str) -> String {
    text.split_whitespace().collect::<String>().replace("**", "^")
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

fn axis(axis: &Axis) -> String {
    match &axis.0 {
        Points::Linear(ends, count) => format!("linspace {} in {count}", numbers(ends)),
        Points::Geometric(ends, count) => format!("geomspace {} in {count}", numbers(ends)),
        Points::Values(values) => numbers(values),
    }
}
