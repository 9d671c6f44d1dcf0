//! What the code of a [queue](super::queue) depends on.

use clotilla_codegen::expr::{Graph, Id};
use clotilla_input::{InputError, Key, within};
use clotilla_models::{EventDefinition, EventInstance};

use super::causes::Acting;
use super::values::Values;
use crate::limits;

/// Unless it says otherwise, an event with a delay has room for this many pending firings, or for this many
/// for each of its family.
const DEFAULT_ROOM: [u64; 2] = [100, 4];
/// Each event without a delay has room for this many, and all of them for this many more.
const ROOM_AT_ONCE: [u64; 2] = [2, 32];

/// The pending firings of a sweep whose events do not simply fire at once and in order.
pub(crate) struct QueuePlan {
    /// How many firings may be pending.
    pub(super) capacity: usize,
    /// For each acting event, the values that it keeps from its cause, its delay and its priority.
    pub(super) captures: Values,
    pub(super) delays: Values,
    pub(super) priorities: Values,
    pub(super) has_delays: bool,
    pub(super) has_priorities: bool,
    /// Whether any of those expressions reads the large ones that events share.
    pub(super) uses_common: bool,
}

impl QueuePlan {
    /// For each of these `instances`, what it captures, its delay and its priority. No priority is the lowest.
    pub(super) fn expressions<'i>(
        graph: &mut Graph,
        instances: impl Iterator<Item = &'i EventInstance> + Clone,
    ) -> [Vec<Vec<(usize, Id)>>; 3] {
        let [at_once, last] = [0.0, f64::NEG_INFINITY].map(|value| graph.constant(value));
        [
            instances.clone().map(|it| it.captures.iter().copied().enumerate().collect()).collect(),
            instances.clone().map(|it| vec![(0, it.delay.unwrap_or(at_once))]).collect(),
            instances.map(|it| vec![(0, it.priority.unwrap_or(last))]).collect(),
        ]
    }

    /// The plan for the `acting` events, which have these [`expressions`](Self::expressions). None if they need
    /// no queue.
    pub(super) fn new(
        graph: &Graph,
        (definitions, acting): (&[EventDefinition], &[Acting]),
        [captures, delays, priorities]: [&[Vec<(usize, Id)>]; 3],
        uses_common: bool,
    ) -> Result<Option<Self>, InputError> {
        let width = captures.iter().map(Vec::len).max().unwrap_or(0);
        if width == 0 && !definitions.iter().any(|it| it.firing.needs_queue()) {
            return Ok(None);
        }
        let mut capacity = ROOM_AT_ONCE[1];
        for family in acting.chunk_by(|a, b| a.definition == b.definition) {
            let (number, count) = (family[0].definition, family.len() as u64);
            let (firing, key) = (&definitions[number].firing, Key::of(&["events"]).item(number));
            let default = match firing.delay {
                Some(_) => DEFAULT_ROOM[0].max(DEFAULT_ROOM[1] * count),
                None => ROOM_AT_ONCE[0] * count,
            };
            capacity = capacity.saturating_add(firing.max_pending.unwrap_or(default));
            let key = key.at(if firing.max_pending.is_some() { "max_pending" } else { "name" });
            let values = capacity.saturating_mul(2 + width as u64);
            within(&key, values, limits::PENDING_VALUES, "values in a member's pending firings")?;
        }
        let [captures, delays, priorities] =
            [captures, delays, priorities].map(|it| Values::new(graph, it).0);
        Ok(Some(Self {
            capacity: capacity as usize,
            captures,
            delays,
            priorities,
            has_delays: definitions.iter().any(|it| it.firing.delay.is_some()),
            has_priorities: definitions.iter().any(|it| it.firing.priority.is_some()),
            uses_common,
        }))
    }

    /// The most values that one firing keeps.
    pub(super) fn width(&self) -> usize {
        self.captures.lists.longest()
    }
}
