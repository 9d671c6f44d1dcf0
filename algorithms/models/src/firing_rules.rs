//! What happens between an event's cause and its firing.

use clotilla_input::{InputError, Key};
use serde::{Deserialize, Serialize};

/// When an event fires once it is due, in which order, and with which values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FiringRules {
    /// The time from its cause to its firing, as an expression.
    pub delay: Option<String>,
    /// Its rank among the events that fire at one time, as an expression. The highest is first.
    pub priority: Option<String>,
    /// The pending firings for which a member has room, if that was said.
    pub max_pending: Option<u64>,
    /// Whether it fires even if its trigger has become false while it was pending.
    pub is_persistent: bool,
    /// Whether a trigger that holds at the start of the span fires there.
    pub fires_at_start: bool,
    /// When the values of its `set` are computed.
    pub values_from: ValuesFrom,
}

/// When the values of an event's `set` are computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "values_from", rename_all = "snake_case")]
pub enum ValuesFrom {
    /// As it fires.
    #[default]
    Firing,
    /// As it becomes pending.
    Trigger,
}

impl FiringRules {
    /// Whether its firings may be out of the file's order, or never come.
    pub fn needs_queue(&self) -> bool {
        self.delay.is_some() || self.priority.is_some() || !self.is_persistent
    }

    /// Checks the rules of the event at `key`, whose cause is a trigger if it `has_trigger`.
    pub(crate) fn check(&self, has_trigger: bool, key: &Key) -> Result<(), InputError> {
        let of_triggers = [("persistent", self.is_persistent), ("fire_at_start", self.fires_at_start)];
        match of_triggers.iter().find(|(_, is_default)| !is_default && !has_trigger) {
            Some((word, _)) => Err(key.at(word).name().invalid(format!("`{word}` goes with a `trigger`"))),
            None if self.max_pending == Some(0) => Err(key.at("max_pending").invalid("must be at least 1")),
            None => Ok(()),
        }
    }
}

impl Default for FiringRules {
    fn default() -> Self {
        let (delay, priority, max_pending, values_from) = Default::default();
        Self { delay, priority, max_pending, is_persistent: true, fires_at_start: true, values_from }
    }
}
