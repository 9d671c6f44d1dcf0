//! Loops and subscripts that work alike on constants, when events are unrolled, and on each member's own
//! ints.

use std::collections::HashMap;

use clotilla_codegen::ir::{Builder, Fold, Value};

/// Runs `body` for each index below `count`. Unless it is unrolled, the parts of a member divide the indices,
/// and what `body` assigns to a variable stays with its part.
pub(super) fn each_item<'b>(b: &'b Builder, count: usize, body: impl Fn(Value<'b>)) {
    if b.is_unrolled() {
        (0..count).for_each(|index| body(b.index(index)));
    } else if count > 0 {
        b.divided(|| b.deal(b.index(0), b.index(count), body));
    }
}

/// Runs `body` with each part on work of its own, unless all parts run it alike because it is unrolled.
pub(super) fn by_parts(b: &Builder, body: impl FnOnce()) {
    if b.is_unrolled() { body() } else { b.divided(body) }
}

/// Combines what the parts have in their `own` variable after a loop over at most `count` items.
pub(super) fn across_parts<'b>(b: &'b Builder, own: Value<'b>, count: usize, fold: Fold) -> Value<'b> {
    if b.is_unrolled() {
        own.snapshot()
    } else {
        b.combine_parts(own.snapshot(), count.clamp(1, b.form.parts), fold)
    }
}

/// Runs `body` with the int `at`, which is below `count`, as a subscript that arrays take here.
pub(super) fn with_subscript<'b>(b: &'b Builder, count: usize, at: Value<'b>, body: impl Fn(Value<'b>)) {
    if !b.is_unrolled() {
        return body(at.snapshot());
    }
    (0..count).for_each(|index| b.when(at.eq(index) | (count == 1), || body(b.index(index))));
}

/// As [`with_subscript`], for what `read` gives.
pub(super) fn read_at<'b>(
    b: &'b Builder,
    count: usize,
    at: Value<'b>,
    read: impl Fn(Value<'b>) -> Vec<Value<'b>>,
) -> Vec<Value<'b>> {
    if !b.is_unrolled() || at.constant().is_some() {
        return read(at);
    }
    let first = read(b.index(0)).into_iter().map(Value::snapshot).collect();
    (1..count).fold(first, |values: Vec<_>, index| {
        let is_there = at.eq(index);
        read(b.index(index)).into_iter().zip(values).map(|(new, old)| is_there.select(new, old)).collect()
    })
}

/// The entry of `flags` at a subscript, as a mask.
pub(super) fn flag<'b>(b: &'b Builder, flags: impl IntoIterator<Item = bool>, at: Value<'b>) -> Value<'b> {
    b.column(&Vec::from_iter(flags.into_iter().map(usize::from)), 0, at).broadcast().eq(1)
}

/// A list of numbers for each of some owners. Equal lists are stored once.
#[derive(Default)]
pub(crate) struct Lists {
    starts: Vec<usize>,
    lengths: Vec<usize>,
    items: Vec<usize>,
    /// Where each distinct list starts.
    known: HashMap<Vec<usize>, usize>,
}

impl Lists {
    /// Adds the next owner's list.
    pub(crate) fn push(&mut self, list: Vec<usize>) {
        self.lengths.push(list.len());
        let items = &mut self.items;
        self.starts.push(*self.known.entry(list).or_insert_with_key(|list| {
            items.extend(list);
            items.len() - list.len()
        }));
    }

    /// The length of the longest list.
    pub(super) fn longest(&self) -> usize {
        self.lengths.iter().copied().max().unwrap_or(0)
    }

    /// The lengths of all lists together.
    pub(super) fn total(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// How many numbers its table has.
    pub(super) fn stored(&self) -> usize {
        self.items.len()
    }

    /// The first number in the list of `owner`. No list may be empty.
    pub(super) fn first<'b>(&self, b: &'b Builder, owner: Value<'b>) -> Value<'b> {
        b.column(&Vec::from_iter(self.starts.iter().map(|&start| self.items[start])), 0, owner)
    }

    /// Gives `body` each place in the list of `owner`, and the number there. The parts divide them as in
    /// [`each_item`].
    pub(crate) fn each<'b>(&self, b: &'b Builder, owner: Value<'b>, body: impl Fn(Value<'b>, Value<'b>)) {
        if let Some(owner) = owner.constant() {
            let list = &self.items[self.starts[owner]..][..self.lengths[owner]];
            return list.iter().enumerate().for_each(|(place, &item)| body(b.index(place), b.index(item)));
        }
        if self.items.is_empty() {
            return;
        }
        b.divided(|| {
            let [start, length] = [&self.starts, &self.lengths].map(|table| b.column(table, 0, owner));
            let place = b.variable(b.part().broadcast());
            b.repeat(
                self.longest().div_ceil(b.form.parts),
                || place.lt(length),
                || {
                    body(place, b.column(&self.items, 0, start + place));
                    place.set(place + b.form.parts);
                },
            );
        });
    }
}
