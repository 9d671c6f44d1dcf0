// The parts of a blocked LU or Cholesky factorisation that are not matrix products. `square` is column-major,
// with `order` rows. A panel is WIDTH columns from the diagonal down, and starts at row and column `first`.
//
// The host code defines:
//   WIDTH  the columns in a panel
//   GROUP  the size of a work-group, a power of two that is at least 2 * WIDTH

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
// Each work-group eliminates GROUP of them with partial pivoting, a row in each work-item, and copies its pivot
// rows as they were to `next_rows`, which has `next_count` rows.
//
// A round of one work-group is the last. It writes the factors of the panel's top WIDTH x WIDTH to `block`,
// column-major. It also writes `moves`, and applies them to `pivots`: row i of the panel comes from row
// moves[i], which gets row moves[WIDTH + i] if it is below the block.
WITH_GROUP(GROUP) choose_pivots(__global const real *restrict rows, __global const uint *restrict numbers,
                                __global real *restrict next_rows, __global uint *restrict next_numbers,
                                __global real *restrict block, __global uint *restrict moves,
                                __global uint *pivots, uint order, uint count, uint next_count, uint first,
                                uint width, uint is_first_round) {
    __local pack chosen_packs[WIDTH][WIDTH / PACK];
    __local uint best[WIDTH], winners[WIDTH], new_place[WIDTH];
    __local real (*const chosen)[WIDTH] = (__local real (*)[WIDTH])chosen_packs;
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint height = min(count - group * GROUP, (uint)GROUP), winner_count = min(height, width);
    const bool is_last_round = get_num_groups(0) == 1;
    const ulong pitch = is_first_round ? order : count;
    rows += (is_first_round ? first * pitch + first : 0) + group * GROUP;

    real row[WIDTH];
    bool is_live = item < height;
    UNROLLED_FOR(j, WIDTH) row[j] = is_live && j < width ? rows[j * pitch + item] : 0;
    if (item < WIDTH) best[item] = 0, new_place[item] = WIDTH;
    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) chosen[index / WIDTH][index % WIDTH] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_STEPS(step) {
        const uint key = is_live ? pivot_key(row[step], item, GROUP - 1) : 0;
        atomic_max(best + step, key);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_live && key == best[step]) {
            is_live = false;
            winners[step] = item;
            UNROLLED_FOR(p, WIDTH / PACK) if ((p + 1) * PACK > step || is_last_round)
                chosen_packs[step][p] = LOAD_PACK(row + p * PACK);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const reciprocal pivot = reciprocal_of(chosen[step][step]);
        row[step] = DIVIDED(row[step], pivot);
        FOR_AFTER(j, step) row[j] -= row[step] * chosen[step][j];
    }

    for (uint index = item; index < WIDTH * WIDTH; index += GROUP) {
        const uint i = index % WIDTH, j = index / WIDTH;
        if (is_last_round) block[index] = chosen[i][j];
        else if (i < winner_count)
            next_rows[j * next_count + group * WIDTH + i] = rows[j * pitch + winners[i]];
    }
    const bool has_winner = item < winner_count, is_moving = has_winner && is_last_round;
    uint from = item;
    if (has_winner) from = group * GROUP + winners[item];
    if (has_winner && !is_first_round) from = numbers[from];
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
WITH_GROUP(GROUP) move_rows(__global real *square, __global const uint *restrict moves, uint order,
                            uint first) {
    const uint to = get_local_id(0) % WIDTH, column = get_global_id(0) / WIDTH, from = moves[to];
    const bool is_moving = column < order && from != to;
    square += (ulong)min(column, order - 1) * order + first;
    const real incoming = is_moving ? square[from] : 0;
    const real outgoing = is_moving && from >= WIDTH ? square[moves[WIDTH + to]] : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (is_moving) square[to] = incoming;
    if (is_moving && from >= WIDTH) square[from] = outgoing;
}

// Stores the `block` of LU in `square`, and solves with it for the rest of the panel, with a work-item for
// each row. The work-groups from `row_groups` on solve for the rows of U to the right of the block, a column
// each.
WITH_GROUP(WIDTH) solve_panel(__global real *square, __global const real *restrict block, uint order,
                              uint first, uint row_groups) {
    __local real upper[WIDTH][WIDTH + PACK];
    __local reciprocal diagonal[WIDTH];
    const uint item = get_local_id(0), group = get_group_id(0);
    const bool is_column = group >= row_groups;
    const uint index = (is_column ? group - row_groups + 1 : group) * WIDTH + item;
    const bool is_inside = first + index < order;
    const ulong stride = is_column ? 1 : order;
    square += (ulong)first * order + first + (!is_inside ? 0 : is_column ? (ulong)index * order : index);
    real line[WIDTH], of_block[WIDTH];
    UNROLLED_FOR(j, WIDTH) of_block[j] = block[j * WIDTH + item];
    UNROLLED_FOR(j, WIDTH) line[j] = group > 0 && is_inside ? square[j * stride] : 0;
    diagonal[item] = reciprocal_of(is_column ? 1 : block[item * (WIDTH + 1)]);
    UNROLLED_FOR(j, WIDTH) *(is_column ? &upper[j][item] : &upper[item][j]) = of_block[j];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!is_inside) return;
    if (group == 0) {
        for (uint j = 0; j < WIDTH && first + j < order; j++) square[j * stride] = upper[item][j];
        return;
    }
    FOR_STEPS(step) {
        line[step] = DIVIDED(line[step], diagonal[step]);
        FOR_AFTER(j, step) line[j] -= line[step] * upper[step][j];
    }
    UNROLLED_FOR(j, WIDTH) square[j * stride] = line[j];
}

// Factorises a panel of Cholesky, with a work-item for each row. The elimination is that of L D L', which
// leaves the square roots to the end. A pivot that is not above 0 leaves 0 or NaN on the diagonal.
//
// Each work-group takes the panel's top WIDTH rows, and WIDTH of its own below them. Since all read the top
// rows, their factors go to `blocks`, which has WIDTH values for each column, until `measure_pivots` stores
// them.
WITH_GROUP(2 * WIDTH) factor_panel(__global real *square, __global real *restrict blocks, uint order,
                                   uint first) {
    __local real columns[WIDTH][WIDTH], inverse_roots[WIDTH];
    const uint item = get_local_id(0), group = get_group_id(0);
    const bool is_top = item < WIDTH;
    const uint index = is_top ? item : group * WIDTH + item;
    const bool is_inside = first + index < order;
    square += (ulong)first * order + (is_inside ? first + index : 0);
    real row[WIDTH];
    UNROLLED_FOR(j, WIDTH) row[j] = is_inside && j <= index ? square[(ulong)j * order] : j == index;
    FOR_STEPS(step) {
        if (is_top) columns[step][item] = row[step];
        barrier(CLK_LOCAL_MEM_FENCE);
        const reciprocal pivot = reciprocal_of(columns[step][step]);
        const real multiplier = DIVIDED(row[step], pivot);
        FOR_AFTER(j, step) row[j] -= multiplier * columns[step][j];
    }
    const real root = sqrt(columns[item % WIDTH][item % WIDTH]);
    if (is_top) inverse_roots[item] = 1 / root;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!is_inside || (is_top && group > 0)) return;
    __global real *const to = is_top ? blocks + (ulong)first * WIDTH + item : square;
    const ulong stride = is_top ? WIDTH : order;
    UNROLLED_FOR(j, WIDTH) if (j <= index) to[j * stride] = j < index ? row[j] * inverse_roots[j] : root;
}

// For each column, writes its pivot to `sizes`, and after it what the pivot is judged by. For LU that is the
// largest magnitude in the column of U, or NaN. For Cholesky it is the diagonal entry of `matrix`, and
// the column's part of `blocks` is stored too.
WITH_GROUP(GROUP) measure_pivots(__global real *square, __global const real *restrict matrix,
                                 __global const real *restrict blocks, __global real *restrict sizes,
                                 uint order, uint is_cholesky) {
    __local real largest[GROUP];
    const uint item = get_local_id(0), column = get_group_id(0);
    const ulong diagonal = (ulong)column * order + column;
    const uint in_block = column % WIDTH + item;
    if (is_cholesky && in_block < WIDTH && column + item < order)
        square[diagonal + item] = blocks[(ulong)column * WIDTH + in_block];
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
    if (item > 0) return;
    sizes[2 * column] = square[diagonal];
    sizes[2 * column + 1] = is_cholesky ? matrix[diagonal] : own;
}
