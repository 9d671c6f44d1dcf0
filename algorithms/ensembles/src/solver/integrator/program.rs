//! Choosing an integrator's parts for a model and a method.

use clotilla_codegen::ir::{Builder, Program, Type};
use clotilla_models::Cause;

use super::state::Integrator;
use crate::layout::Layout;
use crate::solver::SolverOptions;
use crate::solver::chance::{Gillespie, Sde};
use crate::solver::constraints::{Constraints, Newton};
use crate::solver::control::{Adaptive, Control, Fixed};
use crate::solver::events::MemberEvents;
use crate::solver::gradients::{Gradients, MemberGradients};
use crate::solver::groups::{CONSTRAINT_WEIGHTS, INFUSION, INFUSION_SLOPES, RIGHT_SIDE_HELD, SCANNED_HELD};
use crate::solver::observers::{Saves, Scan, Watched, Written};
use crate::solver::right_side::RightSide;
use crate::solver::routines::Routines;
use crate::solver::shell::Shell;
use crate::solver::steppers::Stepper;
use crate::solver::switches::Schedule;
use crate::solver::system::System;
use crate::solver::timetable::Timetable;

/// Writes the program that integrates one member.
pub(crate) fn program<'b>(
    b: &'b Builder,
    layout: &'b Layout,
    options: &'b SolverOptions,
    routines: &'b Routines,
) -> Program {
    let is_metered = routines.timed.is_some()
        || routines.watched.is_some()
        || routines.timetable.is_some()
        || routines.events.is_some()
        || routines.constraints.is_some()
        || options.method.is_stochastic();
    let shell = &Shell::new(b, layout, is_metered.then(|| routines.attempt_operations()));
    let (system, checkpoint) =
        (&System::new(shell, &options.varied, routines.has_looped_events()), &shell.checkpoint);
    let schedule = routines.timed.as_ref().map(|timed| Schedule::new(shell, system, timed));
    let scanned_held = checkpoint.array(Type::Real, routines.watched.as_ref().map_or(0, Watched::held));
    let mut held = vec![(SCANNED_HELD, &scanned_held)];
    held.extend(schedule.as_ref().map(|schedule| (RIGHT_SIDE_HELD, &schedule.held)));
    let timetable = routines.timetable.as_ref().map(|code| Timetable::new(shell, system, code));
    held.extend(timetable.as_ref().map(|timetable| (INFUSION, &timetable.infusions)));
    held.extend(timetable.as_ref().map(|timetable| (INFUSION_SLOPES, &timetable.infusion_slopes)));
    let weights = b.variables(Type::Real, routines.constraints.as_ref().map_or(0, Constraints::held));
    held.extend((!weights.is_empty()).then_some((CONSTRAINT_WEIGHTS, &weights)));
    let segment = schedule.as_ref().filter(|_| routines.may_be_undefined);
    let right_side = &RightSide::new(system, &routines.rates, &held, segment);
    let is_observed =
        routines.watched.is_some() || routines.events.as_ref().is_some_and(|it| it.has_conditions());
    let gillespie =
        routines.network.as_ref().map(|it| Gillespie::new(shell, (system, &held), it, is_observed));
    let has_delays = routines.events.as_ref().is_some_and(|plan| plan.has_delays());
    let grid = || Fixed::new(shell, timetable.is_some() || has_delays || schedule.is_some());
    let (stepper, control): (Box<dyn Stepper<'b>>, Box<dyn Control<'b>>) = if let Some(gillespie) = &gillespie
    {
        (Box::new(gillespie.clone()), Box::new(gillespie.clone()))
    } else if let Some(diffusion) = &routines.diffusion {
        let (grid, has_crossings) =
            (grid(), options.events.iter().any(|it| matches!(it.cause, Cause::When(_))));
        let method = (diffusion, routines.attempt_operations());
        (Box::new(Sde::new(shell, method, right_side, grid, has_crossings)), Box::new(grid))
    } else {
        let stepper = routines.scheme.stepper(right_side, checkpoint);
        let origins = routines.gradients.as_ref().map_or(&[][..], |it| &it.origins);
        let control: Box<dyn Control<'b>> = match options.has_fixed_step {
            true => Box::new(grid()),
            false => Box::new(Adaptive::new(shell, stepper.error_order(), options.has_max_dt, origins)),
        };
        (stepper, control)
    };
    let has_fixed_ends = options.has_fixed_step || gillespie.is_some();
    let written = Written { system, states: &routines.written, values: routines.values.as_ref() };
    let has_relations = routines.events.as_ref().is_some_and(|plan| plan.relation_count() > 0);
    let is_followed = routines.watched.is_some() || has_relations;
    let has_jumps = routines.gradients.as_ref().is_some_and(Gradients::have_jumps);
    let may_wait = timetable.is_some()
        && schedule.is_none()
        && !(is_followed || has_delays || has_jumps || gillespie.is_some())
        && b.form.parts == 1;
    shell.run(&Integrator {
        shell,
        system,
        routines,
        stepper,
        control,
        schedule: schedule.as_ref(),
        timetable: timetable.as_ref(),
        newton: routines.constraints.as_ref().map(|it| Newton::new(shell, it, right_side, &weights)),
        scan: routines
            .watched
            .as_ref()
            .map(|watched| Scan::new(shell, system, watched, &held, has_fixed_ends)),
        events: routines.events.as_ref().map(|plan| MemberEvents::new(shell, system, plan, !has_fixed_ends)),
        gradients: routines
            .gradients
            .as_ref()
            .map(|it| MemberGradients::new(shell, system, it, timetable.as_ref())),
        saves: Saves::new(shell, written, options, routines.loss.as_ref()),
        written,
        is_followed,
        waiting: may_wait.then(|| b.variable(b.mask(false))),
        t: checkpoint.variable(shell.memory.start()),
        y: gillespie.as_ref().map_or_else(|| checkpoint.vector(system.states()), |it| it.y.clone()),
        gillespie,
        is_observed,
    })
}
