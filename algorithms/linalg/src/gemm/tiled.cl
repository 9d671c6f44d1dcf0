// A group makes a TILE_M x TILE_N tile of C, and each work-item ITEM_M x ITEM_N of that in registers.
// Slices of A and B, DEPTH deep, pass through two stages of local memory. While one stage is
// multiplied, the next slice waits in registers, so there is one barrier for each slice.
//
// The program has this text once for each tiling, and defines:
//   KERNEL     the name
//   GUARDED    whether m and n may be less than a tile. If not, the last tiles are moved back to
//              overlap their neighbours, which spares every load its check.
//   MMA        0, or the rows of the NVIDIA f64 matrix instruction to use: 8 or 16
//
// A and B are loaded a value at a time: it is as fast, and needs no alignment.
//
// Work-items stand in blocks of 8 x 4, as that instruction needs, and local memory is read without
// bank conflicts that way too. Only the instruction relies on such a block running in step.

#define PACK_N (MMA ? 4 : PACK)
#define STEP (MMA ? 4 : 1)
#define STEPS (DEPTH / STEP)
#define BLOCKS_N (TILE_N / (4 * ITEM_N))
#define ITEMS (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#define FROM_B (MMA ? ITEM_N / 2 : ITEM_N)
#define PADDING 4
// Tiles are taken in bands of this many rows, so that those running together share more of the cache.
#define BAND 8

// How a slice of X, which is A or B, is shared out: LANES work-items along each of its lines.
#define A_TILE TILE_M
#define B_TILE TILE_N
#define LINES(X) (X##_ALONG_K ? X##_TILE : DEPTH)
#define LENGTH(X) (X##_ALONG_K ? DEPTH : X##_TILE)
#define LANES(X) MOST(X##_ALONG_K ? (MMA ? 4 : 8) : 32, ITEMS / LINES(X))
#define LOADS(X) (LENGTH(X) / LANES(X))
#define FOR_LOADS(X, ...)                                                                       \
    FOR(load, X##_TILE * DEPTH / ITEMS) {                                                       \
        const int down = load / LOADS(X) * (ITEMS / LANES(X)), along = load % LOADS(X) * LANES(X); \
        __VA_ARGS__                                                                             \
    }

#define FETCH_FROM(X, from, pitch, depth)                                                       \
    FOR_LOADS(X,                                                                                \
        const int line = item / LANES(X) + down, place = item % LANES(X) + along;               \
        const int x = X##_ALONG_K ? line : place, z = X##_ALONG_K ? place : line;               \
        const bool inside = (depth >= DEPTH || z < depth) && (!GUARDED || x < X##_left);        \
        X##_held[load] = inside ? from[down * pitch + along] : 0;)                              \
    from += depth * (X##_ALONG_K ? 1 : pitch)
#define FETCH(depth) { FETCH_FROM(A, a, a_pitch, depth); FETCH_FROM(B, b, b_pitch, depth); }

#define STAGE_SIZE(X) (DEPTH * (X##_TILE + PADDING))
#define STAGED(X, z, x) ((z) * (X##_TILE + PADDING) + (x))
#define STAGED_LINE(X, line, place) (X##_ALONG_K ? STAGED(X, place, line) : STAGED(X, line, place))
#define STAGE(X) FOR_LOADS(X, X##_to[STAGED_LINE(X, down, along)] = X##_held[load];)
#define CHANGE_STAGE(X) X##_to += turn * STAGE_SIZE(X), X##_from += turn * STAGE_SIZE(X)

#define READ_FROM(X, count, spacing, step, into)                                                \
    FOR(i, (count) / PACK) {                                                                    \
        const pack loaded = *(__local pack *)(X##_from + STAGED(X, (step) * STEP, i * (spacing))); \
        UNPACK(X##_values[into] + i * PACK, loaded);                                            \
    }
#define READ(step, into) { READ_FROM(A, ITEM_M, 8 * PACK, step, into) READ_FROM(B, FROM_B, 4 * PACK_N, step, into) }

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void KERNEL(PARAMETERS) {
    __local pack A_stages[2 * STAGE_SIZE(A) / PACK], B_stages[2 * STAGE_SIZE(B) / PACK];
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint tiles_m = (m + TILE_M - 1) / TILE_M, tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint product = group / (tiles_m * tiles_n), tile = group % (tiles_m * tiles_n);
    const uint band = tile / (BAND * tiles_n) * BAND, in_band = tile % (BAND * tiles_n);
    const uint band_rows = min(tiles_m - band, (uint)BAND);
    const uint own_row = (band + in_band % band_rows) * TILE_M, own_column = in_band / band_rows * TILE_N;
    const uint top = GUARDED ? own_row : min(own_row, m - TILE_M);
    const uint left = GUARDED ? own_column : min(own_column, n - TILE_N);
    const int A_left = m - top, B_left = n - left;
    GO_TO_PRODUCT(product);
    a += top * (A_ALONG_K ? a_pitch : 1) + item / LANES(A) * a_pitch + item % LANES(A);
    b += left * (B_ALONG_K ? b_pitch : 1) + item / LANES(B) * b_pitch + item % LANES(B);

    const uint block_row = item / 32 / BLOCKS_N * 8 * ITEM_M, block_column = item / 32 % BLOCKS_N * 4 * ITEM_N;
    const uint lane_m = item % 32 / 4, lane_n = item % 4;
    __local real *A_to = (__local real *)A_stages + STAGED_LINE(A, item / LANES(A), item % LANES(A));
    __local real *B_to = (__local real *)B_stages + STAGED_LINE(B, item / LANES(B), item % LANES(B));
    const uint first_row = block_row + lane_m * PACK, first_z = MMA ? lane_n : 0;
    __local real *A_from = (__local real *)A_stages + STAGED(A, first_z, first_row);
    __local real *B_from = (__local real *)B_stages + STAGED(B, first_z, block_column + (MMA ? lane_m : lane_n) * PACK);
    real sums[ITEM_M][ITEM_N], A_values[2][ITEM_M], B_values[2][FROM_B];
    real A_held[TILE_M * DEPTH / ITEMS], B_held[TILE_N * DEPTH / ITEMS];
    FOR(i, ITEM_M) FOR(j, ITEM_N) sums[i][j] = 0;

    // The short slice comes first, so that the loop has whole ones only.
    int slices = (k + DEPTH - 1) / DEPTH, turn = 1;
    const int first_depth = k == 0 ? 0 : (k - 1) % DEPTH + 1;
    FETCH(first_depth)
    STAGE(A) STAGE(B)
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slices > 1) FETCH(DEPTH)
    READ(0, 0)
    _Pragma("unroll 1") for (; slices > 0; slices--) FOR(step, STEPS) {
        if (step == STEPS - 1) {
            CHANGE_STAGE(A), CHANGE_STAGE(B), turn = -turn;
            STAGE(A) STAGE(B)
            barrier(CLK_LOCAL_MEM_FENCE);
            if (slices > 2) FETCH(DEPTH)
        }
        READ((step + 1) % STEPS, (step + 1) % 2)
        const real *x = A_values[step % 2], *y = B_values[step % 2];
#if MMA == 16
        // Rows and columns are dealt to the instruction so that each work-item reads them in pairs.
        FOR(i, ITEM_M / 2) FOR(j, FROM_B) {
            real *upper = sums[2 * i] + j / 2 * 4 + j % 2, *lower = sums[2 * i + 1] + j / 2 * 4 + j % 2;
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                : "+d"(upper[0]), "+d"(upper[2]), "+d"(lower[0]), "+d"(lower[2])
                : "d"(x[2 * i]), "d"(x[2 * i + 1]), "d"(y[j]));
        }
#elif MMA == 8
        FOR(i, ITEM_M) FOR(j, FROM_B) {
            real *to = sums[i] + j / 2 * 4 + j % 2;
            asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(to[0]), "+d"(to[2]) : "d"(x[i]), "d"(y[j]));
        }
#else
        // To and fro, so that each multiplication shares an operand with the one before.
        FOR(i, ITEM_M) FOR(along, ITEM_N) {
            const int j = i % 2 ? ITEM_N - 1 - along : along;
            sums[i][j] += x[i] * y[j];
        }
#endif
    }

    const bool is_aligned = ((c_first + product * c_next) | c_pitch | n) % PACK == 0;
    FOR(i, ITEM_M) FOR(j, ITEM_N / PACK) {
        const uint row = top + first_row + i / PACK * 8 * PACK + i % PACK;
        const uint column = left + block_column + j * PACK / PACK_N * 4 * PACK_N + lane_n * PACK_N + j * PACK % PACK_N;
        __global real *to = c + row * c_pitch + column;
        if (row < own_row || row >= m) continue;
        if (!is_aligned) {
            FOR(w, PACK) if (column + w >= own_column && column + w < n) to[w] = SCALED(sums[i][j * PACK + w], to[w]);
        } else if (column >= own_column && column < n) {
            *(__global pack *)to = SCALED(PACKED(sums[i] + j * PACK), *(__global pack *)to);
        }
    }
}
