use std::sync::Arc;

use super::{no_device, strings};
use crate::{Device, DeviceSet};
use clotilla_input::{Document, InputError, Key, choose};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Strategy {
    #[default]
    EarliestFinish,
    RoundRobin,
    LeastLoaded,
    Locality,
    Weighted,
}

impl Strategy {
    pub(super) const ALL: [Self; 5] =
        [Self::EarliestFinish, Self::RoundRobin, Self::LeastLoaded, Self::Locality, Self::Weighted];

    /// Whether it decides by measured costs.
    pub(crate) fn learns(self) -> bool {
        matches!(self, Self::EarliestFinish | Self::Locality)
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::EarliestFinish => "earliest-finish",
            Self::RoundRobin => "round-robin",
            Self::LeastLoaded => "least-loaded",
            Self::Locality => "locality",
            Self::Weighted => "weighted",
        }
    }
}

/// How work is shared among devices, with the rules that narrow where a task may run.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Policy {
    pub(super) strategy: Strategy,
    pub(super) weights: Vec<(String, f64)>,
    pub(super) rules: Vec<Rule>,
    pub(super) source: Option<Arc<Document>>,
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

    pub(super) fn check(&self) -> Result<(), InputError> {
        for (word, weight) in &self.weights {
            if !(*weight > 0.0 && weight.is_finite()) {
                let message = format!("a weight must be a finite number above zero, not {weight}");
                return Err(Key::of(&["policy", "weights", word]).invalid(message));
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
    devices: Vec<String>,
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

/// A [`Policy`] that has been checked against a scheduler's devices and task names.
#[derive(Clone, Debug)]
pub struct Routing {
    pub(crate) strategy: Strategy,
    pub(crate) weights: Vec<f64>,
    rules: Vec<(Rule, DeviceSet)>,
}

impl Routing {
    /// # Errors
    /// If a weight is out of range, or a rule names an unknown task or leaves no device.
    pub fn new(policy: &Policy, devices: &[Device], tasks: &[&str]) -> Result<Self, InputError> {
        let resolve = |(index, rule): (usize, &Rule)| {
            let (key, mut rule) = (Key::of(&["rules"]).item(index), rule.clone());
            if let Some(name) = &mut rule.task {
                *name = tasks[choose(&key.at("task"), "task", name, tasks)?].into();
            }
            match DeviceSet::named(devices, &rule.devices) {
                set if set.is_empty() => Err(no_device(&key.at("devices"), &rule.devices, devices)),
                set => Ok((rule, set)),
            }
        };
        let rules = policy.check().and_then(|()| policy.rules.iter().enumerate().map(resolve).collect());
        let rules = rules.map_err(|error| match &policy.source {
            Some(source) => source.locate(error),
            None => error,
        })?;
        let weight = |device: &Device| {
            policy.weights.iter().find(|(word, _)| device.answers_to(word)).map_or(1.0, |&(_, weight)| weight)
        };
        Ok(Self { strategy: policy.strategy, weights: devices.iter().map(weight).collect(), rules })
    }

    /// Narrows `devices` by the first rule that matches.
    pub(crate) fn narrow(&self, name: &str, size: u64, devices: DeviceSet) -> DeviceSet {
        let matches = |rule: &Rule| {
            rule.task.as_ref().is_none_or(|task| task == name)
                && (rule.min_size..=rule.max_size).contains(&size)
        };
        self.rules.iter().find(|(rule, _)| matches(rule)).map_or(devices, |&(_, set)| devices.and(set))
    }
}
