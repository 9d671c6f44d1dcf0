//! `[solve]` in a sweep file.

use std::collections::BTreeMap;

use clotilla_core::Precision;
use clotilla_input::{Count, InputError, Key, Named, Number, TableOr};
use clotilla_models::Model;
use serde::{Deserialize, Serialize};

use super::constant::{Constant, ConstantPair, Evaluator, constant};
use crate::define::settings::DEFAULT_ATOL;
use crate::define::{Calculus, Method, Rescue, Settings};

#[derive(Serialize, Deserialize)]
pub(super) struct SolveFile {
    time: ConstantPair,
    #[serde(default)]
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    calculus: Option<Calculus>,
    rtol: Option<Number>,
    /// A table by state, or one tolerance for all states.
    atol: Option<TableOr<Named<Number>, Number>>,
    /// The tolerance of the states that the table `atol` leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    default_atol: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dt: Option<Constant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_dt: Option<Constant>,
    precision: Option<PrecisionWord>,
    max_steps: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rescue: Option<RescueFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replicates: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<Count>,
}

#[derive(Serialize, Deserialize)]
struct RescueFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<Method>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<PrecisionWord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_steps: Option<Count>,
}

/// A [`Precision`], whose own crate does not use serde.
#[derive(Serialize, Deserialize)]
#[serde(rename = "precision", rename_all = "snake_case")]
enum PrecisionWord {
    F32,
    F64,
}

impl From<Precision> for PrecisionWord {
    fn from(precision: Precision) -> Self {
        if precision == Precision::F32 { Self::F32 } else { Self::F64 }
    }
}

impl From<PrecisionWord> for Precision {
    fn from(word: PrecisionWord) -> Self {
        match word {
            PrecisionWord::F32 => Self::F32,
            PrecisionWord::F64 => Self::F64,
        }
    }
}

impl SolveFile {
    pub(super) fn of(settings: &Settings) -> Self {
        // The map keeps a state's last tolerance, which is the one that counts.
        let by_state: BTreeMap<_, _> =
            settings.state_atols.iter().map(|(state, atol)| (state.clone(), Number(*atol))).collect();
        let (atol, default_atol) = if by_state.is_empty() {
            (TableOr::Other(Number(settings.atol)), None)
        } else {
            let default_atol = (settings.atol != DEFAULT_ATOL).then_some(Number(settings.atol));
            (TableOr::Table(Named(by_state.into_iter().collect())), default_atol)
        };
        Self {
            time: settings.time.into(),
            method: settings.method,
            calculus: Some(settings.calculus).filter(|&calculus| calculus != Calculus::default()),
            rtol: Some(Number(settings.rtol)),
            atol: Some(atol),
            default_atol,
            dt: settings.dt.map(constant),
            max_dt: settings.max_dt.map(constant),
            precision: Some(settings.precision.into()),
            max_steps: Some(Count(settings.max_steps)),
            replicates: settings.replicates.map(Count),
            seed: settings.seed.map(Count),
            rescue: settings.rescue.map(|Rescue { method, precision, max_steps }| RescueFile {
                method,
                precision: precision.map(Into::into),
                max_steps: max_steps.map(Count),
            }),
        }
    }

    /// The settings of a sweep of `model` that has only this section. If a precision is `wanted`, it is
    /// the default, and the other one is refused.
    pub(super) fn into_settings(
        self,
        model: Model,
        wanted: Option<Precision>,
        constants: &mut Evaluator<'_>,
    ) -> Result<Settings, InputError> {
        let chosen = self.precision.map(Precision::from).or(wanted).unwrap_or(Precision::F64);
        if let Some(wanted) = wanted.filter(|&wanted| wanted != chosen) {
            let message = format!(
                "the file asks for {chosen}, but is being read as a `Sweep<{wanted}>`; `AnySweep` reads either"
            );
            return Err(Key::of(&["solve", "precision"]).invalid(message));
        }
        let (atol, by_state) = match (self.atol, self.default_atol) {
            (Some(TableOr::Table(by_state)), default_atol) => (default_atol, by_state),
            (_, Some(_)) => {
                let key = Key::of(&["solve", "default_atol"]).name();
                return Err(key.invalid("`default_atol` goes with a table of `atol` by state"));
            }
            (Some(TableOr::Other(atol)), None) => (Some(atol), Named::default()),
            (None, None) => (None, Named::default()),
        };
        let defaults =
            Settings::new(model, constants.pair(&self.time, &Key::of(&["solve", "time"]))?, chosen);
        let mut step = |name, step: Option<Constant>| {
            step.map(|it| constants.number(&it, || Key::of(&["solve", name]))).transpose()
        };
        Ok(Settings {
            method: self.method,
            calculus: self.calculus.unwrap_or_default(),
            rtol: self.rtol.map_or(defaults.rtol, |rtol| rtol.0),
            atol: atol.map_or(defaults.atol, |atol| atol.0),
            state_atols: by_state.into_entries(|atol| atol.0),
            dt: step("dt", self.dt)?,
            max_dt: step("max_dt", self.max_dt)?,
            max_steps: self.max_steps.map_or(defaults.max_steps, |steps| steps.0),
            replicates: self.replicates.map(|count| count.0),
            seed: self.seed.map(|seed| seed.0),
            rescue: self.rescue.map(|RescueFile { method, precision, max_steps }| Rescue {
                method,
                precision: precision.map(Into::into),
                max_steps: max_steps.map(|steps| steps.0),
            }),
            ..defaults
        })
    }
}
