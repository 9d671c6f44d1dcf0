// Products with a sparse matrix, by the blocks of `schedule.rs`. It follows `prelude.cl`, and the
// program defines TILE, PAGE_BITS, and GPU if its groups run in parallel. A group's size is then a
// power of two, and otherwise 1. Any number of groups covers the whole matrix.

typedef WIDE(REAL, 2) real2;

#define MOST_IN_GROUP 256

// `pieces` holds what `sum_pieces` made of the same vector. `counts` are of blocks and of pieces.
#define MATRIX_WITH(QUALIFIER)                                                                  \
    __global const real *QUALIFIER values, __global const uint *QUALIFIER indices,              \
    __global const uint *QUALIFIER offsets, __global const uint4 *QUALIFIER schedule,           \
    __global real *QUALIFIER pieces, uint2 counts
#define MATRIX MATRIX_WITH(restrict)
#define THE_MATRIX values, indices, offsets, schedule, pieces, counts

#define INLINE static inline __attribute__((always_inline))

#ifdef GPU

// The indices below `count` that are this work-item's: neighbours take neighbouring ones.
#define EACH(i, count) for (uint i = get_global_id(0); i < (count); i += get_global_size(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
// Padded, so that rows of 8 or 16 entries do not all start in the same bank.
#define SLOT(i) ((i) + (i) / 32)
#define TILE_MEMORY __local real tile[SLOT(TILE)]
#define LOADS 8

INLINE uint decode(uint code, uint4 pages) {
    const uint2 pair = code & (2 << PAGE_BITS) ? pages.zw : pages.xy;
    return (code & (1 << PAGE_BITS) ? pair.y : pair.x) | (code & ((1 << PAGE_BITS) - 1));
}

#else

// Each work-item takes one stretch of them.
#define STRETCH(item, count) (uint)((ulong)(count) * (item) / get_global_size(0))
#define EACH(i, count)                                                                          \
    for (uint i = STRETCH(get_global_id(0), count), last = STRETCH(get_global_id(0) + 1, count); i < last; i++)
#define BARRIER
#define TILE_MEMORY __local real tile[1]

#endif

#define SCRATCH_MEMORY __local real2 scratch[MOST_IN_GROUP]

// Defines a function that gives each team of `lanes` neighbouring work-items all their values in one.
#ifdef GPU
#define TEAM_REDUCTION(NAME, COMBINE)                                                           \
INLINE real2 NAME(real2 value, uint lanes, __local real2 *scratch) {                            \
    const uint item = get_local_id(0), lane = item & (lanes - 1);                               \
    BARRIER;                                                                                    \
    scratch[item] = value;                                                                      \
    for (uint gap = lanes / 2; gap > 0; gap /= 2) {                                             \
        BARRIER;                                                                                \
        if (lane < gap) scratch[item] = COMBINE(scratch[item], scratch[item + gap]);            \
    }                                                                                           \
    BARRIER;                                                                                    \
    return scratch[item - lane];                                                                \
}
#else
#define TEAM_REDUCTION(NAME, COMBINE)                                                           \
INLINE real2 NAME(real2 value, uint lanes, __local real2 *scratch) { return value; }
#endif

#define PLUS(a, b) ((a) + (b))
TEAM_REDUCTION(team_sum, PLUS)
#define GROUP_SUM(value) team_sum(value, get_local_size(0), scratch)

// The base-2 logarithm of the work-items that share each of `rows` rows.
INLINE uint lane_bits(uint rows) {
    return max((int)clz(max(rows, 1u) - 1) - (int)clz((uint)get_local_size(0)) - 1, 0);
}

__kernel void sum_pieces(MATRIX, __global const real *restrict x) {
    SCRATCH_MEMORY;
    for (uint piece = get_group_id(0); piece < counts.y; piece += get_num_groups(0)) {
        const uint4 span = schedule[counts.x + piece];
        real sum = 0;
        _Pragma("unroll 8") for (uint i = get_local_id(0); i < span.w; i += get_local_size(0))
            sum += values[span.z + i] * x[indices[span.z + i]];
        sum = GROUP_SUM((real2)(sum, 0)).x;
        if (get_local_id(0) == 0) pieces[piece] = sum;
    }
}

// y = alpha A x + beta y, where y is not read if beta is 0. With `dots`, returns this work-item's
// part of (y · with, y · y).
// Only kernels' parameters are `restrict`: Oclgrind cannot run what inlining makes of others.
INLINE real2 multiply(MATRIX_WITH(), __global const real *x, __global real *y, real alpha, real beta, bool dots,
                      __global const real *with, __local real *tile, __local real2 *scratch) {
    const uint blocks = counts.x;
    real2 sums = 0;
#ifdef GPU
    const uint item = get_local_id(0), size = get_local_size(0);
    if (blocks == 0) return sums;
    __global const uint4 *all_pages = schedule + blocks + counts.y;
    __global const ushort *codes = (__global const ushort *)(all_pages + blocks);
    uint ahead = min((uint)get_group_id(0), blocks - 1), next_page = all_pages[ahead].x;
    uint4 next = schedule[ahead];
    for (uint at = get_group_id(0); at < blocks; at += get_num_groups(0)) {
        // Every load is begun before any is waited for: the next block, this item's row, the entries.
        const uint4 block = next;
        const bool is_coded = next_page != UINT_MAX;
        ahead = min(at + (uint)get_num_groups(0), blocks - 1);
        next = schedule[ahead], next_page = all_pages[ahead].x;
        const uint rows = max(block.y, 1u), bits = lane_bits(rows), lanes = 1 << bits, lane = item & (lanes - 1);
        uint row = block.x + min(item >> bits, rows - 1), start = offsets[row], end = offsets[row + 1];
        real factor = dots ? with[row] : 0;
        if (block.y == 0) {
            real sum = 0;
            for (uint i = item; i < block.w; i += size) sum += pieces[block.z + i];
            tile[SLOT(item)] = sum;
            start = block.z, end = block.z + size;
        } else {
            for (uint first = item; first < block.w; first += LOADS * size) {
                uint columns[LOADS];
                real products[LOADS];
                // Past the end they repeat the last entry, into slots that no row reads.
                #define ENTRY (block.z + min(first + k * size, block.w - 1))
                FOR(k, LOADS) products[k] = values[ENTRY];
                if (is_coded) {
                    const uint4 pages = all_pages[at];
                    FOR(k, LOADS) columns[k] = codes[ENTRY];
                    FOR(k, LOADS) columns[k] = decode(columns[k], pages);
                } else {
                    FOR(k, LOADS) columns[k] = indices[ENTRY];
                }
                FOR(k, LOADS) products[k] *= x[columns[k]];
                FOR(k, LOADS) tile[SLOT(first + k * size)] = products[k];
            }
        }
        BARRIER;
        for (uint done = 0; done < rows; done += size >> bits) {
            const uint mine = done + (item >> bits);
            if (done > 0 && mine < rows) {
                row = block.x + mine, start = offsets[row], end = offsets[row + 1];
                factor = dots ? with[row] : 0;
            }
            real sum = 0;
            for (uint i = start - block.z + lane; i < end - block.z; i += lanes) sum += tile[SLOT(i)];
            if (lanes > 1) sum = team_sum((real2)(sum, 0), lanes, scratch).x;
            if (lane == 0 && mine < rows) {
                y[row] = sum = beta == 0 ? alpha * sum : alpha * sum + beta * y[row];
                sums += sum * (real2)(factor, sum);
            }
        }
        BARRIER;
    }
#else
    EACH(at, blocks) {
        const uint4 block = schedule[at];
        for (uint row = block.x; row < block.x + max(block.y, 1u); row++) {
            real sum = 0;
            if (block.y == 0)
                for (uint i = 0; i < block.w; i++) sum += pieces[block.z + i];
            else
                for (uint i = offsets[row]; i < offsets[row + 1]; i++) sum += values[i] * x[indices[i]];
            y[row] = sum = beta == 0 ? alpha * sum : alpha * sum + beta * y[row];
            if (dots) sums += sum * (real2)(with[row], sum);
        }
    }
#endif
    return sums;
}

__kernel void spmv(MATRIX, __global const real *restrict x, __global real *restrict y, real alpha, real beta) {
    TILE_MEMORY;
    SCRATCH_MEMORY;
    multiply(THE_MATRIX, x, y, alpha, beta, false, x, tile, scratch);
}
