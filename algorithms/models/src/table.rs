//! Functions that are given by their points.

use clotilla_input::csv::{self, Reader};
use clotilla_input::{InputError, InputErrorKind, Key, NamedFiles, Number, TextOr, suggestion, within};
use serde::{Deserialize, Serialize};

use crate::{check_name, limits};

/// A function of one argument, given by points and constant beyond them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The name by which expressions call it.
    pub name: String,
    /// The arguments at its points, increasing.
    pub x: Vec<f64>,
    /// The values at its points.
    pub y: Vec<f64>,
    /// What it does between them.
    pub between: Between,
}

/// What a [`Table`] does between two points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "interpolation", rename_all = "snake_case")]
pub enum Between {
    /// It follows the straight line.
    #[default]
    Linear,
    /// It keeps the value of the point below.
    Step,
}

impl Between {
    fn is_linear(&self) -> bool {
        *self == Self::Linear
    }
}

/// One entry of `[tables]`. `x` and `y` are lists, or name columns of `file` until that is loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    x: TextOr<Vec<Number>>,
    y: TextOr<Vec<Number>>,
    #[serde(default, skip_serializing_if = "Between::is_linear")]
    between: Between,
}

impl TableFile {
    pub(crate) fn new(x: &[f64], y: &[f64], between: Between) -> Self {
        let [x, y] = [x, y].map(|values| TextOr::Other(Number::list(values)));
        Self { file: None, x, y, between }
    }

    /// Replaces the file's name with its points. `room` is how many more points may be loaded.
    pub(crate) fn load(
        &mut self,
        key: &Key,
        files: &mut NamedFiles,
        room: &mut usize,
    ) -> Result<(), InputError> {
        let Some(file) = &self.file else { return Ok(()) };
        let (TextOr::Text(x), TextOr::Text(y)) = (&self.x, &self.y) else {
            return Err(key.invalid("with a `file`, `x` and `y` are the names of its columns, in quotes"));
        };
        let [x, y] = files.read_csv(file, &key.at("file"), |text| read_points(text, [x, y], *room + 1))?;
        *room = room.checked_sub(x.len()).ok_or_else(|| {
            let message =
                format!("the files have more than the limit of {} points in tables", limits::TABLE_POINTS);
            key.at("file").error(InputErrorKind::Limit, message)
        })?;
        *self = Self::new(&x, &y, self.between);
        Ok(())
    }

    /// The table that it describes, once any file is loaded.
    pub(crate) fn table(&self, name: &str) -> Result<Table, InputError> {
        let [x, y] = [("x", &self.x), ("y", &self.y)].map(|(axis, values)| match values {
            TextOr::Other(values) => Ok(Number::values(values)),
            TextOr::Text(_) => Err(Key::of(&["tables", name, axis])
                .invalid("expected a list of numbers; the name of a column needs a `file`")),
        });
        Ok(Table { name: name.into(), x: x?, y: y?, between: self.between })
    }
}

/// The first `limit` points in the columns of a CSV file that have these `names`.
fn read_points(text: &str, names: [&str; 2], limit: usize) -> Result<[Vec<f64>; 2], csv::Error> {
    let words: Vec<_> =
        names.iter().flat_map(|name| name.split([' ', ',', ';'])).map(str::to_lowercase).collect();
    let mut reader = Reader::new(text, "the columns", |word| words.contains(&word.to_lowercase()))?;
    let columns = [column(&reader, names[0])?, column(&reader, names[1])?];
    let [mut x, mut y] = [Vec::new(), Vec::new()];
    let mut disorder = None;
    while x.len() < limit && reader.next_row()? {
        let cells = [reader.number(columns[0])?, reader.number(columns[1])?];
        // Other columns may be longer than these two.
        if cells == [None; 2] {
            continue;
        }
        let [argument, value] = [0, 1].map(|axis| {
            let cause =
                || reader.error(format!("column `{}` needs a finite number in each row", names[axis]));
            cells[axis].filter(|number| number.is_finite()).ok_or_else(cause)
        });
        let argument = argument?;
        if let Some(last) = x.last().filter(|&&last| argument <= last && disorder.is_none()) {
            disorder = Some(
                reader.error(format!("column `{}` must increase, but {argument} follows {last}", names[0])),
            );
        }
        x.push(argument);
        y.push(value?);
    }
    // The order is judged last, since it means nothing if the reader finds the commas ambiguous.
    match disorder {
        Some(error) => Err(error),
        None if x.is_empty() => Err(csv::Error {
            line: reader.header_line(),
            message: "there are no points below the header".into(),
        }),
        None => Ok([x, y]),
    }
}

/// The one column that has this name, or failing that, has it in another letter case.
fn column(reader: &Reader<'_>, name: &str) -> Result<usize, csv::Error> {
    let names = reader.names();
    let has_exact = names.iter().any(|other| other == name);
    let matches =
        |other: &str| if has_exact { other == name } else { other.to_lowercase() == name.to_lowercase() };
    let message = match (0..names.len()).filter(|&column| matches(&names[column])).collect::<Vec<_>>()[..] {
        [column] => return Ok(column),
        [] => {
            let hint = suggestion(name, names.iter().map(String::as_str));
            format!(
                "there is no column `{}` among {:?}{hint}",
                name.escape_debug(),
                &names[..names.len().min(20)]
            )
        }
        _ => format!("several columns are called `{}`", name.escape_debug()),
    };
    Err(csv::Error { line: reader.header_line(), message })
}

pub(crate) fn check_tables(tables: &[Table]) -> Result<(), InputError> {
    within(&Key::of(&["tables"]), tables.len(), limits::TABLES, "tables")?;
    let points = tables.iter().map(|table| table.x.len()).sum::<usize>();
    within(&Key::of(&["tables"]), points, limits::TABLE_POINTS, "points in tables")?;
    for (position, Table { name, x, y, .. }) in tables.iter().enumerate() {
        let key = Key::of(&["tables", name]);
        check_name(&key.name(), name)?;
        if tables[..position].iter().any(|other| other.name == *name) {
            return Err(key.name().error(InputErrorKind::Duplicate, format!("`{name}` is a table already")));
        }
        if x.is_empty() || x.len() != y.len() {
            let message = format!(
                "x has {} values and y has {}; they need the same number, at least 1",
                x.len(),
                y.len()
            );
            return Err(key.error(InputErrorKind::Shape, message));
        }
        for (axis, values) in [("x", x), ("y", y)] {
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                return Err(key.at(axis).item(index).invalid(format!("{} is not finite", values[index])));
            }
        }
        if let Some(index) = (1..x.len()).find(|&index| x[index] <= x[index - 1]) {
            let message = format!("x must increase, but {} follows {}", x[index], x[index - 1]);
            return Err(key.at("x").item(index).invalid(message));
        }
    }
    Ok(())
}
