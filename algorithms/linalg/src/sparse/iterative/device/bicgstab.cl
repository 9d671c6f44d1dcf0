// BiCGStab (van der Vorst, 1992), preconditioned on the right, which the correction d still owes.
// After `begin` and `direction`, an iteration is `apply` (v = A y), `half_step`, `apply` (t = A y),
// `update` and `direction`. Without a preconditioner y is not used: p and then r stand for it.

// As `noise` in `host/bicgstab.rs`.
INLINE real noise(uint index, uint seed) {
    uint bits = (index + seed * 0x9e3779b9) * 0x85ebca6b;
    bits = (bits ^ bits >> 15) * 0xc2b2ae35;
    return (real)(int)(bits ^ bits >> 13) / 0x80000000u;
}

__kernel void begin(STEP, __global real *restrict r, __global real *restrict shadow, __global real *restrict p,
                    __global real *restrict v, __global real *restrict d, real norm, uint seed) {
    SCRATCH_MEMORY;
    const real to_unit_norm = sqrt((real)3 / rows);
    real2 sums = 0;
    EACH(i, rows) {
        const real value = r[i] / norm, other = seed ? to_unit_norm * noise(i, seed) : value;
        r[i] = value, shadow[i] = other, p[i] = 0, v[i] = 0, d[i] = 0;
        sums += value * (real2)(other, value);
    }
    const State state = {0, RUNNING, 1, 1, 1};
    PASS_ON(state);
    PASS_ON_SUMS(sums);
}

__kernel void direction(STEP, __global const pack *restrict r, __global const pack *restrict v,
                        __global pack *restrict p, __global pack *restrict y) {
    RESUME;
    const real2 total = TOTAL;
    const real beta = total.x / state.rho * (state.alpha / state.omega);
    state.rho = total.x;
    state.end = verdict(total.y, target);
    if (!state.end && !(isfinite(beta) && fabs(total.x) > EPSILON * sqrt(total.y))) state.end = BREAKDOWN;
    PASS_ON(state);
    if (!state.end) EACH(i, PACKS) {
        const pack value = r[i] + beta * (p[i] - state.omega * v[i]);
        if (jacobi) y[i] = inverse[i] * value;
        p[i] = value;
    }
}

__kernel void half_step(STEP, __global pack *restrict r, __global const pack *restrict v,
                        __global pack *restrict y) {
    RESUME;
    const real2 total = TOTAL;
    state.alpha = state.rho / total.x;
    if (!(isfinite(state.alpha) && fabs(total.x) > EPSILON * sqrt(total.y))) state.end = BREAKDOWN;
    PASS_ON(state);
    if (!state.end) EACH(i, PACKS) {
        const pack value = r[i] - state.alpha * v[i];
        if (jacobi) y[i] = inverse[i] * value;
        r[i] = value;
    }
}

__kernel void update(STEP, __global pack *restrict r, __global const pack *restrict t,
                     __global const pack *restrict p, __global const pack *restrict shadow,
                     __global pack *restrict d) {
    RESUME;
    const real2 total = TOTAL;
    // The half step may have been exact. If it was not, 0 makes the next direction break down.
    state.omega = isfinite(total.x / total.y) ? total.x / total.y : 0;
    state.iterations++;
    PASS_ON(state);
    real2 sums = 0;
    EACH(i, PACKS) {
        const pack s = r[i], value = s - state.omega * t[i], other = shadow[i];
        d[i] += state.alpha * p[i] + state.omega * s;
        r[i] = value;
        sums += (real2)(dot(other, value), dot(value, value));
    }
    PASS_ON_SUMS(sums);
}
