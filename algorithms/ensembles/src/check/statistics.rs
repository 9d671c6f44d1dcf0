//! Which columns of the results statistics are taken of.

use std::collections::HashMap;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key, compact, suggestion, within};

use crate::define::Settings;
use crate::layout::{Layout, RealColumn, Slot};
use crate::limits;

/// A column of the results that statistics are taken of.
#[derive(Clone, Debug)]
pub(crate) struct StatisticColumn {
    /// The name of its state or summary.
    pub(crate) name: Arc<str>,
    pub(crate) column: Slot<RealColumn>,
    /// The bins of its histogram, if it has one.
    pub(crate) bins: Option<Bins>,
}

/// Bins of equal width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bins {
    pub(crate) range: [f64; 2],
    pub(crate) count: usize,
}

impl StatisticColumn {
    /// How many counts its histogram has: one for each bin, one below the range and one above it.
    pub(crate) fn cells(&self) -> usize {
        self.bins.map_or(0, |bins| bins.count + 2)
    }
}

impl Bins {
    /// Which of its histogram's cells a value is counted in.
    #[inline]
    pub(crate) fn cell(self, value: f64) -> usize {
        match self.range {
            [low, _] if value < low => 0,
            [_, high] if value > high => self.count + 1,
            [low, _] => 1 + (((value - low) * self.scale()) as usize).min(self.count - 1),
        }
    }

    /// How many bins there are to a unit of the value.
    pub(crate) fn scale(self) -> f64 {
        self.count as f64 / (self.range[1] - self.range[0])
    }
}

/// The end states and the summaries, and then, if they are wanted, the states at each saved time.
pub(super) fn statistic_columns(
    settings: &Settings,
    [states, summaries]: [&[String]; 2],
    layout: &Layout,
    saves: usize,
) -> Result<Vec<StatisticColumn>, InputError> {
    let names = states.iter().chain(summaries).map(String::as_str);
    let mut columns: Vec<_> = (names.zip(layout.end_states.slots().chain(layout.summaries.slots())))
        .map(|(name, column)| StatisticColumn { name: name.into(), column, bins: None })
        .collect();
    let places: HashMap<_, _> = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
    for (name, range, count) in &settings.histograms {
        let key = Key::of(&["statistics", "histograms", name]);
        let Some(&index) = places.get(compact(name).as_str()) else {
            if settings.model.states().contains(name) || settings.model.discrete().contains(name) {
                return Err(key.name().invalid(format!("`{name}` is not among the `states` of [output]")));
            }
            let hint = suggestion(name, columns.iter().map(|column| &*column.name));
            let message = format!("`{name}` is not a state, a value or a summary{hint}");
            return Err(key.name().error(InputErrorKind::Unknown, message));
        };
        within(&key.at("bins"), *count, limits::BINS, "bins")?;
        if *count == 0 {
            return Err(key.at("bins").invalid("must be at least 1"));
        }
        let bins = Bins { range: [range.start, range.end], count: *count as usize };
        if !(bins.scale() > 0.0 && bins.scale().is_finite()) {
            return Err(key.at("range").invalid("expected two finite numbers, with the lower one first"));
        }
        if columns[index].bins.replace(bins).is_some() {
            return Err(key
                .name()
                .error(InputErrorKind::Duplicate, format!("`{name}` has a histogram already")));
        }
    }
    if settings.statistics_at_saved {
        let (key, states) = (Key::of(&["statistics", "at"]), columns[..layout.counts.written].to_vec());
        if saves == 0 {
            return Err(key.error(InputErrorKind::Missing, "statistics at the saved times need `save_at`"));
        }
        let size: usize = states.iter().map(|state| 1 + state.bins.map_or(0, |bins| bins.count)).sum();
        within(&key, (saves * size) as u64, limits::STATISTICS, "quantities and bins")?;
        let saved = (0..saves).flat_map(|save| states.iter().zip(layout.saved_states(save).slots()));
        columns.extend(saved.map(|(state, column)| StatisticColumn { column, ..state.clone() }));
    }
    Ok(columns)
}
