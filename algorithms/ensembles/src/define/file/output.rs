//! `[output]` in a sweep file.

use clotilla_input::{InputError, Key, Named};
use serde::{Deserialize, Serialize};

use super::axis::AxisFile;
use super::constant::Evaluator;
use super::summary::{Expression, SummaryFile};
use crate::define::{GradientSettings, Settings};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OutputFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    states: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    save_at: Option<AxisFile>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(super) values: Named<Expression>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub(super) summaries: Named<SummaryFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gradients: Option<GradientSettings>,
}

impl OutputFile {
    pub(super) fn of(settings: &Settings) -> Self {
        Self {
            states: settings.output_states.clone(),
            save_at: settings.save_at.as_ref().map(AxisFile::of),
            values: Named::from_entries(&settings.output_values, |text| Expression(text.clone())),
            summaries: Named::from_entries(&settings.summaries, SummaryFile::of),
            gradients: settings.gradients.clone(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        let Self { states, save_at, values, summaries, gradients } = self;
        states.is_none()
            && save_at.is_none()
            && values.is_empty()
            && summaries.is_empty()
            && gradients.is_none()
    }

    pub(super) fn apply(
        self,
        settings: &mut Settings,
        constants: &mut Evaluator<'_>,
    ) -> Result<(), InputError> {
        let key = Key::of(&["output", "save_at"]);
        settings.save_at = self.save_at.map(|times| times.into_axis(&key, constants)).transpose()?;
        settings.output_states = self.states;
        settings.output_values = self.values.into_entries(|value| value.0);
        settings.summaries = self.summaries.into_entries(SummaryFile::into_definition);
        settings.gradients = self.gradients;
        Ok(())
    }
}
