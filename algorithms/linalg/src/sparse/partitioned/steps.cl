// The steps on one part of a partitioned matrix, which `step.rs` describes. It follows `spmv.cl` and
// `residual.cl` in the program. Each work-group writes its own sums.

#define WRITE_SUMS(value) {                                                                                 \
    const real2 group_sums = GROUP_SUM(value);                                                              \
    if (get_local_id(0) == 0) sums[get_group_id(0)] = group_sums;                                           \
}

// Copies the values of `vector` at `positions` to `shared`, from its value `first` on.
__kernel void share(uint count, uint first, __global const uint *restrict positions,
                    __global const real *restrict vector, __global real *restrict shared) {
    FOR_OWN(i, count) shared[first + i] = vector[positions[i]];
}

__kernel void prepare(MATRIX, uint rows, real scale, uint jacobi, __global real *restrict weights,
                      __global real *restrict zeros) {
    FOR_OWN(row, rows) {
        real weight = 1;
        // A part's rows are not sorted by column.
        if (jacobi)
            for (uint i = offsets[row]; i < offsets[row + 1]; i++)
                if (indices[i] == row) weight = 1 / (scale * values[i]);
        weights[row] = weight, zeros[row] = 0;
    }
}

__kernel void correct(uint rows, real norm, real scale, __global const real *restrict x,
                      __global const real *restrict d, __global real *restrict corrected) {
    FOR_OWN(i, rows) corrected[i] = x[i] + d[i] * norm * scale;
}

__kernel void direct(uint rows, real beta, __global const real *restrict z, __global const real *restrict p,
                     __global real *restrict next_p) {
    FOR_OWN(i, rows) next_p[i] = z[i] + beta * p[i];
}

__kernel void multiply_and_dot(MATRIX, real scale, __global const real *restrict p, __global real *restrict q,
                               __global real2 *restrict sums) {
    DECLARE_TILE;
    DECLARE_SCRATCH;
    WRITE_SUMS(multiply(MATRIX_ARGUMENTS, p, q, scale, 0, q, WITH_DOTS, p, tile, scratch));
}

__kernel void advance(uint rows, real alpha, real norm, real plain_per_scaled, __global const real *restrict r,
                      __global const real *restrict d, __global const real *restrict p,
                      __global const real *restrict q, __global const real *restrict weights,
                      __global const real *restrict row_maxima, __global real *restrict z,
                      __global real *restrict next_r, __global real *restrict next_d,
                      __global real2 *restrict sums) {
    DECLARE_SCRATCH;
    real2 total = 0;
    FOR_OWN(i, rows) {
        const real value = (norm == 1 ? r[i] : r[i] / norm) - alpha * q[i], weighted = weights[i] * value;
        const real measured = plain_per_scaled == 0 ? value : value * plain_per_scaled / row_maxima[i];
        z[i] = weighted, next_r[i] = value, next_d[i] = d[i] + alpha * p[i];
        total += (real2)(value * weighted, measured * measured);
    }
    WRITE_SUMS(total);
}
