//! The method SRIW1, of strong order 1.5 and weak order 2 for diagonal or scalar noise. It is from A. Rößler,
//! "Runge–Kutta methods for the strong approximation of solutions of stochastic differential equations", SIAM
//! Journal on Numerical Analysis 48 (2010).

use clotilla_codegen::ir::{Array, Op, Value};

use crate::solver::right_side::RightSide;
use crate::solver::steppers::Step;

/// The weights of the four stages of the noise, for I₁, I₁₁/√h, I₁₀/h and I₁₁₁/h.
const WEIGHTS: [[f64; 4]; 4] = [
    [-1.0, 4.0 / 3.0, 2.0 / 3.0, 0.0],
    [-1.0, 4.0 / 3.0, -1.0 / 3.0, 0.0],
    [2.0, -4.0 / 3.0, -2.0 / 3.0, 0.0],
    [-2.0, 5.0 / 3.0, -2.0 / 3.0, 1.0],
];

/// The states after `step`. For a state, `increments` gives that of its process and an independent one.
pub(super) fn step<'b>(
    [drift, noise]: [&RightSide<'_, 'b>; 2],
    step: &Step<'b>,
    increments: impl Fn(Value<'b>) -> [Value<'b>; 2],
) -> Array<'b> {
    let (system, &Step { t, h, ref y, .. }) = (drift.system, step);
    let (b, root) = (system.b, h.apply(Op::Sqrt, &[]));
    // The mean over the step of the process's change since its start, which is I₁₀/h.
    let mean = |state| b.combine([0.5, 0.5 / 3f64.sqrt()].into_iter().zip(increments(state)));

    let (f1, g1) = (drift.rates((t, y)), noise.rates((t, y)));
    let moved = |fraction: f64, kick: &dyn Fn(Value<'b>) -> Value<'b>| {
        let length = h * fraction;
        system.vector(|state| length.mul_add(f1.get(state), y.get(state)) + kick(state))
    };
    let noise_at = |fraction: f64, stages: &[(f64, &Array<'b>)]| {
        let kick = |state| root * b.combine(stages.iter().map(|&(weight, stage)| (weight, stage.get(state))));
        noise.rates((step.stage_time(fraction), &moved(fraction, &kick)))
    };
    let f2 = drift.rates((step.stage_time(0.75), &moved(0.75, &|state| g1.get(state) * mean(state) * 1.5)));
    let (g2, g3) = (noise_at(0.25, &[(0.5, &g1)]), noise_at(1.0, &[(-1.0, &g1)]));
    let g4 = noise_at(0.25, &[(-5.0, &g1), (3.0, &g2), (0.5, &g3)]);

    let (per_root, per_h) = (b.real(0.5) / root, b.real(1.0 / 6.0) / h);
    system.vector(|state| {
        let [w, _] = increments(state);
        let excess = w.mul_add(w, -h);
        let integrals = [w, excess * per_root, mean(state), h.mul_add(-2.0, excess) * w * per_h];
        let stages = [&g1, &g2, &g3, &g4].map(|stage| stage.get(state));
        let slope = b.combine([(1.0 / 3.0, f1.get(state)), (2.0 / 3.0, f2.get(state))]);
        integrals.into_iter().zip(WEIGHTS).fold(h.mul_add(slope, y.get(state)), |sum, (integral, weights)| {
            integral.mul_add(b.combine(weights.into_iter().zip(stages)), sum)
        })
    })
}
