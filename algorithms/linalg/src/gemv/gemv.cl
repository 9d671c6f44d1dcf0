// y = alpha A x + beta y, for `count` vectors x and y that lie one after another. With beta 0, y is
// not read.

#define PARAMETERS                                                                              \
    __global const real *restrict a, __global const real *restrict x,                           \
    __global real *y, ulong rows, ulong columns, ulong row_stride, ulong column_stride,         \
    ulong section, uint count, uint lanes, real alpha, real beta

#define STORE(vector, row, sum)                                                                 \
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
#define IN_FLIGHT 4

// The launch's third dimension divides the columns of a single product into sections, each of which
// gives a `y` of its own.
#define GO_TO_SECTION                                                                           \
    const ulong skipped = get_group_id(2) * section;                                            \
    a += skipped * column_stride, x += skipped, y += get_group_id(2) * rows;                    \
    columns = min(section, columns - skipped)

// A group is `teams` teams of `lanes` work-items. A team shares out the columns of ROWS rows, for
// VECTORS vectors at once, so that each value of the matrix is loaded once for all of them.
// Neighbouring work-items load neighbouring values: lanes if BY_ROWS, and otherwise teams.
// Rows and vectors past the end repeat the last one, and are not stored.
#define GEMV(NAME, BY_ROWS, ROWS, VECTORS, UNROLL)                                              \
__kernel void NAME(PARAMETERS) {                                                                \
    __local real partial[VECTORS][MOST_IN_GROUP];                                               \
    GO_TO_SECTION;                                                                              \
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
        FOR(r, ROWS) {                                                                          \
            from[r] = a + min(first + r * teams + team, rows - 1) * row_stride;                 \
            FOR(v, VECTORS) sums[r][v] = 0;                                                     \
        }                                                                                       \
        FOR(v, VECTORS)                                                                         \
            with[v] = x + min(first_vector + v, count - 1) * columns;                           \
        ulong column = lane;                                                                    \
        for (; column + (UNROLL - 1) * lanes < columns; column += UNROLL * lanes) {             \
            real values[UNROLL][ROWS];                                                          \
            FOR(u, UNROLL)                                                                      \
                FOR(r, ROWS)                                                                    \
                    values[u][r] = from[r][(column + u * lanes) * step];                        \
            FOR(u, UNROLL)                                                                      \
                FOR(v, VECTORS) {                                                               \
                    const real factor = with[v][column + u * lanes];                            \
                    FOR(r, ROWS)                                                                \
                        sums[r][v] += values[u][r] * factor;                                    \
                }                                                                               \
        }                                                                                       \
        for (; column < columns; column += lanes)                                               \
            FOR(v, VECTORS)                                                                     \
                FOR(r, ROWS)                                                                    \
                    sums[r][v] += from[r][column * step] * with[v][column];                     \
        FOR(r, ROWS) {                                                                          \
            FOR(v, VECTORS) partial[v][item] = sums[r][v];                                      \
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
GEMV(gemv_columns, 0, 2, 1, 8)
GEMV(gemv_rows_merged, 1, 4, 8, 2)
GEMV(gemv_columns_merged, 0, 2, 8, 4)

// For one vector, and a matrix whose lines are whole packs. A team shares a row, or a pack of rows.
__kernel void gemv_rows_packed(PARAMETERS) {
    __local real partial[MOST_IN_GROUP];
    GO_TO_SECTION;
    const uint item = get_local_id(0), lane = item % lanes, teams = get_local_size(0) / lanes;
    const ulong packs = columns / PACK;
    for (ulong first = get_group_id(0) * teams; first < rows; first += get_num_groups(0) * teams) {
        const ulong row = first + item / lanes;
        __global const pack *from = (__global const pack *)(a + min(row, rows - 1) * row_stride);
        __global const pack *with = (__global const pack *)x;
        pack sums = 0;
        ulong at = lane;
        for (; at + (IN_FLIGHT - 1) * lanes < packs; at += IN_FLIGHT * lanes) {
            pack values[IN_FLIGHT];
            FOR(u, IN_FLIGHT) values[u] = from[at + u * lanes];
            FOR(u, IN_FLIGHT) sums += values[u] * with[at + u * lanes];
        }
        for (; at < packs; at += lanes) sums += from[at] * with[at];
        partial[item] = dot(sums, (pack)1);
        for (uint gap = lanes / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < gap) partial[item] += partial[item + gap];
        }
        if (lane == 0 && row < rows) STORE(0, row, partial[item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

__kernel void gemv_columns_packed(PARAMETERS) {
    __local pack partial[MOST_IN_GROUP];
    GO_TO_SECTION;
    const uint item = get_local_id(0), teams = get_local_size(0) / lanes, lane = item / teams;
    const ulong packs = rows / PACK;
    for (ulong first = get_group_id(0) * teams; first < packs; first += get_num_groups(0) * teams) {
        const ulong own = first + item % teams;
        __global const pack *from = (__global const pack *)a + min(own, packs - 1);
        pack sums = 0;
        ulong at = lane;
        for (; at + (IN_FLIGHT - 1) * lanes < columns; at += IN_FLIGHT * lanes) {
            pack values[IN_FLIGHT];
            FOR(u, IN_FLIGHT) values[u] = from[(at + u * lanes) * packs];
            FOR(u, IN_FLIGHT) sums += values[u] * x[at + u * lanes];
        }
        for (; at < columns; at += lanes) sums += from[at * packs] * x[at];
        partial[item] = sums;
        for (uint gap = lanes / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < gap) partial[item] += partial[item + gap * teams];
        }
        if (lane == 0 && own < packs) {
            real totals[PACK];
            UNPACK(totals, partial[item]);
            FOR(w, PACK) STORE(0, own * PACK + w, totals[w]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
