// What the kernels for batches share. The host code defines the number of each status, CHOLESKY as 0 or 1, and
// SUSPECT_BITS as `matrix.rs` describes it.
//
// A launch takes `count` matrices of `order` rows, from number `first`. The matrices in `a` are `a_stride`
// apart, and their right sides in `b`, which have `columns` columns, are `b_stride` apart. `by_rows` is the
// layout of `a` for a kernel that factorises, and otherwise that of `b` and of `results`.
//
// Factors are row-major, and follow each other with no gap. Row i of LU comes from row pivots[i] of its matrix.
// Cholesky has no pivots. A status is 0 or the highest of the matrix's faults, and failed results are NaN.
// `has_failures` starts as 0, and is set if any status is not.

#define PARAMETERS                                                                                          \
    __global const real *restrict a, __global const real *restrict b, __global real *results,               \
    __global uint *pivots, __global uint *statuses, __global uint *has_failures,                            \
    ulong a_stride, ulong b_stride,                                                                         \
    uint first, uint count, uint order, uint columns, uint by_rows, uint is_inverse

#define EPSILON ((real)(PACK == 2 ? 0x1p-52f : 0x1p-23f))
// A bound on the rounding errors made in a pivot, as a fraction of the magnitudes that were subtracted from it.
#define RELATIVE_NOISE(order) ((order) * EPSILON)

// The fault that a pivot shows beyond doubt, or 0, if the errors made in it may be `noise`.
uint pivot_fault(real pivot, real noise) {
    if (CHOLESKY) return pivot > noise ? 0 : NOT_POSITIVE_DEFINITE;
    return !isfinite(pivot) || !isfinite(noise) ? OVERFLOWED : pivot == 0 ? SINGULAR : 0;
}

// 0 if a pivot of LU is far above its `noise`. Otherwise a key that is largest for the most suspect pivot, and
// from which `SUSPECT_ROW` gives its row.
#define SUSPECT_ROW(key) (1023 - (key) % 1024)
uint suspect_key(real pivot, real noise, uint row) {
    const bool is_suspect = !CHOLESKY && fabs(pivot) < noise * (1 << SUSPECT_BITS);
    return is_suspect ? pivot_key(noise / fabs(pivot), row, 1023) : 0;
}
