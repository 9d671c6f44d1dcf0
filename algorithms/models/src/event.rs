//! Events, as users build them and as solvers read them.

use serde::{Deserialize, Serialize};

use crate::{FiringRules, Formula, Times, TimesFile, ValuesFrom};

/// Something that happens where an expression crosses zero, a condition becomes true, or a time comes.
///
/// With neither [`set`](Self::set) nor [`stop`](Self::stop) it is only counted.
///
/// ```
/// # use clotilla_models::{Direction, Event};
/// let impact = Event::new("impact", "h").direction(Direction::Down).set("v", "-bounce * v");
/// let spikes = Event::trigger("spike", "v[i] > 30").for_each("i in 0..n").set("v[i]", -65);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Event(EventDefinition);

/// The parts of an [`Event`], as solvers read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EventDefinition {
    /// The prefix of its result columns, such as `impact` in `impact_count`.
    pub name: String,
    /// The ranges of its indices, if it is a family.
    pub ranges: Option<String>,
    /// What fires it.
    pub cause: Cause,
    /// Which crossings fire it, if that was said.
    pub direction: Option<Direction>,
    /// Its delay, its priority and the like.
    pub firing: FiringRules,
    /// The states and discrete values that it assigns, each with its expression.
    pub sets: Vec<(String, String)>,
    /// Whether it ends the member.
    pub stops: bool,
    /// The names whose values its rows of the log have, if it is logged.
    pub record: Option<Vec<String>>,
    /// The time from which it is logged, as an expression of constants.
    pub record_from: Option<String>,
    /// The most rows that it adds to a member's log, if that was said.
    pub max_records: Option<u64>,
}

/// What fires an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// This expression crosses zero.
    When(String),
    /// This expression becomes true.
    Trigger(String),
    /// One of these times comes.
    At(TimesFile),
}

impl EventDefinition {
    /// The parts of `event`.
    pub fn of(event: Event) -> Self {
        event.0
    }

    /// All of it that a solver's code depends on. Its times and the bounds of its log are data.
    pub fn without_numbers(&self) -> Self {
        let cause =
            if let Cause::At(_) = self.cause { Cause::At(TimesFile::default()) } else { self.cause.clone() };
        Self { cause, record_from: None, max_records: None, ..self.clone() }
    }
}

/// Which crossings of zero fire an [`Event`], as seen along the integration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "direction", rename_all = "snake_case")]
pub enum Direction {
    /// From negative to positive.
    Up,
    /// From positive to negative.
    Down,
    /// Either.
    #[default]
    Both,
}

/// What solvers need of a [`Direction`]. It is a trait so that it stays out of the public API.
pub trait DirectionExt {
    /// Its word in a sweep file.
    fn word(self) -> &'static str;
}

impl DirectionExt for Direction {
    fn word(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Both => "both",
        }
    }
}

impl Event {
    /// An event that fires where the expression `when` crosses zero. It does not fire on a zero at the start,
    /// nor on being moved across zero.
    pub fn new(name: impl Into<String>, when: impl Into<String>) -> Self {
        Self::caused_by(name.into(), Cause::When(when.into()))
    }

    /// An event that fires when `condition` becomes true: at the start, by a crossing, or by another event.
    pub fn trigger(name: impl Into<String>, condition: impl Into<String>) -> Self {
        Self::caused_by(name.into(), Cause::Trigger(condition.into()))
    }

    /// An event that fires at these `times`, both ends of the span included.
    pub fn at(name: impl Into<String>, times: Times) -> Self {
        Self::caused_by(name.into(), Cause::At(TimesFile::of(times)))
    }

    fn caused_by(name: String, cause: Cause) -> Self {
        let (ranges, direction, firing, sets, stops, record, record_from, max_records) = Default::default();
        Self(EventDefinition {
            name,
            ranges,
            cause,
            direction,
            firing,
            sets,
            stops,
            record,
            record_from,
            max_records,
        })
    }

    /// Makes it a family, with an event for each value in `ranges` such as `i in 0..n`. They are counted
    /// together. A file says `for`.
    pub fn for_each(self, ranges: impl Into<String>) -> Self {
        Self(EventDefinition { ranges: Some(ranges.into()), ..self.0 })
    }

    /// Fires only on these crossings. It suits only an event from [`new`](Self::new).
    pub fn direction(self, direction: Direction) -> Self {
        let is_default = direction == Direction::Both && matches!(self.0.cause, Cause::When(_));
        Self(EventDefinition { direction: (!is_default).then_some(direction), ..self.0 })
    }

    /// Assigns a state, a discrete value, or a family of them such as `g[j in 0..n]`. All of an event's
    /// assignments use the values from before it.
    pub fn set(mut self, state: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.0.sets.push((state.into(), value.into().0.to_expression()));
        self
    }

    /// Fires this long after its cause. The delay is computed then, and must not be negative.
    pub fn delay(mut self, delay: impl Into<Formula>) -> Self {
        self.0.firing.delay = Some(delay.into().0.to_expression());
        self
    }

    /// Among the events that fire at one time, the one with the highest priority is next. Priorities are
    /// computed again after each firing, equal ones take a random order, and events without one come last.
    pub fn priority(mut self, priority: impl Into<Formula>) -> Self {
        self.0.firing.priority = Some(priority.into().0.to_expression());
        self
    }

    /// Gives each member room for this many firings that wait for their [`delay`](Self::delay), by default
    /// 100. A family shares them.
    pub fn max_pending(mut self, count: u64) -> Self {
        self.0.firing.max_pending = Some(count);
        self
    }

    /// Whether it fires even if its trigger has become false again by its turn, as it does by default.
    pub fn persistent(mut self, is_persistent: bool) -> Self {
        self.0.firing.is_persistent = is_persistent;
        self
    }

    /// Whether a trigger that holds at the start of the span fires there, as it does by default.
    pub fn fire_at_start(mut self, fires: bool) -> Self {
        self.0.firing.fires_at_start = fires;
        self
    }

    /// Computes the values of its [`set`](Self::set) at its cause, and not when it fires.
    pub fn values_from_trigger(mut self) -> Self {
        self.0.firing.values_from = ValuesFrom::Trigger;
        self
    }

    /// Adds a row to the member's log at each firing, with the values of these `names` before the
    /// [`set`](Self::set). They may be none. In a family, a name may use its indices, as `v[i]` does.
    pub fn record(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.record.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Leaves firings before this time out of the log. It is a number or an expression of constants.
    pub fn record_from(self, time: impl Into<Formula>) -> Self {
        Self(EventDefinition { record_from: Some(time.into().0.to_text()), ..self.0 })
    }

    /// Keeps only this many of its first firings in each member's log, by default 1,000. A family shares
    /// them.
    pub fn max_records(self, count: u64) -> Self {
        Self(EventDefinition { max_records: Some(count), ..self.0 })
    }

    /// Ends the member, with the status `stopped`.
    pub fn stop(self) -> Self {
        Self(EventDefinition { stops: true, ..self.0 })
    }
}
