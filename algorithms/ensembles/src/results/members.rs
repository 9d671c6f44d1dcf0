//! Iterating over members.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use super::{Chunk, Ensemble, Member};
use clotilla_core::Real;

/// An iterator over the members of an [`Ensemble`] or a [`Chunk`], in order.
#[derive(Clone)]
#[must_use]
pub struct Members<'a, T> {
    /// Consecutive chunks that hold every member that is left.
    chunks: &'a [Chunk<T>],
    /// The numbers of the members that are left.
    numbers: Range<u64>,
}

impl<'a, T: Real> Members<'a, T> {
    fn new(chunks: &'a [Chunk<T>]) -> Self {
        let ends = chunks.first().zip(chunks.last());
        Self { chunks, numbers: ends.map_or(0..0, |(first, last)| first.members().start..last.members().end) }
    }
}

impl<'a, T: Real> Iterator for Members<'a, T> {
    type Item = Member<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        let number = self.numbers.nth(skipped)?;
        while self.chunks.first()?.members().end <= number {
            self.chunks = &self.chunks[1..];
        }
        self.chunks.first()?.member(number)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl<T: Real> DoubleEndedIterator for Members<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let number = self.numbers.next_back()?;
        while self.chunks.last()?.members().start > number {
            self.chunks = &self.chunks[..self.chunks.len() - 1];
        }
        self.chunks.last()?.member(number)
    }
}

impl<T: Real> ExactSizeIterator for Members<'_, T> {}

impl<T: Real> FusedIterator for Members<'_, T> {}

impl<T> fmt::Debug for Members<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Members").field(&self.numbers).finish()
    }
}

impl<T: Real> Ensemble<T> {
    /// Its members, in order.
    pub fn iter(&self) -> Members<'_, T> {
        Members::new(self.chunks())
    }
}

impl<T: Real> Chunk<T> {
    /// Its members, in order.
    pub fn iter(&self) -> Members<'_, T> {
        Members::new(std::slice::from_ref(self))
    }
}

impl<'a, T: Real> IntoIterator for &'a Ensemble<T> {
    type Item = Member<'a, T>;
    type IntoIter = Members<'a, T>;

    fn into_iter(self) -> Members<'a, T> {
        self.iter()
    }
}

impl<'a, T: Real> IntoIterator for &'a Chunk<T> {
    type Item = Member<'a, T>;
    type IntoIter = Members<'a, T>;

    fn into_iter(self) -> Members<'a, T> {
        self.iter()
    }
}
