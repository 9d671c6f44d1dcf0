//! The keys of an event in a sweep file, which serde reads and writes too.

use clotilla_input::{Count, InputError, InputErrorKind, Key, Named};
use serde::{Deserialize, Serialize};

use crate::formula::NumberOrText;
use crate::{Cause, Direction, EventDefinition, FiringRules, TimesFile, ValuesFrom};

/// One entry of `[[events]]`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventFile {
    name: String,
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    ranges: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<TimesFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    direction: Option<Direction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay: Option<NumberOrText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<NumberOrText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_pending: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    persistent: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fire_at_start: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values_from: Option<ValuesFrom>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    set: Named<NumberOrText>,
    #[serde(default)]
    stop: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record_from: Option<NumberOrText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_records: Option<Count>,
}

impl EventFile {
    /// The event that was written at `key`.
    ///
    /// # Errors
    /// Unless it has exactly one cause.
    pub fn into_definition(self, key: &Key) -> Result<EventDefinition, InputError> {
        let causes = [
            ("when", self.when.map(Cause::When)),
            ("trigger", self.trigger.map(Cause::Trigger)),
            ("at", self.at.map(Cause::At)),
        ];
        let mut causes = causes.into_iter().filter_map(|(word, cause)| Some((word, cause?)));
        let rule = "an event has exactly one of `when`, `trigger` and `at`";
        let (_, cause) = causes.next().ok_or_else(|| key.error(InputErrorKind::Missing, rule))?;
        if let Some((second, _)) = causes.next() {
            return Err(key.at(second).name().invalid(rule));
        }
        let is_default = self.direction == Some(Direction::Both) && matches!(cause, Cause::When(_));
        Ok(EventDefinition {
            name: self.name,
            ranges: self.ranges,
            cause,
            direction: self.direction.filter(|_| !is_default),
            firing: FiringRules {
                delay: self.delay.map(|delay| delay.to_expression()),
                priority: self.priority.map(|priority| priority.to_expression()),
                max_pending: self.max_pending.map(|count| count.0),
                is_persistent: self.persistent.unwrap_or(true),
                fires_at_start: self.fire_at_start.unwrap_or(true),
                values_from: self.values_from.unwrap_or_default(),
            },
            sets: self.set.into_entries(|value| value.to_expression()),
            stops: self.stop,
            record: self.record,
            record_from: self.record_from.map(|time| time.to_text()),
            max_records: self.max_records.map(|count| count.0),
        })
    }
}

impl From<EventDefinition> for EventFile {
    fn from(event: EventDefinition) -> Self {
        let file = Self {
            name: event.name,
            ranges: event.ranges,
            delay: event.firing.delay.map(NumberOrText::Text),
            priority: event.firing.priority.map(NumberOrText::Text),
            max_pending: event.firing.max_pending.map(Count),
            persistent: (!event.firing.is_persistent).then_some(false),
            fire_at_start: (!event.firing.fires_at_start).then_some(false),
            values_from: Some(event.firing.values_from).filter(|&from| from != ValuesFrom::Firing),
            set: Named::from_entries(&event.sets, |text| NumberOrText::Text(text.clone())),
            stop: event.stops,
            record: event.record,
            record_from: event.record_from.map(NumberOrText::Text),
            max_records: event.max_records.map(Count),
            ..Self::default()
        };
        match event.cause {
            Cause::When(when) => {
                Self { when: Some(when), direction: Some(event.direction.unwrap_or_default()), ..file }
            }
            Cause::Trigger(trigger) => Self { trigger: Some(trigger), ..file },
            Cause::At(times) => Self { at: Some(times), ..file },
        }
    }
}
