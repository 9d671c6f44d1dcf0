//! Where a member finds its inputs, and where it leaves its results.

use super::{ConstantReal, ConstantWord, Field, IntColumn, RealColumn, Slot};

/// The sizes that determine a [`Layout`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    pub(crate) parameters: usize,
    pub(crate) states: usize,
    /// How many of the states are sensitivities. They are the last.
    pub(crate) sensitivities: usize,
    pub(crate) discrete: usize,
    /// The states and discrete values that the results have, and the output values that follow them.
    pub(crate) written: usize,
    pub(crate) tables: usize,
    /// The sweep's own tracks of doses and timed events.
    pub(crate) tracks: usize,
    /// The names that differ between members. If members have data of their own, their first row there follows.
    pub(crate) varied: usize,
    /// The words that describe how one varied name gets its values.
    pub(crate) words_per_rule: usize,
    pub(crate) events: usize,
    /// Whether any event has `record`.
    pub(crate) has_log: bool,
    /// The summaries, and any loss after them.
    pub(crate) summaries: usize,
    /// Whether members draw random numbers as they run.
    pub(crate) is_random: bool,
    pub(crate) has_data: bool,
}

/// The place of everything that a solver reads and writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) counts: Counts,

    pub(crate) start: Slot<ConstantReal>,
    pub(crate) end: Slot<ConstantReal>,
    /// 1 if time runs forwards, and otherwise −1.
    pub(crate) direction: Slot<ConstantReal>,
    pub(crate) rtol: Slot<ConstantReal>,
    /// The fixed step, or else the longest adaptive step, with the direction's sign.
    pub(crate) dt: Slot<ConstantReal>,
    parameters: Field<ConstantReal>,
    /// The absolute tolerance of each state.
    pub(crate) atols: Field<ConstantReal>,
    initial_states: Field<ConstantReal>,
    /// All of the reals above. Lists follow them, each at an offset that a word gives.
    pub(crate) fixed_reals: Field<ConstantReal>,

    /// How many steps a member may attempt.
    pub(crate) max_attempts: Slot<ConstantWord>,
    /// How many fixed steps cover the span.
    pub(crate) fixed_steps: Slot<ConstantWord>,
    /// How many saved times there are.
    pub(crate) save_count: Slot<ConstantWord>,
    /// The offset of the list of saved times. One more time, which is never reached, ends the list.
    pub(crate) saved_times: Slot<ConstantWord>,
    /// For each table, the offset of its reals and its number of points.
    pub(crate) tables: Field<ConstantWord>,
    /// For each track of doses and timed events, the offset of its reals.
    pub(crate) tracks: Field<ConstantWord>,
    /// For each varied name, the rule that gives its values.
    pub(crate) rules: Field<ConstantWord>,
    /// If there is a log, the offset of each logged event's [settings](super::LogSetting).
    pub(crate) log_settings: Field<ConstantWord>,
    /// If members draw random numbers, the low and the high word of the seed.
    pub(crate) seed: Field<ConstantWord>,
    /// If there are data, the offset of their rows, and the most rows that any member has.
    pub(crate) data_table: Field<ConstantWord>,
    /// All of the words above. Lists follow them too.
    pub(crate) fixed_words: Field<ConstantWord>,

    /// The member's [`Outcome`](super::Outcome).
    pub(crate) outcome: Slot<IntColumn>,
    /// How often each event fired.
    pub(crate) event_counts: Field<IntColumn>,
    /// If there is a log, how many rows the member's has, and for how many more firings there was no room.
    pub(crate) log_rows: Field<IntColumn>,
    pub(crate) log_left_out: Field<IntColumn>,
    pub(crate) int_columns: Field<IntColumn>,

    /// The written states and the values at the time that the member reached.
    pub(crate) end_states: Field<RealColumn>,
    pub(crate) summaries: Field<RealColumn>,
    /// When each event first fired.
    pub(crate) event_firsts: Field<RealColumn>,
    /// When each event last fired.
    pub(crate) event_lasts: Field<RealColumn>,
    /// The states at the first saved time. Those at each later one follow, and then the time reached,
    /// which is last so that it need not be downloaded if every member reached the end.
    pub(crate) first_saved_states: Field<RealColumn>,
}

impl Layout {
    pub(crate) fn new(counts: Counts) -> Self {
        let (mut reals, mut words) = (Field::EMPTY, Field::EMPTY);
        let (mut int_columns, mut real_columns) = (Field::EMPTY, Field::EMPTY);
        // The first reals are kernel arguments, so those that every step reads come first.
        Self {
            counts,
            start: reals.grow_by_one(),
            end: reals.grow_by_one(),
            direction: reals.grow_by_one(),
            rtol: reals.grow_by_one(),
            dt: reals.grow_by_one(),
            parameters: reals.grow(counts.parameters),
            atols: reals.grow(counts.states),
            initial_states: reals.grow(counts.states + counts.discrete),
            fixed_reals: reals,
            max_attempts: words.grow_by_one(),
            fixed_steps: words.grow_by_one(),
            save_count: words.grow_by_one(),
            saved_times: words.grow_by_one(),
            tables: words.grow(2 * counts.tables),
            tracks: words.grow(counts.tracks),
            rules: words.grow(counts.words_per_rule * counts.varied),
            log_settings: words.grow(counts.has_log.into()),
            seed: words.grow(2 * usize::from(counts.is_random)),
            data_table: words.grow(2 * usize::from(counts.has_data)),
            fixed_words: words,
            outcome: int_columns.grow_by_one(),
            event_counts: int_columns.grow(counts.events),
            log_rows: int_columns.grow(counts.has_log.into()),
            log_left_out: int_columns.grow(counts.has_log.into()),
            int_columns,
            end_states: real_columns.grow(counts.written),
            summaries: real_columns.grow(counts.summaries),
            event_firsts: real_columns.grow(counts.events),
            event_lasts: real_columns.grow(counts.events),
            first_saved_states: real_columns.grow(counts.written),
        }
    }

    /// The value of one of the model's inputs, which are its parameters and then its initial values.
    pub(crate) fn input(&self, input: usize) -> Slot<ConstantReal> {
        let state = input.checked_sub(self.parameters.len());
        state.map_or_else(|| self.parameters.at(input), |state| self.initial_states.at(state))
    }

    /// How far the states at saved time number `save` are from those at the first. The generated code
    /// gives a value of the statement language, and the host a number.
    pub(crate) fn save_distance<N: std::ops::Mul<usize, Output = N>>(&self, save: N) -> N {
        save * self.first_saved_states.len()
    }

    /// The states at saved time number `save`.
    pub(crate) fn saved_states(&self, save: usize) -> Field<RealColumn> {
        self.first_saved_states.shifted(self.save_distance(save))
    }

    /// The time that the member reached, in a sweep with this many saved times.
    pub(crate) fn end_time(&self, saves: usize) -> Slot<RealColumn> {
        self.saved_states(saves).start()
    }

    /// Every column of reals, in a sweep with this many saved times.
    pub(crate) fn real_columns(&self, saves: usize) -> Field<RealColumn> {
        let mut columns = Field::EMPTY;
        columns.grow(self.end_time(saves).offset() + 1)
    }
}
