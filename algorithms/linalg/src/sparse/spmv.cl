// Products with a sparse matrix in CSR form, a block of rows at a time. Any number of work-groups covers the
// whole matrix. On a GPU a group's size is a power of two, and on a CPU it is 1.
//
// `row_blocks` holds three tables, which the host code's `RowBlocks` builds:
//   1. A descriptor for each block, and then for each segment of a row that is too long for a block.
//        a block of rows       (first row, number of rows, first entry, number of entries)
//        a block of a long row (the row, 0, first segment, number of segments)
//        a segment             (its row, 0, first entry, number of entries)
//   2. For each block, the first columns of its four pages, or all ones if it has no 16-bit column indices.
//   3. A 16-bit column index for each entry: two bits choose a page, and PAGE_BITS give the column within it.
//
// The host code defines MAX_BLOCK_ENTRIES and PAGE_BITS.

typedef WITH_WIDTH(REAL, 2) real2;

// The parameters that describe the matrix. `segment_sums` holds what `sum_segments` computed from the same
// vector x. `counts` is the number of blocks and the number of segments.
//
// In a program for one part of a partitioned matrix, x has only the first `own_columns` values, and the rest are
// in `ghosts`. X_AT reads either.
#ifdef PARTITIONED
#define GHOST_PARAMETERS , __global const real *ghosts, uint own_columns
#define GHOST_ARGUMENTS , ghosts, own_columns
#define X_AT(column) ((column) < own_columns ? x[column] : ghosts[(column) - own_columns])
#else
#define GHOST_PARAMETERS
#define GHOST_ARGUMENTS
#define X_AT(column) x[column]
#endif
#define MATRIX_WITH(QUALIFIER)                                                                              \
    __global const real *QUALIFIER values, __global const uint *QUALIFIER indices,                          \
    __global const uint *QUALIFIER offsets, __global const uint4 *QUALIFIER row_blocks,                     \
    __global real *QUALIFIER segment_sums, uint2 counts GHOST_PARAMETERS
#define MATRIX MATRIX_WITH(restrict)
#define MATRIX_ARGUMENTS values, indices, offsets, row_blocks, segment_sums, counts GHOST_ARGUMENTS

#define INLINE static inline __attribute__((always_inline))

#ifdef GPU

// Loops over this work-item's share of the indices below `count`. Neighbours take neighbouring indices.
#define FOR_OWN(i, count) for (uint i = get_global_id(0); i < (count); i += get_global_size(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
// `tile` holds the products of a block's entries with x. It is padded, so that rows of 8 or 16 entries do not
// all start in the same bank of local memory.
#define SLOT(i) ((i) + (i) / 32)
#define DECLARE_TILE __local real tile[SLOT(MAX_BLOCK_ENTRIES)]
#define LOADS_IN_FLIGHT 8

// The column that a 16-bit index stands for.
INLINE uint expand_index(uint short_index, uint4 pages) {
    const uint2 pair = short_index & (2 << PAGE_BITS) ? pages.zw : pages.xy;
    return (short_index & (1 << PAGE_BITS) ? pair.y : pair.x) | (short_index & ((1 << PAGE_BITS) - 1));
}

#else

// Loops over this work-item's share of the indices below `count`, which is one contiguous range.
#define RANGE_START(item, count) (uint)((ulong)(count) * (item) / get_global_size(0))
#define FOR_OWN(i, count)                                                                                   \
    for (uint i = RANGE_START(get_global_id(0), count), last = RANGE_START(get_global_id(0) + 1, count);    \
         i < last; i++)
#define BARRIER
#define DECLARE_TILE __local real tile[1]

#endif

// The first of the sorted `indices` from `low` to `high` that is at least `column`, or else `high`.
INLINE uint find_column(__global const uint *indices, uint low, uint high, uint column) {
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (indices[middle] < column) low = middle + 1;
        else high = middle;
    }
    return low;
}

// A pseudo-random number from -1 to 1. The host code uses the same sequence.
INLINE real noise(uint index, uint seed) {
    uint bits = (index + seed * 0x9e3779b9) * 0x85ebca6b;
    bits = (bits ^ bits >> 15) * 0xc2b2ae35;
    return (real)(int)(bits ^ bits >> 13) / 0x80000000u;
}

// The local memory of reductions.
#define DECLARE_SCRATCH __local real2 scratch[MAX_GROUP_SIZE]

// Defines a function that reduces `value` with COMBINE over each team of `lanes` neighbouring work-items, and
// gives the result to the whole team.
#ifdef GPU
#define TEAM_REDUCTION(NAME, COMBINE)                                                                       \
INLINE real2 NAME(real2 value, uint lanes, __local real2 *scratch) {                                        \
    const uint item = get_local_id(0), lane = item & (lanes - 1);                                           \
    BARRIER;                                                                                                \
    scratch[item] = value;                                                                                  \
    for (uint stride = lanes / 2; stride > 0; stride /= 2) {                                                \
        BARRIER;                                                                                            \
        if (lane < stride) scratch[item] = COMBINE(scratch[item], scratch[item + stride]);                  \
    }                                                                                                       \
    BARRIER;                                                                                                \
    return scratch[item - lane];                                                                            \
}
#else
#define TEAM_REDUCTION(NAME, COMBINE)                                                                       \
INLINE real2 NAME(real2 value, uint lanes, __local real2 *scratch) { return value; }
#endif

#define PLUS(a, b) ((a) + (b))
TEAM_REDUCTION(team_sum, PLUS)
TEAM_REDUCTION(team_max, fmax)
#define GROUP_SUM(value) team_sum(value, get_local_size(0), scratch)

// The base-2 logarithm of the number of work-items that share each row of a block with this many `rows`.
INLINE uint lane_bits(uint rows) {
    return max((int)clz(max(rows, 1u) - 1) - (int)clz((uint)get_local_size(0)) - 1, 0);
}

// Multiplies each segment of the long rows by x.
__kernel void sum_segments(MATRIX, __global const real *restrict x) {
    DECLARE_SCRATCH;
    for (uint segment = get_group_id(0); segment < counts.y; segment += get_num_groups(0)) {
        const uint4 descriptor = row_blocks[counts.x + segment];
        real sum = 0;
        _Pragma("unroll 8") for (uint i = get_local_id(0); i < descriptor.w; i += get_local_size(0))
            sum += values[descriptor.z + i] * X_AT(indices[descriptor.z + i]);
        sum = GROUP_SUM((real2)(sum, 0)).x;
        if (get_local_id(0) == 0) segment_sums[segment] = sum;
    }
}

// What `multiply` does with s = alpha A x + beta b, where b is not read if beta is 0 and may be y.
enum {
    PLAIN,      // y = s
    WITH_DOTS,  // y = s, and it returns this work-item's part of the dot products (y · w, y · y)
    RELAXED     // y = x + w s, element by element
};
#define ROW_SUM (beta == 0 ? alpha * sum : alpha * sum + beta * b[row])
#define ROW_RESULT(w_value) (kind == RELAXED ? x[row] + (w_value) * ROW_SUM : ROW_SUM)

// Its parameters are not `restrict`, since Oclgrind cannot run what inlining makes of such parameters.
INLINE real2 multiply(MATRIX_WITH(), __global const real *x, __global real *y, real alpha, real beta,
                      __global const real *b, uint kind, __global const real *w, __local real *tile,
                      __local real2 *scratch) {
    const uint blocks = counts.x;
    real2 sums = 0;
#ifdef GPU
    const uint item = get_local_id(0), size = get_local_size(0);
    if (blocks == 0) return sums;
    __global const uint4 *all_pages = row_blocks + blocks + counts.y;
    __global const ushort *short_indices = (__global const ushort *)(all_pages + blocks);
    uint next_index = min((uint)get_group_id(0), blocks - 1), next_page = all_pages[next_index].x;
    uint4 next = row_blocks[next_index];
    for (uint index = get_group_id(0); index < blocks; index += get_num_groups(0)) {
        // All loads are issued before any is needed: the next block, this work-item's row, and the entries.
        const uint4 block = next;
        const bool has_short_indices = next_page != UINT_MAX;
        next_index = min(index + (uint)get_num_groups(0), blocks - 1);
        next = row_blocks[next_index], next_page = all_pages[next_index].x;
        const uint rows = max(block.y, 1u), bits = lane_bits(rows);
        const uint lanes = 1 << bits, lane = item & (lanes - 1);
        uint row = block.x + min(item >> bits, rows - 1), start = offsets[row], end = offsets[row + 1];
        real w_value = kind != PLAIN ? w[row] : 0;
        if (block.y == 0) {
            real sum = 0;
            for (uint i = item; i < block.w; i += size) sum += segment_sums[block.z + i];
            tile[SLOT(item)] = sum;
            start = block.z, end = block.z + size;
        } else {
            for (uint first = item; first < block.w; first += LOADS_IN_FLIGHT * size) {
                uint columns[LOADS_IN_FLIGHT];
                real products[LOADS_IN_FLIGHT];
                // Loads past the block's end repeat its last entry, into slots that no row reads.
                #define ENTRY (block.z + min(first + k * size, block.w - 1))
                UNROLLED_FOR(k, LOADS_IN_FLIGHT) products[k] = values[ENTRY];
                if (has_short_indices) {
                    const uint4 pages = all_pages[index];
                    UNROLLED_FOR(k, LOADS_IN_FLIGHT) columns[k] = short_indices[ENTRY];
                    UNROLLED_FOR(k, LOADS_IN_FLIGHT) columns[k] = expand_index(columns[k], pages);
                } else {
                    UNROLLED_FOR(k, LOADS_IN_FLIGHT) columns[k] = indices[ENTRY];
                }
                UNROLLED_FOR(k, LOADS_IN_FLIGHT) products[k] *= X_AT(columns[k]);
                UNROLLED_FOR(k, LOADS_IN_FLIGHT) tile[SLOT(first + k * size)] = products[k];
            }
        }
        BARRIER;
        for (uint first_row = 0; first_row < rows; first_row += size >> bits) {
            const uint own_row = first_row + (item >> bits);
            if (first_row > 0 && own_row < rows) {
                row = block.x + own_row, start = offsets[row], end = offsets[row + 1];
                w_value = kind != PLAIN ? w[row] : 0;
            }
            real sum = 0;
            for (uint i = start - block.z + lane; i < end - block.z; i += lanes) sum += tile[SLOT(i)];
            if (lanes > 1) sum = team_sum((real2)(sum, 0), lanes, scratch).x;
            if (lane == 0 && own_row < rows) {
                y[row] = sum = ROW_RESULT(w_value);
                sums += sum * (real2)(w_value, sum);
            }
        }
        BARRIER;
    }
#else
    FOR_OWN(index, blocks) {
        const uint4 block = row_blocks[index];
#ifdef PARTITIONED
        // Choosing between x and the ghosts for each entry costs a CPU a fifth of its speed. So a block whose
        // pages lie within the own columns reads x directly.
        const uint4 pages = row_blocks[blocks + counts.y + index];
        if (pages.x != UINT_MAX && all((pages == UINT_MAX) | ((pages | ((1u << PAGE_BITS) - 1)) < own_columns))) {
            for (uint row = block.x; row < block.x + block.y; row++) {
                real sum = 0;
                for (uint i = offsets[row]; i < offsets[row + 1]; i++) sum += values[i] * x[indices[i]];
                y[row] = sum = ROW_RESULT(w[row]);
                if (kind == WITH_DOTS) sums += sum * (real2)(w[row], sum);
            }
            continue;
        }
#endif
        for (uint row = block.x; row < block.x + max(block.y, 1u); row++) {
            real sum = 0;
            if (block.y == 0)
                for (uint i = 0; i < block.w; i++) sum += segment_sums[block.z + i];
            else
                for (uint i = offsets[row]; i < offsets[row + 1]; i++) sum += values[i] * X_AT(indices[i]);
            y[row] = sum = ROW_RESULT(w[row]);
            if (kind == WITH_DOTS) sums += sum * (real2)(w[row], sum);
        }
    }
#endif
    return sums;
}

__kernel void spmv(MATRIX, __global const real *restrict x, __global real *restrict y,
                   real alpha, real beta) {
    DECLARE_TILE;
    DECLARE_SCRATCH;
    multiply(MATRIX_ARGUMENTS, x, y, alpha, beta, y, PLAIN, x, tile, scratch);
}
