//! The jumps of sensitivities at a switch, an event or a dose whose time τ moves with a name p.
//!
//! The *shift* is dτ/dp. While the jump happens, a sensitivity is that of its state at the moving time: the
//! one at a fixed time, plus the state's velocity times the shift. A `set` or a bolus is then differentiated
//! as it is written. Taking the shift out again, with the new velocity, gives the jump terms of S. Galán,
//! W. F. Feehery and P. I. Barton, "Parametric sensitivity functions for hybrid discrete/continuous systems"
//! (1999). Things that happen at one time may have different shifts, so the shift is changed before each.

use clotilla_codegen::expr::Group;
use clotilla_codegen::ir::{Array, Builder, Fold, Op, Type, Value};

use super::shifts::{Moment, ROUNDINGS, RootCode};
use crate::solver::events::Timing;
use crate::solver::groups::{BIAS, DUE_SHIFTS, INFUSION, MOMENT, OFFSETS, SIZES, STATES, TANGENT, TIME};
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};
use crate::solver::system::{Arguments, Function, System};
use crate::solver::timetable::{Due, Timetable};

/// A stiff state's rate is its error times a large number. So it gives way to the slope of the dense output,
/// if they differ by more than this many tolerances in a step.
const MAX_DISAGREEMENT: f64 = 16.0;

/// All that the code of the jumps depends on.
pub(super) struct JumpCode {
    pub(super) routines: RootCode,
    /// How many switches, events and dosed states have a row of shifts.
    pub(super) rows: [usize; 3],
    /// The discrete values that are shifts.
    pub(super) shifts: std::ops::Range<usize>,
    /// For each state, the one that it is a sensitivity of, or else itself.
    pub(super) origins: Vec<usize>,
    /// For each state, the place of its name's shift from 1, or 0 if it has none.
    pub(super) columns: Vec<usize>,
    /// For each state that is no sensitivity, whether a constraint determines it.
    pub(super) is_algebraic: Vec<bool>,
    pub(super) is_stiff: bool,
}

impl JumpCode {
    /// About how many operations one change of the shifts takes.
    fn shift_operations(&self) -> usize {
        self.routines.velocities.operations() + 3 * self.origins.len() + 6 * self.shifts.len()
    }

    /// About how many operations one time with jumps takes.
    pub(super) fn operations(&self) -> usize {
        let RootCode { offsets, shifts, .. } = &self.routines;
        5 * self.shift_operations() + 2 * offsets.operations() + shifts.operations() + shifts.outputs()
    }
}

/// The step that has led to a jump.
pub(crate) struct Approach<'a, 'b> {
    pub(crate) step: &'a Step<'b>,
    /// Emits its dense output, of which the constant term may have been overwritten.
    pub(crate) dense: Option<&'a dyn Fn() -> Dense<'b>>,
    /// The fraction of it that was used.
    pub(crate) theta: Value<'b>,
}

/// A member's [`JumpCode`].
pub(super) struct Jumps<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    code: &'b JumpCode,
    timetable: Option<&'a Timetable<'a, 'b>>,
    /// The routines of [`RootCode`].
    functions: [Function<'b>; 3],
    /// The group [`OFFSETS`]. Between jumps it tells which switches were passed at the last.
    offsets: Array<'b>,
    /// The time of the last jump.
    last_time: Value<'b>,
}

/// A member at the time of a jump.
pub(crate) struct Arrival<'a, 'b> {
    jumps: &'a Jumps<'a, 'b>,
    b: &'b Builder,
    y: &'a Array<'b>,
    /// The groups that stay the same throughout the jump.
    fixed: [(Group, Array<'b>); 3],
    bias: Array<'b>,
    /// The states' velocities before the jump.
    velocities: Array<'b>,
    /// For each switch, the offset that takes it past its root, and whether it has yet to be passed.
    offsets: Array<'b>,
    unpassed: Array<'b>,
    /// For each shift, the last value but zero that it has had at this time.
    pub(super) moved: Array<'b>,
}

/// The outputs of [`RootCode::shifts`].
pub(super) struct Shifts<'b>(Array<'b>);

impl<'a, 'b> Jumps<'a, 'b> {
    pub(super) fn new(
        shell: &'a Shell<'b>,
        system: &'a System<'b>,
        code: &'b JumpCode,
        timetable: Option<&'a Timetable<'a, 'b>>,
    ) -> Self {
        let RootCode { velocities, offsets, shifts } = &code.routines;
        Self {
            shell,
            system,
            code,
            timetable,
            functions: [velocities, offsets, shifts].map(|routine| system.rare_function(routine, &[])),
            offsets: shell.checkpoint.array(Type::Real, code.rows[0]),
            last_time: shell.checkpoint.variable(shell.memory.start()),
        }
    }

    pub(super) fn start(&self) {
        self.offsets.fill(|_| self.shell.b.real(0.0));
    }

    /// Looks at a point before anything happens there. A step has led to it, unless it is the start.
    pub(super) fn arrive(
        &'a self,
        (t, y): Point<'a, 'b>,
        approach: Option<&Approach<'_, 'b>>,
    ) -> Arrival<'a, 'b> {
        let (&Shell { b, memory, .. }, code, system) = (self.shell, self.code, self.system);
        let (states, span) = (Vec::from_iter(0..code.is_algebraic.len()), memory.end() - memory.start());
        let dense = approach.and_then(|approach| Some((approach, approach.dense?())));
        let slopes = dense.as_ref().map(|(approach, dense)| {
            let per_time = b.real(1.0) / approach.step.h;
            system.vector(|state| dense.at(approach.theta, state)[1] * per_time).gather(&states)
        });
        let sizes = match &dense {
            Some((_, dense)) => system.vector(|state| dense.magnitude(state)).gather(&states),
            None => b.map(states.len(), |_| b.real(0.0)),
        };
        let ends = approach.map_or([t; 2], |approach| [approach.step.t, approach.step.end]);
        let moment = b.in_registers(3);
        let time_error = ends[0].apply(Op::MaxAbs, &[ends[1]]).max(span.abs() * b.float.epsilon());
        moment.set(Moment::TimeError as usize, time_error);
        moment.set(Moment::Span as usize, span);
        moment.set(Moment::Elapsed as usize, t - self.last_time);

        let zeros = |len| {
            let variables = b.variables(Type::Real, len);
            variables.fill(|_| b.real(0.0));
            variables
        };
        let mut arrival = Arrival {
            jumps: self,
            b,
            y,
            fixed: [(TIME, b.list(&[t])), (MOMENT, moment), (SIZES, sizes)],
            bias: zeros(if code.is_stiff { states.len() } else { 0 }),
            velocities: b.list(&[]),
            offsets: b.list(&[]),
            unpassed: b.list(&[]),
            moved: zeros(code.shifts.len()),
        };
        if !self.offsets.is_empty() {
            let found = arrival.find_switches(&slopes.clone().unwrap_or_else(|| arrival.velocities()));
            [arrival.offsets, arrival.unpassed] =
                [0, self.offsets.len()].map(|first| b.map(self.offsets.len(), |at| found.get(at + first)));
            self.offsets.fill(|switch| {
                let offset = arrival.offsets.get(switch);
                arrival.unpassed.get(switch).as_mask().select(-offset, offset)
            });
        }
        arrival.velocities = arrival.velocities();
        if let Some((slopes, approach)) = slopes.zip(approach).filter(|_| code.is_stiff) {
            let (is_algebraic, values) = (b.flags(code.is_algebraic.iter().copied()), y.gather(&states));
            arrival.bias.fill(|state| {
                let difference = slopes.get(state) - arrival.velocities.get(state);
                let allowed = memory.tolerance(state, values.get(state).abs()) * MAX_DISAGREEMENT;
                (is_algebraic.get(state) | (difference * approach.step.h).abs().gt(allowed))
                    .select(difference, 0.0)
            });
            arrival.velocities = b.map(states.len(), |at| arrival.velocities.get(at) + arrival.bias.get(at));
        }
        self.shell.charge(code.operations());
        arrival
    }
}

impl<'b> Arrival<'_, 'b> {
    fn call(&self, function: usize, own: Arguments<'_, 'b>) -> Array<'b> {
        let Jumps { system, functions, offsets, timetable, .. } = self.jumps;
        let mut arguments = vec![(STATES, self.y), (OFFSETS, offsets), (BIAS, &self.bias)];
        arguments.extend(self.fixed.iter().map(|(group, array)| (*group, array)));
        arguments.extend(timetable.map(|timetable| (INFUSION, &timetable.infusions)));
        system.call(&functions[function], &[&arguments, own].concat())
    }

    /// The states' velocities as they are now.
    fn velocities(&self) -> Array<'b> {
        self.call(0, &[])
    }

    /// The outputs of [`RootCode::offsets`].
    fn find_switches(&self, velocities: &Array<'b>) -> Array<'b> {
        self.call(1, &[(TANGENT, velocities)])
    }

    /// The shift of all that could happen here, given what is `due` in the timetable.
    pub(super) fn shifts(&self, due: Option<&Due<'b>>) -> Shifts<'b> {
        let (b, code) = (self.b, self.jumps.code);
        let due = due.map_or_else(|| b.list(&[]), |due| due.shifts(b, self.jumps.shell.memory.direction()));
        let shifts = self.call(2, &[(TANGENT, &self.velocities), (DUE_SHIFTS, &due)]);
        let infusions = code.rows.iter().sum::<usize>() * (code.shifts.len() + 1) + 1;
        self.moved.fill(|name| shifts.get(name + infusions));
        Shifts(shifts)
    }

    /// Passes each switch that is here.
    pub(super) fn pass_switches(&self, shifts: &Shifts<'b>) {
        let offsets = &self.jumps.offsets;
        each_marked(self.b, &self.unpassed, |switch| {
            self.shift_to_row(shifts, 0, switch);
            offsets.fill(|at| at.broadcast().eq(switch).select(self.offsets.get(at), offsets.get(at)));
        });
    }

    /// Takes the shifts of an event. What a firing captures starts with those of its cause, and then the
    /// derivatives of its delay.
    pub(super) fn retime(&self, shifts: &Shifts<'b>, timing: &Timing<'_, 'b>) {
        let (count, direction) = (self.moved.len(), self.jumps.shell.memory.direction());
        match *timing {
            Timing::Cause(event) => self.shift_to_row(shifts, 1, event),
            Timing::Captured(captured) => self.move_to(
                &self.b.map(count, |name| captured.get(name + count).mul_add(direction, captured.get(name))),
            ),
        }
    }

    /// Gives the boluses that are `due`, to one state after another.
    pub(super) fn give(&self, shifts: &Shifts<'b>, timetable: &Timetable<'_, 'b>, due: &Due<'b>) {
        each_marked(self.b, due.boluses(), |place| {
            self.shift_to_row(shifts, 2, place);
            timetable.give(&due.only_bolus(self.b, place), self.y);
        });
    }

    /// Goes back to a fixed time, once all that happens here is done.
    pub(super) fn leave(&self, t: Value<'b>) {
        let (b, Jumps { offsets, last_time, code, .. }) = (self.b, self.jumps);
        if !offsets.is_empty() {
            // A `set` may have turned an argument back at its threshold.
            offsets.copy_from(&self.find_switches(&self.velocities()));
            last_time.set(t);
        }
        self.shift_to(&b.map(code.shifts.len(), |_| b.real(0.0)));
    }

    /// Takes the shifts of the row with this int `number` among those of one `kind`, if it has any.
    fn shift_to_row(&self, Shifts(table): &Shifts<'b>, kind: usize, number: Value<'b>) {
        let (b, code) = (self.b, self.jumps.code);
        let (width, first) = (code.shifts.len() + 1, code.rows[..kind].iter().sum::<usize>());
        let entry = |column: Value<'b>| {
            if table.is_in_memory() {
                return table.get((number + first) * width + column.broadcast());
            }
            let at = |row: usize| table.get(column + (first + row) * width);
            (1..code.rows[kind]).fold(at(0), |found, row| number.eq(row).select(at(row), found))
        };
        b.when(entry(b.index(0)).as_mask(), || {
            self.move_to(&b.map(code.shifts.len(), |name| entry(name + 1)))
        });
    }

    /// Takes the `new` shifts of something that happens.
    fn move_to(&self, new: &Array<'b>) {
        self.moved.fill(|name| new.get(name).ne(0.0).select(new.get(name), self.moved.get(name)));
        self.shift_to(new);
    }

    /// Makes the sensitivities those at a time that has the `new` shifts.
    fn shift_to(&self, new: &Array<'b>) {
        let (b, y, Jumps { shell, system, code, .. }) = (self.b, self.y, self.jumps);
        let old = |name: Value<'b>| system.discrete.get(name + code.shifts.start);
        let differs = |name| {
            let rounding = old(name).abs() * (ROUNDINGS * b.float.epsilon());
            !(new.get(name) - old(name)).abs().le(rounding)
        };
        b.when(new.any(differs), || {
            let changes = b.workspace(new.len() + 1);
            changes.set(0, b.real(0.0));
            new.each(|name| changes.set(name + 1, new.get(name) - old(name)));
            new.each(|name| system.discrete.set(name + code.shifts.start, new.get(name)));
            let is_unrolled = !(y.is_in_memory() || y.is_divided());
            let [changes, velocities] =
                [changes, self.velocities()].map(|array| if is_unrolled { array } else { array.to_memory() });
            y.fill(|state| {
                let change = changes.get(b.column(&code.columns, 0, state));
                let velocity = velocities.get(b.column(&code.origins, 0, state));
                change.ne(0.0).select(velocity.mul_add(change, y.get(state)), y.get(state))
            });
            shell.charge(code.shift_operations());
        });
    }
}

/// Gives `body` the number of each entry of `marks` that is not zero, as an int. Its code is written once.
fn each_marked<'b>(b: &'b Builder, marks: &Array<'b>, body: impl FnOnce(Value<'b>)) {
    if marks.is_empty() {
        return;
    }
    let count = marks.len() as f64;
    let first_after = |last: Value<'b>| {
        marks.fold(Fold::Min(count), |least, at| {
            let number = at.broadcast().as_real();
            (marks.get(at).ne(0.0) & number.gt(last)).select(number.min(least), least)
        })
    };
    let next = b.variable(first_after(b.real(-1.0)));
    b.repeat(
        marks.len(),
        || next.lt(count),
        || {
            // Lanes that have finished compute too, so their subscript must stay in range.
            body(next.min(count - 1.0).convert(Op::ToInt, Type::Int));
            next.set(first_after(next.snapshot()));
        },
    );
}
