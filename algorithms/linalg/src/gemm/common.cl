// C = alpha A B + beta C, for `count` products of m x k and k x n matrices. With beta 0, C is not read.
// This file has the parameters of all product kernels, and the kernels that use no tiles.
//
// A line of a matrix is a row if it is row-major, and otherwise a column. The first product's matrix starts
// at position `first`, its lines are `pitch` apart, and the next product's starts `batch_stride` further on.
// C is row-major.
//
// Together the products cover `total_k` of the inner dimension. When they are the splits of one product, the
// last may be shorter than k.
//
// An entry of C whose column less its row is below `first_diagonal` is not wanted, and may be left as it is.
//
// The host code defines:
//   A_ALONG_K, B_ALONG_K       whether the lines of A and of B run along the inner dimension
//   PLAIN_ROWS, PLAIN_COLUMNS  the block of C that a work-item of `gemm_plain` computes

#define PARAMETERS                                                                                          \
    __global const real *restrict a, __global const real *restrict b, __global real *c,                     \
    ulong a_first, ulong a_pitch, ulong a_batch_stride, ulong b_first, ulong b_pitch, ulong b_batch_stride, \
    ulong c_first, ulong c_pitch, ulong c_batch_stride, ulong k, ulong total_k,                             \
    uint m, uint n, uint count, int first_diagonal, real alpha, real beta

// Points a, b and c at the matrices of this product, and sets k to its inner dimension.
#define SELECT_PRODUCT(product)                                                                             \
    a += a_first + (product) * a_batch_stride;                                                              \
    b += b_first + (product) * b_batch_stride;                                                              \
    c += c_first + (product) * c_batch_stride;                                                              \
    k = min(k, total_k - (product) * k)

// The new value of an entry of C, from its `sum` in A B and its `old` value.
#define ALPHA_BETA(sum, old) (beta == 0 ? alpha * (sum) : alpha * (sum) + beta * (old))
#define LARGER(x, y) ((x) > (y) ? (x) : (y))

// PLAIN_COLUMNS neighbouring values of a row, in one vector register.
#if PLAIN_COLUMNS == 1
typedef real row_vector;
#define LOAD_ROW(from) (from)[0]
#define STORE_ROW(value, to) (to)[0] = (value)
#else
typedef WITH_WIDTH(REAL, PLAIN_COLUMNS) row_vector;
#define LOAD_ROW(from) WITH_WIDTH(vload, PLAIN_COLUMNS)(0, from)
#define STORE_ROW(value, to) WITH_WIDTH(vstore, PLAIN_COLUMNS)(value, 0, to)
#endif

// The last step of split-K: takes the sum of the `count` m x n matrices in `a` as A B, and updates C.
__kernel void gemm_add_splits(PARAMETERS) {
    const uint item = get_global_id(0);
    if (item >= m * n) return;
    real sum = 0;
    for (uint split = 0; split < count; split++) sum += a[(ulong)split * m * n + item];
    c += c_first + item / n * c_pitch + item % n;
    *c = ALPHA_BETA(sum, *c);
}

// Each work-item computes PLAIN_ROWS x PLAIN_COLUMNS of a product by itself, so groups may have any size.
__kernel void gemm_plain(PARAMETERS) {
    const uint item = get_global_id(0);
    const uint row_blocks = (m + PLAIN_ROWS - 1) / PLAIN_ROWS;
    const uint column_blocks = (n + PLAIN_COLUMNS - 1) / PLAIN_COLUMNS;
    const uint product = item / (row_blocks * column_blocks), block = item % (row_blocks * column_blocks);
    if (product >= count) return;
    SELECT_PRODUCT(product);
#ifdef GPU
    const uint row = block / column_blocks * PLAIN_ROWS, column = block % column_blocks * PLAIN_COLUMNS;
#else
    // A CPU runs work-items one after another, and this order keeps their columns of B in the cache.
    const uint row = block % row_blocks * PLAIN_ROWS, column = block / row_blocks * PLAIN_COLUMNS;
#endif
    if ((long)column + PLAIN_COLUMNS - row <= first_diagonal) return;
    const ulong a_row_stride = A_ALONG_K ? a_pitch : 1, a_k_stride = A_ALONG_K ? 1 : a_pitch;
    const ulong b_column_stride = B_ALONG_K ? b_pitch : 1, b_k_stride = B_ALONG_K ? 1 : b_pitch;
    row_vector sums[PLAIN_ROWS];
    real values[PLAIN_COLUMNS];
    UNROLLED_FOR(i, PLAIN_ROWS) sums[i] = 0;
    for (ulong inner = 0; inner < k; inner++) {
        row_vector b_row;
        if (!B_ALONG_K && column + PLAIN_COLUMNS <= n) {
            b_row = LOAD_ROW(b + inner * b_k_stride + column);
        } else {
            UNROLLED_FOR(j, PLAIN_COLUMNS)
                values[j] = b[inner * b_k_stride + min(column + j, n - 1) * b_column_stride];
            b_row = LOAD_ROW(values);
        }
        UNROLLED_FOR(i, PLAIN_ROWS)
            sums[i] += a[min(row + i, m - 1) * a_row_stride + inner * a_k_stride] * b_row;
    }
    UNROLLED_FOR(i, PLAIN_ROWS) {
        STORE_ROW(sums[i], values);
        for (uint j = 0; j < PLAIN_COLUMNS && row + i < m && column + j < n; j++) {
            __global real *to = c + (row + i) * c_pitch + column + j;
            *to = ALPHA_BETA(values[j], *to);
        }
    }
}
