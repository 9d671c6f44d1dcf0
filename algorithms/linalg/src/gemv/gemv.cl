// y = alpha A x + beta y, for `count` vectors x and y that lie one after another. With beta 0, y is
// not read. A `pack` is the 16-byte vector of PACK reals.

#define PARAMETERS                                                                                          \
    __global const real *restrict a, __global const real *restrict x,                                       \
    __global real *y, ulong rows, ulong columns, ulong row_stride, ulong column_stride,                     \
    ulong split_columns, uint count, uint lanes, real alpha, real beta

// Stores the result of one row of one product, from its `sum` in A x.
#define STORE(vector, row, sum)                                                                             \
    y[(vector) * rows + (row)] = beta == 0 ? alpha * (sum) : alpha * (sum) + beta * y[row]

#ifndef GPU

// The kernel for CPUs: one work-item for each row of each product.
__kernel void gemv(PARAMETERS) {
    const ulong row = get_global_id(0) % rows, vector = get_global_id(0) / rows;
    if (vector >= count) return;
    real sum = 0;
    for (ulong column = 0; column < columns; column++)
        sum += a[row * row_stride + column * column_stride] * x[vector * columns + column];
    STORE(vector, row, sum);
}

#else

#define LOADS_IN_FLIGHT 4

// The launch's third dimension splits the columns of a single product into runs of `split_columns`. This
// points the arguments at the group's run, which has a `y` of its own.
#define SELECT_SPLIT                                                                                        \
    const ulong skipped = get_group_id(2) * split_columns;                                                  \
    a += skipped * column_stride, x += skipped, y += get_group_id(2) * rows;                                \
    columns = min(split_columns, columns - skipped)

// Defines a kernel in which a work-group is divided into teams of `lanes` work-items. A team shares out the
// columns of ROWS rows, for VECTORS vectors at once, so that each value of the matrix is loaded once for all
// the vectors. Neighbouring work-items must load neighbouring values, so they are the lanes of one team if
// the matrix is row-major (BY_ROWS), and otherwise belong to different teams. Rows and vectors past the end
// repeat the last one, and are not stored.
#define GEMV_KERNEL(NAME, BY_ROWS, ROWS, VECTORS, COLUMNS_IN_FLIGHT)                                        \
__kernel void NAME(PARAMETERS) {                                                                            \
    __local real partial[VECTORS][MAX_GROUP_SIZE];                                                          \
    SELECT_SPLIT;                                                                                           \
    const uint item = get_local_id(0), teams = get_local_size(0) / lanes;                                   \
    const uint lane = BY_ROWS ? item % lanes : item / teams;                                                \
    const uint team = BY_ROWS ? item / lanes : item % teams;                                                \
    const uint lane_stride = BY_ROWS ? 1 : teams;                                                           \
    const ulong step = BY_ROWS ? 1 : column_stride;                                                         \
    const uint first_vector = get_group_id(1) * VECTORS;                                                    \
    const ulong rows_per_group = (ulong)teams * ROWS;                                                       \
    for (ulong first = get_group_id(0) * rows_per_group; first < rows;                                      \
         first += get_num_groups(0) * rows_per_group) {                                                     \
        __global const real *a_of[ROWS], *x_of[VECTORS];                                                    \
        real sums[ROWS][VECTORS];                                                                           \
        UNROLLED_FOR(r, ROWS) {                                                                             \
            a_of[r] = a + min(first + r * teams + team, rows - 1) * row_stride;                             \
            UNROLLED_FOR(v, VECTORS) sums[r][v] = 0;                                                        \
        }                                                                                                   \
        UNROLLED_FOR(v, VECTORS)                                                                            \
            x_of[v] = x + min(first_vector + v, count - 1) * columns;                                       \
        ulong column = lane;                                                                                \
        for (; column + (COLUMNS_IN_FLIGHT - 1) * lanes < columns; column += COLUMNS_IN_FLIGHT * lanes) {   \
            real values[COLUMNS_IN_FLIGHT][ROWS];                                                           \
            UNROLLED_FOR(u, COLUMNS_IN_FLIGHT)                                                              \
                UNROLLED_FOR(r, ROWS)                                                                       \
                    values[u][r] = a_of[r][(column + u * lanes) * step];                                    \
            UNROLLED_FOR(u, COLUMNS_IN_FLIGHT)                                                              \
                UNROLLED_FOR(v, VECTORS) {                                                                  \
                    const real factor = x_of[v][column + u * lanes];                                        \
                    UNROLLED_FOR(r, ROWS)                                                                   \
                        sums[r][v] += values[u][r] * factor;                                                \
                }                                                                                           \
        }                                                                                                   \
        for (; column < columns; column += lanes)                                                           \
            UNROLLED_FOR(v, VECTORS)                                                                        \
                UNROLLED_FOR(r, ROWS)                                                                       \
                    sums[r][v] += a_of[r][column * step] * x_of[v][column];                                 \
        UNROLLED_FOR(r, ROWS) {                                                                             \
            UNROLLED_FOR(v, VECTORS) partial[v][item] = sums[r][v];                                         \
            for (uint stride = lanes / 2; stride > 0; stride /= 2) {                                        \
                barrier(CLK_LOCAL_MEM_FENCE);                                                               \
                if (lane < stride)                                                                          \
                    for (int v = 0; v < VECTORS; v++)                                                       \
                        partial[v][item] += partial[v][item + stride * lane_stride];                        \
            }                                                                                               \
            const ulong row = first + r * teams + team;                                                     \
            if (lane == 0 && row < rows)                                                                    \
                for (uint v = 0; v < VECTORS && first_vector + v < count; v++)                              \
                    STORE(first_vector + v, row, partial[v][item]);                                         \
            barrier(CLK_LOCAL_MEM_FENCE);                                                                   \
        }                                                                                                   \
    }                                                                                                       \
}

GEMV_KERNEL(gemv_rows, 1, 2, 1, 8)
GEMV_KERNEL(gemv_columns, 0, 2, 1, 8)
GEMV_KERNEL(gemv_rows_merged, 1, 4, 8, 2)
GEMV_KERNEL(gemv_columns_merged, 0, 2, 8, 4)

// The packed kernels take one vector, and a matrix whose contiguous rows or columns are whole packs. A team
// of `lanes` work-items shares one row of a row-major matrix, or PACK rows of a column-major one.
__kernel void gemv_rows_packed(PARAMETERS) {
    __local real partial[MAX_GROUP_SIZE];
    SELECT_SPLIT;
    const uint item = get_local_id(0), lane = item % lanes, teams = get_local_size(0) / lanes;
    const ulong packs = columns / PACK;
    for (ulong first = get_group_id(0) * teams; first < rows; first += get_num_groups(0) * teams) {
        const ulong row = first + item / lanes;
        __global const pack *a_of = (__global const pack *)(a + min(row, rows - 1) * row_stride);
        __global const pack *x_of = (__global const pack *)x;
        pack sums = 0;
        ulong index = lane;
        for (; index + (LOADS_IN_FLIGHT - 1) * lanes < packs; index += LOADS_IN_FLIGHT * lanes) {
            pack values[LOADS_IN_FLIGHT];
            UNROLLED_FOR(u, LOADS_IN_FLIGHT) values[u] = a_of[index + u * lanes];
            UNROLLED_FOR(u, LOADS_IN_FLIGHT) sums += values[u] * x_of[index + u * lanes];
        }
        for (; index < packs; index += lanes) sums += a_of[index] * x_of[index];
        partial[item] = dot(sums, (pack)1);
        for (uint stride = lanes / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < stride) partial[item] += partial[item + stride];
        }
        // Neighbouring work-items store the group's rows, which makes one write if `y` is in host memory.
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < teams && first + item < rows) STORE(0, first + item, partial[item * lanes]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

__kernel void gemv_columns_packed(PARAMETERS) {
    __local pack partial[MAX_GROUP_SIZE];
    SELECT_SPLIT;
    const uint item = get_local_id(0), teams = get_local_size(0) / lanes, lane = item / teams;
    const ulong packs = rows / PACK;
    for (ulong first = get_group_id(0) * teams; first < packs; first += get_num_groups(0) * teams) {
        const ulong row_pack = first + item % teams;
        __global const pack *a_of = (__global const pack *)a + min(row_pack, packs - 1);
        pack sums = 0;
        ulong index = lane;
        for (; index + (LOADS_IN_FLIGHT - 1) * lanes < columns; index += LOADS_IN_FLIGHT * lanes) {
            pack values[LOADS_IN_FLIGHT];
            UNROLLED_FOR(u, LOADS_IN_FLIGHT) values[u] = a_of[(index + u * lanes) * packs];
            UNROLLED_FOR(u, LOADS_IN_FLIGHT) sums += values[u] * x[index + u * lanes];
        }
        for (; index < columns; index += lanes) sums += a_of[index * packs] * x[index];
        partial[item] = sums;
        for (uint stride = lanes / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < stride) partial[item] += partial[item + stride * teams];
        }
        if (lane == 0 && row_pack < packs) {
            real totals[PACK];
            UNPACK(totals, partial[item]);
            UNROLLED_FOR(w, PACK) STORE(0, row_pack * PACK + w, totals[w]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
