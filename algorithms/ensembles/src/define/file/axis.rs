//! An axis in a sweep file: an entry of `[sweep]`, or `save_at`.

use clotilla_input::{Count, InputError, InputErrorKind, Key, TableOr, TextOr};
use serde::{Deserialize, Serialize};

use super::constant::{Constant, ConstantPair, Evaluator, constant};
use crate::define::{Axis, Points};

/// A table such as `{ linspace = [0, 1], count = 5 }`, or a plain list of values.
#[derive(Serialize, Deserialize)]
pub(super) struct AxisFile(TableOr<AxisTable, Vec<Constant>>);

#[derive(Default, Serialize, Deserialize)]
struct AxisTable {
    #[serde(skip_serializing_if = "Option::is_none")]
    linspace: Option<ConstantPair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geomspace: Option<ConstantPair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Constant>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<TextOr<Count>>,
}

impl AxisFile {
    /// Always the form of a table, so that a TOML writer, which puts tables last, keeps axes in order.
    pub(super) fn of(axis: &Axis) -> Self {
        let spaced = AxisTable { count: Some(TextOr::Other(Count(axis.count()))), ..AxisTable::default() };
        Self(TableOr::Table(match &axis.0 {
            Points::Linear(ends, _) => AxisTable { linspace: Some((*ends).into()), ..spaced },
            Points::Geometric(ends, _) => AxisTable { geomspace: Some((*ends).into()), ..spaced },
            Points::Values(values) => AxisTable {
                values: Some(values.iter().copied().map(constant).collect()),
                ..AxisTable::default()
            },
        }))
    }

    /// The axis, which was written at `key`.
    pub(super) fn into_axis(self, key: &Key, constants: &mut Evaluator<'_>) -> Result<Axis, InputError> {
        let AxisTable { linspace, geomspace, values, count } = match self.0 {
            TableOr::Table(table) => table,
            TableOr::Other(values) => return constants.list(&values, key).map(Axis::from),
        };
        let count = count.map(|count| constants.count(&count, &key.at("count"))).transpose()?;
        let required = count.ok_or_else(|| key.error(InputErrorKind::Missing, "`count` is missing"));
        match (linspace, geomspace, values) {
            (Some(ends), None, None) => {
                Ok(Axis(Points::Linear(constants.pair(&ends, &key.at("linspace"))?, required?)))
            }
            (None, Some(ends), None) => {
                Ok(Axis(Points::Geometric(constants.pair(&ends, &key.at("geomspace"))?, required?)))
            }
            (None, None, Some(values)) if count.is_none() => {
                constants.list(&values, &key.at("values")).map(Axis::from)
            }
            (None, None, Some(_)) => Err(key
                .at("count")
                .name()
                .invalid("`count` goes with linspace or geomspace, not with values")),
            _ => Err(key.invalid("expected exactly one of linspace, geomspace, values")),
        }
    }
}
