// Solves with the factors in `a`, with a work-item for each right side. With `is_inverse`, the right sides are
// the columns of the identity. If the host code defines ORDER, a solution is in registers until it is complete.

#ifdef ORDER
#define FOR_ROWS(i, from, to) UNROLLED_FOR(i, ORDER) if (i >= (from) && i < (to))
#define X(i) x[i]
#else
#define ORDER order
#define FOR_ROWS(i, from, to) for (uint i = (from); i < (to); i++)
#define X(i) results[(i) * row_stride]
#define IN_MEMORY
#endif

__kernel void substitute(PARAMETERS) {
    if (get_global_id(0) >= count * columns) return;
    const ulong matrix = first + (uint)get_global_id(0) / columns;
    const uint column = (uint)get_global_id(0) % columns;
    const uint row_stride = by_rows ? columns : 1, start = by_rows ? column : column * ORDER;
    a += matrix * ORDER * ORDER, results += matrix * ORDER * columns + start;
#ifndef IN_MEMORY
    real x[ORDER];
#endif
    real zero = 0;
    FOR_ROWS(i, 0, ORDER) {
        const uint from = CHOLESKY ? i : pivots[matrix * ORDER + i];
        real value = is_inverse ? from == column : b[matrix * b_stride + start + from * row_stride];
        zero += 0 * value;
        FOR_ROWS(j, 0, i) value -= a[i * ORDER + j] * X(j);
        X(i) = CHOLESKY ? value / a[i * ORDER + i] : value;
    }
    uint fault = zero != 0 ? NOT_FINITE : 0;
    FOR_ROWS(solved, 0, ORDER) {
        const int i = ORDER - 1 - solved;
        real value = X(i);
        FOR_ROWS(j, i + 1, ORDER) value -= a[CHOLESKY ? j * ORDER + i : i * ORDER + j] * X(j);
        X(i) = value /= a[i * ORDER + i];
        zero += 0 * value;
    }
    // The factors of a matrix that failed are NaN, so its solutions fail here too, and it keeps its higher
    // status.
    if (!fault && zero != 0) fault = OVERFLOWED;
    if (fault) atomic_max(statuses + matrix, fault), atomic_max(has_failures, 1);
    FOR_ROWS(i, 0, ORDER) results[i * row_stride] = fault ? NAN : X(i);
}
