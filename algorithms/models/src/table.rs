//! Functions that are given by their points.

use clotilla_input::{InputError, InputErrorKind, Key, within};

use crate::{check_name, limits};

/// A function of one argument, linear between its points and constant beyond them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The name by which expressions call it.
    pub name: String,
    /// The arguments at its points, increasing.
    pub x: Vec<f64>,
    /// The values at its points.
    pub y: Vec<f64>,
}

pub(crate) fn check_tables(tables: &[Table]) -> Result<(), InputError> {
    within(&Key::of(&["tables"]), tables.len(), limits::TABLES, "tables")?;
    let points = tables.iter().map(|table| table.x.len()).sum::<usize>();
    within(&Key::of(&["tables"]), points, limits::TABLE_POINTS, "points in tables")?;
    for (position, Table { name, x, y }) in tables.iter().enumerate() {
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
