//! The values that events assign and record.

use clotilla_codegen::expr::{Graph, Id, Input, Operands, Routine, Symbols};
use clotilla_codegen::ir::Value;

use super::lists::Lists;
use super::shapes::{Shape, Shapes, plain};
use crate::solver::groups::COMMON;
use crate::solver::switches::number_held;
use crate::solver::system::System;

/// The most nodes that a part of a value may have as a tree and still be written out: if it has one user, and
/// if it has several.
const MAX_NODES: [usize; 2] = [400, 48];

/// A list of expressions for each acting event.
pub(super) struct Values {
    shapes: Shapes<Routine>,
    /// Each event's items among the shapes.
    pub(super) lists: Lists,
}

impl Values {
    /// Takes the second of each pair in `lists`. Also gives the first of each pair, by the number of its
    /// item.
    pub(super) fn new(graph: &Graph, lists: &[Vec<(usize, Id)>]) -> (Self, Vec<usize>) {
        let (mut shapes, roots) =
            (Shapes::default(), Vec::from_iter(lists.iter().flatten().map(|&(_, root)| root)));
        let (items, mut firsts) = (shapes.add(graph, &roots, plain), vec![0; roots.len()]);
        items.iter().zip(lists.iter().flatten()).for_each(|(&item, &(first, _))| firsts[item] = first);
        let (mut items, mut own) = (items.into_iter(), Lists::default());
        lists.iter().for_each(|list| own.push(items.by_ref().take(list.len()).collect()));
        (Self { shapes, lists: own }, firsts)
    }

    /// About how many operations all of the values take.
    pub(super) fn operations(&self) -> usize {
        self.shapes.len() * self.shapes.mean(Shape::operations)
    }

    /// The value of the acting event at a subscript, where each has exactly one. Every part computes it.
    pub(super) fn only<'b>(
        &self,
        system: &System<'b>,
        operands: &Operands<'b>,
        event: Value<'b>,
    ) -> Value<'b> {
        let b = system.b;
        let value = b.variable(b.real(0.0));
        self.shapes.select(b, self.lists.first(b, event), |shape, at| {
            value.set(shape.value(system, &shape.read(b, operands, at)));
        });
        value
    }

    /// Gives `take` the place and the value of each expression of the acting event at a subscript.
    pub(super) fn each<'b>(
        &self,
        system: &System<'b>,
        operands: &Operands<'b>,
        event: Value<'b>,
        take: impl Fn(Value<'b>, Value<'b>),
    ) {
        let b = system.b;
        self.lists.each(b, event, |place, item| {
            self.shapes
                .select(b, item, |shape, at| take(place, shape.value(system, &shape.read(b, operands, at))));
        });
    }
}

/// What the acting events assign to the entries of one array.
pub(super) struct Sets {
    pub(super) values: Values,
    /// The entry that each item of the values is assigned to.
    pub(super) targets: Vec<usize>,
}

impl Sets {
    /// `lists` has each event's targets, with their values.
    pub(super) fn new(graph: &Graph, lists: &[Vec<(usize, Id)>]) -> Self {
        let (values, targets) = Values::new(graph, lists);
        Self { values, targets }
    }
}

/// `values` with their large parts, such as a sum over all cells, as the group [`COMMON`]. Also gives those
/// parts.
pub(super) fn separate_common(graph: &mut Graph, values: &[Id]) -> (Vec<Id>, Vec<Id>) {
    let values = graph.balance(values);
    let (needed, uses) = (graph.needed(&values), graph.uses(&values));
    let (mut sizes, mut new) =
        (vec![0; graph.node_count()], Vec::from_iter((0..graph.node_count()).map(|it| graph.id(it))));
    let symbols = Symbols::new(graph);
    for id in needed {
        let size =
            1 + symbols.of(id).node().operands().iter().map(|operand| sizes[operand.index()]).sum::<usize>();
        (sizes[id.index()], new[id.index()]) = if size > MAX_NODES[usize::from(uses[id.index()] > 1)] {
            (1, symbols.input(Input::Variable(COMMON, id.index())).id)
        } else {
            (size, symbols.rebuild(id, |operand| symbols.of(new[operand.index()])).id)
        };
    }
    let mut values = values.iter().map(|value| new[value.index()]).collect();
    let common = number_held(graph, &mut values, COMMON, 0);
    (values, common)
}
