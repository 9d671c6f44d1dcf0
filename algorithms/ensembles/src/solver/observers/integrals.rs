//! The summaries `mean`, `rms` and `integral`, by adaptive Gauss–Kronrod quadrature.
//!
//! Each is kept as a running mean over time, and the squares of an `rms` are scaled by the largest value
//! so far. So none overflows or underflows unless its result does.

use clotilla_codegen::ir::{Array, Flags, Op, Type, Value};

use super::Watched;
use super::interval::Interval;
use super::sampler::Path;
use super::summaries::Reduction;
use super::windows::Windows;
use crate::solver::shell::Shell;

/// The nodes from −1 to 1 of the 7-point Kronrod rule, with their weights in it and in the 3-point Gauss
/// rule: A. S. Kronrod, "Nodes and Weights of Quadrature Formulas" (1965).
const RULE: [(f64, f64, f64); 7] = [
    (-0.9604912687080203, 0.10465622602646726, 0.0),
    (-0.7745966692414834, 0.26848808986833345, 5.0 / 9.0),
    (-0.43424374934680254, 0.40139741477596225, 0.0),
    (0.0, 0.45091653865847414, 8.0 / 9.0),
    (0.43424374934680254, 0.40139741477596225, 0.0),
    (0.7745966692414834, 0.26848808986833345, 5.0 / 9.0),
    (0.9604912687080203, 0.10465622602646726, 0.0),
];
/// The two rules may differ by this many times `rtol`. The Kronrod rule, whose result is taken, is far
/// more accurate than that difference.
const TOLERANCE: f64 = 4.0;
/// They may also differ by this share of `rtol`, measured against the whole integral so far. That lets an
/// interval end at a singularity that can be integrated.
const SHARE_OF_TOTAL: f64 = 1.0 / 64.0;
/// An interval shorter than this share of a step, on which the rules disagree, may hold a pole.
const SUSPECT_WIDTH: f64 = 1.0 / 1024.0;
/// An integral has no value if more than this share of it comes from such intervals.
const MAX_SUSPECT_SHARE: f64 = 1e-3;

pub(super) struct Integrals<'a, 'b> {
    shell: &'a Shell<'b>,
    watched: &'b Watched,
    windows: Option<Windows<'b>>,
    is_rms: Flags<'b>,
    /// The mean so far of each integrand.
    pub(super) means: Array<'b>,
    /// As `means`, but each interval adds the magnitude of its own mean.
    magnitudes: Array<'b>,
    /// The integral of each integrand's magnitude over the intervals that may hold a pole.
    suspect: Array<'b>,
    /// For an `rms`, the value whose square is the unit of the three above.
    scales: Array<'b>,
}

impl<'a, 'b> Integrals<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, watched: &'b Watched, windows: Option<Windows<'b>>) -> Self {
        let summaries = &watched.definitions.integrals;
        let is_rms = summaries.iter().map(|summary| summary.reduction == Reduction::Rms);
        let [means, magnitudes, suspect] =
            [(); 3].map(|()| shell.checkpoint.array(Type::Real, summaries.len()));
        let scales =
            shell.checkpoint.array(Type::Real, is_rms.clone().rposition(|it| it).map_or(0, |last| last + 1));
        Self { shell, watched, windows, is_rms: shell.b.flags(is_rms), means, magnitudes, suspect, scales }
    }

    pub(super) fn start(&self) {
        let b = self.shell.b;
        [&self.means, &self.magnitudes, &self.suspect]
            .into_iter()
            .for_each(|totals| totals.fill(|_| b.real(0.0)));
        self.scales.fill(|_| b.real(b.float.least_normal()));
    }

    /// Scales and squares the `samples` of each `rms`, and rescales its totals if a sample is the largest yet.
    fn square(&self, samples: &[Array<'b>]) {
        let b = self.shell.b;
        b.each(0, self.scales.len(), |integral| {
            let (is_rms, old) = (self.is_rms.get(integral), self.scales.get(integral).snapshot());
            let scale =
                samples.iter().fold(old, |scale, values| scale.apply(Op::MaxAbs, &[values.get(integral)]));
            let factor = b.real(1.0) / scale;
            for values in samples {
                let scaled = values.get(integral) * factor;
                values.set(integral, is_rms.select(scaled * scaled, values.get(integral)));
            }
            let shrink = is_rms.select(scale.eq(old).select(b.real(1.0), old * factor), 1.0);
            for totals in [&self.means, &self.magnitudes, &self.suspect] {
                totals.set(integral, totals.get(integral) * shrink * shrink);
            }
            self.scales.set(integral, scale);
        });
    }

    /// Takes in `interval`, unless it must be halved first. Returns whether it must.
    pub(super) fn try_add(&self, path: &Path<'_, 'b>, interval: &Interval<'b>) -> Value<'b> {
        let (&Shell { b, memory, .. }, count) = (self.shell, self.means.len());
        if count == 0 {
            return b.mask(false);
        }
        let (step, must_halve) = (path.step, b.variable(b.mask(false)));
        let share_since = |start| interval.width() * step.h / step.h.mul_add(interval.end, step.t - start);
        let Some(windows) = &self.windows else {
            let share = share_since(memory.start());
            self.integrate(path, interval, |_| (b.mask(true), share), must_halve);
            return must_halve;
        };
        let stretch = windows.stretch(step, [interval.start, interval.end]);
        let shares = b.map(count, |integral| {
            let window = windows.get(integral);
            let start = window.exists.select(window.start * memory.direction(), memory.start());
            window.covers(&stretch).select(share_since(start).abs().min(1.0), 0.0)
        });
        let share = |integral| (shares.get(integral).gt(0.0), shares.get(integral));
        b.when(b.any(count, |integral| share(integral).0), || {
            self.integrate(path, interval, share, must_halve)
        });
        must_halve
    }

    /// Takes in `interval`, or else sets `must_halve`. For an integral, `coverage` gives whether its window
    /// covers the interval, and the interval's share of the time that it has covered.
    fn integrate(
        &self,
        path: &Path<'_, 'b>,
        interval: &Interval<'b>,
        coverage: impl Fn(Value<'b>) -> (Value<'b>, Value<'b>),
        must_halve: Value<'b>,
    ) {
        let (&Shell { b, memory, .. }, count) = (self.shell, self.means.len());
        let (step, width, share) = (path.step, interval.width(), |integral| coverage(integral).1);
        let at = |node: f64| width.mul_add(0.5 + 0.5 * node, interval.start);
        let samples = RULE.map(|(node, ..)| {
            if interval.is_whole { path.integrands_at(0.5 + 0.5 * node) } else { path.integrands(at(node)) }
        });
        // Outside its window an integrand may be NaN, or so large that it would set the scale of an `rms`.
        for values in samples.iter().filter(|_| self.windows.is_some()) {
            values.fill(|integral| coverage(integral).0.select(values.get(integral), 0.0));
        }
        self.square(&samples);

        let [means, errors] = [(); 2].map(|()| b.workspace(count));
        let has_converged = |integral| {
            let allowed = (means.get(integral).abs() * share(integral))
                .mul_add(TOLERANCE, self.magnitudes.get(integral) * SHARE_OF_TOTAL);
            !(errors.get(integral) * share(integral)).gt(allowed * memory.rtol())
        };
        b.each(0, count, |integral| {
            let values = samples.each_ref().map(|values| values.get(integral));
            means.set(
                integral,
                b.combine(RULE.iter().zip(values).map(|(&(_, kronrod, _), value)| (0.5 * kronrod, value))),
            );
            let difference =
                RULE.iter().zip(values).map(|(&(_, kronrod, gauss), value)| (0.5 * (kronrod - gauss), value));
            errors.set(integral, b.combine(difference).abs());
        });

        let has_doubts = b.any(count, |integral| !has_converged(integral));
        // Doubts about a whole step are left to the search that follows.
        b.when(b.mask(interval.is_whole), || must_halve.set(has_doubts));
        b.when(has_doubts & !interval.is_whole, || {
            let noise = path.integrand_noise(at(0.0));
            b.each(0, self.scales.len(), |integral| {
                noise.set(
                    integral,
                    self.is_rms
                        .get(integral)
                        .select(noise.get(integral) * 2.0 / self.scales.get(integral), noise.get(integral)),
                );
            });
            let is_rough = |integral| !has_converged(integral) & errors.get(integral).gt(noise.get(integral));
            must_halve.set(b.any(count, is_rough) & width.gt(path.resolution * 4.0));
            b.when(!must_halve & width.lt(SUSPECT_WIDTH), || {
                let added = |integral| {
                    let terms = RULE
                        .iter()
                        .zip(&samples)
                        .map(|(&(_, weight, _), values)| (0.5 * weight, values.get(integral).abs()));
                    has_converged(integral).select(b.real(0.0), b.combine(terms) * (width * step.h).abs())
                };
                self.suspect.fill(|integral| self.suspect.get(integral) + added(integral));
            });
        });
        b.when(!must_halve & (b.mask(interval.is_whole) | width.gt(0.0)), || {
            let include = |totals: &Array<'b>, new: &dyn Fn(Value<'b>) -> Value<'b>| {
                totals.fill(|at| (new(at) - totals.get(at)).mul_add(share(at), totals.get(at)));
            };
            include(&self.means, &|integral| means.get(integral));
            include(&self.magnitudes, &|integral| means.get(integral).abs());
        });
    }

    /// The time that an integral covers in a member that ended at `t`. It is NaN if the member did not reach
    /// its window. Also gives whether the member ended inside the window.
    fn covered(&self, integral: Value<'b>, t: Value<'b>) -> [Value<'b>; 2] {
        let &Shell { b, memory, .. } = self.shell;
        let Some(windows) = &self.windows else { return [t - memory.start(), b.mask(true)] };
        let (window, instant) = (windows.get(integral), windows.instant(t));
        let ([has_reached, is_inside], end) = (window.reach(&instant), instant.end.min(window.end));
        let length = end - window.start;
        let length = length.gt(windows.instant(end).slack).select(length * memory.direction(), 0.0);
        [window.exists.select(has_reached.select(length, f64::NAN), t - memory.start()), is_inside]
    }

    /// Stores the summaries of a member that ended at `t`. Its integrands there are `operands`, from `first`.
    pub(super) fn store(&self, t: Value<'b>, operands: &Array<'b>, first: usize) {
        let (&Shell { b, memory, .. }, summaries) = (self.shell, &self.watched.definitions.integrals);
        let numbers = b.index_table(summaries.iter().map(|summary| summary.number));
        let is_integral = b.flags(summaries.iter().map(|summary| summary.reduction == Reduction::Integral));
        let results = b.map(summaries.len(), |integral| self.means.get(integral));
        b.each(0, self.scales.len(), |integral| {
            let mean = results.get(integral);
            results.set(
                integral,
                self.is_rms.get(integral).select(mean.apply(Op::Sqrt, &[]) * self.scales.get(integral), mean),
            );
        });
        b.each(0, summaries.len(), |integral| {
            let (mean, now) = (results.get(integral), operands.get(integral + first));
            let [span, is_inside] = self.covered(integral, t);
            let at_once = is_inside.select(self.is_rms.get(integral).select(now.abs(), now), f64::NAN);
            let result =
                is_integral.get(integral).select(mean * span, span.abs().gt(0.0).select(mean, at_once));
            let diverges =
                self.suspect.get(integral).gt(self.magnitudes.get(integral) * span.abs() * MAX_SUSPECT_SHARE);
            memory.store_at(
                memory.layout.summaries,
                b.look_up(numbers, integral),
                diverges.select(b.real(f64::NAN), result),
            );
        });
    }
}
