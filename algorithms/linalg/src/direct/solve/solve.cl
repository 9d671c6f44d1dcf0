// The parts of a substitution that are not products. The solutions `x` are the `count` columns of a
// row-major matrix.

#define MOST_IN_BLOCK 64

// Copies an `order` x `count` matrix from one layout to another, moving its rows: with `way` 1 from
// their pivots, with -1 to their pivots, and with 0 not at all.
__kernel void reorder(__global const real *restrict from, __global real *restrict to,
                      __global const uint *restrict pivots, int way, ulong order, ulong count,
                      ulong from_down, ulong from_across, ulong to_down, ulong to_across) {
    for (ulong at = get_global_id(0); at < order * count; at += get_global_size(0)) {
        const ulong row = at / count, column = at % count;
        to[(way < 0 ? pivots[row] : row) * to_down + column * to_across] =
            from[(way > 0 ? pivots[row] : row) * from_down + column * from_across];
    }
}

// Solves with a block of `size` rows on the diagonal, from row `first` on in `direction`, which is 1
// or -1. A group takes a solution at a time, and has a work-item for each row.
__kernel void substitute(__global const real *restrict square, __global real *x, long down, long across,
                         long first, long direction, long count, int size, int unit) {
    __local real solved[MOST_IN_BLOCK];
    const int item = get_local_id(0);
    const long row = first + direction * item;
    __global const real *from = square + row * down + first * across;
    real entries[MOST_IN_BLOCK];
    FOR(step, MOST_IN_BLOCK) entries[step] = step < item && item < size ? from[direction * step * across] : 0;
    const real diagonal = item < size && !unit ? from[direction * item * across] : 1;
    for (long column = get_group_id(0); column < count; column += get_num_groups(0)) {
        real rest = item < size ? x[row * count + column] : 0;
#ifdef GPU
        FOR(step, MOST_IN_BLOCK) {
#else
        // Unrolled barriers take CPU drivers long to build.
        for (int step = 0; step < size; step++) {
#endif
            if (item == step) solved[step] = rest = rest / diagonal;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item > step) rest -= entries[step] * solved[step];
        }
        if (item < size) x[row * count + column] = rest;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
