// C = alpha A B + beta C, for `count` products of m x k and k x n matrices. With beta 0, C is not read.
//
// A matrix starts at its `first` value, its lines (rows or columns) are `pitch` apart, and that of
// the next product is `next` further on. The lines of C are rows. The program defines A_ALONG_K and
// B_ALONG_K, as whether the lines of A and B run along k.
//
// Together the products use `all_k` of the inner dimension, so the last may be shorter than the rest.

#define PARAMETERS                                                                              \
    __global const real *restrict a, __global const real *restrict b, __global real *c,         \
    ulong a_first, ulong a_pitch, ulong a_next, ulong b_first, ulong b_pitch, ulong b_next,     \
    ulong c_first, ulong c_pitch, ulong c_next, ulong k, ulong all_k,                           \
    uint m, uint n, uint count, real alpha, real beta

#define GO_TO_PRODUCT(product)                                                                  \
    a += a_first + (product) * a_next;                                                          \
    b += b_first + (product) * b_next;                                                          \
    c += c_first + (product) * c_next;                                                          \
    k = min(k, all_k - (product) * k)

#define SCALED(sum, old) (beta == 0 ? alpha * (sum) : alpha * (sum) + beta * (old))
#define MOST(x, y) ((x) > (y) ? (x) : (y))

#if PLAIN_COLUMNS == 1
typedef real strip;
#define LOAD_STRIP(from) (from)[0]
#define STORE_STRIP(value, to) (to)[0] = (value)
#else
typedef WIDE(REAL, PLAIN_COLUMNS) strip;
#define LOAD_STRIP(from) WIDE(vload, PLAIN_COLUMNS)(0, from)
#define STORE_STRIP(value, to) WIDE(vstore, PLAIN_COLUMNS)(value, 0, to)
#endif

// Adds up `count` m x n matrices that lie one after another in `a`, in the place of A B.
__kernel void gemm_gather(PARAMETERS) {
    const uint item = get_global_id(0);
    if (item >= m * n) return;
    real sum = 0;
    for (uint part = 0; part < count; part++) sum += a[(ulong)part * m * n + item];
    c += c_first + item / n * c_pitch + item % n;
    *c = SCALED(sum, *c);
}

// A work-item makes PLAIN_ROWS x PLAIN_COLUMNS of a product by itself, in groups of any size.
__kernel void gemm_plain(PARAMETERS) {
    const uint item = get_global_id(0);
    const uint down = (m + PLAIN_ROWS - 1) / PLAIN_ROWS, across = (n + PLAIN_COLUMNS - 1) / PLAIN_COLUMNS;
    const uint product = item / (down * across), block = item % (down * across);
    if (product >= count) return;
    GO_TO_PRODUCT(product);
#ifdef GPU
    const uint row = block / across * PLAIN_ROWS, column = block % across * PLAIN_COLUMNS;
#else
    // Work-items run one after another, and this order keeps their strip of B in the cache.
    const uint row = block % down * PLAIN_ROWS, column = block / down * PLAIN_COLUMNS;
#endif
    const ulong a_down = A_ALONG_K ? a_pitch : 1, a_along = A_ALONG_K ? 1 : a_pitch;
    const ulong b_across = B_ALONG_K ? b_pitch : 1, b_along = B_ALONG_K ? 1 : b_pitch;
    strip sums[PLAIN_ROWS];
    real values[PLAIN_COLUMNS];
    FOR(i, PLAIN_ROWS) sums[i] = 0;
    for (ulong at = 0; at < k; at++) {
        strip from_b;
        if (!B_ALONG_K && column + PLAIN_COLUMNS <= n) {
            from_b = LOAD_STRIP(b + at * b_along + column);
        } else {
            FOR(j, PLAIN_COLUMNS) values[j] = b[at * b_along + min(column + j, n - 1) * b_across];
            from_b = LOAD_STRIP(values);
        }
        FOR(i, PLAIN_ROWS) sums[i] += a[min(row + i, m - 1) * a_down + at * a_along] * from_b;
    }
    FOR(i, PLAIN_ROWS) {
        STORE_STRIP(sums[i], values);
        for (uint j = 0; j < PLAIN_COLUMNS && row + i < m && column + j < n; j++) {
            __global real *to = c + (row + i) * c_pitch + column + j;
            *to = SCALED(values[j], *to);
        }
    }
}
