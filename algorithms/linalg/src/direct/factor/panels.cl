// The parts of a blocked LU or Cholesky factorisation that are not matrix products. `square` is column-major,
// with `order` rows. A panel is WIDTH columns from the diagonal down, and starts at row and column `first`.
// `block` holds the factors of the panel's top WIDTH x WIDTH, column-major, until `solve_panel` stores them.
//
// The host code defines:
//   WIDTH  the columns in a panel
//   GROUP  the size of a work-group, a power of two that is at least WIDTH
//   ROWS   the rows that one work-item of `choose_pivots` holds. GROUP * ROWS is at least 2 * WIDTH.

#define SLOTS (GROUP * ROWS)
#define WITH_GROUP(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void

#ifdef GPU
// Unrolling keeps a row in registers.
#define FOR_STEPS(step) UNROLLED_FOR(step, WIDTH)
#define FOR_AFTER(index, step) UNROLLED_FOR(index, WIDTH) if (index > step)
#else
// CPU drivers take long to build unrolled barriers.
#define FOR_STEPS(step) _Pragma("unroll 1") for (int step = 0; step < WIDTH; step++)
#define FOR_AFTER(index, step) for (int index = step + 1; index < WIDTH; index++)
#endif

// Copies `matrix` to `square`, a tile of WIDTH x WIDTH for each work-group. With `lower_only`, zeros stand for
// what is above the diagonal. Also numbers the rows in `pivots`, if there are any.
WITH_GROUP(GROUP) load_square(__global const real *restrict matrix, __global real *restrict square,
                              __global uint *restrict pivots, uint order, uint by_rows, uint lower_only) {
    __local real tile[WIDTH][WIDTH + 1];
    const uint tiles = (order + WIDTH - 1) / WIDTH, item = get_local_id(0);
    const uint top = get_group_id(0) % tiles * WIDTH, left = get_group_id(0) / tiles * WIDTH;
    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) {
        const uint i = by_rows ? index / WIDTH : index % WIDTH, j = by_rows ? index % WIDTH : index / WIDTH;
        const ulong row = top + i, column = left + j;
        const bool is_read = row < order && column < order && (!lower_only || row >= column);
        tile[j][i] = is_read ? matrix[by_rows ? row * order + column : column * order + row] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) {
        const ulong row = top + index % WIDTH, column = left + index / WIDTH;
        if (row < order && column < order) square[column * order + row] = tile[index / WIDTH][index % WIDTH];
    }
    if (!lower_only && left == 0 && item < WIDTH && top + item < order) pivots[top + item] = top + item;
}

// One round of tournament pivoting, after L. Grigori, J. Demmel and H. Xiang, "CALU: a communication optimal
// LU factorization algorithm", SIAM J. Matrix Anal. Appl. 32 (2011).
//
// The round's `count` candidate rows, of `width` values, are column-major. In the first round they are
// the panel, and `rows` is the square. Later, `numbers` has the row of the panel that each is a copy of.
// Each work-group eliminates SLOTS of them with partial pivoting, and copies its pivot rows as they were to
// `next_rows`, which has `next_count` rows.
//
// A round of one work-group is the last. It writes `block`, and `moves`: row i of the panel comes from row
// moves[i], which gets row moves[WIDTH + i] if it is below the block. It applies those moves to `pivots`.
WITH_GROUP(GROUP) choose_pivots(__global const real *restrict rows, __global const uint *restrict numbers,
                                __global real *restrict next_rows, __global uint *restrict next_numbers,
                                __global real *restrict block, __global uint *restrict moves,
                                __global uint *pivots, uint order, uint count, uint next_count, uint first,
                                uint width, uint is_first_round) {
    __local pack chosen_packs[WIDTH][WIDTH / PACK];
    __local uint best[WIDTH], winners[WIDTH], new_place[WIDTH];
    __local real (*const chosen)[WIDTH] = (__local real (*)[WIDTH])chosen_packs;
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint height = min(count - group * SLOTS, (uint)SLOTS), winner_count = min(height, width);
    const bool is_last_round = get_num_groups(0) == 1;
    const ulong pitch = is_first_round ? order : count;
    rows += (is_first_round ? first * pitch + first : 0) + group * SLOTS;

    real row[ROWS][WIDTH];
    bool is_live[ROWS];
    UNROLLED_FOR(r, ROWS) {
        is_live[r] = r * GROUP + item < height;
        UNROLLED_FOR(j, WIDTH) row[r][j] = is_live[r] && j < width ? rows[j * pitch + r * GROUP + item] : 0;
    }
    if (item < WIDTH) best[item] = 0, new_place[item] = WIDTH;
    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) chosen[index / WIDTH][index % WIDTH] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_STEPS(step) {
        uint keys[ROWS], key = 0;
        UNROLLED_FOR(r, ROWS) {
            keys[r] = is_live[r] ? pivot_key(row[r][step], r * GROUP + item, SLOTS - 1) : 0;
            key = max(key, keys[r]);
        }
        atomic_max(best + step, key);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED_FOR(r, ROWS) if (is_live[r] && keys[r] == best[step]) {
            is_live[r] = false;
            winners[step] = r * GROUP + item;
            UNROLLED_FOR(p, WIDTH / PACK) if ((p + 1) * PACK > step || is_last_round)
                chosen_packs[step][p] = LOAD_PACK(row[r] + p * PACK);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        // Below a pivot of 0 there are only zeros, so any divisor will do.
        const real pivot = chosen[step][step] != 0 ? chosen[step][step] : 1;
        UNROLLED_FOR(r, ROWS) row[r][step] /= pivot;
        FOR_AFTER(j, step) UNROLLED_FOR(r, ROWS) row[r][j] -= row[r][step] * chosen[step][j];
    }

    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) {
        const uint i = index % WIDTH, j = index / WIDTH;
        if (is_last_round) block[index] = chosen[i][j];
        else if (i < winner_count) next_rows[j * next_count + group * WIDTH + i] = rows[j * pitch + winners[i]];
    }
    const bool has_winner = item < winner_count, is_moving = has_winner && is_last_round;
    uint from = item;
    if (has_winner) from = is_first_round ? group * SLOTS + winners[item] : numbers[group * SLOTS + winners[item]];
    if (has_winner && !is_last_round) next_numbers[group * WIDTH + item] = from;
    if (is_moving && from < WIDTH) new_place[from] = item;
    barrier(CLK_LOCAL_MEM_FENCE);
    // A row of the block that is chosen too displaces another, and so on, until one has to leave the block.
    uint displaced = item, incoming = 0, outgoing = 0;
    if (is_moving) {
        while (from >= WIDTH && new_place[displaced] < WIDTH) displaced = new_place[displaced];
        incoming = pivots[first + from], outgoing = pivots[first + displaced];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (is_moving) pivots[first + item] = incoming;
    if (is_moving && from >= WIDTH) pivots[first + from] = outgoing;
    if (is_last_round && item < WIDTH) moves[item] = from, moves[WIDTH + item] = displaced;
}

// Applies the `moves` of `choose_pivots` to every column of `square`, with WIDTH work-items for each.
WITH_GROUP(GROUP) move_rows(__global real *square, __global const uint *restrict moves, uint order, uint first) {
    const uint to = get_local_id(0) % WIDTH, column = get_global_id(0) / WIDTH, from = moves[to];
    const bool is_moving = column < order && from != to;
    square += (ulong)min(column, order - 1) * order + first;
    const real incoming = is_moving ? square[from] : 0;
    const real outgoing = is_moving && from >= WIDTH ? square[moves[WIDTH + to]] : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (is_moving) square[to] = incoming;
    if (is_moving && from >= WIDTH) square[from] = outgoing;
}

// Writes to `block` the Cholesky factor of the panel's top `width` rows, with a work-item for each. The
// elimination is that of L D L', which leaves the square roots to the end. A pivot that is not above 0 leaves
// 0 or NaN on the diagonal.
WITH_GROUP(WIDTH) factor_block(__global const real *restrict square, __global real *restrict block, uint order,
                               uint first, uint width) {
    __local real columns[WIDTH][WIDTH], roots[WIDTH];
    const uint item = get_local_id(0);
    square += (ulong)first * order + first;
    real row[WIDTH];
    UNROLLED_FOR(j, WIDTH) row[j] = j <= item && item < width ? square[(ulong)j * order + item] : j == item;
    FOR_STEPS(step) {
        columns[step][item] = row[step];
        barrier(CLK_LOCAL_MEM_FENCE);
        const real multiplier = (item > step ? row[step] : 1) / columns[step][step];
        FOR_AFTER(j, step) row[j] -= multiplier * columns[step][j];
    }
    const real root = sqrt(columns[item][item]);
    roots[item] = 1 / root;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED_FOR(j, WIDTH) block[j * WIDTH + item] = j < item ? row[j] * roots[j] : j == item ? root : 0;
}

// Stores `block` in `square`, and solves with it for the rest of the panel, with a work-item for each row. The
// work-groups from `row_groups` on solve for the rows of U to the right of the block, a column each.
WITH_GROUP(WIDTH) solve_panel(__global real *square, __global const real *restrict block, uint order, uint first,
                              uint row_groups, uint is_cholesky) {
    __local real upper[WIDTH][WIDTH + PACK];
    const uint item = get_local_id(0), group = get_group_id(0);
    const bool is_column = group >= row_groups;
    square += (ulong)first * order + first;
    real line[WIDTH];
    UNROLLED_FOR(j, WIDTH) line[j] = block[j * WIDTH + item];
    if (group == 0) {
        UNROLLED_FOR(j, WIDTH) if (first + max(item, (uint)j) < order) square[(ulong)j * order + item] = line[j];
    }
    UNROLLED_FOR(j, WIDTH) *(is_column || is_cholesky ? &upper[j][item] : &upper[item][j]) = line[j];
    const uint index = (is_column ? group - row_groups + 1 : group) * WIDTH + item;
    const bool is_inside = group > 0 && first + index < order;
    const ulong stride = is_column ? 1 : order;
    square += !is_inside ? 0 : is_column ? (ulong)index * order : index;
    UNROLLED_FOR(j, WIDTH) line[j] = is_inside ? square[j * stride] : 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!is_inside) return;
    FOR_STEPS(step) {
        if (!is_column && upper[step][step] != 0) line[step] /= upper[step][step];
        FOR_AFTER(j, step) line[j] -= line[step] * upper[step][j];
    }
    UNROLLED_FOR(j, WIDTH) square[j * stride] = line[j];
}

// For each column, writes its pivot to `sizes`, and after it what the pivot is judged by. For LU that is the
// largest magnitude in the column of U, or NaN. For Cholesky it is the diagonal entry of `matrix`.
WITH_GROUP(GROUP) measure_pivots(__global const real *restrict square, __global const real *restrict matrix,
                                 __global real *restrict sizes, uint order, uint is_cholesky) {
    __local real largest[GROUP];
    const uint item = get_local_id(0), column = get_group_id(0);
    const ulong diagonal = (ulong)column * order + column;
    real own = 0;
    for (uint row = item; row <= column && !is_cholesky; row += GROUP) {
        const real size = fabs(square[(ulong)column * order + row]);
        own = size > own || isnan(size) ? size : own;
    }
    largest[item] = own;
    for (uint half_size = GROUP / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const real size = item < half_size ? largest[item + half_size] : 0;
        if (size > own || isnan(size)) largest[item] = own = size;
    }
    if (item == 0) sizes[2 * column] = square[diagonal], sizes[2 * column + 1] = is_cholesky ? matrix[diagonal] : own;
}
