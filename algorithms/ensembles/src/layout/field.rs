//! Typed offsets.

use std::marker::PhantomData;
use std::ops::Range;

use super::Buffer;

/// The address space of the reals that all members share.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ConstantReal {}

/// The address space of the 32-bit words that all members share.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ConstantWord {}

/// The address space of the results' columns of reals.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RealColumn {}

/// The address space of the results' columns of ints.
#[derive(Clone, Copy, Debug)]
pub(crate) enum IntColumn {}

/// An address space of results, with the buffer that holds it.
pub(crate) trait ResultColumn: Copy {
    const BUFFER: Buffer;
}

impl ResultColumn for RealColumn {
    const BUFFER: Buffer = Buffer::RealResults;
}

impl ResultColumn for IntColumn {
    const BUFFER: Buffer = Buffer::IntResults;
}

/// One place in the address space `S`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot<S>(usize, PhantomData<S>);

impl<S> Slot<S> {
    pub(crate) fn offset(self) -> usize {
        self.0
    }
}

/// Consecutive places in the address space `S`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<S> {
    start: usize,
    len: usize,
    space: PhantomData<S>,
}

impl<S: Copy> Field<S> {
    /// No place yet, at the start of the address space.
    pub(super) const EMPTY: Self = Self { start: 0, len: 0, space: PhantomData };

    /// Grows this field by `len` places, and returns those.
    pub(super) fn grow(&mut self, len: usize) -> Self {
        let start = self.range().end;
        self.len += len;
        Self { start, len, space: PhantomData }
    }

    /// Grows this field by one place, and returns that.
    pub(super) fn grow_by_one(&mut self) -> Slot<S> {
        self.grow(1).at(0)
    }

    /// The same number of places, `distance` further on.
    pub(super) fn shifted(self, distance: usize) -> Self {
        Self { start: self.start + distance, ..self }
    }

    /// Its first place, or where that would be if it is empty.
    pub(super) fn start(self) -> Slot<S> {
        Slot(self.start, PhantomData)
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    pub(crate) fn at(self, index: usize) -> Slot<S> {
        debug_assert!(index < self.len);
        Slot(self.start + index, PhantomData)
    }

    pub(crate) fn slots(self) -> impl ExactSizeIterator<Item = Slot<S>> + Clone {
        (0..self.len).map(move |index| self.at(index))
    }
}
