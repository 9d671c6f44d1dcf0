//! All that happens at one time: the events that are due, the doses, and the triggers that those make true.
//!
//! An event that is due is *pending* until it fires, whatever happens meanwhile, and the first pending one in
//! the file's order fires next. After its `set`, only the relations and triggers that read what it changed
//! are checked. Where there is a [queue](super::queue), a pending event moves there at once, and that decides
//! what fires next.

use clotilla_codegen::expr::{Operands, Routine};
use clotilla_codegen::ir::{Array, Builder, Fold, Op, Type, Value};

use super::MemberEvents;
use super::lists::{across_parts, each_item, flag, with_subscript};
use super::queue::Queue;
use super::relation::{group_of, side};
use super::shapes::Shape;
use crate::Status;
use crate::solver::groups::{CAPTURED, COMMON, POINT, SCANNED_HELD, SIDES, STATES, TIME};
use crate::solver::right_side::Point;

/// A cascade is `chatter` after this many firings, and this many more for each event.
const MAX_CASCADE: [usize; 2] = [10_000, 32];
/// After a firing, the next pending event is first looked for among this many that follow it. So events that
/// fire together need no pass over all events for each of them.
const NEIGHBOURS: usize = 16;

/// Which events of one kind are due.
pub(crate) struct Marks<'a, 'b> {
    /// An event is due if its entry is not zero.
    pub(crate) flags: &'a Array<'b>,
    /// The entry of each event of that kind, in the file's order and with families written out.
    pub(crate) entries: &'a [usize],
}

/// What the time of an event follows from.
pub(crate) enum Timing<'a, 'b> {
    /// The cause of the event whose number, with families written out, is this int.
    Cause(Value<'b>),
    /// What a firing that waited in the queue has captured.
    Captured(&'a Array<'b>),
}

/// What else takes part in an instant. Each function emits code, which works on the member's states.
pub(crate) struct Hooks<'a, 'b> {
    /// The events with `when` that have just crossed zero.
    pub(crate) crossed: Option<Marks<'a, 'b>>,
    /// The events with `at` whose time has come.
    pub(crate) timed: Option<Marks<'a, 'b>>,
    /// Whether any dose is due, and what gives it. Doses follow the events that are due and their cascade.
    pub(crate) doses: Option<(Value<'b>, &'a dyn Fn())>,
    /// Is told of each firing.
    pub(crate) on_firing: &'a dyn Fn(),
    /// Solves the constraints, after each change.
    pub(crate) constrain: Option<&'a dyn Fn()>,
    /// Chooses the branches of the scanned switches, and gives what they hold.
    pub(crate) choose_branches: &'a dyn Fn() -> Array<'b>,
    /// Makes the sensitivities those at a time that moves as that of an event does.
    pub(crate) retime: Option<&'a dyn Fn(Timing<'_, 'b>)>,
}

impl<'b> Hooks<'_, 'b> {
    /// Does all that happens at a time at which no event can fire.
    pub(crate) fn without_events(&self, b: &'b Builder) {
        self.doses.into_iter().for_each(|(is_due, give)| b.when(is_due, give));
        self.constrain.into_iter().for_each(|constrain| constrain());
    }
}

impl<'b> MemberEvents<'_, 'b> {
    /// Does all that happens at a point, which the relations have been moved to unless it `is_start`. At the
    /// start, triggers are first checked after the timed events and the doses.
    pub(crate) fn act(&self, at: Point<'_, 'b>, hooks: &Hooks<'_, 'b>, is_start: bool) {
        let (b, plan) = (self.shell.b, self.plan);
        let can_fire =
            plan.has_conditions() || hooks.timed.is_some() || !(is_start || plan.acting.is_empty());
        if can_fire {
            return self.in_form(|| Instant::new(self, at, hooks, is_start).run());
        }
        hooks.without_events(b);
    }
}

struct Instant<'a, 'b> {
    events: &'a MemberEvents<'a, 'b>,
    b: &'b Builder,
    hooks: &'a Hooks<'a, 'b>,
    is_start: bool,
    t: Value<'b>,
    y: &'a Array<'b>,
    /// The states that events read or set. They change here, and are copied to `y` when others need them.
    states: Array<'b>,
    /// The large expressions that sets and records share.
    common: Array<'b>,
    /// What the event that is firing has kept from its cause.
    captured: Array<'b>,
    operands: Operands<'b>,
    /// For each acting event, its own number if it is pending, and otherwise infinity.
    pending: Array<'b>,
    /// 1 for each trigger that held when it was last checked, and otherwise 0.
    truths: Array<'b>,
    /// Whether triggers are being checked yet.
    is_checking: Value<'b>,
    /// Whether an event has fired that stops the member.
    stops: Value<'b>,
    /// Whether an event has fired whose step does not count towards `max_steps`.
    is_free: Value<'b>,
}

impl<'a, 'b> Instant<'a, 'b> {
    fn new(
        events: &'a MemberEvents<'a, 'b>,
        (t, y): Point<'a, 'b>,
        hooks: &'a Hooks<'a, 'b>,
        is_start: bool,
    ) -> Self {
        let (b, plan, t) = (events.shell.b, events.plan, t.snapshot());
        let reals = |len| b.variables(Type::Real, len);
        let (states, common) =
            (events.gather(y, &plan.states, reals(plan.states.len())), reals(plan.common.outputs()));
        let captured = reals(plan.queue.as_ref().map_or(0, |queue| queue.width()));
        Self {
            events,
            b,
            hooks,
            is_start,
            t,
            y,
            operands: events.operands(&[
                (TIME, &b.list(&[t])),
                (POINT, &states),
                (COMMON, &common),
                (CAPTURED, &captured),
            ]),
            states,
            common,
            captured,
            pending: reals(plan.acting.len()),
            truths: reals(plan.logic.len()),
            is_checking: if is_start { b.variable(b.mask(false)) } else { b.mask(true) },
            stops: b.variable(b.mask(false)),
            is_free: if plan.acting.iter().any(|it| it.is_free) {
                b.variable(b.mask(false))
            } else {
                b.mask(false)
            },
        }
    }

    fn run(&self) {
        let (b, hooks, MemberEvents { shell, plan, .. }) = (self.b, self.hooks, self.events);
        self.mark_due();
        if let Some(queue) = &self.events.queue {
            self.cascade_through(queue);
        } else if plan.is_unrolled
            && !plan.has_conditions()
            && hooks.constrain.is_none()
            && hooks.retime.is_none()
        {
            each_item(b, plan.acting.len(), |event| {
                b.when(self.pending.get(event).is_finite(), || self.fire(event))
            });
            self.events.scatter(self.y, &plan.states, &self.states);
            hooks.doses.into_iter().for_each(|(is_due, give)| b.when(is_due, || self.outside(give)));
        } else {
            self.cascade();
        }
        shell.end_if(self.stops, Status::Stopped);
        b.when(self.is_free, || shell.refund_if(self.is_free));
        shell.charge(plan.instant_operations());
    }

    /// Runs a hook, in the form of the rest of the program.
    fn outside<R>(&self, hook: impl FnOnce() -> R) -> R {
        self.b.with_unrolling(self.b.form.is_unrolled, hook)
    }

    /// Makes the acting event at a subscript pending if it `is_due`, and otherwise not.
    fn mark(&self, event: Value<'b>, is_due: Value<'b>) {
        self.pending.set(event, is_due.select(event.broadcast().as_real(), f64::INFINITY));
    }

    /// Finds the events that are due before anything has changed.
    fn mark_due(&self) {
        let (b, MemberEvents { system, plan, .. }) = (self.b, self.events);
        if self.is_start || plan.logic.len() + plan.crossings.len() < plan.acting.len() {
            self.pending.fill(|_| b.real(f64::INFINITY));
        }
        for (marks, events) in
            [(&self.hooks.crossed, &plan.watched_owners), (&self.hooks.timed, &plan.timed_owners)]
        {
            let Some(Marks { flags, entries }) = marks.as_ref().filter(|_| !events.is_empty()) else {
                continue;
            };
            let flags = if plan.is_unrolled { (*flags).clone() } else { flags.to_memory() };
            let (entries, events): (Vec<_>, Vec<_>) =
                events.iter().map(|&[own, event]| (entries[own], event)).unzip();
            each_item(b, events.len(), |at| {
                self.mark(b.column(&events, 0, at), flags.get(b.column(&entries, 0, at)).ne(0.0));
            });
        }
        if self.is_start {
            return self.events.start_truths(&self.truths, &plan.logic_owners);
        }
        let (owners, relations): (Vec<_>, Vec<_>) = plan.crossings.iter().copied().unzip();
        let relations = [0, 1].map(|direction| Vec::from_iter(relations.iter().map(|both| both[direction])));
        each_item(b, owners.len(), |at| {
            let has_risen = |direction: usize| {
                self.events.sides.get(b.column(&relations[direction], 0, at)).eq(side::RISEN)
            };
            let is_due =
                if relations[0] == relations[1] { has_risen(0) } else { has_risen(0) | has_risen(1) };
            self.mark(b.column(&owners, 0, at), is_due);
        });
        plan.logic.each(b, |shape, instance, trigger| {
            let entries = shape.read(b, &self.operands, instance);
            let earlier = entries.iter().zip(&shape.columns).map(|(&entry, column)| match group_of(column) {
                Some(SIDES) => side::before(entry),
                _ => entry,
            });
            let [holds, held] = [&entries, &earlier.collect()].map(|it| shape.value(system, it).as_mask());
            self.truths.set(trigger, holds.as_real());
            self.mark(b.column(&plan.logic_owners, 0, trigger), holds & !held);
        });
    }

    /// The number of the first pending event, or else the number of acting events.
    fn first_pending(&self) -> Value<'b> {
        let (b, count) = (self.b, self.pending.len());
        let first = b.variable(b.real(count as f64));
        each_item(b, count, |event| first.set(self.pending.get(event).min_number(first)));
        across_parts(b, first, count, Fold::Min(count as f64))
    }

    /// Fires events until none is pending, gives the doses, and does so again.
    fn cascade(&self) {
        let (b, hooks, MemberEvents { shell, plan, .. }) = (self.b, self.hooks, self.events);
        let (count, needs_states) =
            (plan.acting.len(), plan.general.outputs() > 0 || hooks.constrain.is_some());
        let flag = |can_hold: bool, holds| if can_hold { b.variable(holds) } else { b.mask(false) };
        // Whether the states have changed since the general triggers and the constraints last saw them.
        let is_stale = flag(needs_states, b.mask(!self.is_start || hooks.timed.is_some()));
        let has_doses = self.is_start || hooks.doses.is_some();
        let is_dose_due =
            flag(has_doses, hooks.doses.map_or(b.mask(false), |(is_due, _)| is_due) | self.is_start);
        let next = b.variable(self.first_pending());
        let is_pending = || next.lt(count as f64);
        let is_unsettled = || is_pending() | is_stale | is_dose_due;
        b.repeat(MAX_CASCADE[0] + MAX_CASCADE[1] * count, is_unsettled, || {
            let gives_doses = is_dose_due & !(is_pending() | is_stale);
            b.when(is_stale | gives_doses, || {
                self.review(gives_doses);
                has_doses.then(|| is_dose_due.set(is_dose_due & !gives_doses));
                next.set(self.first_pending());
            });
            needs_states.then(|| is_stale.set(is_pending()));
            b.when(is_pending(), || {
                let (event, lowest) = (next.convert(Op::ToInt, Type::Int), b.variable(b.real(count as f64)));
                self.retime(Some(event));
                with_subscript(b, count, event, |event| {
                    self.fire(event);
                    self.check_dependents(event, Some(lowest));
                });
                self.find_next(event, lowest, next);
                shell.charge(plan.firing_operations());
            });
        });
        shell.end_if(is_unsettled(), Status::Chatter);
        self.events.scatter(self.y, &plan.states, &self.states);
    }

    /// As [`cascade`](Self::cascade), with `queue` to say what fires next.
    fn cascade_through(&self, queue: &Queue<'_, 'b>) {
        let (b, hooks, MemberEvents { shell, plan, .. }) = (self.b, self.hooks, self.events);
        let needs_states = plan.general.outputs() > 0 || hooks.constrain.is_some();
        let is_stale = b.variable(b.mask(needs_states && (!self.is_start || hooks.timed.is_some())));
        let is_dose_due = b.variable(hooks.doses.map_or(b.mask(false), |(is_due, _)| is_due) | self.is_start);
        // Whether anything fired in the last round, or there has been none yet.
        let is_busy = b.variable(b.mask(true));
        let is_unsettled = || (is_busy | is_dose_due) & shell.is_running();
        self.captured.fill(|_| b.real(0.0));
        let most = MAX_CASCADE[0] + MAX_CASCADE[1] * plan.acting.len() + queue.plan.capacity;
        b.repeat(most, is_unsettled, || {
            let gives_doses = !is_busy;
            b.when(is_stale | gives_doses, || self.review(gives_doses));
            is_dose_due.set(is_dose_due & !gives_doses);
            queue.plan.uses_common.then(|| self.compute_common());
            self.enqueue(queue);
            let entry = queue.choose(&self.operands, self.t);
            is_busy.set(entry.ge(0) & shell.is_running());
            is_stale.set(is_busy & needs_states);
            b.when(is_busy, || {
                let event = queue.take(entry, &self.captured);
                self.retime(None);
                self.fire(event);
                self.check_dependents(event, None);
                shell.charge(plan.firing_operations() + plan.acting.len());
            });
        });
        shell.end_if(is_unsettled(), Status::Chatter);
        self.events.scatter(self.y, &plan.states, &self.states);
    }

    /// Moves the pending events to `queue`. An event that is not persistent loses its entry if its trigger is
    /// false, or has become true again and so was false in between.
    fn enqueue(&self, queue: &Queue<'_, 'b>) {
        let (b, acting) = (self.b, &self.events.plan.acting);
        let may_cancel = acting.iter().any(|it| !it.is_persistent);
        let is_persistent = |event| flag(b, acting.iter().map(|it| it.is_persistent), event);
        if may_cancel {
            queue.cancel(|event| {
                !is_persistent(event) & (!self.holds(event) | self.pending.get(event).is_finite())
            });
        }
        let next = b.variable(self.first_pending());
        b.repeat(
            acting.len(),
            || next.lt(acting.len() as f64),
            || {
                let event = next.convert(Op::ToInt, Type::Int);
                let stands = if may_cancel { is_persistent(event) | self.holds(event) } else { b.mask(true) };
                b.when(stands, || {
                    self.retime(Some(event));
                    (queue.plan.uses_common && self.hooks.retime.is_some()).then(|| self.compute_common());
                    queue.add(&self.operands, event, self.t);
                });
                self.mark(event, b.mask(false));
                next.set(self.first_pending());
            },
        );
    }

    /// Whether the acting event at a subscript has a trigger that held when it was last checked.
    fn holds(&self, event: Value<'b>) -> Value<'b> {
        let (b, MemberEvents { plan, general_truths, .. }) = (self.b, self.events);
        let kinds = [(&self.truths, &plan.logic_owners), (general_truths, &plan.general_owners)];
        kinds.into_iter().filter(|(_, owners)| !owners.is_empty()).fold(
            b.mask(false),
            |holds, (truths, owners)| {
                let mut triggers = vec![None; plan.acting.len()];
                owners.iter().enumerate().for_each(|(trigger, &owner)| triggers[owner] = Some(trigger));
                let trigger = b.column(&Vec::from_iter(triggers.iter().map(|it| it.unwrap_or(0))), 0, event);
                holds | (flag(b, triggers.iter().map(Option::is_some), event) & truths.get(trigger).ne(0.0))
            },
        )
    }

    /// Computes the large expressions that values share, as things are now.
    fn compute_common(&self) {
        let arguments = [(TIME, &self.b.list(&[self.t])), (POINT, &self.states), (CAPTURED, &self.captured)];
        self.common.copy_from(&self.events.system.evaluate(&self.events.plan.common, &arguments));
    }

    /// Sets `next` to the first pending event, once `event` has fired. `lowest` is the first that this made
    /// pending, in each part. All others come after `event`.
    fn find_next(&self, event: Value<'b>, lowest: Value<'b>, next: Value<'b>) {
        let (b, count) = (self.b, self.pending.len());
        if b.is_unrolled() || count <= 4 * NEIGHBOURS {
            return next.set(self.first_pending());
        }
        each_item(b, NEIGHBOURS, |distance| {
            lowest
                .set(self.pending.get((event + distance.broadcast() + 1).min(count - 1)).min_number(lowest));
        });
        let found = across_parts(
            b,
            lowest,
            NEIGHBOURS.max(self.events.plan.affected_logic.longest()),
            Fold::Min(count as f64),
        );
        let is_first = found.le(next + NEIGHBOURS as f64);
        next.set(found);
        b.when(!is_first, || next.set(self.first_pending()));
    }

    /// Moves any sensitivities to the time of the cause of the acting event at an int, or else to that of the
    /// firing that has just left the queue.
    fn retime(&self, event: Option<Value<'b>>) {
        let (b, plan) = (self.b, self.events.plan);
        let Some(hook) = self.hooks.retime.filter(|_| !plan.acting.is_empty()) else { return };
        self.events.scatter(self.y, &plan.states, &self.states);
        let instance = |event| b.column(&Vec::from_iter(plan.acting.iter().map(|it| it.instance)), 0, event);
        self.outside(|| hook(event.map(instance).map_or(Timing::Captured(&self.captured), Timing::Cause)));
        self.states.copy_from(&self.events.gather(self.y, &plan.states, b.workspace(plan.states.len())));
    }

    /// Counts and logs the acting event at a subscript, and carries out its `set`.
    fn fire(&self, event: Value<'b>) {
        let (b, MemberEvents { shell, system, plan, tally, log, .. }) = (self.b, self.events);
        self.pending.set(event, b.real(f64::INFINITY));
        self.stops.set(self.stops | flag(b, plan.acting.iter().map(|it| it.stops), event));
        b.when(flag(b, plan.acting.iter().map(|it| it.is_free), event), || self.is_free.set(true));
        tally.add(event, self.t);
        (self.hooks.on_firing)();
        b.when(flag(b, plan.uses_common.iter().copied(), event), || self.compute_common());
        log.iter().for_each(|log| log.add(system, &self.operands, event, self.t));

        let failures = b.variable(b.real(0.0));
        // A discrete value may be infinite, as a time that never comes.
        let values = [(&plan.sets[0], true), (&plan.sets[1], false)].map(|(sets, must_be_finite)| {
            let values = b.variables(Type::Real, sets.values.lists.longest());
            sets.values.each(system, &self.operands, event, |place, value| {
                values.set(place, value);
                failures.set(
                    if must_be_finite { !value.is_finite() } else { value.is_nan() }
                        .select(b.real(1.0), failures),
                );
            });
            values
        });
        let fails = across_parts(b, failures, values[0].len().max(values[1].len()), Fold::Sum).gt(0.0);
        shell.end_if(fails, Status::NotFinite);
        b.when(!fails, || {
            for ((sets, values), variables) in
                plan.sets.iter().zip(&values).zip([&self.states, &system.discrete])
            {
                sets.values.lists.each(b, event, |place, item| {
                    variables.set(b.column(&sets.targets, 0, item), values.get(place));
                });
            }
        });
    }

    /// Checks the relations and the triggers that read what the acting event at a subscript has set.
    fn check_dependents(&self, event: Value<'b>, lowest: Option<Value<'b>>) {
        let (b, MemberEvents { system, plan, sides, .. }) = (self.b, self.events);
        plan.affected_relations.each(b, event, |_, relation| {
            plan.relations.select(b, relation, |shape, instance| {
                let entries = shape.read(b, &self.operands, instance);
                sides.set(relation, shape.code.side_at(system, self.t, &entries, sides.get(relation)));
            });
        });
        // With constraints, all the logic is checked once those have been solved.
        if self.hooks.constrain.is_some() {
            return;
        }
        plan.affected_logic.each(b, event, |_, trigger| {
            plan.logic
                .select(b, trigger, |shape, instance| self.check_logic(shape, instance, trigger, lowest));
        });
    }

    fn check_logic(
        &self,
        shape: &Shape<Routine>,
        instance: Value<'b>,
        trigger: Value<'b>,
        lowest: Option<Value<'b>>,
    ) {
        let value = shape.value(self.events.system, &shape.read(self.b, &self.operands, instance));
        self.check(value, (&self.truths, &self.events.plan.logic_owners), trigger, lowest);
    }

    /// Notes the `value` of a trigger among `truths`. If it has become true, its owner becomes pending, and
    /// the variable `lowest` is lowered to that.
    fn check(
        &self,
        value: Value<'b>,
        (truths, owners): (&Array<'b>, &[usize]),
        trigger: Value<'b>,
        lowest: Option<Value<'b>>,
    ) {
        let (b, holds) = (self.b, value.as_mask() & self.is_checking);
        b.when(holds & truths.get(trigger).eq(0.0), || {
            let event = b.column(owners, 0, trigger);
            self.mark(event, b.mask(true));
            lowest.into_iter().for_each(|lowest| lowest.set(event.broadcast().as_real().min(lowest)));
        });
        truths.set(trigger, self.is_checking.select(holds.as_real(), truths.get(trigger)));
    }

    /// Lets the doses, if it `gives_doses`, and the constraints change the states, and checks every trigger.
    fn review(&self, gives_doses: Value<'b>) {
        let (b, hooks, MemberEvents { shell, system, plan, sides, general_truths, .. }) =
            (self.b, self.hooks, self.events);
        self.events.scatter(self.y, &plan.states, &self.states);
        hooks
            .doses
            .into_iter()
            .for_each(|(is_due, give)| b.when(gives_doses & is_due, || self.outside(give)));
        hooks.constrain.into_iter().for_each(|constrain| self.outside(constrain));
        self.is_start.then(|| self.is_checking.set(self.is_checking | gives_doses));

        if self.is_start || hooks.doses.is_some() || hooks.constrain.is_some() {
            let new = self.events.gather(self.y, &plan.states, b.workspace(plan.states.len()));
            let moved = self.events.operands(&[(TIME, &b.list(&[self.t])), (POINT, &new)]);
            plan.relations.each(b, |shape, instance, relation| {
                let entries = [&self.operands, &moved].map(|operands| shape.read(b, operands, instance));
                let [before, now] =
                    entries.each_ref().map(|entries| shape.code.value(system, self.t, entries));
                b.when(now.ne(before) | self.is_start, || {
                    sides.set(relation, shape.code.side_at(system, self.t, &entries[1], sides.get(relation)));
                });
            });
            self.states.copy_from(&new);
            plan.logic.each(b, |shape, instance, trigger| self.check_logic(shape, instance, trigger, None));
        }
        if plan.general.outputs() > 0 {
            let held = self.outside(hooks.choose_branches);
            let values = system.evaluate(&plan.general, &[(STATES, self.y), (SCANNED_HELD, &held)]);
            each_item(b, values.len(), |at| {
                self.check(values.get(at), (general_truths, &plan.general_owners), at, None)
            });
        }
        shell.charge(plan.instant_operations());
    }
}
