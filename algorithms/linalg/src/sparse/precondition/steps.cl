// The steps that apply a preconditioner, which `inverse.rs` describes. It follows `spmv.cl` in the program.

__kernel void scale_vector(uint rows, real factor, __global const real *restrict weights,
                           __global const real *restrict from, __global real *restrict to) {
    FOR_OWN(i, rows) to[i] = factor * weights[i] * from[i];
}

// y = alpha A x + beta b, where b is not read if beta is 0.
__kernel void multiply_add(MATRIX, real alpha, real beta, __global const real *restrict x,
                           __global const real *restrict b, __global real *restrict y) {
    DECLARE_TILE;
    DECLARE_SCRATCH;
    multiply(MATRIX_ARGUMENTS, x, y, alpha, beta, b, PLAIN, x, tile, scratch);
}

// y = x + weights (alpha A x + beta b), element by element.
__kernel void relax(MATRIX, real alpha, real beta, __global const real *restrict x,
                    __global const real *restrict b, __global real *restrict y,
                    __global const real *restrict weights) {
    DECLARE_TILE;
    DECLARE_SCRATCH;
    multiply(MATRIX_ARGUMENTS, x, y, alpha, beta, b, RELAXED, weights, tile, scratch);
}

// Solves the rows of a triangle's `levels`, which are a first level and an end. A launch of more than one level
// must be a single work-group, since only there can one level wait for the one before.
__kernel void substitute(MATRIX, __global const uint *restrict diagonals, __global const uint *restrict order,
                         __global const uint *restrict starts, __global const real *restrict b,
                         __global real *z, uint2 levels, uint is_upper) {
    for (uint level = levels.x; level < levels.y; level++) {
        const uint start = starts[level], count = starts[level + 1] - start;
        FOR_OWN(i, count) {
            const uint row = order[start + i], diagonal = diagonals[row];
            const uint first = is_upper ? diagonal + 1 : offsets[row], end = is_upper ? offsets[row + 1] : diagonal;
            real sum = 0;
            _Pragma("unroll 4") for (uint k = first; k < end; k++) sum += values[k] * z[indices[k]];
            z[row] = is_upper ? (z[row] - sum) * values[diagonal] : b[row] - sum;
        }
#ifdef GPU
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
}
