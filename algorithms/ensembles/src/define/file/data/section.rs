//! The keys of `[data]`, and what they make of a table's columns.

use clotilla_input::InputErrorKind::{Duplicate, Invalid, Missing, Unknown};
use clotilla_input::csv::Reader;
use clotilla_input::{
    InputError, Key, ListOr, Named, NamedFiles, Number, TableOr, TextOr, suggestion, within,
};
use serde::{Deserialize, Serialize};

use super::headings::{Names, columns_called};
use super::rows::{Cell, Rows, in_file};
use crate::define::file::summary::Expression;
use crate::define::{Data, DataColumn, ID, Settings, Sigma};
use crate::limits;

/// The headings that the times may have, unless `time` gives one.
const TIME_NAMES: [&str; 2] = ["t", "time"];
/// NONMEM's columns that mark a row as no measurement, by any number but 0.
const SKIP_FLAGS: [&str; 2] = ["EVID", "MDV"];
/// A message lists no more headings than this.
const MAX_LISTED: usize = 20;

/// A list with one for each row, the heading of a column of them, or one for all rows.
type SigmaFile = ListOr<Number, TextOr<Number>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct DataFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    time: Option<String>,
    #[serde(default)]
    observe: Named<Expression>,
    /// A table by column, or one number for all.
    sigma: Option<TableOr<Named<SigmaFile>, Number>>,
    columns: Option<Named<Vec<Cell>>>,
}

/// What each of a table's columns is for, by its place.
struct Roles {
    time: usize,
    id: Option<usize>,
    flags: Vec<usize>,
    /// Each measured column, with its name and its expression.
    measured: Vec<(usize, String, String)>,
    /// The column that each entry of `sigma` names, if it names one.
    sigmas: Vec<Option<usize>>,
    unused: Vec<usize>,
}

impl DataFile {
    /// Reads the table. `settings` must have the model and the output values.
    pub(crate) fn into_data(self, settings: &Settings, files: &mut NamedFiles) -> Result<Data, InputError> {
        let (measurable, key) = (&Names::measurable(settings)?, Key::of(&["data", "file"]));
        match (&self.file, &self.columns) {
            (Some(file), None) => files.read_csv(file, &key, |text| {
                let own = self.time.iter().map(String::as_str).chain(self.observe.names()).chain(TIME_NAMES);
                let own: Names = own.flat_map(|name| name.split(' ').chain([name])).map(Into::into).collect();
                let is_known = |word: &str| own.find(word).or(measurable.find(word)).is_some();
                let reader = Reader::new(text, "the time and what was measured", is_known);
                let reader = reader.map_err(|error| in_file(file, Invalid, error));
                Ok(reader.and_then(|reader| self.read(Rows::File(file, reader.into()), measurable)))
            })?,
            (None, Some(columns)) => self.read(Rows::inline(columns)?, measurable),
            (Some(_), Some(_)) => Err(key.name().invalid("give a `file` or [data.columns], but not both")),
            (None, None) => Err(key.error(Missing, "the data need a `file`, or [data.columns]")),
        }
    }

    fn sigma_entries(&self) -> &[(String, SigmaFile)] {
        if let Some(TableOr::Table(entries)) = &self.sigma { entries } else { &[] }
    }

    fn roles(&self, rows: &Rows<'_>, headings: &[String], measurable: &Names) -> Result<Roles, InputError> {
        let several = |column, name: &str| {
            let message = format!("several columns stand for `{}`", name.escape_debug());
            rows.header_error(Some(column), Duplicate, message)
        };
        let find = |name: &str, may_be: &dyn Fn(usize) -> bool| match Vec::from_iter(
            columns_called(headings, name).into_iter().filter(|&it| may_be(it)),
        )[..]
        {
            [_, second, ..] => Err(several(second, name)),
            ref columns => Ok(columns.first().copied()),
        };
        let listed = &headings[..headings.len().min(MAX_LISTED)];
        let require = |name: &str, key: Key| {
            find(name, &|_| true)?.ok_or_else(|| {
                let hint = suggestion(name, headings.iter().map(String::as_str));
                let name = name.escape_debug();
                key.error(Unknown, format!("the data have no column `{name}` among {listed:?}{hint}"))
            })
        };

        let mut measured = Vec::new();
        for (name, Expression(text)) in self.observe.iter() {
            measured.push((
                require(name, Key::of(&["data", "observe", name]).name())?,
                name.clone(),
                text.clone(),
            ));
        }
        let mut sigmas = Vec::new();
        for (name, sigma) in self.sigma_entries() {
            let heading = if let ListOr::Other(TextOr::Text(heading)) = sigma { Some(heading) } else { None };
            sigmas.push(heading.map(|it| require(it, Key::of(&["data", "sigma", name]))).transpose()?);
        }
        let mut is_used = vec![false; headings.len()];
        measured
            .iter()
            .map(|it| it.0)
            .chain(sigmas.iter().flatten().copied())
            .for_each(|it| is_used[it] = true);
        // A state `T` is not the time.
        let is_free = |column: usize| !is_used[column] && !measurable.has(&headings[column]);
        let time = match &self.time {
            Some(name) => require(name, Key::of(&["data", "time"]))?,
            None => find(TIME_NAMES[0], &is_free)?.or(find(TIME_NAMES[1], &is_free)?).ok_or_else(|| {
                let message = format!(
                    "there is no column `t` among {listed:?}; name the column of times with `time` in [data]"
                );
                rows.header_error(None, Missing, message)
            })?,
        };
        let (id, mut flags) = (find(ID, &is_free)?, Vec::new());
        SKIP_FLAGS.iter().try_for_each(|name| find(name, &is_free).map(|column| flags.extend(column)))?;
        flags.iter().chain(&id).chain([&time]).for_each(|&column| is_used[column] = true);

        let mut unused = Vec::new();
        for column in (0..headings.len()).filter(|&column| !is_used[column]) {
            match measurable.find(&headings[column]).filter(|_| self.observe.is_empty()) {
                Some(name) if measured.iter().any(|(_, other, _)| other == name) => {
                    return Err(several(column, name));
                }
                Some(name) => measured.push((column, name.into(), name.into())),
                None => unused.push(column),
            }
        }
        Ok(Roles { time, id, flags, measured, sigmas, unused })
    }

    fn read(&self, mut rows: Rows<'_>, measurable: &Names) -> Result<Data, InputError> {
        let headings = rows.headings();
        within(&Key::of(&["data"]).name(), headings.len(), limits::DATA_COLUMNS, "columns of data")?;
        let Roles { time, id, flags, measured, sigmas, unused } = self.roles(&rows, &headings, measurable)?;
        let numeric = measured.iter().map(|it| it.0).chain(sigmas.iter().flatten().copied()).chain([time]);
        let mut is_numeric = vec![false; headings.len()];
        numeric.for_each(|column| is_numeric[column] = true);
        let (mut numbers, mut ids, mut lines) = (vec![Vec::new(); headings.len()], Vec::new(), Vec::new());
        // For each unused column, how many more of its cells are numbers than text.
        let mut leads = vec![0i64; unused.len()];
        while rows.advance()? {
            limits::check_data_size(numbers[time].len() + 1, measured.len())?;
            let is_skipped =
                flags.iter().try_fold(false, |is, &it| rows.number(it).map(|it| is || it.abs() > 0.0))?;
            for column in (0..headings.len()).filter(|&column| is_numeric[column]) {
                numbers[column].push(if is_skipped { f64::NAN } else { rows.number(column)? });
            }
            for (lead, &column) in leads.iter_mut().zip(&unused) {
                *lead += rows.is_number(column).map_or(0, |is_number| if is_number { 1 } else { -1 });
            }
            ids.extend(id.map(|column| rows.text(column).into_owned()));
            lines.extend(rows.line());
        }
        if let Some((&column, _)) =
            unused.iter().zip(leads).find(|&(_, lead)| lead > 0 && self.observe.is_empty())
        {
            let message = format!(
                "the column `{}` matches no state or value (`observe` in [data] can say what each column measures){}",
                headings[column].escape_debug(),
                suggestion(&headings[column], measurable.sorted()),
            );
            return Err(rows.header_error(Some(column), Unknown, message));
        }

        let sigma = |((name, sigma), column): (&(String, SigmaFile), &Option<usize>)| {
            let sigma = match (sigma, *column) {
                (ListOr::List(each), _) => Sigma::Each(Number::values(each), None),
                (ListOr::Other(TextOr::Other(Number(sigma))), _) => Sigma::Shared(*sigma),
                (_, column) => {
                    let column = column.unwrap_or(time);
                    Sigma::Each(numbers[column][..].into(), Some(headings[column].clone()))
                }
            };
            // An entry may spell its column as the table does, or as the model does.
            let called = columns_called(&headings, name);
            let own = measured.iter().find(|(_, own, _)| own == name);
            let own = own.or_else(|| measured.iter().find(|(column, ..)| called == [*column]));
            (own.map_or(name, |(_, own, _)| own).clone(), sigma)
        };
        let sigmas = match self.sigma {
            Some(TableOr::Other(Number(sigma))) => {
                measured.iter().map(|(_, name, _)| (name.clone(), Sigma::Shared(sigma))).collect()
            }
            _ => self.sigma_entries().iter().zip(&sigmas).map(sigma).collect(),
        };
        let column = |(column, name, expression): (usize, _, _)| DataColumn {
            name,
            expression,
            values: numbers[column][..].into(),
        };
        Ok(Data {
            times: numbers[time][..].into(),
            time_name: headings[time].clone(),
            ids: id.map(|_| ids.into()),
            columns: measured.into_iter().map(column).collect(),
            sigmas,
            origin: self.file.clone().map(|file| (file, lines.into())),
            ignored: unused.into_iter().map(|column| headings[column].clone()).collect(),
        })
    }

    /// The same data, written inline.
    pub(crate) fn of(data: &Data) -> Self {
        let cells = |values: &[f64]| Vec::from_iter(values.iter().map(|&value| Cell::Other(Number(value))));
        let ids = data.ids.iter().map(|ids| (ID.into(), ids.iter().cloned().map(Cell::Text).collect()));
        let columns = (ids.chain([(data.time_name.clone(), cells(&data.times))]))
            .chain(data.columns.iter().map(|column| (column.name.clone(), cells(&column.values))));
        let sigma = |column: &DataColumn| {
            let sigma = match data.sigma_of(&column.name)? {
                Sigma::Shared(sigma) => ListOr::Other(TextOr::Other(Number(*sigma))),
                Sigma::Each(sigmas, _) => ListOr::List(Number::list(sigmas)),
            };
            Some((column.name.clone(), sigma))
        };
        let observed = data.columns.iter().map(|it| (it.name.clone(), Expression(it.expression.clone())));
        Self {
            file: None,
            time: Some(data.time_name.clone()),
            observe: Named(observed.collect()),
            sigma: Some(TableOr::Table(Named(data.columns.iter().filter_map(sigma).collect()))),
            columns: Some(Named(columns.collect())),
        }
    }

    /// The table whose order is that of the loss's terms.
    pub(crate) fn observed(&self) -> &Named<impl Sized + use<>> {
        &self.observe
    }
}
