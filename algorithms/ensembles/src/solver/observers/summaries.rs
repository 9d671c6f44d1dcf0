//! A sweep's summaries, from their text to nodes of the model's graph.

use std::collections::HashSet;

use clotilla_codegen::Function::{Abs, Max, Min, Neg};
use clotilla_codegen::expr::{Budget, Graph, Id, Node, Parsed, Scope};
use clotilla_input::{InputError, Key, choose};

use crate::define::SummaryDefinition;

/// A reduction over time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    Min,
    Max,
    ArgMin,
    ArgMax,
    Mean,
    Rms,
    Integral,
}

impl Reduction {
    const ALL: [Self; 7] =
        [Self::Min, Self::Max, Self::ArgMin, Self::ArgMax, Self::Mean, Self::Rms, Self::Integral];
    const WORDS: [&str; 7] = ["min", "max", "argmin", "argmax", "mean", "rms", "integral"];

    /// Whether its result is the time of an extreme.
    pub(crate) fn is_time(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }
}

/// A summary, or one term of a summary that is the extreme of several.
pub(crate) struct Summary {
    /// Its place among the sweep's summaries.
    pub(crate) number: usize,
    pub(crate) reduction: Reduction,
    /// What is reduced. For a minimum it is negated, so that every extreme is a maximum.
    pub(crate) operand: Id,
    /// Its place among the windows, if it has one.
    pub(crate) window: Option<usize>,
}

/// A sweep's summaries, by the observer that follows them.
#[derive(Default)]
pub(super) struct Summaries {
    /// The terms of the extremes. Those whose result is a time are first, and a summary's are together.
    pub(super) extremes: Vec<Summary>,
    pub(super) integrals: Vec<Summary>,
    /// The number of each summary that has a window, with that window's start and end.
    pub(super) windows: Vec<(usize, [Id; 2])>,
}

impl Summaries {
    pub(super) fn new(
        graph: &mut Graph,
        scope: &Scope,
        definitions: &[(String, SummaryDefinition)],
        budget: &mut Budget,
    ) -> Result<Self, InputError> {
        let mut all = Self::default();
        for (number, (name, SummaryDefinition { of, over })) in definitions.iter().enumerate() {
            let key = SummaryDefinition::key(name);
            let (reduction, operand) = parse(of, &if over.is_some() { key.at("of") } else { key.clone() })?;
            let operand = operand.build(graph, scope, budget)?;
            let window = over.as_ref().map(|_| all.windows.len());
            if let Some(ends) = over {
                let mut end =
                    |place: usize| window_end(graph, scope, &ends[place], key.at("over").item(place), budget);
                all.windows.push((number, [end(0)?, end(1)?]));
            }
            let (list, terms) = match reduction {
                Reduction::Min | Reduction::ArgMin => (&mut all.extremes, terms(graph, operand, true)),
                Reduction::Max | Reduction::ArgMax => (&mut all.extremes, terms(graph, operand, false)),
                _ => (&mut all.integrals, vec![operand]),
            };
            list.extend(graph.balance(&terms).into_iter().map(|operand| Summary {
                number,
                reduction,
                operand,
                window,
            }));
        }
        all.extremes.sort_by_key(|term| !term.reduction.is_time());
        Ok(all)
    }
}

fn parse<'a>(text: &'a str, key: &Key) -> Result<(Reduction, Parsed<'a>), InputError> {
    let no_call = || {
        key.invalid(format!("expected one of {} around the whole expression", Reduction::WORDS.join(", ")))
    };
    let (word, operand) = Parsed::new(text, key.clone())?.split_call().ok_or_else(no_call)?;
    Ok((Reduction::ALL[choose(key, "summary", word, &Reduction::WORDS)?], operand))
}

fn window_end(
    graph: &mut Graph,
    scope: &Scope,
    text: &str,
    key: Key,
    budget: &mut Budget,
) -> Result<Id, InputError> {
    let end = Parsed::new(text, key.clone())?.build(graph, scope, budget)?;
    if !graph.invariants()[end.index()] {
        return Err(key.invalid("a window's ends may depend on parameters, but not on states or `t`"));
    }
    Ok(end)
}

/// Expressions whose greatest is `operand`, or minus that if it `is_negated`.
///
/// The peak of `max(a, b)` is the higher of their own peaks, and `abs(a)` is `max(a, -a)`. So their corners
/// need not be found, of which there are many in each step once `a` and `b` are nearly equal.
fn terms(graph: &mut Graph, operand: Id, is_negated: bool) -> Vec<Id> {
    let (mut terms, mut pending, mut seen) = (Vec::new(), vec![(operand, is_negated)], HashSet::new());
    while let Some((id, is_negated)) = pending.pop() {
        match (graph.node(id), is_negated) {
            _ if !seen.insert((id, is_negated)) => {}
            (Node::Apply(Neg, [a, ..]), _) => pending.push((a, !is_negated)),
            (Node::Apply(Max, [a, b, _]), false) | (Node::Apply(Min, [a, b, _]), true) => {
                pending.extend([(b, is_negated), (a, is_negated)]);
            }
            (Node::Apply(Abs, [a, ..]), false) => pending.extend([(a, true), (a, false)]),
            (_, true) => terms.push(graph.apply(Neg, &[id])),
            (_, false) => terms.push(id),
        }
    }
    terms
}
