use super::Formula;

/// Something that happens where an expression crosses zero.
///
/// With neither [`set`](Self::set) nor [`stop`](Self::stop) it is only recorded. It does not fire
/// on a zero at the start.
///
/// ```
/// # use clotilla_algorithms::ode::{Direction, Event};
/// let impact = Event::new("impact", "h").direction(Direction::Down).set("v", "-bounce * v");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Event {
    pub(in crate::ode) name: String,
    pub(in crate::ode) when: String,
    pub(in crate::ode) direction: Direction,
    pub(in crate::ode) sets: Vec<(String, String)>,
    pub(in crate::ode) stops: bool,
}

/// Which crossings of zero fire an [`Event`], as seen along the integration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From negative to positive.
    Up,
    /// From positive to negative.
    Down,
    /// Either.
    #[default]
    Both,
}

impl Direction {
    pub(super) const ALL: [Self; 3] = [Self::Up, Self::Down, Self::Both];

    pub(in crate::ode) fn word(self) -> &'static str {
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
        Self {
            name: name.into(),
            when: when.into(),
            direction: Direction::Both,
            sets: Vec::new(),
            stops: false,
        }
    }

    /// Fires only on these crossings.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Assigns a state. All of an event's assignments use the values from before it.
    pub fn set(mut self, state: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.sets.push((state.into(), value.into().into_text()));
        self
    }

    /// Ends the member, as [`Status::Stopped`](crate::ode::Status::Stopped).
    pub fn stop(self) -> Self {
        Self { stops: true, ..self }
    }
}
