//! Where a solver finds its inputs, and where it leaves its results.

use super::Form;
use crate::define::Equations;
use crate::members::RECIPE_WORDS;

/// The first reals of the data. Then come the parameters, each state's absolute tolerance and the
/// initial values, and after those whatever a word points to.
pub(crate) mod data {
    pub(crate) const START: usize = 0;
    pub(crate) const END: usize = 1;
    /// 1 or −1.
    pub(crate) const DIRECTION: usize = 2;
    pub(crate) const RTOL: usize = 3;
    /// The fixed step, with the direction's sign.
    pub(crate) const DT: usize = 4;
    /// How closely a cubic must follow an integrand.
    pub(crate) const SMOOTHNESS: usize = 5;
    pub(crate) const HEADER: usize = 6;
}

/// The first words. Then come two for each table, and each varied name's recipe.
pub(crate) mod word {
    /// Where the recipes begin. `members.cl` knows that this is the first.
    pub(crate) const RECIPES_AT: usize = 0;
    pub(crate) const MOST_ATTEMPTS: usize = 1;
    pub(crate) const FIXED_STEPS: usize = 2;
    pub(crate) const SAVES: usize = 3;
    /// Where the saved times begin in the data. One that is never reached follows them.
    pub(crate) const SAVES_AT: usize = 4;
    /// Where the times begin at which a step must end. The last two are the end of the span.
    pub(crate) const STOPS_AT: usize = 5;
    pub(crate) const TABLES: usize = 6;
}

/// The first column of ints holds a member's steps times this, plus its status.
pub(crate) const STEP_UNIT: i32 = 16;

/// The columns of reals are the end states, the summaries, each event's first and last time, the
/// states at each saved time, and the time reached. That is last so that it need not be fetched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) states: usize,
    pub(crate) events: usize,
    pub(crate) summaries: usize,
    parameters: usize,
    tables: usize,
    varied: usize,
}

impl Layout {
    pub(super) fn new(model: &Equations, form: &Form) -> Self {
        Self {
            states: model.states.len(),
            events: form.events.len(),
            summaries: form.summaries.len(),
            parameters: model.parameters.len(),
            tables: model.tables.len(),
            varied: form.varied.len(),
        }
    }

    /// The slot in the data of a parameter or an initial value.
    pub(crate) fn input(&self, input: usize) -> usize {
        data::HEADER + input + if input < self.parameters { 0 } else { self.states }
    }

    pub(crate) fn atols(&self) -> usize {
        data::HEADER + self.parameters
    }

    pub(crate) fn fixed_data(&self) -> usize {
        self.atols() + 2 * self.states
    }

    pub(crate) fn recipes(&self) -> usize {
        word::TABLES + 2 * self.tables
    }

    pub(crate) fn fixed_words(&self) -> usize {
        self.recipes() + RECIPE_WORDS * self.varied
    }

    pub(crate) fn int_columns(&self) -> usize {
        1 + self.events
    }

    pub(crate) fn event_count(&self, event: usize) -> usize {
        1 + event
    }

    pub(crate) fn summary(&self, summary: usize) -> usize {
        self.states + summary
    }

    /// The time of its last firing is in the next column.
    pub(crate) fn event_first(&self, event: usize) -> usize {
        self.summary(self.summaries) + 2 * event
    }

    /// The first state at a saved time. After the last of them, the time reached.
    pub(crate) fn saved(&self, save: usize) -> usize {
        self.event_first(self.events) + save * self.states
    }
}
