//! Finding listed members by their `ID`, for dose records and for data.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::define::{ID, Settings};

/// The `ID` of each listed member. It is a label, unless the model has a parameter of that name.
pub(crate) fn member_ids(settings: &Settings) -> Option<Arc<[String]>> {
    let is_id = |name: &str| name.eq_ignore_ascii_case(ID);
    let label = settings.labels.iter().find(|(name, _)| is_id(name)).map(|(_, texts)| texts.clone());
    let listed = || settings.listed.iter().find(|(name, _)| is_id(name));
    label.or_else(|| Some(listed()?.1.iter().map(f64::to_string).collect()))
}

/// The first listed row that has each `ID`.
pub(super) struct FirstRows<'a> {
    /// For each listed row, the first with the same `ID`.
    pub(super) owners: Vec<u32>,
    by_text: HashMap<&'a str, u32>,
    /// By the bits of a number. `None` where several IDs spell it.
    by_number: OnceCell<HashMap<u64, Option<u32>>>,
}

impl<'a> FirstRows<'a> {
    pub(super) fn new(ids: &'a [String]) -> Self {
        let mut by_text = HashMap::with_capacity(ids.len());
        let owners =
            ids.iter().zip(0..).map(|(id, row)| *by_text.entry(id.as_str()).or_insert(row)).collect();
        Self { owners, by_text, by_number: OnceCell::new() }
    }

    pub(super) fn get(&self, id: &str) -> Option<u32> {
        // A spreadsheet may have saved `007` as `7` or `7.0` in one file only. Longer numbers could lose digits.
        let number = |text: &str| text.parse::<f64>().ok().filter(|it| it.abs() < 1e15).map(f64::to_bits);
        self.by_text.get(id).copied().or_else(|| {
            let by_number = self.by_number.get_or_init(|| {
                let mut rows = HashMap::new();
                for (number, &row) in self.by_text.iter().filter_map(|(id, row)| Some((number(id)?, row))) {
                    rows.entry(number).and_modify(|ambiguous| *ambiguous = None).or_insert(Some(row));
                }
                rows
            });
            *by_number.get(&number(id)?)?
        })
    }
}
