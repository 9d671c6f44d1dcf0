// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), which find the correction d from the
// residual r. Each kernel reads the state and the sums that the one before it wrote, as `solver.cl`
// describes.
//
// After `begin_cycle` and `update_direction`, an iteration is `multiply_and_dot` (q = A p), `update_residual`
// and `update_direction`. With a preconditioner other than Jacobi, that and `dot_preconditioned` come before
// each `update_direction`, which is given z in place of r.

// The square of the norm by which the cycle ends, of pack i of the residual. The host code sets
// MEASURES_SCALED if that is the norm of the scaled residual, whose rows are divided by the matrix's row
// maxima. `plain_per_scaled` then makes it start at 1, as the plain norm does.
#define MEASURE_PARAMETERS __global const pack *restrict row_maxima, real plain_per_scaled
INLINE real squared_measure(pack value, uint i, __global const pack *row_maxima, real plain_per_scaled) {
#if MEASURES_SCALED
    value = value * plain_per_scaled / row_maxima[i];
#endif
    return dot(value, value);
}
#define SQUARED_MEASURE(value, i) squared_measure(value, i, row_maxima, plain_per_scaled)

// Scales r to a norm of 1, clears p and d, and sums r · z and r's squared measure. z is the preconditioned r.
__kernel void begin_cycle(COMMON_PARAMETERS, __global pack *restrict r, __global pack *restrict p,
                          __global pack *restrict d, MEASURE_PARAMETERS, real norm) {
    DECLARE_SCRATCH;
    real2 sums = 0;
    FOR_OWN(i, PACKS) {
        const pack value = r[i] / norm;
        r[i] = value, p[i] = 0, d[i] = 0;
        sums += (real2)(dot(value, PRECONDITIONED(value, i)), SQUARED_MEASURE(value, i));
    }
    const State state = {0, RUNNING, 1, 0, 0};
    WRITE_STATE(state);
    WRITE_SUMS(sums);
}

// Tests the residual, and makes the next direction p. It also adds the last step along p to d, since it loads
// p anyway.
__kernel void update_direction(COMMON_PARAMETERS, __global const pack *restrict r, __global pack *restrict p,
                               __global pack *restrict d) {
    READ_STATE_OR_RETURN;
    const real2 total = PREVIOUS_SUMS;
    const real beta = total.x / state.rho;
    state.rho = total.x;
    state.end = check_residual(total.y, target);
    if (!state.end && !(isfinite(beta) && beta != 0)) state.end = BREAKDOWN;
    WRITE_STATE(state);
    const real old_weight = state.end ? 0 : beta;
    FOR_OWN(i, PACKS) {
        const pack old = p[i], value = r[i], sum = d[i], z = PRECONDITIONED(value, i);
        d[i] = sum + state.alpha * old;
        p[i] = z + old_weight * old;
    }
}

// Finds the step alpha, subtracts alpha q from r, and sums r · z and r's squared measure.
__kernel void update_residual(COMMON_PARAMETERS, __global pack *restrict r, __global const pack *restrict q,
                              MEASURE_PARAMETERS) {
    READ_STATE_OR_RETURN;
    state.alpha = state.rho / PREVIOUS_SUMS.x;
    if (!isfinite(state.alpha)) state.end = BREAKDOWN;
    else state.iterations++;
    WRITE_STATE(state);
    real2 sums = 0;
    if (!state.end) FOR_OWN(i, PACKS) {
        const pack value = r[i] - state.alpha * q[i], z = PRECONDITIONED(value, i);
        r[i] = value;
        sums += (real2)(dot(value, z), SQUARED_MEASURE(value, i));
    }
    WRITE_SUMS(sums);
}

// Sums r · z again, for a z that a preconditioner's own kernels have made since. It keeps r's squared measure.
__kernel void dot_preconditioned(COMMON_PARAMETERS, __global const pack *restrict r,
                                 __global const pack *restrict z) {
    READ_STATE_OR_RETURN;
    WRITE_STATE(state);
    const real squared = PREVIOUS_SUMS.y;
    real2 sums = (real2)(0, get_global_id(0) == 0 ? squared : 0);
    FOR_OWN(i, PACKS) sums.x += dot(r[i], z[i]);
    WRITE_SUMS(sums);
}
