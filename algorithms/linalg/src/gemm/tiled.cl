// A tiled kernel for C = alpha A B + beta C, with the parameters that `common.cl` describes. A line of a
// matrix is a row if it is row-major, and otherwise a column.
//
// A work-group computes a TILE_M x TILE_N tile of C, and each work-item ITEM_M x ITEM_N of that in registers.
// Slices of A and B, which cover DEPTH of the inner dimension, pass through two alternating stages of local
// memory. While one stage is multiplied, the next slice is prefetched into registers, so there is one barrier
// for each slice.
//
// The program has this text once for each tiling. Beside the sizes above, the host code defines:
//   KERNEL        the kernel's name
//   CHECK_BOUNDS  whether m and n may be less than a tile. If not, the last tiles are moved back to overlap
//                 their neighbours, so that no load needs a bounds check.
//   MMA           0, or the rows of the NVIDIA f64 matrix instruction to use: 8 or 16
//   NVIDIA        whether the compiler is NVIDIA's
//
// A and B are loaded one value at a time, which is as fast as wider loads and needs no alignment.
//
// Work-items are arranged in blocks of 8 x 4, as the matrix instruction needs. That also reads local memory
// without bank conflicts. Only the matrix instruction relies on such a block running in lockstep.

// The neighbouring columns of C that one work-item holds.
#define PACK_N (MMA ? 4 : PACK)
// A slice is multiplied in STEPS steps, each of which covers K_PER_STEP of the inner dimension.
#define K_PER_STEP (MMA ? 4 : 1)
#define STEPS (DEPTH / K_PER_STEP)
// The blocks of 8 x 4 work-items across a tile.
#define BLOCKS_N (TILE_N / (4 * ITEM_N))
#define GROUP_SIZE (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#define B_VALUES_PER_STEP (MMA ? ITEM_N / 2 : ITEM_N)
// Extra values at the end of each line in local memory, which prevent bank conflicts.
#define PADDING 4
// Tiles are taken in bands this many tiles high, so that groups that run together share more of the cache.
#define BAND_TILES 8

// How the loads of a slice of X, which is A or B, are shared among the work-items of a group.
#define A_TILE TILE_M
#define B_TILE TILE_N
#define LINES(X) (X##_ALONG_K ? X##_TILE : DEPTH)
#define LINE_LENGTH(X) (X##_ALONG_K ? DEPTH : X##_TILE)
#define ITEMS_PER_LINE(X) LARGER(X##_ALONG_K ? (MMA ? 4 : 8) : 32, GROUP_SIZE / LINES(X))
#define LOADS_PER_LINE(X) (LINE_LENGTH(X) / ITEMS_PER_LINE(X))
// Runs STATEMENTS for each of this work-item's loads, with its offsets from the work-item's first load.
#define FOR_LOADS(X, STATEMENTS)                                                                            \
    UNROLLED_FOR(load, X##_TILE * DEPTH / GROUP_SIZE) {                                                     \
        const int line_offset = load / LOADS_PER_LINE(X) * (GROUP_SIZE / ITEMS_PER_LINE(X));                \
        const int position_offset = load % LOADS_PER_LINE(X) * ITEMS_PER_LINE(X);                           \
        STATEMENTS                                                                                          \
    }

// Loads the next `depth` of the inner dimension from global memory into registers, padded with zeros. Here
// and below, x counts rows of A or columns of B, and z counts along the inner dimension.
#define FETCH_FROM(X, from, pitch, depth)                                                                   \
    FOR_LOADS(X,                                                                                            \
        const int line = item / ITEMS_PER_LINE(X) + line_offset;                                            \
        const int position = item % ITEMS_PER_LINE(X) + position_offset;                                    \
        const int x = X##_ALONG_K ? line : position;                                                        \
        const int z = X##_ALONG_K ? position : line;                                                        \
        const bool inside = (depth >= DEPTH || z < depth) && (!CHECK_BOUNDS || x < X##_remaining);          \
        X##_prefetched[load] = inside ? from[line_offset * pitch + position_offset] : 0;)
#define ADVANCE(X, from, pitch, depth) from += (depth) * (X##_ALONG_K ? 1 : pitch)
#define FETCH(depth) {                                                                                      \
    FETCH_FROM(A, a, a_pitch, depth) ADVANCE(A, a, a_pitch, depth);                                         \
    FETCH_FROM(B, b, b_pitch, depth) ADVANCE(B, b, b_pitch, depth);                                         \
}
#if NVIDIA
#define FETCH_SLICE_IF(condition) if (condition) FETCH(DEPTH)
#else
// Intel's GPU compiler 22.43 overflows its stack on a pointer that only some turns of a loop change. So here
// the pointers advance on every turn, if only by 0.
#define FETCH_SLICE_IF(condition) {                                                                         \
    if (condition) { FETCH_FROM(A, a, a_pitch, DEPTH) FETCH_FROM(B, b, b_pitch, DEPTH) }                    \
    ADVANCE(A, a, a_pitch, (condition) * DEPTH), ADVANCE(B, b, b_pitch, (condition) * DEPTH);               \
}
#endif

// STAGE stores the prefetched slice in local memory, where STAGED gives the position of a value.
#define STAGE_SIZE(X) (DEPTH * (X##_TILE + PADDING))
#define STAGED(X, z, x) ((z) * (X##_TILE + PADDING) + (x))
#define STAGED_LINE(X, line, position) (X##_ALONG_K ? STAGED(X, position, line) : STAGED(X, line, position))
#define STAGE(X) FOR_LOADS(X, X##_write[STAGED_LINE(X, line_offset, position_offset)] = X##_prefetched[load];)
#define SWAP_STAGES(X) X##_write += stage_step * STAGE_SIZE(X), X##_read += stage_step * STAGE_SIZE(X)

// Reads this work-item's operands for one step from local memory, into one of two buffers of registers.
#define READ_FROM(X, count, spacing, step, buffer)                                                          \
    UNROLLED_FOR(i, (count) / PACK) {                                                                       \
        const pack loaded = *(__local pack *)(X##_read + STAGED(X, (step) * K_PER_STEP, i * (spacing)));    \
        UNPACK(X##_values[buffer] + i * PACK, loaded);                                                      \
    }
#define READ(step, buffer)                                                                                  \
    { READ_FROM(A, ITEM_M, 8 * PACK, step, buffer) READ_FROM(B, B_VALUES_PER_STEP, 4 * PACK_N, step, buffer) }

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void KERNEL(PARAMETERS) {
    __local pack A_stages[2 * STAGE_SIZE(A) / PACK], B_stages[2 * STAGE_SIZE(B) / PACK];
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint tiles_m = (m + TILE_M - 1) / TILE_M, tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint product = group / (tiles_m * tiles_n), tile = group % (tiles_m * tiles_n);
    const uint band = tile / (BAND_TILES * tiles_n) * BAND_TILES, in_band = tile % (BAND_TILES * tiles_n);
    const uint band_rows = min(tiles_m - band, (uint)BAND_TILES);
    // The group stores from (own_row, own_column) on, but computes the tile at (top, left), which may be
    // moved back.
    const uint own_row = (band + in_band % band_rows) * TILE_M, own_column = in_band / band_rows * TILE_N;
    if ((long)own_column + TILE_N - own_row <= first_diagonal) return;
    const uint top = CHECK_BOUNDS ? own_row : min(own_row, m - TILE_M);
    const uint left = CHECK_BOUNDS ? own_column : min(own_column, n - TILE_N);
    const int A_remaining = m - top, B_remaining = n - left;
    SELECT_PRODUCT(product);
    a += top * (A_ALONG_K ? a_pitch : 1) + item / ITEMS_PER_LINE(A) * a_pitch + item % ITEMS_PER_LINE(A);
    b += left * (B_ALONG_K ? b_pitch : 1) + item / ITEMS_PER_LINE(B) * b_pitch + item % ITEMS_PER_LINE(B);

    const uint block_row = item / 32 / BLOCKS_N * 8 * ITEM_M;
    const uint block_column = item / 32 % BLOCKS_N * 4 * ITEM_N;
    const uint lane_m = item % 32 / 4, lane_n = item % 4;
    __local real *A_write = (__local real *)A_stages
        + STAGED_LINE(A, item / ITEMS_PER_LINE(A), item % ITEMS_PER_LINE(A));
    __local real *B_write = (__local real *)B_stages
        + STAGED_LINE(B, item / ITEMS_PER_LINE(B), item % ITEMS_PER_LINE(B));
    const uint first_row = block_row + lane_m * PACK, first_z = MMA ? lane_n : 0;
    __local real *A_read = (__local real *)A_stages + STAGED(A, first_z, first_row);
    __local real *B_read = (__local real *)B_stages
        + STAGED(B, first_z, block_column + (MMA ? lane_m : lane_n) * PACK);
    real sums[ITEM_M][ITEM_N], A_values[2][ITEM_M], B_values[2][B_VALUES_PER_STEP];
    real A_prefetched[TILE_M * DEPTH / GROUP_SIZE], B_prefetched[TILE_N * DEPTH / GROUP_SIZE];
    UNROLLED_FOR(i, ITEM_M) UNROLLED_FOR(j, ITEM_N) sums[i][j] = 0;

    // The partial slice comes first, so that the loop handles only whole ones.
    int slices = (k + DEPTH - 1) / DEPTH, stage_step = 1;
    const int first_depth = k == 0 ? 0 : (k - 1) % DEPTH + 1;
    FETCH(first_depth)
    STAGE(A) STAGE(B)
    barrier(CLK_LOCAL_MEM_FENCE);
    FETCH_SLICE_IF(slices > 1)
    READ(0, 0)
    _Pragma("unroll 1") for (; slices > 0; slices--) UNROLLED_FOR(step, STEPS) {
        if (step == STEPS - 1) {
            SWAP_STAGES(A), SWAP_STAGES(B), stage_step = -stage_step;
            STAGE(A) STAGE(B)
            barrier(CLK_LOCAL_MEM_FENCE);
            FETCH_SLICE_IF(slices > 2)
        }
        READ((step + 1) % STEPS, (step + 1) % 2)
        const real *x = A_values[step % 2], *y = B_values[step % 2];
#if MMA == 16
        // Rows and columns are assigned to the instruction so that each work-item reads them in pairs.
        UNROLLED_FOR(i, ITEM_M / 2) UNROLLED_FOR(j, B_VALUES_PER_STEP) {
            real *upper = sums[2 * i] + j / 2 * 4 + j % 2, *lower = sums[2 * i + 1] + j / 2 * 4 + j % 2;
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                : "+d"(upper[0]), "+d"(upper[2]), "+d"(lower[0]), "+d"(lower[2])
                : "d"(x[2 * i]), "d"(x[2 * i + 1]), "d"(y[j]));
        }
#elif MMA == 8
        UNROLLED_FOR(i, ITEM_M) UNROLLED_FOR(j, B_VALUES_PER_STEP) {
            real *to = sums[i] + j / 2 * 4 + j % 2;
            asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(to[0]), "+d"(to[2]) : "d"(x[i]), "d"(y[j]));
        }
#else
        // A serpentine order, so that each multiplication shares an operand with the one before.
        UNROLLED_FOR(i, ITEM_M) UNROLLED_FOR(count, ITEM_N) {
            const int j = i % 2 ? ITEM_N - 1 - count : count;
            sums[i][j] += x[i] * y[j];
        }
#endif
    }

    const bool is_aligned = ((c_first + product * c_batch_stride) | c_pitch | n) % PACK == 0;
    UNROLLED_FOR(i, ITEM_M) UNROLLED_FOR(j, ITEM_N / PACK) {
        const uint row = top + first_row + i / PACK * 8 * PACK + i % PACK;
        const uint column = left + block_column + j * PACK / PACK_N * 4 * PACK_N
            + lane_n * PACK_N + j * PACK % PACK_N;
        __global real *to = c + row * c_pitch + column;
        if (row < own_row || row >= m) continue;
        if (!is_aligned) {
            UNROLLED_FOR(w, PACK) if (column + w >= own_column && column + w < n)
                to[w] = ALPHA_BETA(sums[i][j * PACK + w], to[w]);
        } else if (column >= own_column && column < n) {
            *(__global pack *)to = ALPHA_BETA(LOAD_PACK(sums[i] + j * PACK), *(__global pack *)to);
        }
    }
}
