//! The sweep file. This reads its shape; what the values mean is checked as for builders.

use clotilla_core::PrecisionExt;
use std::collections::HashMap;

use clotilla_input::{Document, InputError, InputErrorKind, Key, Table, Value, suggestion};

use super::{Axis, Direction, Distribution, Formula, Law, Method, Model, Rescue, Sample, Sampling, Settings};
use clotilla_core::Precision;

type Result<T> = std::result::Result<T, InputError>;

const SECTIONS: [&str; 11] = [
    "parameters",
    "states",
    "let",
    "equations",
    "tables",
    "solve",
    "sweep",
    "sample",
    "events",
    "output",
    "statistics",
];

/// A file that names no precision gets the `wanted` one.
pub(crate) fn read(document: &Document, wanted: Option<Precision>) -> Result<Settings> {
    document.read(|root| {
        let file = root.table(&SECTIONS)?;
        let mut sweep = solve(model(&file)?, file.require("solve")?, wanted)?;
        sweep.axes = named(&file, "sweep", axis)?;
        sweep.sample = file.read("sample", sample)?;
        sweep.events = file.read("events", |events| events.list(event))?.unwrap_or_default();
        if let Some(output) = file.read("output", |output| output.table(&["save_at", "summaries"]))? {
            sweep.save_at = output.read("save_at", axis)?;
            sweep.summaries = named(&output, "summaries", |summary| Ok(summary.text()?.into()))?;
        }
        if let Some(statistics) = file.read("statistics", |value| value.table(&["at", "histograms"]))? {
            let at = statistics.read("at", |at| at.choice("time", &["end", "saved"], |word| word))?;
            (sweep.reports_statistics, sweep.statistics_at_saved) = (true, at == Some("saved"));
            for (name, histogram) in statistics.entries("histograms")? {
                let histogram = histogram.table(&["range", "bins"])?;
                let [low, high] = histogram.require("range")?.pair()?;
                sweep.histograms.push((name.into(), low..high, histogram.require("bins")?.count()?));
            }
        }
        Ok(sweep)
    })
}

fn named<T>(
    table: &Table<'_>,
    key: &str,
    read: impl Fn(&Value<'_>) -> Result<T>,
) -> Result<Vec<(String, T)>> {
    table.entries(key)?.iter().map(|(name, value)| Ok(((*name).into(), read(value)?))).collect()
}

fn formula(value: &Value<'_>) -> Result<Formula> {
    let number =
        || value.number().map_err(|_| value.key().invalid("expected a number, or an expression in quotes"));
    if value.is_text() { value.text().map(Formula::from) } else { number().map(Formula::from) }
}

fn numbers(value: &Value<'_>) -> Result<Vec<f64>> {
    value.list(Value::number)
}

fn model(file: &Table<'_>) -> Result<Model> {
    let mut model = Model::builder();
    for (name, value) in file.entries("parameters")? {
        model = model.parameter(name, value.number()?);
    }
    for (name, value) in file.entries("let")? {
        model = model.define(name, formula(&value)?);
    }
    for (name, table) in file.entries("tables")? {
        let table = table.table(&["x", "y"])?;
        model = model.table(name, numbers(table.require("x")?)?, numbers(table.require("y")?)?);
    }
    let (states, equations) = (file.require("states")?.entries()?, file.entries("equations")?);
    let mut derivatives: HashMap<_, _> = states.iter().map(|&(name, _)| (name, None)).collect();
    for (name, equation) in &equations {
        let Some(derivative) = derivatives.get_mut(name) else {
            let message =
                format!("`{name}` is not a state{}", suggestion(name, states.iter().map(|&(name, _)| name)));
            return Err(equation.key().name().error(InputErrorKind::Unknown, message));
        };
        *derivative = Some(formula(equation)?);
    }
    for (name, initial) in &states {
        let message = || format!("the state `{name}` has no equation under [equations]");
        let missing = || initial.key().name().error(InputErrorKind::Missing, message());
        model =
            model.state(*name, formula(initial)?, derivatives.remove(name).flatten().ok_or_else(missing)?);
    }
    model.build()
}

fn method(value: &Value<'_>) -> Result<Method> {
    value.choice("method", Method::ALL, Method::as_str)
}

fn precision(value: &Value<'_>) -> Result<Precision> {
    value.choice("precision", &[Precision::F32, Precision::F64], Precision::word)
}

fn solve(model: Model, solve: &Value<'_>, wanted: Option<Precision>) -> Result<Settings> {
    let solve = solve.table(&["time", "method", "rtol", "atol", "dt", "precision", "max_steps", "rescue"])?;
    let chosen = solve.read("precision", precision)?.or(wanted).unwrap_or(Precision::F64);
    if let Some(wanted) = wanted.filter(|&wanted| wanted != chosen) {
        let message = format!(
            "the file asks for {chosen}, but is being read as a `Sweep<{wanted}>`; `AnySweep` reads either"
        );
        return Err(Key::of(&["solve", "precision"]).invalid(message));
    }
    let mut sweep = Settings::new(model, solve.require("time")?.pair()?, chosen);
    sweep.method = solve.read("method", method)?.unwrap_or(sweep.method);
    sweep.rtol = solve.read("rtol", Value::number)?.unwrap_or(sweep.rtol);
    match solve.get("atol") {
        Some(atol) if atol.is_table() => sweep.state_atols = named(&solve, "atol", |atol| atol.number())?,
        Some(atol) => sweep.atol = atol.number()?,
        None => {}
    }
    sweep.dt = solve.read("dt", Value::number)?;
    sweep.max_steps = solve.read("max_steps", Value::count)?.unwrap_or(sweep.max_steps);
    sweep.rescue = solve.read("rescue", |rescue| {
        let rescue = rescue.table(&["method", "precision", "max_steps"])?;
        let (method, precision) = (rescue.read("method", method)?, rescue.read("precision", precision)?);
        Ok(Rescue { method, precision, max_steps: rescue.read("max_steps", Value::count)? })
    })?;
    Ok(sweep)
}

/// The only one of `words` that `table` has, by its position.
fn one_of<'t, 'a>(table: &'t Table<'a>, key: &Key, words: &[&str]) -> Result<(usize, &'t Value<'a>)> {
    let mut given = words.iter().enumerate().filter_map(|(index, word)| Some((index, table.get(word)?)));
    match (given.next(), given.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(key.invalid(format!("expected exactly one of {}", words.join(", ")))),
    }
}

fn axis(value: &Value<'_>) -> Result<Axis> {
    if !value.is_table() {
        return numbers(value).map(Axis::from);
    }
    let axis = value.table(&["linspace", "geomspace", "values", "count"])?;
    let (kind, given) = one_of(&axis, value.key(), &["linspace", "geomspace", "values"])?;
    match ([Axis::linspace, Axis::geomspace].get(kind), axis.get("count")) {
        (Some(spaced), _) => {
            given.pair().and_then(|[first, last]| Ok(spaced(first, last, axis.require("count")?.count()?)))
        }
        (None, Some(count)) => {
            Err(count.key().name().invalid("`count` goes with linspace or geomspace, not with values"))
        }
        (None, None) => numbers(given).map(Axis::from),
    }
}

fn sample(value: &Value<'_>) -> Result<Sample> {
    let sample = value.table(&["count", "method", "seed", "vary"])?;
    let distribution = |value: &Value<'_>| {
        let words = Law::ALL.map(Law::word);
        let table = value.table(&words)?;
        let (law, numbers) = one_of(&table, value.key(), &words)?;
        Ok(Distribution { law: Law::ALL[law], numbers: numbers.pair()? })
    };
    Ok(Sample {
        count: sample.require("count")?.count()?,
        method: sample
            .read("method", |word| word.choice("method", &Sampling::ALL, Sampling::word))?
            .unwrap_or_default(),
        seed: sample.read("seed", Value::count)?.unwrap_or(0),
        varied: named(&sample, "vary", distribution)?,
    })
}

fn event(value: &Value<'_>) -> Result<clotilla_models::EventDefinition> {
    let event = value.table(&["name", "when", "direction", "set", "stop"])?;
    let direction =
        event.read("direction", |word| word.choice("direction", &Direction::ALL, Direction::word))?;
    Ok(clotilla_models::EventDefinition {
        name: event.require("name")?.text()?.into(),
        when: event.require("when")?.text()?.into(),
        direction: direction.unwrap_or_default(),
        sets: named(&event, "set", |value| formula(value).map(Formula::into_text))?,
        stops: event.read("stop", Value::flag)?.unwrap_or(false),
    })
}
