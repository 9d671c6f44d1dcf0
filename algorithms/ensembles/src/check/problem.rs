//! From a sweep as it was written to a problem that is ready to run.

mod definition;
pub(super) mod limits;
mod measures;
mod schema;
mod tape;
mod times;

use clotilla_core::PrecisionExt;
use clotilla_models::ModelExt;
use std::collections::HashSet;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key, suggestion};
pub(super) use measures::Measure;
pub(super) use schema::Content;
pub use schema::{Column, ColumnKind, Schema};
pub(super) use tape::{Reals, Tape};

use self::limits::within;
use self::times::Span;
use super::define::{Equations, Name, Settings};
use super::members::{self, Members};
use super::solver::{Form, Layout, Solver, data, word};
use clotilla_core::Precision;

#[derive(Debug)]
pub(super) struct Problem {
    pub(super) settings: Arc<Settings>,
    pub(super) solver: Arc<Solver>,
    pub(super) members: Members,
    pub(super) varied: Vec<String>,
    /// What the solver reads. The words are even in number, so that reals can follow them.
    pub(super) words: Vec<u32>,
    pub(super) data: Reals,
    pub(super) span: [f64; 2],
    pub(super) fixed_steps: Option<u64>,
    pub(super) saved_times: Vec<f64>,
    pub(super) columns: Vec<Column>,
    pub(super) measures: Vec<Measure>,
    /// For failed members. It has none of its own: they are listed when they are known.
    pub(super) rescue: Option<Arc<Self>>,
}

impl Problem {
    pub(super) fn new(settings: Arc<Settings>) -> Result<Self, InputError> {
        let (model, span) = (settings.model.equations(), Span::new(&settings)?);
        let (fixed_steps, saved_times) = (span.fixed_steps()?, span.saved_times(model.states.len())?);
        let mut numbers = model.defaults.clone();
        for (name, value) in &settings.values {
            numbers[input(model, name, &Key::of(&["set", name]))?] = Some(*value);
        }
        let (varied, mut inputs, mut seen) = (members::names(&settings)?, Vec::new(), HashSet::new());
        for (name, key) in &varied {
            within(key, varied.len(), limits::VARIED, "varied names")?;
            let input = input(model, name, key)?;
            if !seen.insert(input) {
                return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is varied twice")));
            }
            numbers[input].get_or_insert(0.0);
            inputs.push(input);
        }
        let columns = schema::columns(&settings, &varied)?;
        let solver = Solver::cached(
            &settings.model,
            Form {
                method: settings.method,
                precision: settings.precision,
                fixed_step: fixed_steps.is_some(),
                varied: inputs,
                starts_from_input: numbers[model.parameters.len()..].iter().map(Option::is_some).collect(),
                events: settings.events.clone(),
                summaries: settings.summaries.clone(),
                saves: !saved_times.is_empty(),
            },
        )?;

        let (layout, precision) = (solver.layout, settings.precision);
        let mut tape =
            Tape { precision, words: vec![0; layout.fixed_words()], data: vec![0.0; layout.fixed_data()] };
        tape.words.extend(&solver.program.tables);
        numbers
            .iter()
            .enumerate()
            .for_each(|(input, number)| tape.data[layout.input(input)] = number.unwrap_or(0.0));
        write_tolerances(&settings, layout, &mut tape)?;
        write_tables(model, &mut tape)?;
        [tape.data[data::START], tape.data[data::END]] = span.ends;
        tape.data[data::DIRECTION] = span.direction;
        tape.data[data::DT] = span.direction * settings.dt.unwrap_or(0.0);
        tape.words[word::FIXED_STEPS] = fixed_steps.unwrap_or(0) as u32;
        tape.words[word::MOST_ATTEMPTS] = most_attempts(settings.max_steps, fixed_steps)?;
        tape.words[word::SAVES] = saved_times.len() as u32;
        tape.words[word::SAVES_AT] =
            tape.reals(saved_times.iter().copied().chain([span.direction * f64::INFINITY]));
        tape.words[word::STOPS_AT] =
            tape.reals(span.corners(&solver.timed_tables).into_iter().chain([span.ends[1]; 2]));

        let members = Members::new(&settings, &mut tape)?;
        tape.words[word::RECIPES_AT] = layout.recipes() as u32;
        tape.words.splice(
            layout.recipes()..layout.fixed_words(),
            members.recipes.iter().flat_map(|recipe| recipe.to_words()),
        );
        tape.words.resize(tape.words.len().next_multiple_of(2), 0);
        let varied: Vec<String> = varied.iter().map(|&(name, _)| name.into()).collect();
        Ok(Self {
            measures: measures::of(&settings, layout, saved_times.len())?,
            rescue: rescue(&settings, &varied)?,
            span: span.ends,
            data: Reals::new(precision, tape.data),
            words: tape.words,
            settings,
            solver,
            members,
            varied,
            fixed_steps,
            saved_times,
            columns,
        })
    }

    pub(super) fn precision(&self) -> Precision {
        self.settings.precision
    }

    pub(super) fn layout(&self) -> Layout {
        self.solver.layout
    }

    /// The column of the time that each member reached, which is the last.
    pub(super) fn end_time_column(&self) -> usize {
        self.layout().saved(self.saved_times.len())
    }

    /// A member's value of a varied name, as its device had it.
    pub(super) fn varied_value(&self, name: usize, member: u64) -> f64 {
        match (self.members.listed.get(name), &self.data) {
            (Some(values), _) => self.precision().round(values[member as usize]),
            (None, Reals::F32(data)) => self.members.recipes[name].value(&self.words, data, member).into(),
            (None, Reals::F64(data)) => self.members.recipes[name].value(&self.words, data, member),
        }
    }
}

pub(super) fn finite(key: &Key, value: f64, precision: Precision) -> Result<f64, InputError> {
    let is_finite = precision.round(value).is_finite();
    is_finite
        .then_some(value)
        .ok_or_else(|| key.invalid(format!("{value:e} is not a finite number in {precision}")))
}

fn positive(key: &Key, value: f64, precision: Precision) -> Result<f64, InputError> {
    match finite(key, value, precision)? {
        ..=0.0 => Err(key.invalid(format!("must be above zero, but is {value}"))),
        tiny if tiny < precision.least_normal() => {
            Err(key.invalid(format!("{value:e} is too small for {precision}")))
        }
        _ => Ok(value),
    }
}

/// The number of the parameter or initial value `name`.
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

fn most_attempts(max_steps: u64, fixed_steps: Option<u64>) -> Result<u32, InputError> {
    let key = Key::of(&["solve", "max_steps"]);
    within(&key, max_steps, limits::STEPS, "steps")?;
    if max_steps == 0 {
        return Err(key.invalid("must be at least 1"));
    }
    // No more than a member's count of steps can hold.
    Ok((max_steps + fixed_steps.unwrap_or(0)).min((i32::MAX / super::solver::STEP_UNIT) as u64) as u32)
}

fn write_tolerances(settings: &Settings, layout: Layout, tape: &mut Tape) -> Result<(), InputError> {
    let (model, precision, key) =
        (settings.model.equations(), settings.precision, Key::of(&["solve", "atol"]));
    let rtol = positive(&Key::of(&["solve", "rtol"]), settings.rtol, precision)?;
    tape.data[data::RTOL] = rtol;
    // A cubic's error goes with the fourth power of an interval, and the integral's with the sixth.
    tape.data[data::SMOOTHNESS] = libm::pow(rtol, 2.0 / 3.0);
    let atols = &mut tape.data[layout.atols()..][..layout.states];
    atols.fill(positive(&key, settings.atol, precision)?);
    for (name, atol) in &settings.state_atols {
        let Some(&(Name::State(state), _)) = model.names.get(name) else {
            let hint = suggestion(name, model.states.iter().map(String::as_str));
            return Err(key
                .at(name)
                .name()
                .error(InputErrorKind::Unknown, format!("`{name}` is not a state{hint}")));
        };
        atols[state] = positive(&key.at(name), *atol, precision)?;
    }
    Ok(())
}

fn write_tables(model: &Equations, tape: &mut Tape) -> Result<(), InputError> {
    for (table, clotilla_models::Table { name, x, y }) in model.tables.iter().enumerate() {
        let precision = tape.precision;
        let [x, y] =
            [x, y].map(|values| values.iter().map(|&value| precision.round(value)).collect::<Vec<_>>());
        // Points that rounding has made one are a jump, and the slope between them is never used.
        let slope = |index: usize| match x.get(index + 1) {
            Some(&next) if next > x[index] => (y[index + 1] - y[index]) / (next - x[index]),
            _ => 0.0,
        };
        let start = tape.reals(x.iter().chain(&y).copied().chain((0..x.len()).map(slope)));
        let key = Key::of(&["tables", name]);
        tape.data[start as usize..].iter().try_for_each(|&value| finite(&key, value, precision).map(drop))?;
        tape.words[word::TABLES + 2 * table..][..2].copy_from_slice(&[start, x.len() as u32]);
    }
    Ok(())
}

fn rescue(settings: &Settings, varied: &[String]) -> Result<Option<Arc<Problem>>, InputError> {
    let (Some(rescue), key) = (settings.rescue, Key::of(&["solve", "rescue"])) else { return Ok(None) };
    let again = Settings {
        method: rescue.method.unwrap_or(settings.method),
        precision: rescue.precision.unwrap_or(settings.precision),
        max_steps: rescue.max_steps.unwrap_or(settings.max_steps),
        rescue: None,
        axes: Vec::new(),
        sample: None,
        listed: varied.iter().map(|name| (name.clone(), Arc::default())).collect(),
        ..settings.clone()
    };
    if (again.method, again.precision, again.max_steps)
        == (settings.method, settings.precision, settings.max_steps)
    {
        return Err(key.invalid(
            "a rescue needs another method, precision or max_steps, or it would fail in the same way",
        ));
    }
    let problem = Problem::new(Arc::new(again)).map_err(|error| key.error(error.kind(), error.message()))?;
    Ok(Some(Arc::new(problem)))
}
