//! A policy with its words resolved to the devices and tasks of one scheduler.

use clotilla_input::{InputError, Key, choose};

use super::device_words::no_device;
use super::{Policy, Rule, Strategy};
use crate::{Device, DeviceSet};

/// A [`Policy`] that has been checked against a scheduler's devices and task names.
#[derive(Clone, Debug)]
pub struct Routing {
    pub(crate) strategy: Strategy,
    /// The weight of each device, by its index.
    pub(crate) weights: Vec<f64>,
    /// Each rule, with the devices that its words name.
    rules: Vec<(Rule, DeviceSet)>,
}

impl Routing {
    /// Resolves `policy` for these devices and task names.
    ///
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
        let checked = policy.check(&Key::of(&["policy"]));
        let rules = checked.and_then(|()| policy.rules.iter().enumerate().map(resolve).collect());
        let rules = rules.map_err(|error| match &policy.source {
            Some(source) => source.locate(error),
            None => error,
        })?;
        let weight = |device: &Device| {
            policy.weights.iter().find(|(word, _)| device.answers_to(word)).map_or(1.0, |&(_, weight)| weight)
        };
        Ok(Self { strategy: policy.strategy, weights: devices.iter().map(weight).collect(), rules })
    }

    /// The position and the devices of the first rule that matches a task of this name and size.
    pub(crate) fn rule_for(&self, name: &str, size: u64) -> Option<(usize, DeviceSet)> {
        let matches = |rule: &Rule| {
            rule.task.as_ref().is_none_or(|task| task == name)
                && (rule.min_size..=rule.max_size).contains(&size)
        };
        self.rules
            .iter()
            .position(|(rule, _)| matches(rule))
            .map(|position| (position, self.rules[position].1))
    }

    /// Names the rule at `position` and what it does, as in `rule 1 sends "gemv" tasks to ["host"]`.
    pub(crate) fn describe_rule(&self, position: usize) -> String {
        let Rule { task, min_size, max_size, devices } = &self.rules[position].0;
        let name = task.as_ref().map_or_else(String::new, |task| format!("{task:?} "));
        let sizes = match (*min_size, *max_size) {
            (0, u64::MAX) => String::new(),
            (0, most) => format!(" of size {most} or less"),
            (least, u64::MAX) => format!(" of size {least} or more"),
            (least, most) => format!(" of size {least} to {most}"),
        };
        format!("rule {} sends {name}tasks{sizes} to {devices:?}", position + 1)
    }
}
