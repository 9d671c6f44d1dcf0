//! Equalities in time, such as `mod(t, 24) == 8`, for the triggers that are scanned as switches.
//!
//! A scan finds only what holds for some length of time. So such an equality is widened to a short interval
//! that begins at its root, and the trigger still becomes true exactly there.

use std::collections::HashMap;

use clotilla_codegen::Float;
use clotilla_codegen::Function::{Abs, Equal, Sign, Sub};
use clotilla_codegen::expr::{Graph, Id, Input, Node, Symbols};

use crate::solver::groups::TIME;

/// An interval is as long as the error of its expression would be if a rounding were this power of the
/// machine's. That is long enough for the scan to tell its ends apart.
const WIDTH_EXPONENT: f64 = 2.0 / 3.0;

/// `triggers`, with each equality widened that changes with the time.
pub(super) fn widen(graph: &mut Graph, triggers: &[Id], float: Float) -> Vec<Id> {
    let (needed, time) = (graph.needed(triggers), graph.input(Input::Variable(TIME, 0)));
    let sides =
        |&id: &Id| if let Node::Apply(Equal, [a, b, _]) = graph.node(id) { Some((id, [a, b])) } else { None };
    let (equalities, sides): (Vec<_>, Vec<_>) = needed.iter().filter_map(sides).unzip();
    let gaps = Vec::from_iter(sides.iter().map(|sides| graph.apply(Sub, sides)));
    let of_time =
        |value: Id| move |_: &mut Graph, input| (input == Input::Variable(TIME, 0)).then_some(value);
    let (one, size) = (graph.constant(1.0), graph.apply(Abs, &[time]));
    let slopes = graph.derive(&graph.needed(&gaps), &gaps, of_time(one));
    let errors = graph.bound_errors(&gaps, of_time(size));

    let (symbols, mut new) = (Symbols::new(graph), HashMap::new());
    for (place, slope) in slopes.into_iter().enumerate() {
        let Some(slope) = slope else { continue };
        let [gap, slope, error, time] = [gaps[place], slope, errors[place], time].map(|id| symbols.of(id));
        let end =
            (error + (slope * time).abs()) * slope.apply(Sign) * libm::pow(float.epsilon(), WIDTH_EXPONENT);
        new.insert(equalities[place], symbols.constant(0.0).le(gap).select(gap.le(end), end.le(gap)));
    }
    for id in needed {
        let rebuilt = new.get(&id).copied().unwrap_or_else(|| symbols.rebuild(id, |operand| new[&operand]));
        new.insert(id, rebuilt);
    }
    triggers.iter().map(|trigger| new[trigger].id).collect()
}
