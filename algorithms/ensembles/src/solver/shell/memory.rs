//! The generated code's side of a [`Layout`]: reading constants and storing results.

use clotilla_codegen::ir::{Builder, IntoValue, Op, Type, Value};

use crate::layout::{
    Buffer, ConstantReal, ConstantWord, Field, Layout, ResultColumn, SAME_TIME_ROUNDINGS, Slot,
};

/// Emits the accesses to what a [`Layout`] describes.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'b> {
    b: &'b Builder,
    pub(crate) layout: &'b Layout,
}

impl<'b> Memory<'b> {
    pub(crate) fn new(b: &'b Builder, layout: &'b Layout) -> Self {
        Self { b, layout }
    }

    pub(crate) fn real(self, slot: Slot<ConstantReal>) -> Value<'b> {
        self.b.data(slot.offset())
    }

    fn real_at(self, field: Field<ConstantReal>, index: Value<'b>) -> Value<'b> {
        self.b.data(index + field.range().start)
    }

    /// A constant word, as an index.
    pub(crate) fn word(self, slot: Slot<ConstantWord>) -> Value<'b> {
        self.b.word(slot.offset())
    }

    /// The constant word at an index of `field`.
    pub(crate) fn word_at(self, field: Field<ConstantWord>, index: Value<'b>) -> Value<'b> {
        (index + field.range().start).apply(Op::Word, &[])
    }

    /// The entry at each member's own int `index`, of the list of reals whose offset is in `list`.
    pub(crate) fn list_entry(self, list: Slot<ConstantWord>, index: Value<'b>) -> Value<'b> {
        self.b.data(self.word(list).broadcast() + index)
    }

    /// The start of the span.
    pub(crate) fn start(self) -> Value<'b> {
        self.real(self.layout.start)
    }

    /// The end of the span.
    pub(crate) fn end(self) -> Value<'b> {
        self.real(self.layout.end)
    }

    /// 1 if time runs forwards, and otherwise −1.
    pub(crate) fn direction(self) -> Value<'b> {
        self.real(self.layout.direction)
    }

    /// A dose or a timed event that is no further than this from `t` counts as being at `t`. Near zero, a time may
    /// be what is left of larger ones, so the start of the span counts too.
    pub(crate) fn resolution(self, t: Value<'b>) -> Value<'b> {
        t.apply(Op::MaxAbs, &[self.start()]) * (SAME_TIME_ROUNDINGS * self.b.float.epsilon())
    }

    pub(crate) fn rtol(self) -> Value<'b> {
        self.real(self.layout.rtol)
    }

    /// The error that a step may make in the state at an index, when that has this `magnitude`.
    pub(crate) fn tolerance(self, state: Value<'b>, magnitude: Value<'b>) -> Value<'b> {
        magnitude.mul_add(self.rtol(), self.real_at(self.layout.atols, state))
    }

    /// The member's value of the varied name at an index.
    pub(crate) fn varied(self, name: Value<'b>) -> Value<'b> {
        self.b.load(Buffer::Varied as usize, Type::Real, name)
    }

    /// The low and the high word of the seed, unsigned. Only a solver that is random has one.
    pub(crate) fn seed(self) -> [Value<'b>; 2] {
        [0, 1].map(|half| {
            self.word(self.layout.seed.at(half)).broadcast().convert(Op::Reinterpret, Type::Unsigned)
        })
    }

    /// The low and the high word of the member's number, unsigned.
    pub(crate) fn member(self) -> [Value<'b>; 2] {
        let load = |half: usize| self.b.load(Buffer::Member as usize, Type::Int, half);
        [0, 1].map(|half| load(half).convert(Op::Reinterpret, Type::Unsigned))
    }

    pub(crate) fn store<S: ResultColumn>(self, column: Slot<S>, value: Value<'b>) {
        self.b.store(S::BUFFER as usize, column.offset(), value);
    }

    /// Stores in the column `index` places after the start of `field`. Each member may have its own.
    pub(crate) fn store_at<S: ResultColumn>(
        self,
        field: Field<S>,
        index: impl IntoValue<'b>,
        value: Value<'b>,
    ) {
        self.b.store(S::BUFFER as usize, index.into_value(self.b, Type::Index) + field.range().start, value);
    }

    /// Stores a state at the saved time whose number is each member's own int `save`.
    pub(crate) fn store_saved(self, save: Value<'b>, state: Value<'b>, value: Value<'b>) {
        self.store_at(
            self.layout.first_saved_states,
            self.layout.save_distance(save) + state.broadcast(),
            value,
        );
    }

    /// Stores the time that the member reached, in the column after the last saved states.
    pub(crate) fn store_end_time(self, t: Value<'b>) {
        let saves = self.word(self.layout.save_count);
        self.store_at(self.layout.first_saved_states, self.layout.save_distance(saves), t);
    }
}
