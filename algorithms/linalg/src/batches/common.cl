// What the kernels for batches share. The host code defines the number of each status, and CHOLESKY as 0 or 1.
//
// A launch takes `count` matrices of `order` rows, from number `first`. The matrices in `a` are `a_stride`
// apart, and their right sides in `b`, which have `columns` columns, are `b_stride` apart. `by_rows` is the
// layout of `a` for a kernel that factorises, and otherwise that of `b` and of `results`.
//
// Factors are row-major, and follow each other with no gap. Row i of LU comes from row pivots[i] of its matrix.
// Cholesky has no pivots. A status is 0 or the highest of the matrix's faults, and failed results are NaN.

#define PARAMETERS                                                                                          \
    __global const real *restrict a, __global const real *restrict b, __global real *results,               \
    __global uint *pivots, __global uint *statuses, ulong a_stride, ulong b_stride,                         \
    uint first, uint count, uint order, uint columns, uint by_rows, uint is_inverse

// A bound on the rounding error in a pivot, as a fraction of the magnitudes that were subtracted from it.
#define RELATIVE_NOISE(order) ((order) * (real)(PACK == 2 ? 0x1p-52f : 0x1p-23f))

// The fault that a pivot shows, or 0, if its rounding error may be `noise`.
uint pivot_fault(real pivot, real noise) {
    if (CHOLESKY) return pivot > noise ? 0 : NOT_POSITIVE_DEFINITE;
    return !isfinite(pivot) || !isfinite(noise) ? OVERFLOWED : fabs(pivot) <= noise ? SINGULAR : 0;
}
