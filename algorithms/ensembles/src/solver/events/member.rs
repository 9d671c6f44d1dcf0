//! What a member keeps of its triggers, counts and log from one step to the next.

use clotilla_codegen::expr::Operands;
use clotilla_codegen::ir::{Array, Type, Value};

use super::EventPlan;
use super::lists::flag;
use super::log::Log;
use super::queue::Queue;
use super::tally::Tally;
use crate::solver::groups::{SIDES, VARIED};
use crate::solver::next_time::NextTime;
use crate::solver::shell::Shell;
use crate::solver::system::{Arguments, System};

/// A member's events.
pub(crate) struct MemberEvents<'a, 'b> {
    pub(super) shell: &'a Shell<'b>,
    pub(super) system: &'a System<'b>,
    pub(crate) plan: &'b EventPlan,
    /// Whether a step can be taken again, shorter.
    pub(super) can_retake: bool,
    /// The member's values of the varied names, where the events' subscripts reach them.
    varied: Array<'b>,
    /// The side of each relation.
    pub(super) sides: Array<'b>,
    /// 1 for each general trigger that held when it was last checked, and otherwise 0.
    pub(super) general_truths: Array<'b>,
    /// This rises with each step that a relation cuts before it gets anywhere, and falls with each other
    /// step.
    pub(super) stalls: Value<'b>,
    pub(super) queue: Option<Queue<'a, 'b>>,
    pub(super) tally: Tally<'a, 'b>,
    pub(super) log: Option<Log<'a, 'b>>,
}

impl<'a, 'b> MemberEvents<'a, 'b> {
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        system: &'a System<'b>,
        plan: &'b EventPlan,
        can_retake: bool,
    ) -> Self {
        let (b, checkpoint) = (shell.b, &shell.checkpoint);
        b.with_unrolling(plan.is_unrolled, || Self {
            shell,
            system,
            plan,
            can_retake,
            varied: if plan.is_unrolled { system.varied.clone() } else { system.varied.to_memory() },
            sides: checkpoint.array(Type::Real, plan.relations.len()),
            general_truths: checkpoint.array(Type::Real, plan.general_owners.len()),
            stalls: if plan.relations.len() > 0 { checkpoint.variable(b.int(0)) } else { b.int(0) },
            queue: plan.queue.as_ref().map(|plan| Queue::new(shell, system, plan)),
            tally: Tally::new(shell, plan),
            log: (!plan.logged.is_empty()).then(|| Log::new(shell, plan)),
        })
    }

    /// Prepares a new member.
    pub(crate) fn start(&self) {
        self.sides.fill(|_| self.shell.b.real(0.0));
        self.start_truths(&self.general_truths, &self.plan.general_owners);
        self.queue.iter().for_each(Queue::start);
        self.tally.start();
        self.log.iter().for_each(Log::start);
    }

    /// Sets the `truths` of the triggers of these `owners` to what they count as before the start. Only one
    /// that must not fire there has held.
    pub(super) fn start_truths(&self, truths: &Array<'b>, owners: &[usize]) {
        let has_held = || owners.iter().map(|&owner| !self.plan.acting[owner].fires_at_start);
        truths.fill(|trigger| flag(self.shell.b, has_held(), trigger).as_real());
    }

    /// Forgets the stalls where a step `is_at_stop`, a time that was known beforehand. A relation that rises
    /// within rounding of such a time stalls the next step, and that may recur without being `chatter`.
    pub(crate) fn clear_stalls(&self, is_at_stop: Value<'b>) {
        if self.plan.relation_count() > 0 {
            self.shell.b.when(is_at_stop, || self.stalls.set(0));
        }
    }

    /// When the next delayed firing is due, if any event has a delay.
    pub(crate) fn next_firing(&self) -> Option<NextTime<'b>> {
        self.queue.as_ref().filter(|_| self.plan.has_delays()).map(|queue| queue.next)
    }

    pub(crate) fn store(&self) {
        self.tally.store();
        self.log.iter().for_each(Log::store);
    }

    /// Runs `write` with loops unrolled or not as the plan says, whatever the form of the rest of the
    /// program.
    pub(super) fn in_form<R>(&self, write: impl FnOnce() -> R) -> R {
        self.shell.b.with_unrolling(self.plan.is_unrolled, write)
    }

    /// Where shapes find their columns: in `arguments`, and in what the member keeps.
    pub(super) fn operands(&self, arguments: Arguments<'_, 'b>) -> Operands<'b> {
        let mut operands = self.system.operands(arguments);
        operands.groups.extend([(VARIED, self.varied.clone()), (SIDES, self.sides.clone())]);
        operands
    }

    /// Sets `own` to the entries of `vector` for these `states`, and returns it.
    pub(super) fn gather(&self, vector: &Array<'b>, states: &[usize], own: Array<'b>) -> Array<'b> {
        if own.is_in_memory() {
            vector.each_among(states, |place, state| own.set(place, vector.get(state)));
        } else {
            own.copy_from(&vector.gather(states));
        }
        own
    }

    /// Sets the entries of `vector` for these `states` to `own`.
    pub(super) fn scatter(&self, vector: &Array<'b>, states: &[usize], own: &Array<'b>) {
        if own.is_in_memory() {
            vector.each_among(states, |place, state| vector.set(state, own.get(place)));
        } else {
            vector.scatter(states, own);
        }
    }
}
