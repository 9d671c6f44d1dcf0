// BiCGStab (van der Vorst, 1992), which finds the correction d from the residual r. It preconditions on the
// right, so the preconditioner must still be applied to d afterwards. Each kernel reads the state and the
// sums that the one before it wrote, as `solver.cl` describes.
//
// After `begin_cycle` and `update_direction`, an iteration is `multiply_and_dot` (v = A y), `half_step`,
// `multiply_and_dot` (t = A y), `update_residual` and `update_direction`. y is the preconditioned p and then
// the preconditioned r. Without a preconditioner, p and r are multiplied themselves.

// Scales r to a norm of 1, chooses the shadow residual, clears the other vectors, and sums (shadow · r, r ·
// r). The shadow residual is r if `seed` is 0, and otherwise random.
__kernel void begin_cycle(COMMON_PARAMETERS, __global real *restrict r, __global real *restrict shadow,
                          __global real *restrict p, __global real *restrict v, __global real *restrict d,
                          real norm, uint seed) {
    DECLARE_SCRATCH;
    const real to_unit_norm = sqrt((real)3 / rows);
    real2 sums = 0;
    FOR_OWN(i, rows) {
        const real value = r[i] / norm, shadow_value = seed ? to_unit_norm * noise(i, seed) : value;
        r[i] = value, shadow[i] = shadow_value, p[i] = 0, v[i] = 0, d[i] = 0;
        sums += value * (real2)(shadow_value, value);
    }
    const State state = {0, RUNNING, 1, 1, 1};
    WRITE_STATE(state);
    WRITE_SUMS(sums);
}

// Tests the residual, and makes the next direction p.
__kernel void update_direction(COMMON_PARAMETERS, __global const pack *restrict r,
                               __global const pack *restrict v, __global pack *restrict p,
                               __global pack *restrict y) {
    READ_STATE_OR_RETURN;
    const real2 total = PREVIOUS_SUMS;
    const real beta = total.x / state.rho * (state.alpha / state.omega);
    state.rho = total.x;
    state.end = check_residual(total.y, target);
    if (!state.end && !(isfinite(beta) && fabs(total.x) > EPSILON * sqrt(total.y))) state.end = BREAKDOWN;
    WRITE_STATE(state);
    if (!state.end) FOR_OWN(i, PACKS) {
        const pack value = r[i] + beta * (p[i] - state.omega * v[i]);
        if (jacobi) y[i] = inverse_diagonal[i] * value;
        p[i] = value;
    }
}

// Finds the step alpha, and subtracts alpha v from r.
__kernel void half_step(COMMON_PARAMETERS, __global pack *restrict r, __global const pack *restrict v,
                        __global pack *restrict y) {
    READ_STATE_OR_RETURN;
    const real2 total = PREVIOUS_SUMS;
    state.alpha = state.rho / total.x;
    if (!(isfinite(state.alpha) && fabs(total.x) > EPSILON * sqrt(total.y))) state.end = BREAKDOWN;
    WRITE_STATE(state);
    if (!state.end) FOR_OWN(i, PACKS) {
        const pack value = r[i] - state.alpha * v[i];
        if (jacobi) y[i] = inverse_diagonal[i] * value;
        r[i] = value;
    }
}

// Finds the step omega, adds both steps to d, subtracts omega t from r, and sums (shadow · r, r · r).
__kernel void update_residual(COMMON_PARAMETERS, __global pack *restrict r, __global const pack *restrict t,
                              __global const pack *restrict p, __global const pack *restrict shadow,
                              __global pack *restrict d) {
    READ_STATE_OR_RETURN;
    const real2 total = PREVIOUS_SUMS;
    // omega is 0/0 if the half step solved the system exactly. For any other cause, an omega of 0 makes the
    // next `update_direction` report a breakdown.
    state.omega = isfinite(total.x / total.y) ? total.x / total.y : 0;
    state.iterations++;
    WRITE_STATE(state);
    real2 sums = 0;
    FOR_OWN(i, PACKS) {
        const pack s = r[i], value = s - state.omega * t[i], shadow_value = shadow[i];
        d[i] += state.alpha * p[i] + state.omega * s;
        r[i] = value;
        sums += (real2)(dot(shadow_value, value), dot(value, value));
    }
    WRITE_SUMS(sums);
}
