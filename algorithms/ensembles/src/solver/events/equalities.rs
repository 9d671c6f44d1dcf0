//! Equalities in time, such as `mod(t, 24) == 8`, for the triggers that are scanned as switches.
//!
//! A scan finds only what holds for some length of time. So such an equality is widened to a short interval
//! that begins at its root, and the trigger still becomes true exactly there. If a `floor` in it drops just after
//! the root, as in `mod(24 - t, 24) == 0`, there is no such interval, and the one that ends at the root counts.

use std::collections::HashMap;

use clotilla_codegen::Float;
use clotilla_codegen::Function::{Abs, Equal, Floor, Sign, Sub};
use clotilla_codegen::expr::{Graph, Id, Input, Node, Symbol, Symbols};

use crate::solver::groups::TIME;

/// An interval is as long as the error of its expression would be if a rounding were this power of the
/// machine's. That is long enough for the scan to tell its ends apart.
const WIDTH_EXPONENT: f64 = 2.0 / 3.0;

/// `triggers`, with each equality widened that changes with the time.
pub(super) fn widen(graph: &mut Graph, triggers: &[Id], float: Float) -> Vec<Id> {
    let (needed, mut gaps) = (graph.needed(triggers), Vec::new());
    for &id in &needed {
        match graph.node(id) {
            Node::Apply(Equal, [a, b, _]) => gaps.push((id, graph.apply(Sub, &[a, b]))),
            Node::Apply(Floor, [a, ..]) => gaps.push((id, graph.apply(Sub, &[a, id]))),
            _ => {}
        }
    }
    let ends = ends(graph, &Vec::from_iter(gaps.iter().map(|&(_, gap)| gap)), float);
    let moving = gaps.into_iter().zip(ends).filter_map(|((id, gap), end)| Some((id, [gap, end?])));
    let moving = HashMap::<_, _>::from_iter(moving);

    let symbols = Symbols::new(graph);
    // For each node, its widened form, and whether any `floor` in it is about to drop.
    let (mut new, mut drops) = (HashMap::new(), HashMap::<Id, Symbol<'_, '_>>::new());
    for id in needed {
        let (node, zero) = (symbols.of(id).node(), symbols.constant(0.0));
        let mut will_drop = node.operands().iter().fold(zero, |count, operand| count + drops[operand]);
        let mut rebuilt = symbols.rebuild(id, |operand| new[&operand]);
        if let Some([gap, end]) = moving.get(&id).map(|ids| ids.map(|id| symbols.of(id))) {
            let [before, after] = [-end, end].map(|end| zero.le(gap).select(gap.le(end), end.le(gap)));
            match node {
                Node::Apply(Floor, _) => will_drop = will_drop + gap.lt(end * -2.0),
                _ => rebuilt = will_drop.select(before.select(1.0, after), after),
            }
        }
        new.insert(id, rebuilt);
        drops.insert(id, will_drop);
    }
    triggers.iter().map(|trigger| new[trigger].id).collect()
}

/// For each of `gaps` that changes with the time, its value at the end of the interval that begins at its root.
fn ends(graph: &mut Graph, gaps: &[Id], float: Float) -> Vec<Option<Id>> {
    let of_time =
        |value: Id| move |_: &mut Graph, input| (input == Input::Variable(TIME, 0)).then_some(value);
    let (one, time) = (graph.constant(1.0), graph.input(Input::Variable(TIME, 0)));
    let size = graph.apply(Abs, &[time]);
    let slopes = graph.derive(&graph.needed(gaps), gaps, of_time(one));
    let errors = graph.bound_errors(gaps, of_time(size));
    let (symbols, rounding) = (Symbols::new(graph), libm::pow(float.epsilon(), WIDTH_EXPONENT));
    let end = |(slope, error): (Option<Id>, Id)| {
        let [slope, error, time] = [slope?, error, time].map(|id| symbols.of(id));
        Some(((error + (slope * time).abs()) * slope.apply(Sign) * rounding).id)
    };
    slopes.into_iter().zip(errors).map(end).collect()
}
