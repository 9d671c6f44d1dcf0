// y = alpha A x + beta y, for `count` vectors x and y that lie one after another. With beta 0, y is
// not read. The program that includes this defines `real`, and GPU if its groups run in parallel.

#define PARAMETERS                                                                              \
    __global const real *restrict a, __global const real *restrict x,                           \
    __global real *y, ulong rows, ulong columns, ulong row_stride, ulong column_stride,         \
    uint count, uint lanes, real alpha, real beta

#define STORE(vector, row, sum) \
    y[(vector) * rows + (row)] = beta == 0 ? alpha * (sum) : alpha * (sum) + beta * y[row]

#ifndef GPU

// One work-item for each row of each product.
__kernel void gemv(PARAMETERS) {
    const ulong row = get_global_id(0) % rows, vector = get_global_id(0) / rows;
    if (vector >= count) return;
    real sum = 0;
    for (ulong column = 0; column < columns; column++)
        sum += a[row * row_stride + column * column_stride] * x[vector * columns + column];
    STORE(vector, row, sum);
}

#else

#define MOST_IN_GROUP 256

// A group is `teams` teams of `lanes` work-items. A team shares out the columns of ROWS rows, for
// VECTORS vectors at once, so that each value of the matrix is loaded once for all of them.
// Neighbouring work-items load neighbouring values: lanes if BY_ROWS, and otherwise teams.
// Rows and vectors past the end repeat the last one, and are not stored.
#define GEMV(NAME, BY_ROWS, ROWS, VECTORS, UNROLL)                                              \
__kernel void NAME(PARAMETERS) {                                                                \
    __local real partial[VECTORS][MOST_IN_GROUP];                                               \
    const uint item = get_local_id(0), teams = get_local_size(0) / lanes;                       \
    const uint lane = BY_ROWS ? item % lanes : item / teams;                                    \
    const uint team = BY_ROWS ? item / lanes : item % teams;                                    \
    const uint next_lane = BY_ROWS ? 1 : teams;                                                 \
    const ulong step = BY_ROWS ? 1 : column_stride;                                             \
    const uint first_vector = get_group_id(1) * VECTORS;                                        \
    const ulong span = (ulong)teams * ROWS;                                                     \
    for (ulong first = get_group_id(0) * span; first < rows; first += get_num_groups(0) * span) { \
        __global const real *from[ROWS], *with[VECTORS];                                        \
        real sums[ROWS][VECTORS];                                                               \
        _Pragma("unroll") for (int r = 0; r < ROWS; r++) {                                      \
            from[r] = a + min(first + r * teams + team, rows - 1) * row_stride;                 \
            _Pragma("unroll") for (int v = 0; v < VECTORS; v++) sums[r][v] = 0;                 \
        }                                                                                       \
        _Pragma("unroll") for (int v = 0; v < VECTORS; v++)                                     \
            with[v] = x + min(first_vector + v, count - 1) * columns;                           \
        ulong column = lane;                                                                    \
        for (; column + (UNROLL - 1) * lanes < columns; column += UNROLL * lanes) {             \
            real values[UNROLL][ROWS];                                                          \
            _Pragma("unroll") for (int u = 0; u < UNROLL; u++)                                  \
                _Pragma("unroll") for (int r = 0; r < ROWS; r++)                                \
                    values[u][r] = from[r][(column + u * lanes) * step];                        \
            _Pragma("unroll") for (int u = 0; u < UNROLL; u++)                                  \
                _Pragma("unroll") for (int v = 0; v < VECTORS; v++) {                           \
                    const real factor = with[v][column + u * lanes];                            \
                    _Pragma("unroll") for (int r = 0; r < ROWS; r++)                            \
                        sums[r][v] += values[u][r] * factor;                                    \
                }                                                                               \
        }                                                                                       \
        for (; column < columns; column += lanes)                                               \
            _Pragma("unroll") for (int v = 0; v < VECTORS; v++)                                 \
                _Pragma("unroll") for (int r = 0; r < ROWS; r++)                                \
                    sums[r][v] += from[r][column * step] * with[v][column];                     \
        _Pragma("unroll") for (int r = 0; r < ROWS; r++) {                                      \
            _Pragma("unroll") for (int v = 0; v < VECTORS; v++) partial[v][item] = sums[r][v];  \
            for (uint gap = lanes / 2; gap > 0; gap /= 2) {                                     \
                barrier(CLK_LOCAL_MEM_FENCE);                                                   \
                if (lane < gap)                                                                 \
                    for (int v = 0; v < VECTORS; v++)                                           \
                        partial[v][item] += partial[v][item + gap * next_lane];                 \
            }                                                                                   \
            const ulong row = first + r * teams + team;                                         \
            if (lane == 0 && row < rows)                                                        \
                for (uint v = 0; v < VECTORS && first_vector + v < count; v++)                  \
                    STORE(first_vector + v, row, partial[v][item]);                             \
            barrier(CLK_LOCAL_MEM_FENCE);                                                       \
        }                                                                                       \
    }                                                                                           \
}

GEMV(gemv_rows, 1, 2, 1, 8)
GEMV(gemv_columns, 0, 1, 1, 16)
GEMV(gemv_rows_merged, 1, 4, 8, 2)
GEMV(gemv_columns_merged, 0, 2, 8, 4)

#endif
