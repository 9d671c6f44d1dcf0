//! The parts of a member's integrator, and where the member has got to.

use std::rc::Rc;

use clotilla_codegen::ir::{Array, Value};

use crate::solver::chance::Gillespie;
use crate::solver::constraints::Newton;
use crate::solver::control::Control;
use crate::solver::events::MemberEvents;
use crate::solver::gradients::MemberGradients;
use crate::solver::observers::{Saves, Scan, Written};
use crate::solver::routines::Routines;
use crate::solver::shell::Shell;
use crate::solver::steppers::Stepper;
use crate::solver::switches::Schedule;
use crate::solver::system::System;
use crate::solver::timetable::Timetable;

pub(super) struct Integrator<'a, 'b> {
    pub(super) shell: &'a Shell<'b>,
    pub(super) system: &'a System<'b>,
    pub(super) routines: &'a Routines,
    pub(super) stepper: Box<dyn Stepper<'b> + 'a>,
    pub(super) control: Box<dyn Control<'b> + 'a>,
    /// Under `ssa`, the stepper and the control, whose steps lead to the firings of reactions.
    pub(super) gillespie: Option<Rc<Gillespie<'a, 'b>>>,
    /// Whether anything must see each step, or each reaction.
    pub(super) is_observed: bool,
    /// The right side's switches in time.
    pub(super) schedule: Option<&'a Schedule<'a, 'b>>,
    /// Its doses and timed events.
    pub(super) timetable: Option<&'a Timetable<'a, 'b>>,
    pub(super) newton: Option<Newton<'a, 'b>>,
    pub(super) scan: Option<Scan<'a, 'b>>,
    pub(super) events: Option<MemberEvents<'a, 'b>>,
    pub(super) gradients: Option<MemberGradients<'a, 'b>>,
    pub(super) saves: Option<Saves<'a, 'b>>,
    pub(super) written: Written<'a, 'b>,
    /// Whether its accepted steps are searched, for switches, events or summaries.
    pub(super) is_followed: bool,
    /// Whether the member waits to take what is due in its timetable. None if it does that within its steps, as it
    /// must where other things happen at their ends.
    pub(super) waiting: Option<Value<'b>>,
    /// The time that the member has reached.
    pub(super) t: Value<'b>,
    /// The states at `t`.
    pub(super) y: Array<'b>,
}
