//! [`Policy`] and [`Rule`], as users build them.

use std::fmt;
use std::sync::Arc;

use clotilla_input::{Document, InputError, Key};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::device_words::strings;

/// The way in which a [`Policy`] chooses a device: its `kind` in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "policy", rename_all = "kebab-case")]
pub(crate) enum Strategy {
    #[default]
    EarliestFinish,
    RoundRobin,
    LeastLoaded,
    Locality,
    Weighted,
}

impl Strategy {
    /// Whether it decides by measured costs.
    pub(crate) fn learns(self) -> bool {
        matches!(self, Self::EarliestFinish | Self::Locality)
    }
}

/// How work is shared among devices, with the rules that narrow where a task may run.
///
/// It is `Serialize` and `Deserialize` with the keys `kind`, `weights` and `rules`.
#[derive(Clone, Default)]
#[must_use]
pub struct Policy {
    pub(super) strategy: Strategy,
    pub(super) weights: Vec<(String, f64)>,
    pub(super) rules: Vec<Rule>,
    /// The file that it came from, to place errors that show only once the devices are known.
    pub(super) source: Option<Arc<Document>>,
    /// The rest of the configuration that it was taken from, if any, which `set_policy` applies too.
    pub(super) settings: Option<Arc<Settings>>,
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { strategy, weights, rules, .. } = self;
        f.debug_struct("Policy")
            .field("strategy", strategy)
            .field("weights", weights)
            .field("rules", rules)
            .finish_non_exhaustive()
    }
}

impl Policy {
    /// Work goes where it is expected to finish first, by costs learnt as it runs. The default.
    pub fn earliest_finish() -> Self {
        Self::default()
    }

    /// Devices take equal chunks in turn.
    pub fn round_robin() -> Self {
        Self { strategy: Strategy::RoundRobin, ..Self::default() }
    }

    /// Work goes to the device with the fewest chunks in flight.
    pub fn least_loaded() -> Self {
        Self { strategy: Strategy::LeastLoaded, ..Self::default() }
    }

    /// Work goes to a device that holds the most of its operands, and among those as
    /// [`earliest_finish`](Self::earliest_finish) decides.
    pub fn locality() -> Self {
        Self { strategy: Strategy::Locality, ..Self::default() }
    }

    /// Devices get work in proportion to their weights. A device has the weight of the first word
    /// that names it, or else 1.
    pub fn weighted(weights: impl IntoIterator<Item = (impl Into<String>, f64)>) -> Self {
        let weights = weights.into_iter().map(|(word, weight)| (word.into(), weight)).collect();
        Self { strategy: Strategy::Weighted, weights, ..Self::default() }
    }

    /// Adds a rule. The first that matches a task applies.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// The words in the weights and rules that name devices, each with its key.
    pub(super) fn device_words(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let weights = self.weights.iter().map(|(word, _)| ("policy.weights", word));
        weights.chain(self.rules.iter().flat_map(|rule| &rule.devices).map(|word| ("rules", word)))
    }

    /// Refuses weights and rules that are out of range. `section` is the table that holds `weights`.
    pub(super) fn check(&self, section: &Key) -> Result<(), InputError> {
        for (word, weight) in &self.weights {
            if !(*weight > 0.0 && weight.is_finite()) {
                let message = format!("a weight must be a finite number above zero, not {weight}");
                return Err(section.at("weights").at(word).invalid(message));
            }
        }
        match self.rules.iter().position(|rule| rule.min_size > rule.max_size) {
            Some(index) => Err(Key::of(&["rules"]).item(index).at("min_size").invalid("is above max_size")),
            None => Ok(()),
        }
    }
}

/// Narrows the devices of the tasks that it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rule {
    pub(super) task: Option<String>,
    pub(super) min_size: u64,
    pub(super) max_size: u64,
    pub(super) devices: Vec<String>,
}

impl Rule {
    /// A rule that sends every task to the devices that these words name.
    pub fn new(devices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { task: None, min_size: 0, max_size: u64::MAX, devices: strings(devices) }
    }

    /// Matches only tasks of this name, such as `sweep` or `gemv`.
    pub fn task(mut self, name: impl Into<String>) -> Self {
        self.task = Some(name.into());
        self
    }

    /// Matches only tasks of at least this many elements or members.
    pub fn min_size(mut self, size: u64) -> Self {
        self.min_size = size;
        self
    }

    /// Matches only tasks of at most this many elements or members.
    pub fn max_size(mut self, size: u64) -> Self {
        self.max_size = size;
        self
    }
}
