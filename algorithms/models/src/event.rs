//! Events, as users build them and as solvers read them.

use serde::{Deserialize, Serialize};

use crate::Formula;

/// Something that happens where an expression crosses zero.
///
/// With neither [`set`](Self::set) nor [`stop`](Self::stop) it is only recorded. It does not fire
/// on a zero at the start.
///
/// ```
/// # use clotilla_models::{Direction, Event};
/// let impact = Event::new("impact", "h").direction(Direction::Down).set("v", "-bounce * v");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Event(EventDefinition);

/// The parts of an [`Event`], as solvers read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EventDefinition {
    /// The prefix of its result columns, such as `impact` in `impact_count`.
    pub name: String,
    /// The expression whose zeros fire it.
    pub when: String,
    /// Which crossings fire it.
    pub direction: Direction,
    /// The states that it assigns, each with its expression.
    pub sets: Vec<(String, String)>,
    /// Whether it ends the member.
    pub stops: bool,
}

impl EventDefinition {
    /// The parts of `event`.
    pub fn of(event: Event) -> Self {
        event.0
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
    /// An event that fires where the expression `when` crosses zero.
    pub fn new(name: impl Into<String>, when: impl Into<String>) -> Self {
        Self(EventDefinition {
            name: name.into(),
            when: when.into(),
            direction: Direction::Both,
            sets: Vec::new(),
            stops: false,
        })
    }

    /// Fires only on these crossings.
    pub fn direction(self, direction: Direction) -> Self {
        Self(EventDefinition { direction, ..self.0 })
    }

    /// Assigns a state. All of an event's assignments use the values from before it.
    pub fn set(mut self, state: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.0.sets.push((state.into(), value.into().0.to_text()));
        self
    }

    /// Ends the member, with the status `stopped`.
    pub fn stop(self) -> Self {
        Self(EventDefinition { stops: true, ..self.0 })
    }
}
