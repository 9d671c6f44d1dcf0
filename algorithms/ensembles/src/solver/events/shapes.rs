//! Many small expressions, with one piece of code for each distinct shape.

use std::collections::HashMap;

use clotilla_codegen::expr::{Graph, Id, Input, Node, Operands, Pattern, Routine};
use clotilla_codegen::ir::{Builder, Value};

use super::lists::each_item;
use crate::solver::system::System;

/// Expressions, called *items*, which are numbered so that those of one shape are consecutive.
pub(crate) struct Shapes<T>(pub(crate) Vec<Shape<T>>);

/// The items of one shape, which are its *instances*.
pub(crate) struct Shape<T> {
    /// The number of its first item.
    pub(crate) first: usize,
    pub(crate) count: usize,
    /// Each operand's constant or input in every instance.
    pub(crate) columns: Vec<Vec<Node>>,
    pub(crate) code: T,
}

impl<T> Default for Shapes<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Shapes<T> {
    /// How many items there are.
    pub(crate) fn len(&self) -> usize {
        self.0.last().map_or(0, |last| last.first + last.count)
    }

    /// Adds `roots` as items, and gives the number of each. `code` prepares a shape.
    pub(crate) fn add(
        &mut self,
        graph: &Graph,
        roots: &[Id],
        code: impl Fn(&mut Pattern) -> T,
    ) -> Vec<usize> {
        let mut numbers = vec![0; roots.len()];
        for mut pattern in Pattern::find(graph, roots) {
            let first = self.len();
            pattern.places.iter().zip(first..).for_each(|(&place, number)| numbers[place] = number);
            let code = code(&mut pattern);
            self.0.push(Shape { first, count: pattern.places.len(), columns: pattern.columns, code });
        }
        numbers
    }

    /// The items that read each variable.
    pub(crate) fn readers(&self) -> HashMap<Input, Vec<usize>> {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for shape in &self.0 {
            for (leaf, item) in shape.columns.iter().flat_map(|column| column.iter().zip(shape.first..)) {
                if let Node::Input(input @ Input::Variable(..)) = *leaf {
                    readers.entry(input).or_default().push(item);
                }
            }
        }
        readers
    }

    /// The mean of `cost` over the items.
    pub(crate) fn mean(&self, cost: impl Fn(&Shape<T>) -> usize) -> usize {
        self.0.iter().map(|shape| shape.count * cost(shape)).sum::<usize>().div_ceil(self.len().max(1))
    }

    /// Gives `body` every item's shape, its instance there, and its number, as [`each_item`] does.
    pub(crate) fn each<'b>(&self, b: &'b Builder, body: impl Fn(&Shape<T>, Value<'b>, Value<'b>)) {
        super::lists::by_parts(b, || {
            for shape in &self.0 {
                each_item(b, shape.count, |instance| body(shape, instance, instance + shape.first));
            }
        });
    }

    /// Gives `body` the shape of the item with this number, and its instance there.
    pub(crate) fn select<'b>(&self, b: &'b Builder, item: Value<'b>, body: impl Fn(&Shape<T>, Value<'b>)) {
        match (item.constant(), &self.0[..]) {
            (Some(item), shapes) => {
                let shape = &shapes[shapes.partition_point(|shape| shape.first <= item) - 1];
                body(shape, b.index(item - shape.first));
            }
            (None, [only]) => body(only, item),
            (None, shapes) => shapes.iter().for_each(|shape| {
                let is_there = item.ge(shape.first) & item.lt(shape.first + shape.count);
                b.when(is_there, || body(shape, item - shape.first));
            }),
        }
    }
}

/// The code of a shape whose value is all that is wanted.
pub(crate) fn plain(pattern: &mut Pattern) -> Routine {
    Routine::new(&mut pattern.graph, &[pattern.root])
}

impl<T> Shape<T> {
    /// An instance's entry in each column.
    pub(crate) fn read<'b>(
        &self,
        b: &'b Builder,
        operands: &Operands<'b>,
        instance: Value<'b>,
    ) -> Vec<Value<'b>> {
        self.columns.iter().map(|column| operands.read(b, column, 0, instance)).collect()
    }
}

impl Shape<Routine> {
    /// About how many operations an instance takes.
    pub(crate) fn operations(&self) -> usize {
        self.code.operations() + self.columns.len() + 2
    }

    /// The value of an instance that has these `entries` in its columns.
    pub(crate) fn value<'b>(&self, system: &System<'b>, entries: &[Value<'b>]) -> Value<'b> {
        let b = system.b;
        b.with_unrolling(true, || system.evaluate(&self.code, &[(Pattern::COLUMNS, &b.list(entries))]).get(0))
    }
}
