//! What Gillespie's method asks of a member's rates and counts, however it keeps them.

use clotilla_codegen::expr::{Id, Routine};
use clotilla_codegen::ir::{Array, Op, Value};

use crate::Status;
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::system::System;

/// A count may be this many roundings away from a whole number, as a point of a geometric axis can be.
pub(crate) const WHOLE_ROUNDINGS: f64 = 64.0;

/// One reaction.
pub(super) struct Propensity {
    /// How often it fires in a unit of time.
    pub(super) rate: Id,
    /// If the rate is this times counts, and no firing changes this. The rate is then negative only if this is.
    pub(super) constant: Option<Id>,
    /// Whether its rate is zero when it lacks a reactant.
    pub(super) is_mass_action: bool,
    /// The states whose counts it changes, each with its change.
    pub(super) changes: Vec<(usize, f64)>,
}

/// The states that are counted.
pub(super) struct Species {
    pub(super) states: Vec<usize>,
    /// If any is a concentration, gives each state's volume, or 1.
    pub(super) volumes: Option<Routine>,
    /// The most that one firing changes a count by.
    pub(super) largest_change: f64,
}

/// A member's counts.
pub(super) struct Counts<'a, 'b> {
    pub(super) shell: &'a Shell<'b>,
    pub(super) species: &'b Species,
    volumes: Option<Array<'b>>,
    /// From here on, the precision no longer tells every count from its neighbours.
    pub(super) limit: f64,
}

impl<'a, 'b> Counts<'a, 'b> {
    pub(super) fn new(
        shell: &'a Shell<'b>,
        system: &System<'b>,
        species: &'b Species,
        y: &Array<'b>,
    ) -> Self {
        let b = shell.b;
        let volumes = (species.volumes.as_ref())
            .map(|volumes| b.with_unrolling(!y.is_in_memory(), || system.evaluate(volumes, &[])));
        Self {
            shell,
            species,
            limit: if volumes.is_some() { 0.25 } else { 2.0 } / b.float.epsilon(),
            volumes,
        }
    }

    /// The count of the state at a subscript, when it has this `value`.
    pub(super) fn count(&self, state: Value<'b>, value: Value<'b>) -> Value<'b> {
        self.volumes.as_ref().map_or(value, |volumes| nearest_whole(value * volumes.get(state)))
    }

    /// The value of the state at a subscript, when it has this `count`.
    pub(super) fn value(&self, state: Value<'b>, count: Value<'b>) -> Value<'b> {
        self.volumes.as_ref().map_or(count, |volumes| count / volumes.get(state))
    }

    /// Rounds the counts in `y`, and fails the member unless that only removes rounding. Gives the largest.
    pub(super) fn check(&self, y: &Array<'b>) -> Value<'b> {
        let (b, states) = (self.shell.b, &self.species.states);
        let (largest, are_valid) = (b.variable(b.real(0.0)), b.variable(b.mask(true)));
        y.each_among(states, |_, state| {
            let count =
                self.volumes.as_ref().map_or(y.get(state), |volumes| y.get(state) * volumes.get(state));
            let whole = nearest_whole(count);
            let slack = (whole.max(1.0) * (WHOLE_ROUNDINGS * b.float.epsilon())).min(0.25);
            let is_valid = whole.ge(0.0) & ((count - whole).abs().le(slack) | whole.ge(self.limit));
            are_valid.set(are_valid & is_valid);
            largest.set(whole.max(largest));
            y.set(state, is_valid.select(self.value(state, whole), y.get(state)));
        });
        self.shell.end_if(!are_valid, Status::InvalidCount);
        self.shell.end_if(largest.ge(self.limit), Status::CountOverflow);
        largest
    }
}

fn nearest_whole(x: Value<'_>) -> Value<'_> {
    // Adding a half would round an odd number that has no bit for it.
    let below = x.apply(Op::Floor, &[]);
    (x - below).ge(0.5).select(below + 1.0, below)
}

/// The rates at some states.
pub(super) struct Sums<'b> {
    pub(super) total: Value<'b>,
    /// The sum of the first rate, of the first two, and so on, if the rates are a list.
    pub(super) partial: Vec<Value<'b>>,
    /// Whether nothing calls for a [review](Rates::review).
    pub(super) are_trusted: Value<'b>,
}

/// A member's rates. Each of these functions emits code.
pub(super) trait Rates<'b> {
    /// Brings the rates up to date with a point, and fails a member that has a bad count or a negative rate. It
    /// gives their sums, and leaves `is_stale` set only if the firings that follow must be reviewed too.
    fn review(&self, at: Point<'_, 'b>, is_stale: Value<'b>) -> Sums<'b>;

    /// The sums, if only firings have changed the states since the last review.
    fn sums(&self, at: Point<'_, 'b>, is_stale: Value<'b>) -> Sums<'b>;

    /// The number of the first reaction at which the sum of the rates is above `target`, as an int.
    fn choose(&self, sums: &Sums<'b>, target: Value<'b>) -> Value<'b>;

    /// Changes `y` as a `reaction` does. It may set `is_stale`, to have the result reviewed.
    fn fire(&self, y: &Array<'b>, reaction: Value<'b>, is_stale: Value<'b>);
}

/// The most firings that a member coasts through before its next attempt. A member that has reached a saved time
/// waits for no more than these of its neighbours.
pub(super) const MAX_COASTED: usize = 48;
