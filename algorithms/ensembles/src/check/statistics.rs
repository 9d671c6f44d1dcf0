//! Which columns statistics are taken of.

use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

use super::limits::{self, within};
use crate::Histogram;
use crate::define::Settings;
use crate::solver::Layout;

#[derive(Clone, Debug)]
pub(crate) struct Measure {
    pub(crate) name: Arc<str>,
    pub(crate) column: usize,
    /// With nothing counted.
    pub(crate) histogram: Option<Arc<Histogram>>,
}

/// The end states and the summaries, and then, if they are wanted, the states at each saved time.
pub(super) fn of(settings: &Settings, layout: Layout, saves: usize) -> Result<Vec<Measure>, InputError> {
    let names = settings.model.states().iter().chain(settings.summaries.iter().map(|(name, _)| name));
    let measure =
        |(column, name): (usize, &String)| Measure { name: name.as_str().into(), column, histogram: None };
    let mut measures: Vec<_> = names.enumerate().map(measure).collect();
    for (name, range, bins) in &settings.histograms {
        let key = Key::of(&["statistics", "histograms", name]);
        let Some(index) = measures.iter().position(|measure| *measure.name == **name) else {
            let message = format!(
                "`{name}` is neither a state nor a summary{}",
                suggestion(name, measures.iter().map(|m| &*m.name))
            );
            return Err(key.name().error(InputErrorKind::Unknown, message));
        };
        within(&key.at("bins"), *bins, limits::BINS, "bins")?;
        if *bins == 0 {
            return Err(key.at("bins").invalid("must be at least 1"));
        }
        let scale = *bins as f64 / (range.end - range.start);
        if !(scale > 0.0 && scale.is_finite()) {
            return Err(key.at("range").invalid("expected two finite numbers, with the lower one first"));
        }
        if measures[index]
            .histogram
            .replace(Arc::new(Histogram::new(range.clone(), *bins as usize)))
            .is_some()
        {
            return Err(key
                .name()
                .error(InputErrorKind::Duplicate, format!("`{name}` has a histogram already")));
        }
    }
    if settings.statistics_at_saved {
        let (key, states) = (Key::of(&["statistics", "at"]), measures[..layout.states].to_vec());
        if saves == 0 {
            return Err(key.error(InputErrorKind::Missing, "statistics at the saved times need `save_at`"));
        }
        let size = |measure: &Measure| {
            1 + measure.histogram.as_ref().map_or(0, |histogram| histogram.counts().len())
        };
        within(
            &key,
            (saves * states.iter().map(size).sum::<usize>()) as u64,
            limits::STATISTICS,
            "quantities and bins",
        )?;
        let at = |save| {
            states
                .iter()
                .map(move |state| Measure { column: layout.saved(save) + state.column, ..state.clone() })
        };
        measures.extend((0..saves).flat_map(at));
    }
    Ok(measures)
}
