// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for the correction d. After
// `begin` and `direction`, an iteration is `apply` (q = A p), `update` and `direction`.

__kernel void begin(STEP, __global pack *restrict r, __global pack *restrict p, __global pack *restrict d,
                    real norm) {
    SCRATCH_MEMORY;
    real2 sums = 0;
    EACH(i, PACKS) {
        const pack value = r[i] / norm;
        r[i] = value, p[i] = 0, d[i] = 0;
        sums += (real2)(dot(value, PRECONDITIONED(value, i)), dot(value, value));
    }
    const State state = {0, RUNNING, 1, 0, 0};
    PASS_ON(state);
    PASS_ON_SUMS(sums);
}

// The step along p is taken here, where p is loaded anyway.
__kernel void direction(STEP, __global const pack *restrict r, __global pack *restrict p,
                        __global pack *restrict d) {
    RESUME;
    const real2 total = TOTAL;
    const real beta = total.x / state.rho;
    state.rho = total.x;
    state.end = verdict(total.y, target);
    if (!state.end && !(isfinite(beta) && beta != 0)) state.end = BREAKDOWN;
    PASS_ON(state);
    const real kept = state.end ? 0 : beta;
    EACH(i, PACKS) {
        const pack old = p[i], value = r[i], sum = d[i], z = PRECONDITIONED(value, i);
        d[i] = sum + state.alpha * old;
        p[i] = z + kept * old;
    }
}

__kernel void update(STEP, __global pack *restrict r, __global const pack *restrict q) {
    RESUME;
    state.alpha = state.rho / TOTAL.x;
    if (!isfinite(state.alpha)) state.end = BREAKDOWN;
    else state.iterations++;
    PASS_ON(state);
    real2 sums = 0;
    if (!state.end) EACH(i, PACKS) {
        const pack value = r[i] - state.alpha * q[i], z = PRECONDITIONED(value, i);
        r[i] = value;
        sums += (real2)(dot(value, z), dot(value, value));
    }
    PASS_ON_SUMS(sums);
}
