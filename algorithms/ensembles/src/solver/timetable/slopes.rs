//! The derivatives of what is due at one time, by one of the names that gradients are taken by.

use clotilla_codegen::ir::{Array, Builder, Type, Value};

use super::series::{Series, SeriesSlopes, add};

/// Sums over the series that are visited. Each has an entry for each state that can be dosed.
pub(crate) struct DueSlopes<'b> {
    /// The derivative of the boluses.
    pub(crate) amounts: Array<'b>,
    /// What a sensitivity gains because infusions start or end here, at times that move.
    pub(crate) kicks: Array<'b>,
    /// The derivative of the rates of the infusions that run from here.
    pub(super) rates: Array<'b>,
    /// Each bolus times the derivative of its time. The clocks of timed events follow the states.
    pub(super) moments: Array<'b>,
    /// The derivative of the time at which an infusion starts or ends here.
    pub(super) infusion_shift: Value<'b>,
}

/// How far a series of infusions has got.
pub(super) struct Infusions<'b> {
    /// How many have started, and how many have ended.
    pub(super) counts: [Value<'b>; 2],
    /// Whether one starts here, and whether one ends.
    pub(super) edges: [Value<'b>; 2],
}

impl<'b> DueSlopes<'b> {
    /// Zeros, for this many states that can be dosed and this many clocks.
    pub(super) fn new(b: &'b Builder, dosed: usize, clocks: usize) -> Self {
        let [amounts, kicks, rates, moments] = [dosed, dosed, dosed, dosed + clocks].map(|len| {
            let sums = b.variables(Type::Real, len);
            sums.fill(|_| b.real(0.0));
            sums
        });
        Self { amounts, kicks, rates, moments, infusion_shift: b.variable(b.real(0.0)) }
    }

    /// Adds the bolus or the timed event of `series` that has this `number`.
    pub(super) fn add_bolus(
        &self,
        b: &'b Builder,
        series: &Series<'b>,
        slopes: &SeriesSlopes<'b>,
        number: Value<'b>,
    ) {
        // An infusion of no length is a bolus, and a short one acts at its middle.
        let shift = slopes.duration.mul_add(0.5, slopes.time(number));
        add(b, &self.amounts, series.target, slopes.amount);
        add(b, &self.moments, series.target, series.amount * shift);
    }

    pub(super) fn add_infusions(
        &self,
        b: &'b Builder,
        series: &Series<'b>,
        slopes: &SeriesSlopes<'b>,
        &Infusions { counts: [started, ended], edges: [starts, ends] }: &Infusions<'b>,
    ) {
        let rate = series.amount / series.duration;
        let slope = (slopes.amount - rate * slopes.duration) / series.duration;
        add(b, &self.rates, series.target, started.gt(ended).select(slope * (started - ended), 0.0));
        let start = starts.select(slopes.time(started - 1.0), 0.0);
        let end = ends.select(slopes.time(ended - 1.0) + slopes.duration, 0.0);
        add(b, &self.kicks, series.target, end.ne(start).select(rate * (end - start), 0.0));
        self.infusion_shift.set(end.ne(0.0).select(end, start.ne(0.0).select(start, self.infusion_shift)));
    }
}
