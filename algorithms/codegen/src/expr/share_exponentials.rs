//! Computing exponentials of one linear argument from each other, as in the rates of an ion channel.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Graph, Id, Node};
use crate::Function::*;

/// An exponential is raised to at most this power, which multiplies its error.
const MAX_POWER: f64 = 4.0;
/// The logarithm of the greatest factor between two exponentials, which adds as many roundings to the error.
const MAX_LOG_FACTOR: f64 = 4.0;
/// Only so many earlier exponentials are tried as a source, so that the search takes linear time.
const MAX_SOURCES: usize = 16;

/// `slope · (of − root)`
#[derive(Clone, Copy)]
struct Linear {
    of: Id,
    slope: f64,
    root: f64,
}

impl Graph {
    /// Nodes for the values of `outputs`, in which an exponential is a multiple of a small power of another
    /// where their arguments allow it.
    ///
    /// The factor is at least 1, so nothing overflows that did not before. An exponential that cancels in a
    /// difference, as in `x / (1 − exp(−x))`, needs every bit and keeps its own call.
    pub(super) fn share_exponentials(&mut self, outputs: &[Id]) -> Vec<Id> {
        let needed = self.needed(outputs);
        let cancelling: HashSet<Id> = needed.iter().flat_map(|&id| self.cancelling_operands(id)).collect();
        let mut replacements = HashMap::new();
        for mut family in self.exponentials_by_argument(&needed).into_values() {
            let key = |(_, form): &(Id, Linear)| [form.slope.abs(), -form.slope * form.root];
            family.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
            let mut sources: Vec<(Id, Linear)> = Vec::new();
            for (id, form) in family {
                let relation = |&(source, other): &(Id, Linear)| Some((source, form.relative_to(other)?));
                match sources.iter().rev().take(MAX_SOURCES).find_map(relation) {
                    Some((source, numbers)) if !cancelling.contains(&id) => {
                        let [power, factor] = numbers.map(|number| self.constant(number));
                        let raised = self.apply(Pow, &[source, power]);
                        replacements.insert(id, self.apply(Mul, &[factor, raised]));
                    }
                    _ => sources.push((id, form)),
                }
            }
        }
        if replacements.is_empty() {
            return outputs.to_vec();
        }
        for id in needed {
            if !replacements.contains_key(&id) {
                let operands: Vec<_> = self.node(id).operands().iter().map(|id| replacements[id]).collect();
                replacements.insert(id, self.with_operands(id, &operands));
            }
        }
        outputs.iter().map(|output| replacements[output]).collect()
    }

    /// The operands of a node, if it is a difference.
    fn cancelling_operands(&self, id: Id) -> Vec<Id> {
        let is_negative = |id| self.value(id).is_some_and(|value| value < 0.0);
        match self.node(id) {
            Node::Apply(Sub, [a, b, _]) => vec![a, b],
            Node::Apply(Add, [a, b, _]) if is_negative(a) || is_negative(b) => vec![a, b],
            _ => Vec::new(),
        }
    }

    /// The `needed` exponentials, by the node that their arguments are linear in. Those whose arguments
    /// hold another exponential are left out, so no argument changes.
    fn exponentials_by_argument(&self, needed: &[Id]) -> BTreeMap<Id, Vec<(Id, Linear)>> {
        let has_exponential = self.depends_on(|node| matches!(node, Node::Apply(Exp, _)));
        let (mut forms, mut families) = (HashMap::<Id, Linear>::new(), BTreeMap::<_, Vec<_>>::new());
        for &id in needed {
            let Node::Apply(function, [a, b, _]) = self.node(id) else { continue };
            let form = |of| forms.get(&of).copied().unwrap_or(Linear { of, slope: 1.0, root: 0.0 });
            let linear = match (function, self.value(a), self.value(b)) {
                (Exp, ..) if !has_exponential[a.0] => {
                    families.entry(form(a).of).or_default().push((id, form(a)));
                    continue;
                }
                (Neg, ..) => form(a).times(-1.0),
                (Add, Some(term), _) => form(b).plus(term),
                (Add, _, Some(term)) => form(a).plus(term),
                (Sub, Some(term), _) => form(b).times(-1.0).plus(term),
                (Sub, _, Some(term)) => form(a).plus(-term),
                (Mul, Some(factor), _) => form(b).times(factor),
                (Mul, _, Some(factor)) => form(a).times(factor),
                (Div, _, Some(divisor)) => form(a).times(1.0 / divisor),
                _ => continue,
            };
            if linear.slope.is_normal() && linear.root.is_finite() {
                forms.insert(id, linear);
            }
        }
        families
    }
}

impl Linear {
    fn times(self, factor: f64) -> Self {
        Self { slope: self.slope * factor, ..self }
    }

    fn plus(self, term: f64) -> Self {
        Self { root: self.root - term / self.slope, ..self }
    }

    /// The power and then the factor that turn the exponential of `source` into the exponential of this.
    fn relative_to(self, source: Self) -> Option<[f64; 2]> {
        let (ratio, log_factor) = (self.slope / source.slope, self.slope * (source.root - self.root));
        let power = ratio.round();
        let is_multiple = (1.0..=MAX_POWER).contains(&power) && (ratio - power).abs() <= power * f64::EPSILON;
        (is_multiple && (0.0..=MAX_LOG_FACTOR).contains(&log_factor)).then(|| [power, log_factor.exp()])
    }
}
