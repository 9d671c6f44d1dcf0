//! `[fit]` in a sweep file.

use clotilla_input::{Count, Named, Pair};
use serde::{Deserialize, Serialize};

use crate::define::FitSettings;

#[derive(Serialize, Deserialize)]
pub(super) struct FitFile {
    starts: Option<Count>,
    seed: Option<Count>,
    max_iterations: Option<Count>,
    pub(super) vary: Named<Pair>,
}

impl FitFile {
    pub(super) fn of(fit: &FitSettings) -> Self {
        Self {
            starts: Some(Count(fit.starts)),
            seed: Some(Count(fit.seed)),
            max_iterations: Some(Count(fit.max_iterations)),
            vary: Named::from_entries(&fit.varied, |&bounds| Pair(bounds)),
        }
    }

    pub(super) fn into_settings(self) -> FitSettings {
        let (default, or) = (FitSettings::default(), |count: Option<Count>, or| count.map_or(or, |it| it.0));
        FitSettings {
            varied: self.vary.into_entries(|bounds| bounds.0),
            starts: or(self.starts, default.starts),
            seed: or(self.seed, default.seed),
            max_iterations: or(self.max_iterations, default.max_iterations),
        }
    }
}
