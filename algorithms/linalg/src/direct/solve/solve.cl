// The parts of a blocked triangular solve that are not matrix products. The solutions `x` are the `count`
// columns of a row-major matrix. The host code defines MAX_BLOCK_ROWS.

// Copies an `order` x `count` matrix from one layout to another, and permutes its rows. With `permutation`
// 1, row i comes from row pivots[i]. With -1, row i goes to row pivots[i]. With 0, no row moves.
__kernel void permute_rows(__global const real *restrict from, __global real *restrict to,
                           __global const uint *restrict pivots, int permutation, ulong order, ulong count,
                           ulong from_row_stride, ulong from_column_stride,
                           ulong to_row_stride, ulong to_column_stride) {
    for (ulong index = get_global_id(0); index < order * count; index += get_global_size(0)) {
        const ulong row = index / count, column = index % count;
        to[(permutation < 0 ? pivots[row] : row) * to_row_stride + column * to_column_stride] =
            from[(permutation > 0 ? pivots[row] : row) * from_row_stride + column * from_column_stride];
    }
}

// Solves with a block of `size` rows on the diagonal of `square`. It starts at row `first`, and goes down if
// `direction` is 1 or up if it is -1. A work-group takes one column of `x` at a time, and has a work-item
// for each row.
__kernel void substitute(__global const real *restrict square, __global real *x,
                         long row_stride, long column_stride, long first, long direction, long count,
                         int size, int unit_diagonal) {
    __local real solved[MAX_BLOCK_ROWS];
    const int item = get_local_id(0);
    const long row = first + direction * item;
    __global const real *from = square + row * row_stride + first * column_stride;
    real entries[MAX_BLOCK_ROWS];
    UNROLLED_FOR(step, MAX_BLOCK_ROWS)
        entries[step] = step < item && item < size ? from[direction * step * column_stride] : 0;
    const real diagonal = item < size && !unit_diagonal ? from[direction * item * column_stride] : 1;
    for (long column = get_group_id(0); column < count; column += get_num_groups(0)) {
        real remainder = item < size ? x[row * count + column] : 0;
#ifdef GPU
        UNROLLED_FOR(step, MAX_BLOCK_ROWS) {
#else
        // The loop stays rolled, since CPU drivers take long to build unrolled barriers.
        for (int step = 0; step < size; step++) {
#endif
            if (item == step) solved[step] = remainder = remainder / diagonal;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item > step) remainder -= entries[step] * solved[step];
        }
        if (item < size) x[row * count + column] = remainder;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
