//! An axis in a sweep file: an entry of `[sweep]`, or `save_at`.

use clotilla_input::{Count, InputError, InputErrorKind, Key, Number, Pair, TableOr};
use serde::{Deserialize, Serialize};

use crate::define::{Axis, Points};

/// A table such as `{ linspace = [0, 1], count = 5 }`, or a plain list of values.
#[derive(Serialize, Deserialize)]
pub(super) struct AxisFile(TableOr<AxisTable, Vec<Number>>);

#[derive(Default, Serialize, Deserialize)]
struct AxisTable {
    #[serde(skip_serializing_if = "Option::is_none")]
    linspace: Option<Pair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geomspace: Option<Pair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Number>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<Count>,
}

impl AxisFile {
    /// Always the form of a table, so that a TOML writer, which puts tables last, keeps axes in order.
    pub(super) fn of(axis: &Axis) -> Self {
        let spaced = AxisTable { count: Some(Count(axis.count())), ..AxisTable::default() };
        Self(TableOr::Table(match &axis.0 {
            Points::Linear(ends, _) => AxisTable { linspace: Some(Pair(*ends)), ..spaced },
            Points::Geometric(ends, _) => AxisTable { geomspace: Some(Pair(*ends)), ..spaced },
            Points::Values(values) => {
                AxisTable { values: Some(Number::list(values)), ..AxisTable::default() }
            }
        }))
    }

    /// The axis, which was written at `key`.
    pub(super) fn into_axis(self, key: &Key) -> Result<Axis, InputError> {
        let AxisTable { linspace, geomspace, values, count } = match self.0 {
            TableOr::Table(table) => table,
            TableOr::Other(values) => return Ok(Number::values(&values)),
        };
        let required = count.ok_or_else(|| key.error(InputErrorKind::Missing, "`count` is missing"));
        match (linspace, geomspace, values) {
            (Some(Pair([first, last])), None, None) => Ok(Axis::linspace(first, last, required?.0)),
            (None, Some(Pair([first, last])), None) => Ok(Axis::geomspace(first, last, required?.0)),
            (None, None, Some(values)) if count.is_none() => Ok(Number::values(&values)),
            (None, None, Some(_)) => Err(key
                .at("count")
                .name()
                .invalid("`count` goes with linspace or geomspace, not with values")),
            _ => Err(key.invalid("expected exactly one of linspace, geomspace, values")),
        }
    }
}
