//! The gradients of extremes and of their times.
//!
//! An operand g that peaks at the time τ has the derivative ∂g/∂p + (dg/dt) · dτ/dp there. At a smooth peak
//! dg/dt is zero, and τ moves so as to keep it so. Any other peak is at a jump, at a corner or at an end of its
//! window, where steps end, and moves with that. Each operand has a *record* of its highest point so far.

use clotilla_codegen::Function::{Equal, FiniteOrZero};
use clotilla_codegen::expr::{Graph, Id, Input, Routine, Symbol, Symbols};
use clotilla_codegen::ir::{Array, Fold, Op, Type, Value};

use super::sensitivities::{Sensitivities, Time, may_be_infinite};
use super::shifts::ROUNDINGS;
use crate::solver::groups::{CURVATURE, HIGHEST, MOMENT, PEAK_SHIFTS, PEAKS, STATES, TANGENT, TIME};
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};
use crate::solver::system::{Arguments, System};

/// A peak is smooth if its operand's slope would vanish within this share of the step.
const SMOOTH_SHARE: f64 = 1e-3;

/// The first entries of a record. The scaled ∂g/∂p for each name follow, and then dτ/dp for each.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Height,
    Time,
    /// dg/dt
    Slope,
    IsSmooth,
    Partials,
}

/// One operand's record, as the variables of the group [`PEAKS`].
pub(super) struct Record<'s, 'g>(Vec<Symbol<'s, 'g>>);

impl<'s, 'g> Record<'s, 'g> {
    fn width(names: usize) -> usize {
        Field::Partials as usize + 2 * names
    }

    pub(super) fn new(symbols: &'s Symbols<'g>, operand: usize, names: usize) -> Self {
        let places = operand * Self::width(names)..(operand + 1) * Self::width(names);
        Self(places.map(|place| symbols.input(Input::Variable(PEAKS, place))).collect())
    }

    pub(super) fn get(&self, field: Field) -> Symbol<'s, 'g> {
        self.0[field as usize]
    }

    pub(super) fn partials(&self) -> &[Symbol<'s, 'g>] {
        let both = &self.0[Field::Partials as usize..];
        &both[..both.len() / 2]
    }

    pub(super) fn shifts(&self) -> &[Symbol<'s, 'g>] {
        &self.0[self.0.len() - self.partials().len()..]
    }
}

/// The operand of an extreme, or one term of that.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// Its place among all the terms of the sweep's extremes.
    pub(super) term: usize,
    pub(super) node: Id,
    /// Whether its summary is the time of its peak.
    pub(super) is_timed: bool,
}

/// The routines that keep the records. Each gives all of the group [`PEAKS`], whose time and length of time
/// are the group [`MOMENT`].
pub(super) struct PeakCode {
    terms: Vec<usize>,
    names: usize,
    shifts: usize,
    /// From a point and the group [`HIGHEST`], replaces each record that has been beaten at the moment's time,
    /// in a step of that length.
    capture: Routine,
    /// Gives the [`PEAK_SHIFTS`] to each peak that is not smooth, and is within that length of the time.
    pin: Routine,
}

impl PeakCode {
    /// `rates` are those of all states, sensitivities included.
    pub(super) fn new(
        graph: &mut Graph,
        operands: &[Operand],
        sensitivities: &Sensitivities,
        rates: &[Id],
        is_algebraic: &[bool],
    ) -> Self {
        let by_time = |graph: &mut Graph, nodes: &[Id]| {
            let (needed, may_be_infinite) = (graph.needed(nodes), may_be_infinite(graph));
            let slopes =
                graph.derive_saturating(&needed, nodes, &may_be_infinite, |graph, input| match input {
                    Input::Variable(STATES, state) if !is_algebraic[state] => Some(rates[state]),
                    Input::Variable(STATES, state) => Some(graph.input(Input::Variable(TANGENT, state))),
                    Input::Variable(TANGENT, state) => Some(graph.input(Input::Variable(CURVATURE, state))),
                    _ => (input == Input::Variable(TIME, 0)).then(|| graph.constant(1.0)),
                });
            Vec::from_iter(slopes.into_iter().map(|slope| slope.unwrap_or_else(|| graph.constant(0.0))))
        };
        let nodes = Vec::from_iter(operands.iter().map(|operand| operand.node));
        // The operands whose results are times come first.
        let timed = operands.iter().filter(|operand| operand.is_timed).count();
        let (partials, slopes) = (sensitivities.scaled(graph, &nodes, Time::Fixed), by_time(graph, &nodes));
        let curvatures = by_time(graph, &slopes[..timed]);
        let mixed =
            by_time(graph, &Vec::from_iter(partials.iter().flat_map(|it| it[..timed].iter().copied())));

        let (symbols, names, shifting) = (&Symbols::new(graph), partials.len(), sensitivities.shifting());
        let [time, length] = [0, 1].map(|place| symbols.input(Input::Variable(MOMENT, place)));
        let (zero, mut capture, mut pin) = (symbols.constant(0.0), Vec::new(), Vec::new());
        for operand in 0..operands.len() {
            let (record, slope) = (Record::new(symbols, operand, names), symbols.of(slopes[operand]));
            let [height, when] =
                [0, operands.len()].map(|first| symbols.input(Input::Variable(HIGHEST, first + operand)));
            let curvature = curvatures.get(operand).map(|&id| symbols.of(id));
            let is_smooth = curvature.map_or(zero, |it| slope.abs().lt(-it * length * SMOOTH_SHARE));
            let shift = |name: usize| {
                curvature
                    .map_or(zero, |it| (-symbols.of(mixed[name * timed + operand]) / it).apply(FiniteOrZero))
            };
            let new = ([height, when, slope.apply(FiniteOrZero), is_smooth].into_iter())
                .chain(partials.iter().map(|it| symbols.of(it[operand])))
                .chain((0..names).map(shift));
            let is_beaten = height.le(record.get(Field::Height)).select(0.0, when.with(Equal, time));
            capture.extend(new.zip(&record.0).map(|(new, &old)| is_beaten.select(new, old).id));

            let is_here = (record.get(Field::Time) - time).abs().le(length);
            let is_pinned = record.get(Field::IsSmooth).select(0.0, is_here);
            pin.extend(record.0[..record.0.len() - names].iter().map(|entry| entry.id));
            pin.extend(record.shifts().iter().enumerate().map(|(name, &old)| {
                let place = shifting.binary_search(&name);
                let new = place.map_or(zero, |place| symbols.input(Input::Variable(PEAK_SHIFTS, place)));
                is_pinned.select(new, old).id
            }));
        }
        Self {
            terms: operands.iter().map(|operand| operand.term).collect(),
            names,
            shifts: shifting.len(),
            capture: Routine::new(graph, &capture),
            pin: Routine::new(graph, &pin),
        }
    }

    /// About how many operations it takes to replace the records once.
    pub(super) fn operations(&self) -> usize {
        self.capture.operations() + self.pin.operations() + 10 * self.capture.places(STATES).len()
    }

    /// About how many operations it has when unrolled.
    pub(super) fn code_size(&self) -> usize {
        self.operations() + 3 * self.pin.operations()
    }
}

/// A member's [`PeakCode`].
pub(super) struct Peaks<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    code: &'b PeakCode,
    /// The group [`PEAKS`].
    pub(super) records: Array<'b>,
    /// The time of the last jump, and how that moves with each name that has a shift.
    last_time: Value<'b>,
    last_shifts: Array<'b>,
}

impl<'a, 'b> Peaks<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, system: &'a System<'b>, code: &'b PeakCode) -> Self {
        let [records, last_shifts] =
            [code.capture.outputs(), code.shifts].map(|len| shell.checkpoint.array(Type::Real, len));
        let last_time = shell.checkpoint.variable(shell.memory.start());
        Self { shell, system, code, records, last_time, last_shifts }
    }

    pub(super) fn start(&self) {
        let (b, width) = (self.shell.b, Record::width(self.code.names));
        let is_height = b.flags((0..self.records.len()).map(|place| place % width == Field::Height as usize));
        self.records.fill(|place| is_height.get(place).select(b.real(f64::NEG_INFINITY), 0.0));
        self.last_shifts.fill(|_| b.real(0.0));
    }

    /// Times that are closer to `t` than this count as the same.
    fn slack(&self, t: Value<'b>) -> Value<'b> {
        let &Shell { b, memory, .. } = self.shell;
        let least = (memory.end() - memory.start()).abs() * b.float.epsilon().sqrt();
        t.abs().max(least) * (ROUNDINGS * b.float.epsilon())
    }

    /// Takes in a step that was followed up to the fraction `used`. For each of the sweep's terms, `highest`
    /// has its greatest value so far, and the time of that. `held` has what the rates read.
    pub(super) fn capture(
        &self,
        (step, dense, used): (&Step<'b>, &Dense<'b>, Value<'b>),
        highest: [Array<'b>; 2],
        held: Arguments<'_, 'b>,
    ) {
        let (b, system, PeakCode { terms, capture, names, .. }) = (self.shell.b, self.system, self.code);
        let own = b.workspace(2 * terms.len());
        for (first, array) in [0, terms.len()].into_iter().zip(highest) {
            b.each(0, terms.len(), |operand| {
                own.set(operand + first, array.get(b.column(terms, 0, operand)))
            });
        }
        let next_time = || {
            b.fold(terms.len(), Fold::Min(f64::INFINITY), |earliest, operand| {
                let old = self.records.get(operand * Record::width(*names) + Field::Height as usize);
                let is_beaten = !own.get(operand).le(old) & !old.is_nan();
                is_beaten.select(own.get(operand + terms.len()).min(earliest), earliest)
            })
        };
        let time = b.variable(next_time());
        b.when(time.is_finite(), || {
            // At the very end of a step, rounding could put an operand on the far side of its own jump.
            let margin = step.resolution(b).mul_add(8.0, 0.25 * b.float.epsilon().sqrt()).min(used * 0.5);
            b.repeat(
                terms.len(),
                || time.is_finite(),
                || {
                    let theta = ((time - step.t) / step.h).max(margin).min(used - margin);
                    let vectors = [(STATES, 0), (TANGENT, 1), (CURVATURE, 2)]
                        .into_iter()
                        .filter(|&(group, _)| !capture.places(group).is_empty())
                        .map(|(group, order)| (group, system.vector(derivative(step, dense, order, theta))));
                    let scalars =
                        [(TIME, b.list(&[step.time(theta)])), (MOMENT, b.list(&[time, step.h.abs()]))];
                    let owned = Vec::from_iter(vectors.chain(scalars));
                    let mut arguments = [held, &[(HIGHEST, &own), (PEAKS, &self.records)]].concat();
                    arguments.extend(owned.iter().map(|(group, array)| (*group, array)));
                    self.records.copy_from(&system.evaluate(capture, &arguments));
                    time.set(next_time());
                    self.shell.charge(self.code.operations());
                },
            );
            self.pin();
        });
    }

    /// Notes that something happened at `t`, which `moved` as the shifts say, or else not at all.
    pub(super) fn pass(&self, t: Value<'b>, moved: Option<&Array<'b>>) {
        let (b, is_again) = (self.shell.b, (t - self.last_time).abs().le(self.slack(t)));
        self.last_shifts.fill(|name| {
            let shift = moved.map_or(b.real(0.0), |moved| moved.get(name));
            (is_again & shift.eq(0.0)).select(self.last_shifts.get(name), shift)
        });
        self.last_time.set(t);
        self.pin();
    }

    fn pin(&self) {
        let moment = self.shell.b.list(&[self.last_time, self.slack(self.last_time)]);
        let arguments = [(PEAKS, &self.records), (PEAK_SHIFTS, &self.last_shifts), (MOMENT, &moment)];
        self.records.copy_from(&self.system.evaluate(&self.code.pin, &arguments));
    }
}

/// Gives each state's derivative of this `order` by the time, at the fraction `theta` of `step`.
fn derivative<'b>(
    step: &Step<'b>,
    dense: &Dense<'b>,
    order: usize,
    theta: Value<'b>,
) -> impl Fn(Value<'b>) -> Value<'b> {
    let per_time = (order > 0).then(|| step.h.apply(Op::Reciprocal, &[]));
    move |state| {
        let term = |power: usize| match (power + 1 - order..=power).product::<usize>() {
            1 => dense.0[power].get(state),
            factor => dense.0[power].get(state) * factor as f64,
        };
        let degree = dense.0.len() - 1;
        let by_theta = (order..degree).rev().fold(term(degree), |sum, power| sum.mul_add(theta, term(power)));
        std::iter::repeat_n(per_time, order).flatten().fold(by_theta, |value, factor| value * factor)
    }
}
