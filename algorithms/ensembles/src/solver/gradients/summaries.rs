//! The gradients of summaries, as expressions of the point at which a member ends.
//!
//! An integral is the end of one more state, whose rate is the integrand. That gets the same sensitivities,
//! error control and jump terms as any other. An extreme has the records of [`peaks`](super::peaks).

use clotilla_codegen::Function::{Equal, FiniteOrZero, NotEqual, Sign, Sqrt};
use clotilla_codegen::expr::{Graph, Id, Input, Routine, Symbol, Symbols};

use super::peaks::{Field, Operand, Record};
use super::sensitivities::{Sensitivities, Time};
use super::shifts::ROUNDINGS;
use crate::solver::groups::{MEANS, MOMENT, STATES, TIME};
use crate::solver::observers::{Definitions, Reduction, WINDOW_ROUNDINGS};

/// A point takes the time of a peak from an earlier one only if it is higher by this many times `rtol`.
const TIME_MARGIN: f64 = 16.0;

/// The summaries that are differentiated.
pub(super) struct Summaries {
    summaries: Vec<Summary>,
    /// The terms of those that are extremes, in the sweep's order.
    pub(super) operands: Vec<Operand>,
    /// For each of those that has a window, an expression that switches at its ends.
    pub(super) windows: Vec<Id>,
}

struct Summary {
    reduction: Reduction,
    /// The start and the end of its window.
    window: Option<[Id; 2]>,
    /// An integral's value at the end, and its place among the sweep's integrals.
    integral: Option<(Id, usize)>,
    /// The places of an extreme's terms among the operands.
    operands: Vec<usize>,
}

impl Summaries {
    /// Prepares the summaries with these `numbers`, and adds the rates of the states that they need.
    pub(super) fn new(
        graph: &mut Graph,
        definitions: &Definitions,
        numbers: &[usize],
        rates: &mut Vec<Id>,
    ) -> Self {
        let terms = || definitions.extremes.iter().enumerate().filter(|(_, it)| numbers.contains(&it.number));
        let operands = terms()
            .map(|(term, it)| Operand { term, node: it.operand, is_timed: it.reduction.is_time() })
            .collect();
        let may_be_undefined = graph.may_be_undefined();
        let symbols = &Symbols::new(graph);
        let (t, mut windows) = (symbols.input(Input::Variable(TIME, 0)), Vec::new());
        let mut summary = |number: &usize| {
            let all = definitions.integrals.iter().chain(&definitions.extremes);
            let definition = all.into_iter().find(|it| it.number == *number)?;
            let window =
                definitions.windows.as_ref().zip(definition.window).map(|(ends, it)| ends.nodes_of(it));
            let is_inside = window.map(|ends| ends.map(|end| t.gt(symbols.of(end))));
            let is_inside = is_inside.map(|[first, second]| first.with(NotEqual, second));
            let mut integrate = |integrand: Id| {
                // An integrand may be undefined for an instant, as a ratio is that starts from 0 / 0.
                let integrand = match may_be_undefined[definition.operand.index()] {
                    true => symbols.of(integrand).apply(FiniteOrZero),
                    false => symbols.of(integrand),
                };
                rates.push(is_inside.map_or(integrand, |it| it.select(integrand, 0.0)).id);
                symbols.input(Input::Variable(STATES, rates.len() - 1))
            };
            let mut mean = |integrand: Id| {
                let (total, length) = (integrate(integrand), integrate(symbols.constant(1.0).id));
                length.with(Equal, 0.0).select(symbols.of(integrand), total / length)
            };
            let operand = symbols.of(definition.operand);
            let integral = match definition.reduction {
                Reduction::Mean => Some(mean(operand.id)),
                Reduction::Rms => Some(mean((operand * operand).id).apply(Sqrt)),
                Reduction::Integral => Some(integrate(operand.id)),
                _ => None,
            };
            windows.extend(is_inside.filter(|_| integral.is_none()).map(|it| it.id));
            let own = terms().enumerate().filter(|(_, (_, term))| term.number == *number);
            Some(Summary {
                reduction: definition.reduction,
                window,
                integral: integral
                    .map(|it| it.id)
                    .zip(definitions.integrals.iter().position(|it| it.number == *number)),
                operands: own.map(|(place, _)| place).collect(),
            })
        };
        let summaries = numbers.iter().filter_map(&mut summary).collect();
        Self { summaries, operands, windows }
    }

    /// Whether any has a window.
    pub(super) fn have_windows(&self) -> bool {
        self.summaries.iter().any(|summary| summary.window.is_some())
    }

    /// From the point at which a member ends, gives each summary's derivative by each name. It also reads the
    /// records of the peaks, the group [`MEANS`], and as the group [`MOMENT`] the start of the span, its end and `rtol`.
    pub(super) fn routine(&self, graph: &mut Graph, sensitivities: &Sensitivities, epsilon: f64) -> Routine {
        let t = graph.input(Input::Variable(TIME, 0));
        let nodes = (self.summaries.iter().map(|summary| summary.integral.map_or(t, |(value, _)| value)))
            .chain(self.operands.iter().map(|operand| operand.node));
        let at_end = sensitivities.scaled(graph, &Vec::from_iter(nodes), Time::Shifted);

        let symbols = &Symbols::new(graph);
        let [start, end, rtol] = [0, 1, 2].map(|place| symbols.input(Input::Variable(MOMENT, place)));
        let (t, slack) = (symbols.of(t), start.abs().max_number(end.abs()) * (WINDOW_ROUNDINGS * epsilon));
        let at_end = |place: usize| Vec::from_iter(at_end.iter().map(|it| symbols.of(it[place])));
        let are_in_order = |first: Id, second: Id| {
            ((symbols.of(first) - symbols.of(second)) * (end - start).apply(Sign)).le(slack)
        };
        let mut scaled = Vec::new();
        for (place, summary) in self.summaries.iter().enumerate() {
            let mut has_result = summary.window.map_or(symbols.constant(1.0), |[first, last]| {
                let pairs = [[start.id, first], [first, last], [last, end.id], [first, t.id]];
                pairs
                    .into_iter()
                    .fold(symbols.constant(1.0), |all, [a, b]| are_in_order(a, b).select(all, 0.0))
            });
            if let Some((_, place)) = summary.integral {
                has_result = symbols.input(Input::Variable(MEANS, place)).is_finite().select(has_result, 0.0);
            }
            let ends_inside =
                summary.window.map_or(symbols.constant(1.0), |[_, last]| are_in_order(t.id, last));
            let (is_timed, mut highest) = (summary.reduction.is_time(), None::<Peak<'_, '_>>);
            for &operand in &summary.operands {
                let record = Record::new(symbols, operand, sensitivities.names.len());
                let (height, last) = (record.get(Field::Height), symbols.of(self.operands[operand].node));
                let total = |(&partial, &shift)| record.get(Field::Slope) * shift + partial;
                let (recorded, at_end) = match is_timed {
                    true => (record.shifts().to_vec(), at_end(place)),
                    false => (
                        record.partials().iter().zip(record.shifts()).map(total).collect(),
                        at_end(self.summaries.len() + operand),
                    ),
                };
                // No step has seen what follows a jump at the very end.
                let margin =
                    if is_timed { rtol * TIME_MARGIN } else { symbols.constant(ROUNDINGS * epsilon) };
                let is_at_end = last.le(height + height.abs() * margin).select(0.0, ends_inside);
                let own = Peak { height, derivatives: recorded }
                    .unless(is_at_end, Peak { height: last, derivatives: at_end });
                has_result = height.with(Equal, height).select(has_result, 0.0);
                highest = Some(match highest {
                    Some(highest) => {
                        let is_higher = own.height.gt(highest.height);
                        highest.unless(is_higher, own)
                    }
                    None => own,
                });
            }
            let sign = if summary.reduction == Reduction::Min { -1.0 } else { 1.0 };
            let derivatives = highest.map_or_else(|| at_end(place), |peak| peak.derivatives);
            scaled.push(Vec::from_iter(
                derivatives.into_iter().map(|it| has_result.select(it * sign, f64::NAN).id),
            ));
        }
        let outputs = Vec::from_iter(scaled.iter().flat_map(|scaled| sensitivities.unscaled(graph, scaled)));
        Routine::new(graph, &outputs)
    }
}

/// A point that may be an extreme, with the derivatives that the summary has if it is.
struct Peak<'s, 'g> {
    height: Symbol<'s, 'g>,
    derivatives: Vec<Symbol<'s, 'g>>,
}

impl<'s, 'g> Peak<'s, 'g> {
    /// This one, or `other` where `condition` holds.
    fn unless(self, condition: Symbol<'s, 'g>, other: Self) -> Self {
        let pairs = other.derivatives.into_iter().zip(self.derivatives);
        Self {
            height: condition.select(other.height, self.height),
            derivatives: pairs.map(|(other, own)| condition.select(other, own)).collect(),
        }
    }
}
