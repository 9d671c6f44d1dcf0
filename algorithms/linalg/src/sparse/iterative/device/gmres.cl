// GMRES (Saad and Schultz, 1986), preconditioned on the right, which the correction d still owes.
// Classical Gram-Schmidt runs twice, which keeps the basis orthogonal in few launches.
//
// After `begin`, iteration j is `apply` (w = A z), `orthogonalise` and `gather` twice, `orthogonalise`
// once more, and `extend`. `solve` and `combine` end the cycle.

// With room for `restart` iterations. `small` holds four vectors and then the triangular factor.
#define BASIS __global pack *restrict basis, __global real *small, uint restart
#define VECTOR(i) (basis + (ulong)(i) * PACKS)
#define WEIGHTS small
#define COSINES (small + restart + 1)
#define SINES (small + 2 * (restart + 1))
#define RIGHT_SIDE (small + 3 * (restart + 1))
#define COLUMN(j) (small + (4 + (j)) * (restart + 1))

__kernel void begin(STEP, BASIS, __global const pack *restrict r, __global pack *restrict z, real norm) {
    EACH(i, PACKS) {
        const pack value = r[i] / norm;
        basis[i] = value, z[i] = PRECONDITIONED(value, i);
    }
    const State state = {0, RUNNING, 0, 0, 0};
    PASS_ON(state);
    if (get_global_id(0) == 0) RIGHT_SIDE[0] = 1;
}

// Subtracts the first `subtracted` vectors from w by their weights, and leaves each group's part of
// its products with the first `projected`, in pairs. The sums are w · w.
__kernel void orthogonalise(STEP, BASIS, __global pack *restrict w, __global real2 *restrict products,
                            uint subtracted, uint projected) {
    RESUME;
    PASS_ON(state);
    real squares = 0;
    if (subtracted > 0) EACH(i, PACKS) {
        pack value = w[i];
        _Pragma("unroll 4") for (uint k = 0; k < subtracted; k++) value -= WEIGHTS[k] * VECTOR(k)[i];
        w[i] = value;
        squares += dot(value, value);
    }
    for (uint k = 0; k < projected; k += 4) {
        const uint top = projected - 1;
        real2 low = 0, high = 0;
        EACH(i, PACKS) {
            const pack value = w[i];
            low += (real2)(dot(value, VECTOR(k)[i]), dot(value, VECTOR(min(k + 1, top))[i]));
            high += (real2)(dot(value, VECTOR(min(k + 2, top))[i]), dot(value, VECTOR(min(k + 3, top))[i]));
        }
        low = GROUP_SUM(low), high = GROUP_SUM(high);
        if (get_local_id(0) == 0) {
            products[k / 2 * get_num_groups(0) + get_group_id(0)] = low;
            products[(k / 2 + 1) * get_num_groups(0) + get_group_id(0)] = high;
        }
    }
    PASS_ON_SUMS((real2)squares);
}

// Adds up the products into the weights, and into column j, which the first pass starts.
__kernel void gather(STEP, BASIS, __global const real2 *restrict products, uint j, uint again) {
    RESUME;
    PASS_ON(state);
    for (uint k = 2 * get_group_id(0); k <= j; k += 2 * get_num_groups(0)) {
        const real2 pair = total_of(products + k / 2 * get_num_groups(0), scratch);
        if (get_local_id(0) == 0)
            for (uint i = k; i <= min(k + 1, j); i++) {
                const real weight = i == k ? pair.x : pair.y;
                WEIGHTS[i] = weight;
                COLUMN(j)[i] = again ? COLUMN(j)[i] + weight : weight;
            }
    }
}

// Makes w the next vector, and rotates column j into the triangular factor.
__kernel void extend(STEP, BASIS, __global const pack *restrict w, __global pack *restrict z, uint j) {
    RESUME;
    const real norm = sqrt(TOTAL.x), factor = norm > 0 ? 1 / norm : 0;
    if (j + 1 < restart) EACH(i, PACKS) {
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
        state.end = fabs(RIGHT_SIDE[j + 1]) <= target ? REACHED : RUNNING;
    } else {
        state.end = BREAKDOWN;
    }
    *after = state;
}

// Back substitution, which turns the right side into the weights of the first `count` vectors.
__kernel void solve(STEP, BASIS, uint count) {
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

__kernel void combine(STEP, BASIS, __global pack *restrict d, uint count) {
    EACH(i, PACKS) {
        pack sum = 0;
        _Pragma("unroll 4") for (uint k = 0; k < count; k++) sum += WEIGHTS[k] * VECTOR(k)[i];
        d[i] = sum;
    }
}
