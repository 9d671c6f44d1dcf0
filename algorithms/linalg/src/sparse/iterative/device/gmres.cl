// GMRES (Saad and Schultz, 1986), which finds the correction d from the residual r. It preconditions on the
// right, so the preconditioner must still be applied to d afterwards. Each kernel reads the state and the
// sums that the one before it wrote, as `solver.cl` describes. Classical Gram-Schmidt runs twice, which keeps
// the basis orthogonal in few launches.
//
// After `begin_cycle`, iteration j is `multiply_and_dot` (w = A z, where z is the preconditioned basis vector
// j), `orthogonalise` and `sum_projections` twice, `orthogonalise` once more, and `extend_basis`.
// `back_substitute` and `combine_basis` end the cycle.

// The parameters of the Krylov basis, which has room for `restart` vectors. `least_squares` holds the small
// least-squares problem: the basis vectors' weights, the Givens rotations, the right side, and then the
// columns of the triangular factor.
#define BASIS __global pack *restrict basis, __global real *least_squares, uint restart
#define VECTOR(i) (basis + (ulong)(i) * PACKS)
#define WEIGHTS least_squares
#define COSINES (least_squares + restart + 1)
#define SINES (least_squares + 2 * (restart + 1))
#define RIGHT_SIDE (least_squares + 3 * (restart + 1))
#define COLUMN(j) (least_squares + (4 + (j)) * (restart + 1))

// Makes r, scaled to a norm of 1, the first basis vector.
__kernel void begin_cycle(COMMON_PARAMETERS, BASIS, __global const pack *restrict r,
                          __global pack *restrict z, real norm) {
    FOR_OWN(i, PACKS) {
        const pack value = r[i] / norm;
        basis[i] = value, z[i] = PRECONDITIONED(value, i);
    }
    const State state = {0, RUNNING, 0, 0, 0};
    WRITE_STATE(state);
    if (get_global_id(0) == 0) RIGHT_SIDE[0] = 1;
}

// Subtracts the first `subtracted` basis vectors, times their weights, from w. Then writes each work-group's
// part of w's dot products with the first `projected` basis vectors, in pairs, and sums w · w.
__kernel void orthogonalise(COMMON_PARAMETERS, BASIS, __global pack *restrict w,
                            __global real2 *restrict projections, uint subtracted, uint projected) {
    READ_STATE_OR_RETURN;
    WRITE_STATE(state);
    real squares = 0;
    if (subtracted > 0) FOR_OWN(i, PACKS) {
        pack value = w[i];
        _Pragma("unroll 4") for (uint k = 0; k < subtracted; k++) value -= WEIGHTS[k] * VECTOR(k)[i];
        w[i] = value;
        squares += dot(value, value);
    }
    for (uint k = 0; k < projected; k += 4) {
        const uint last_vector = projected - 1;
        real2 low = 0, high = 0;
        FOR_OWN(i, PACKS) {
            const pack value = w[i];
            low += (real2)(dot(value, VECTOR(k)[i]), dot(value, VECTOR(min(k + 1, last_vector))[i]));
            high += (real2)(dot(value, VECTOR(min(k + 2, last_vector))[i]),
                            dot(value, VECTOR(min(k + 3, last_vector))[i]));
        }
        low = GROUP_SUM(low), high = GROUP_SUM(high);
        if (get_local_id(0) == 0) {
            projections[k / 2 * get_num_groups(0) + get_group_id(0)] = low;
            projections[(k / 2 + 1) * get_num_groups(0) + get_group_id(0)] = high;
        }
    }
    WRITE_SUMS((real2)squares);
}

// Adds up the work-groups' projections into the weights. The first pass also stores them in column j of the
// factor, and the second adds them to it.
__kernel void sum_projections(COMMON_PARAMETERS, BASIS, __global const real2 *restrict projections, uint j,
                              uint is_second_pass) {
    READ_STATE_OR_RETURN;
    WRITE_STATE(state);
    for (uint k = 2 * get_group_id(0); k <= j; k += 2 * get_num_groups(0)) {
        const real2 pair = add_up_groups(projections + k / 2 * get_num_groups(0), scratch);
        if (get_local_id(0) == 0)
            for (uint i = k; i <= min(k + 1, j); i++) {
                const real weight = i == k ? pair.x : pair.y;
                WEIGHTS[i] = weight;
                COLUMN(j)[i] = is_second_pass ? COLUMN(j)[i] + weight : weight;
            }
    }
}

// Makes w the next basis vector, applies the Givens rotations to column j, and tests the residual.
__kernel void extend_basis(COMMON_PARAMETERS, BASIS, __global const pack *restrict w,
                           __global pack *restrict z, uint j) {
    READ_STATE_OR_RETURN;
    const real norm = sqrt(PREVIOUS_SUMS.x), factor = norm > 0 ? 1 / norm : 0;
    if (j + 1 < restart) FOR_OWN(i, PACKS) {
        const pack value = factor * w[i];
        z[i] = PRECONDITIONED(value, i), VECTOR(j + 1)[i] = value;
    }
    if (get_global_id(0) != 0) return;
    __global real *column = COLUMN(j);
    real carried = column[0], largest = 0;
    for (uint i = 0; i < j; i++) {
        const real below = column[i + 1], cosine = COSINES[i], sine = SINES[i];
        const real rotated = cosine * carried + sine * below;
        carried = cosine * below - sine * carried;
        column[i] = rotated;
        largest = fmax(largest, fabs(rotated));
    }
    const real diagonal = hypot(carried, norm);
    if (isfinite(diagonal) && diagonal > EPSILON * largest) {
        column[j] = diagonal, COSINES[j] = carried / diagonal, SINES[j] = norm / diagonal;
        RIGHT_SIDE[j + 1] = -SINES[j] * RIGHT_SIDE[j];
        RIGHT_SIDE[j] *= COSINES[j];
        state.iterations++;
        state.end = fabs(RIGHT_SIDE[j + 1]) <= target ? TARGET_REACHED : RUNNING;
    } else {
        state.end = BREAKDOWN;
    }
    *next_record = state;
}

// Solves the triangular system for the weights of the first `count` basis vectors.
__kernel void back_substitute(COMMON_PARAMETERS, BASIS, uint count) {
    if (get_group_id(0) != 0) return;
    for (uint j = count; j-- > 0;) {
        const real weight = RIGHT_SIDE[j] / COLUMN(j)[j];
        for (uint i = get_local_id(0); i < j; i += get_local_size(0)) RIGHT_SIDE[i] -= weight * COLUMN(j)[i];
        if (get_local_id(0) == 0) WEIGHTS[j] = weight;
#ifdef GPU
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
}

// Sets d to the weighted sum of the first `count` basis vectors.
__kernel void combine_basis(COMMON_PARAMETERS, BASIS, __global pack *restrict d, uint count) {
    FOR_OWN(i, PACKS) {
        pack sum = 0;
        _Pragma("unroll 4") for (uint k = 0; k < count; k++) sum += WEIGHTS[k] * VECTOR(k)[i];
        d[i] = sum;
    }
}
