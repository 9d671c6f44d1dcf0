//! What happens between an event's cause and its firing.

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

impl Default for FiringRules {
    fn default() -> Self {
        let (delay, priority, max_pending, values_from) = Default::default();
        Self { delay, priority, max_pending, is_persistent: true, fires_at_start: true, values_from }
    }
}
