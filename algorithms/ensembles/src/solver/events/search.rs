//! Finding the first point of a step at which any trigger's relation becomes true.
//!
//! One pass bounds each relation over the whole step. Those that could change are put on a list, and only
//! they are searched, each by itself. The parts of a member each keep their own list, and meet once.

use clotilla_codegen::expr::{Input, Node, Operands};
use clotilla_codegen::ir::{Array, Builder, Fold, Type, Value};

use super::MemberEvents;
use super::curve::{Course, Curve};
use super::lists::{across_parts, by_parts, each_item, read_at, with_subscript};
use super::relation::{Relation, group_of, side};
use super::shapes::Shape;
use crate::Status;
use crate::solver::groups::{POINT, TIME};
use crate::solver::steppers::{Dense, Step};

/// In place of a fraction of the step: some relations were searched but none rises, or none was searched.
const NO_RISE: f64 = 2.0;
const ALL_QUIET: f64 = 3.0;
/// Once a relation has been found to rise, those that are false are followed only this many times as far.
const HORIZON: f64 = 1.01;
/// About this many steps in a row that get nowhere, beside one for each relation, are `chatter`.
const CHATTER_STEPS: usize = 32;
/// How a step has ended, the worst first: a `when` is NaN; a relation that was turned back rose again before
/// it was clear of zero; a relation rose where the step began; or none of those.
const UNDEFINED: f64 = -1.0;
const SINKING: f64 = 0.0;
const STALLED: f64 = 1.0;
const PROGRESSING: f64 = 2.0;

/// The triggers' relations along one accepted step.
pub(crate) struct Search<'a, 'b> {
    events: &'a MemberEvents<'a, 'b>,
    step: &'a Step<'b>,
    operands: Operands<'b>,
    /// The terms of the dense output. Each has the observed states, or if it is the step's own, all of them.
    terms: Vec<Array<'b>>,
    has_all_states: bool,
    resolution: Value<'b>,
    /// For each shape, the first instance on the list of those that could change, or −1.
    heads: Vec<Value<'b>>,
    /// For each relation on a list, the instance that follows it, or −1.
    links: Array<'b>,
    /// For each relation on a list, the fields of its [`Course`].
    clears: Array<'b>,
    rises: Array<'b>,
    /// The least limit of any course, or [`NO_RISE`] or [`ALL_QUIET`].
    earliest: Value<'b>,
    /// The same, without the relations that are strict in time. None unless the plan tells those apart.
    earliest_inclusive: Option<Value<'b>>,
    /// Whether nothing of the step can be used, because it must be taken again, shorter.
    is_too_long: Value<'b>,
}

impl<'a, 'b> Search<'a, 'b> {
    /// Searches `step`, unless there are no relations.
    pub(crate) fn run(
        events: &'a MemberEvents<'a, 'b>,
        step: &'a Step<'b>,
        dense: &Dense<'b>,
    ) -> Option<Self> {
        let (b, plan, count) = (events.shell.b, events.plan, events.plan.relations.len());
        let search = (count > 0).then(|| {
            events.in_form(|| {
                let has_all_states = dense.0[0].is_in_memory();
                let observed = |term: &Array<'b>| match has_all_states {
                    true => term.clone(),
                    false => events.gather(term, &plan.states[..plan.observed], b.workspace(plan.observed)),
                };
                let search = Self {
                    events,
                    step,
                    operands: events.operands(&[]),
                    terms: dense.0.iter().map(observed).collect(),
                    has_all_states,
                    resolution: step.resolution(b),
                    heads: plan.relations.0.iter().map(|_| b.variable(b.int(-1))).collect(),
                    links: b.variables(Type::Int, count),
                    clears: b.variables(Type::Real, count),
                    rises: b.variables(Type::Real, count),
                    earliest: b.variable(b.real(ALL_QUIET)),
                    earliest_inclusive: plan.has_strict_times.then(|| b.variable(b.real(ALL_QUIET))),
                    is_too_long: b.variable(b.mask(false)),
                };
                by_parts(b, || {
                    search.list_candidates();
                    search.search_candidates();
                });
                for earliest in [search.earliest].into_iter().chain(search.earliest_inclusive) {
                    earliest.set(across_parts(b, earliest, count, Fold::Min(ALL_QUIET)));
                }
                search
            })
        })?;
        if events.can_retake {
            b.when(search.earliest.lt(0.25) & search.earliest.gt(search.resolution * 64.0), || {
                search.is_too_long.set(dense.is_too_long_for(b, events.shell.memory, search.earliest));
                search.earliest.set(search.is_too_long.select(b.real(0.0), search.earliest));
            });
        }
        Some(search)
    }

    fn b(&self) -> &'b Builder {
        self.events.shell.b
    }

    /// Whether the step must be cut at its [`limit`](Self::limit), which may be its very end.
    pub(crate) fn has_limit(&self) -> Value<'b> {
        self.earliest.le(1.0)
    }

    /// The fraction of the step that can be used.
    pub(crate) fn limit(&self) -> Value<'b> {
        self.earliest.min(1.0)
    }

    /// Whether a relation ends the step at the fraction `theta`, and not so soon that this says nothing of
    /// how long steps should be.
    pub(crate) fn ends_step_at(&self, theta: Value<'b>) -> Value<'b> {
        self.earliest.le(theta) & (theta.gt(self.resolution * 64.0) | self.is_too_long)
    }

    /// Whether only relations that are strict in time end the step at the fraction `theta`. Their roots are then
    /// just before it, and so are saves at those times.
    pub(crate) fn ends_step_strictly_at(&self, theta: Value<'b>) -> Option<Value<'b>> {
        Some(self.earliest.le(theta) & self.earliest_inclusive?.gt(self.resolution.mul_add(64.0, theta)))
    }

    /// The curve of an instance of `shape`, and that relation's entry in each of `arrays`.
    fn curve<const N: usize>(
        &self,
        shape: &'a Shape<Relation>,
        instance: Value<'b>,
        arrays: [&Array<'b>; N],
    ) -> (Curve<'a, 'b>, [Value<'b>; N]) {
        let (b, relation) = (self.b(), &shape.code);
        let place = |leaf: &Node| match *leaf {
            Node::Input(Input::Variable(_, place)) if self.has_all_states => self.events.plan.states[place],
            Node::Input(Input::Variable(_, place)) => place,
            _ => unreachable!("a column of states has only variables"),
        };
        let places: Vec<Vec<_>> =
            relation.states.iter().map(|&it| shape.columns[it].iter().map(place).collect()).collect();
        let mut values = read_at(b, shape.count, instance, |at| {
            let entries = shape.columns.iter().map(|column| match group_of(column) {
                Some(POINT | TIME) => b.real(0.0),
                _ => self.operands.read(b, column, 0, at),
            });
            let states: Vec<_> = places.iter().map(|places| b.column(places, 0, at)).collect();
            let terms = self.terms.iter().flat_map(|term| states.iter().map(|&state| term.get(state)));
            let item = at + shape.first;
            entries.chain(terms).chain(arrays.map(|array| array.get(item).snapshot())).collect()
        })
        .into_iter();
        let mut take = |count| Vec::from_iter(values.by_ref().take(count));
        let entries = take(shape.columns.len());
        let dense = Dense(self.terms.iter().map(|_| b.list(&take(places.len()))).collect());
        let (system, step, resolution, own) = (self.events.system, self.step, self.resolution, take(N));
        (
            Curve { system, step, relation, entries, dense, resolution },
            std::array::from_fn(|array| own[array]),
        )
    }

    fn shapes(&self) -> impl Iterator<Item = (&'a Shape<Relation>, Value<'b>)> {
        self.events.plan.relations.0.iter().zip(self.heads.iter().copied())
    }

    fn list_candidates(&self) {
        let b = self.b();
        for (shape, head) in self.shapes() {
            each_item(b, shape.count, |instance| {
                let (curve, [side]) = self.curve(shape, instance, [&self.events.sides]);
                b.when(!curve.is_quiet(side), || {
                    self.links.set(instance + shape.first, head);
                    head.set(instance.broadcast());
                });
            });
        }
    }

    /// Gives `body` each listed relation's curve, and its side, clear and rise. `body` gives new values for
    /// the first of those three.
    fn each_candidate(&self, body: impl Fn(&Curve<'a, 'b>, [Value<'b>; 3]) -> Vec<Value<'b>>) {
        let (b, arrays) = (self.b(), [&self.events.sides, &self.clears, &self.rises]);
        for (shape, head) in self.shapes() {
            let instance = b.variable(head);
            b.repeat(
                shape.count,
                || instance.ge(0),
                || {
                    let (curve, [link, own @ ..]) =
                        self.curve(shape, instance, [&self.links, arrays[0], arrays[1], arrays[2]]);
                    let new = b.with_unrolling(true, || body(&curve, own));
                    with_subscript(b, shape.count, instance, |at| {
                        arrays
                            .iter()
                            .zip(&new)
                            .for_each(|(array, &value)| array.set(at + shape.first, value));
                    });
                    instance.set(link);
                },
            );
        }
    }

    fn search_candidates(&self) {
        let MemberEvents { shell, plan, .. } = self.events;
        // Parts that search apart must keep the same count of work.
        let can_charge = plan.is_unrolled || shell.b.form.parts == 1;
        self.each_candidate(|curve, [side, ..]| {
            let horizon = self.earliest.mul_add(HORIZON, self.resolution * 64.0).min(1.0);
            let charge = || _ = can_charge.then(|| shell.charge(curve.relation.interval_operations()));
            let Course { side, clear, rise, limit } = curve.search(side, horizon, charge);
            self.earliest.set(limit.min(NO_RISE).min(self.earliest));
            if let Some(earliest) = self.earliest_inclusive.filter(|_| !curve.relation.is_strict_in_time()) {
                earliest.set(limit.min(earliest));
            }
            vec![side, clear.snapshot(), rise]
        });
    }

    /// Moves the relations to the fraction `theta`, at which the step ends. If it `is_cut`, the triggers must
    /// then be checked.
    pub(crate) fn arrive(&self, theta: Value<'b>, is_cut: Value<'b>) {
        let (b, MemberEvents { shell, plan, stalls, .. }) = (self.b(), self.events);
        let outcome = b.variable(b.real(PROGRESSING));
        b.when(self.earliest.lt(ALL_QUIET), || {
            self.events.in_form(|| {
                by_parts(b, || {
                    self.each_candidate(|curve, [side, clear, rise]| {
                        let [new, rises, is_undefined] =
                            curve.side_at(&Course { side, clear, rise, limit: rise }, theta, is_cut);
                        let is_stalled = !clear.is_finite() | theta.le(self.resolution * 16.0);
                        let is_sinking = !clear.is_finite() & side.eq(side::RETURNING);
                        let own = is_sinking
                            .select(b.real(SINKING), is_stalled.select(b.real(STALLED), PROGRESSING));
                        outcome.set(
                            is_undefined.select(b.real(UNDEFINED), rises.select(own.min(outcome), outcome)),
                        );
                        vec![new]
                    });
                });
                outcome.set(across_parts(b, outcome, plan.relations.len(), Fold::Min(PROGRESSING)));
            });
        });
        shell.end_if(outcome.eq(UNDEFINED), Status::NotFinite);
        stalls.set(outcome.eq(STALLED).select(*stalls + 2, (*stalls - 1).max(0)));
        shell.end_if(
            outcome.eq(SINKING) | stalls.gt(2 * (CHATTER_STEPS + plan.relations.len())),
            Status::Chatter,
        );
    }
}
