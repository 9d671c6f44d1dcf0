//! Checking a sweep's data, matching their rows to listed members, and writing them to its constants.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::sync::Arc;

use clotilla_core::PrecisionExt;
use clotilla_input::InputErrorKind::{Duplicate, Invalid, Missing, Shape, Unknown};
use clotilla_input::{InputError, Key, suggestion, within};

use super::ids::{FirstRows, member_ids};
use crate::define::{Data, ID, Settings, Sigma};
use crate::layout::{Constants, Layout};
use crate::limits;
use crate::members::MemberGenerator;
use crate::numbers::{finite, positive};
use crate::solver::DataPlan;

/// A sweep's data, by the row of its list of members.
#[derive(Debug)]
pub(crate) struct MatchedData {
    pub(crate) data: Arc<Data>,
    /// The sigma of each column, if it is given.
    sigmas: Vec<Option<Sigma>>,
    /// The rows of the data that have a measurement, by their owners and then in the order of integration.
    order: Vec<u32>,
    /// For each listed row, the first with the same `ID`, which owns their data. `None` if all share all data.
    owners: Option<Vec<u32>>,
    /// Where each owner's rows start in `order`. The end follows.
    starts: Vec<u32>,
}

impl MatchedData {
    pub(crate) fn new(settings: &Settings, data: &Arc<Data>) -> Result<Self, InputError> {
        check_shape(data)?;
        let is_measured = |row: &u32| data.columns.iter().any(|it| !it.values[*row as usize].is_nan());
        let mut order = Vec::from_iter((0..data.times.len() as u32).filter(is_measured));
        if order.is_empty() {
            return Err(Key::of(&["data"]).name().invalid("the data have no measurement"));
        }
        check_numbers(settings, data, &order)?;
        let (owners, of_rows) = owners(settings, data, &order)?.unzip();
        let owner = |row: u32| of_rows.as_ref().map_or(0, |owners: &Vec<u32>| owners[row as usize]);
        let time = |row: u32| data.times[row as usize] * direction(settings);
        order.sort_by(|&a, &b| owner(a).cmp(&owner(b)).then(time(a).total_cmp(&time(b))));
        let starts = (0..=owners.as_ref().map_or(1, Vec::len) as u32)
            .map(|first| order.partition_point(|&row| owner(row) < first) as u32)
            .collect();
        let sigmas = data.columns.iter().map(|column| data.sigma_of(&column.name).cloned()).collect();
        Ok(Self { data: data.clone(), sigmas, order, owners, starts })
    }

    pub(crate) fn sigma(&self, column: usize) -> Option<&Sigma> {
        self.sigmas[column].as_ref()
    }

    /// The value and the sigma in each column of a row of the data, unless that cell is empty.
    pub(crate) fn cells(&self, row: u32) -> impl Iterator<Item = Option<[f64; 2]>> {
        self.data.columns.iter().zip(&self.sigmas).map(move |(column, sigma)| {
            let value = Some(column.values[row as usize]).filter(|value| !value.is_nan())?;
            Some([value, sigma.as_ref().map_or(1.0, |sigma| sigma.at(row as usize))])
        })
    }

    /// Whether listed members have rows of their own.
    pub(crate) fn has_ids(&self) -> bool {
        self.owners.is_some()
    }

    /// The rows of the data that a listed member is compared with, in the order of integration.
    pub(crate) fn rows(&self, listed_row: usize) -> &[u32] {
        self.owned(self.owners.as_ref().map_or(0, |owners| owners[listed_row] as usize))
    }

    fn owned(&self, owner: usize) -> &[u32] {
        &self.order[self.starts[owner] as usize..self.starts[owner + 1] as usize]
    }

    /// The most rows that any member has.
    pub(crate) fn longest(&self) -> usize {
        self.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0)
    }

    pub(super) fn plan(&self, settings: &Settings) -> DataPlan {
        let observed =
            self.data.columns.iter().map(|column| (column.name.clone(), column.expression.clone()));
        DataPlan { observed: settings.has_loss().then(|| observed.collect()), has_ids: self.has_ids() }
    }

    /// Writes the table that [`DataPlan`] describes, and gives `members` the number of each one's first row in it.
    pub(super) fn write(
        &self,
        settings: &Settings,
        layout: &Layout,
        members: &mut MemberGenerator,
        constants: &mut Constants,
    ) {
        let (data, width) = (&*self.data, self.plan(settings).row_width());
        let last = || [direction(settings) * f64::INFINITY].into_iter().chain(repeat_n(0.0, width - 1));
        let (mut table, mut firsts) = (Vec::new(), Vec::new());
        for rows in (0..self.starts.len() - 1).map(|owner| self.owned(owner)) {
            // A member with no rows starts at the end of another's list.
            if rows.is_empty() && !table.is_empty() {
                firsts.push(table.len() / width - 1);
                continue;
            }
            firsts.push(table.len() / width);
            for &row in rows {
                let cells =
                    self.cells(row).flat_map(|it| it.map_or([0.0; 2], |[value, sigma]| [value, 1.0 / sigma]));
                table.extend([data.times[row as usize]].into_iter().chain(cells).take(width));
            }
            table.extend(last());
        }
        // Every member saves as many rows as the longest list has, so it may read on past the end of its own.
        table.extend(repeat_n(0.0, if settings.has_loss() { 0 } else { self.longest() }));
        let offset = constants.push_reals(table);
        constants.set_words(layout.data_table, &[offset, self.longest() as u32]);
        if let Some(owners) = &self.owners {
            members.add_by_row(owners.iter().map(|&owner| firsts[owner as usize] as f64), constants);
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        let empty =
            self.data.columns.iter().filter(|column| column.values.iter().all(|value| value.is_nan()));
        let unused = self.data.ignored.iter().chain(empty.map(|column| &column.name));
        let names = Vec::from_iter(unused.map(|name| format!("`{}`", name.escape_debug())));
        (!names.is_empty())
            .then(|| format!("these columns of the data are empty or not used: {}", names.join(", ")))
    }
}

fn direction(settings: &Settings) -> f64 {
    if settings.time[1] < settings.time[0] { -1.0 } else { 1.0 }
}

/// Refuses columns of unequal lengths or equal names, and sigmas of no column.
fn check_shape(data: &Data) -> Result<(), InputError> {
    let (rows, table) = (data.times.len(), Key::of(&["data", "columns"]));
    within(&table, data.columns.len(), limits::DATA_COLUMNS, "columns of data")?;
    limits::check_data_size(rows, data.columns.len())?;
    let has_rows = |key: Key, name: &str, len: usize| {
        let message = || format!("`{name}` has {len} values, but there are {rows} times");
        if len == rows { Ok(()) } else { Err(key.error(Shape, message())) }
    };
    let mut names: HashSet<_> = data.ids.iter().map(|_| ID).chain([&*data.time_name]).collect();
    data.ids.iter().try_for_each(|ids| has_rows(table.at(ID), ID, ids.len()))?;
    for column in &data.columns {
        has_rows(table.at(&column.name), &column.name, column.values.len())?;
        if !names.insert(&column.name) {
            let message = format!("the data have two columns named `{}`", column.name);
            return Err(table.at(&column.name).name().error(Duplicate, message));
        }
    }
    for (name, sigma) in &data.sigmas {
        let (key, measured) = (Key::of(&["data", "sigma", name]), data.columns.iter().map(|it| &*it.name));
        if !measured.clone().any(|column| column == name) {
            let message = format!("`{name}` is no measured column{}", suggestion(name, measured));
            return Err(key.name().error(Unknown, message));
        } else if let Sigma::Each(sigmas, _) = sigma {
            has_rows(key, name, sigmas.len())?;
        }
    }
    Ok(())
}

/// Refuses what the span or the precision cannot hold, in the `rows` that have a measurement.
fn check_numbers(settings: &Settings, data: &Data, rows: &[u32]) -> Result<(), InputError> {
    let (&Settings { time: [start, end], precision, .. }, nowhere) = (settings, &Key::default());
    let rows = rows.iter().map(|&row| row as usize);
    for row in rows.clone() {
        let message = match data.times[row] {
            time if time.is_nan() => "this row has a measurement, but no time".into(),
            time if (start.min(end)..=start.max(end)).contains(&time) => continue,
            time => format!("the time {time} is outside the span from {start} to {end}, which [solve] gives"),
        };
        return Err(data.cell_error(Invalid, (&data.time_name, row), &message));
    }
    let check_sigma = |key: &Key, sigma: f64| match positive(key, sigma, precision) {
        _ if sigma.is_nan() => Err(key.invalid("this measurement has no sigma")),
        _ if sigma <= 0.0 => Err(key.invalid(format!("a sigma must be above zero, but this is {sigma}"))),
        checked => checked.map(drop),
    };
    for column in &data.columns {
        let (sigma, key) = (data.sigma_of(&column.name), Key::of(&["data", "sigma", &column.name]));
        if let Some(&Sigma::Shared(sigma)) = sigma {
            check_sigma(&key, sigma)?;
        }
        for row in rows.clone().filter(|&row| !column.values[row].is_nan()) {
            let in_cell =
                |heading, error: InputError| data.cell_error(Invalid, (heading, row), error.message());
            if !precision.round(column.values[row]).is_finite() {
                finite(nowhere, column.values[row], precision)
                    .map_err(|error| in_cell(&column.name, error))?;
            }
            if let Some(Sigma::Each(sigmas, heading)) = sigma {
                check_sigma(nowhere, sigmas[row]).map_err(|error| match heading {
                    Some(heading) => in_cell(heading, error),
                    None => key.item(row).invalid(error.message()),
                })?;
            }
        }
    }
    Ok(())
}

/// The owner of each listed row's data, and the owner of each row of the data.
type Owners = (Vec<u32>, Vec<u32>);

/// The owners of the `rows` that have a measurement, if members have rows of their own.
fn owners(settings: &Settings, data: &Data, rows: &[u32]) -> Result<Option<Owners>, InputError> {
    let Some(ids) = &data.ids else { return Ok(None) };
    let Some(labels) = member_ids(settings) else {
        let message = "the data are of several IDs, so the sweep needs a list of members with the column `ID`; \
                       to compare one member with all rows, rename that column of the data";
        let is_one = rows.iter().all(|&row| ids[row as usize] == ids[rows[0] as usize]);
        return if is_one { Ok(None) } else { Err(Key::of(&["data"]).name().error(Missing, message)) };
    };
    let (first_rows, mut of_rows) = (FirstRows::new(&labels), vec![0; ids.len()]);
    for row in rows.iter().map(|&row| row as usize) {
        of_rows[row] = first_rows.get(&ids[row]).ok_or_else(|| match &*ids[row] {
            "" => data.cell_error(Invalid, (ID, row), "every row with a measurement needs its ID"),
            id => {
                let hint = suggestion(id, labels.iter().map(String::as_str));
                data.cell_error(Unknown, (ID, row), &format!("no member has the ID {id:?}{hint}"))
            }
        })?;
    }
    Ok(Some((first_rows.owners, of_rows)))
}
