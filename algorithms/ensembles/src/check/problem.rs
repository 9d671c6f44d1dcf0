//! A sweep that has been checked, with its solver and its constants.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use clotilla_core::{Precision, PrecisionExt};
use clotilla_input::{InputError, Key, compact};
use clotilla_models::{EventDefinition, ModelExt, OutputValues};

use super::chance::{check_counts, check_method, unused_step};
use super::columns::{Column, Content, columns};
use super::constants::{write_max_attempts, write_seed, write_tables, write_tolerances};
use super::data::MatchedData;
use super::fit::fitted_inputs;
use super::gradients::GradientColumns;
use super::grouping::Grouping;
use super::inputs::{Inputs, with_given_inputs};
use super::log::write_log;
use super::names::with_element_names;
use super::saltelli::check_saltelli;
use super::statistics::{StatisticColumn, statistic_columns};
use super::times::Span;
use super::timetable::{MatchedRecords, PackedRecords, SharedSeries};
use super::warnings::warnings;
use super::windows::check_windows;
use super::written::written_states;
use crate::define::Settings;
use crate::layout::{BlockLayout, Constants, Layout, RealColumn, Reals, Slot};
use crate::members::{MemberGenerator, value, varied_names};
use crate::solver::{Solver, SolverOptions};

/// All that running a sweep and reading its results need.
#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) settings: Arc<Settings>,
    pub(crate) solver: Arc<Solver>,
    pub(crate) members: MemberGenerator,
    /// The doses of each listed member, if it has its own.
    pub(crate) records: Option<MatchedRecords>,
    /// The names that differ between members.
    pub(crate) varied: Vec<String>,
    /// The names of the states that the results have.
    pub(crate) states: Vec<String>,
    /// The names of those states, then of the values, and then of the gradients of either.
    pub(crate) written: Vec<String>,
    /// The names of the summaries, and then of their gradients.
    summaries: Vec<String>,
    /// The place of each of the written names among them.
    state_columns: HashMap<String, usize>,
    /// The constant words that the solver reads. They are even in number.
    pub(crate) words: Vec<u32>,
    /// The constant reals that the solver reads.
    pub(crate) data: Reals,
    /// The start and the end, rounded to the sweep's precision.
    pub(crate) span: [f64; 2],
    /// How many steps every member needs at least, if `dt` or `max_dt` says so.
    pub(crate) required_steps: Option<u64>,
    /// The rows that a member's log has room for.
    pub(crate) log_rows: usize,
    pub(crate) saved_times: Vec<f64>,
    pub(crate) columns: Vec<Column>,
    pub(crate) statistics: Vec<StatisticColumn>,
    pub(crate) grouping: Grouping,
    /// The problem that solves failed members again. If it lists its members' values, the lists are
    /// empty here, and are filled in once the members have failed.
    pub(crate) rescue: Option<Arc<Self>>,
    pub(crate) warnings: Vec<String>,
    /// The same problem with only what statistics need, once a reduction has asked for it.
    without_saves: OnceLock<Result<Arc<Self>, InputError>>,
}

impl Problem {
    pub(crate) fn new(settings: Arc<Settings>) -> Result<Self, InputError> {
        let settings = with_given_inputs(with_element_names(settings)?)?;
        let (model, span) = (settings.model.equations(), Span::new(&settings)?);
        check_method(&settings)?;
        let written = written_states(&settings)?;
        let states: Vec<_> = written.iter().map(|&state| model.variable_name(state).clone()).collect();
        let mut values = OutputValues::names(model, &settings.output_values)?;
        let gradients = GradientColumns::new(&settings, &values)?;
        values.extend(gradients.of_rows);
        let names: Vec<_> = states.iter().chain(values.iter().map(|(name, _)| name)).cloned().collect();
        let (fixed_steps, saved_times) = (span.fixed_steps()?, span.saved_times(names.len())?);
        let required_steps = fixed_steps.or(span.bounded_steps()?);
        let varied = varied_names(&settings);
        let differentiated = gradients.plan.as_ref().map(|plan| plan.by.clone()).unwrap_or_default();
        let inputs = Inputs { differentiated, ..Inputs::new(&settings, &varied)? };
        let columns = columns(&settings, &varied, &states, &values, &gradients.of_summaries)?;
        let summary =
            |column: &Column| matches!(column.content, Content::Summary(_)).then(|| column.name().to_owned());
        let summaries = Vec::from_iter(columns.iter().filter_map(summary));
        let records =
            settings.dose_records.as_ref().map(|it| MatchedRecords::new(&settings, it)).transpose()?;
        let measured = settings.data.as_ref().map(|data| MatchedData::new(&settings, data)).transpose()?;
        settings.fit.iter().try_for_each(|fit| fitted_inputs(&settings, fit).map(drop))?;
        let series = SharedSeries::new(&settings, &inputs, records.as_ref())?;
        let options = SolverOptions {
            method: settings.method,
            calculus: settings.calculus,
            precision: settings.precision,
            has_fixed_step: fixed_steps.is_some(),
            has_max_dt: settings.max_dt.is_some(),
            varied: inputs.varied.clone(),
            starts_from_input: inputs.values[model.parameters.len()..].iter().map(Option::is_some).collect(),
            events: settings.events.iter().map(EventDefinition::without_numbers).collect(),
            timetable: series.as_ref().map(|series| series.plan.clone()),
            values: settings.output_values.clone(),
            summaries: settings.summaries.clone(),
            written,
            has_saves: !saved_times.is_empty(),
            data: measured.as_ref().map(|measured| measured.plan(&settings)),
            is_saltelli: settings.saltelli().is_some(),
            gradients: gradients.plan,
        };
        let solver = Solver::cached(&settings.model, options)?;
        solver.window_ends().map_or(Ok(()), |ends| check_windows(&settings, &inputs, ends))?;

        let layout = &solver.layout;
        let mut constants = Constants::new(layout, settings.precision);
        for (input, value) in inputs.values.iter().enumerate() {
            constants.set_real(layout.input(input), value.unwrap_or(0.0));
        }
        write_tolerances(&settings, &solver, &mut constants)?;
        write_seed(settings.seed.unwrap_or(0), layout, &mut constants);
        write_tables(model, layout, &mut constants)?;
        write_max_attempts(settings.max_steps, required_steps.unwrap_or(0), layout, &mut constants)?;
        span.write(fixed_steps, &saved_times, layout, &mut constants);
        series.iter().for_each(|series| series.write(layout, &mut constants));
        let log_rows = write_log(&settings, &solver, &columns, &mut constants)?;
        let mut members = MemberGenerator::new(&settings, &mut constants)?;
        check_saltelli(&settings, &members, layout.counts.written + layout.counts.summaries)?;
        measured.iter().for_each(|measured| measured.write(&settings, layout, &mut members, &mut constants));
        constants
            .set_words(layout.rules, &Vec::from_iter(members.rules.iter().flat_map(|rule| rule.to_words())));

        let (words, data) = constants.finish();
        let varied: Vec<String> = varied.iter().map(|&(name, _)| name.into()).collect();
        let statistics = statistic_columns(&settings, [&names, &summaries], layout, saved_times.len())?;
        let problem = Self {
            grouping: Grouping::new(&settings, &members, &statistics)?,
            statistics,
            rescue: rescue(&settings, &members)?,
            warnings: [
                warnings(&settings, &inputs, solver.literals()),
                Vec::from_iter(unused_step(&settings)),
                series.map(|it| it.warnings).unwrap_or_default(),
                Vec::from_iter(measured.and_then(|it| it.warning())),
            ]
            .concat(),
            without_saves: OnceLock::new(),
            span: span.ends,
            state_columns: names.iter().cloned().zip(0..).collect(),
            written: names,
            summaries,
            states,
            settings,
            solver,
            members,
            records,
            varied,
            words,
            data,
            required_steps,
            log_rows,
            saved_times,
            columns,
        };
        let varied = |name, member| problem.varied_value(name, member);
        check_counts(&problem.settings, &inputs, problem.members.count, varied)?;
        Ok(problem)
    }

    /// The problem that gives the same statistics with the least work. Saving changes no step, so that
    /// one keeps no log, and saves nothing unless the statistics are of the saved times.
    pub(crate) fn for_statistics(self: Arc<Self>) -> Result<Arc<Self>, InputError> {
        if (self.saved_times.is_empty() || self.settings.statistics_at_saved) && self.log_rows == 0 {
            return Ok(self);
        }
        let save_at = || self.settings.save_at.clone().filter(|_| self.settings.statistics_at_saved);
        let settings =
            || Arc::new(Settings { save_at: save_at(), keeps_log: false, ..(*self.settings).clone() });
        self.without_saves.get_or_init(|| Self::new(settings()).map(Arc::new)).clone()
    }

    pub(crate) fn precision(&self) -> Precision {
        self.settings.precision
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.solver.layout
    }

    /// Where the results of this many members are in a block.
    pub(crate) fn block_layout(&self, members: usize) -> BlockLayout {
        BlockLayout::new(self.layout(), self.precision(), self.saved_times.len(), members)
    }

    /// The size of one member's results.
    pub(crate) fn member_bytes(&self) -> u64 {
        let (ints, reals) = (self.layout().int_columns, self.layout().real_columns(self.saved_times.len()));
        (ints.len() * size_of::<u32>() + reals.len() * self.precision().bytes()) as u64
    }

    /// The size of the longest log that one member could have, on a device.
    pub(crate) fn log_bytes(&self) -> u64 {
        (self.log_rows * self.solver.log().map_or(0, |log| log.width) * self.precision().bytes()) as u64
    }

    /// The column of the time that each member reached.
    pub(crate) fn end_time_column(&self) -> Slot<RealColumn> {
        self.layout().end_time(self.saved_times.len())
    }

    /// The place among the written states and values of the one with this name.
    pub(crate) fn state_column(&self, name: &str) -> Option<usize> {
        self.state_columns.get(name).or_else(|| self.state_columns.get(&compact(name))).copied()
    }

    /// The place of `name` among the varied names.
    pub(crate) fn varied_number(&self, name: &str) -> Option<usize> {
        let find = |name: &str| self.varied.iter().position(|varied| varied == name);
        find(name).or_else(|| find(&compact(name)))
    }

    /// The columns of the states, the values and the summaries where members ended.
    pub(crate) fn at_end(&self) -> &[StatisticColumn] {
        &self.statistics[..self.layout().counts.written + self.layout().counts.summaries]
    }

    /// The column of the summary with this name.
    pub(crate) fn summary_column(&self, name: &str) -> Option<Slot<RealColumn>> {
        let summary = self.summaries.iter().position(|summary| summary == name)?;
        Some(self.layout().summaries.at(summary))
    }

    /// The dose records of the members with these `numbers`, if members have any.
    pub(crate) fn pack_records(&self, numbers: impl Iterator<Item = u64>) -> Option<PackedRecords<'_>> {
        let (records, plan) = self.records.as_ref().zip(self.solver.options.timetable.as_ref())?;
        let rows = numbers.map(|member| self.members.listed_row(member) as usize);
        Some(records.pack(rows, &plan.dosed, self.precision()))
    }

    /// About how many bytes of dose records one listed member has.
    pub(crate) fn record_bytes(&self) -> usize {
        self.records.as_ref().map_or(0, |records| records.mean_reals() * self.precision().bytes())
    }

    /// A member's value of a varied name, with the bits that its device had.
    pub(crate) fn varied_value(&self, name: usize, member: u64) -> f64 {
        let rules = &self.members.rules;
        match (self.members.listed.get(name), &self.data) {
            (Some(values), _) => self.precision().round(values[(member / rules[name].period) as usize]),
            (None, Reals::F32(data)) => value(rules, name, &self.words, data, member).into(),
            (None, Reals::F64(data)) => value(rules, name, &self.words, data, member),
        }
    }
}

/// The problem that solves the failed members of `settings` again, if it asks for that.
fn rescue(settings: &Settings, members: &MemberGenerator) -> Result<Option<Arc<Problem>>, InputError> {
    let (Some(rescue), key) = (settings.rescue, Key::of(&["solve", "rescue"])) else { return Ok(None) };
    let mut again = Settings {
        method: rescue.method.unwrap_or(settings.method),
        precision: rescue.precision.unwrap_or(settings.precision),
        max_steps: rescue.max_steps.unwrap_or(settings.max_steps),
        rescue: None,
        ..settings.clone()
    };
    if (again.method, again.precision, again.max_steps)
        == (settings.method, settings.precision, settings.max_steps)
    {
        return Err(key.invalid(
            "a rescue needs another method, precision or max_steps, or it would fail in the same way",
        ));
    }
    // In another precision the rules would give slightly different values, so the first ones are listed.
    again.is_given_values = again.precision != settings.precision || !members.listed.is_empty();
    let problem = Problem::new(Arc::new(again)).map_err(|error| key.error(error.kind(), error.message()))?;
    Ok(Some(Arc::new(problem)))
}
