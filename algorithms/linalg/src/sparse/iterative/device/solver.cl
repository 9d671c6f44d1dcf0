// What the iterative methods share. It follows `spmv.cl`.
//
// No kernel waits for the host or for a launch that only adds up. Each leaves a record: the method's
// state, and one partial sum for each group. Every group of the next kernel adds up those sums for
// itself, in the same order, so all reach the same decision. Two records take turns, so that no
// kernel writes what it reads. Once a cycle has ended, its remaining launches only pass that on.
//
// Vectors of packs are padded with zeros to a whole pack, and those stay zeros.

enum { RUNNING, REACHED, BREAKDOWN };

typedef struct {
    uint iterations, end;
    real rho, alpha, omega;
} State;

// `target` is the norm that ends a cycle. The cycle's matrix is `scale` times the real one, and with
// `jacobi`, `inverse` is the inverse of its diagonal.
#define STEP                                                                                    \
    __global const State *restrict before, __global State *restrict after, uint rows,           \
    real target, real scale, uint jacobi, __global const pack *restrict inverse

#define PACKS ((rows + PACK - 1) / PACK)
#define SUMS_OF(record) ((__global real2 *)((__global char *)(record) + HEADER_BYTES))
#define PRECONDITIONED(value, i) (jacobi ? inverse[i] * (value) : (value))

#define PASS_ON(state) if (get_global_id(0) == 0) *after = (state)
#define PASS_ON_SUMS(value) {                                                                   \
    const real2 of_group = GROUP_SUM(value);                                                    \
    if (get_local_id(0) == 0) SUMS_OF(after)[get_group_id(0)] = of_group;                       \
}
#define STOP_IF_ENDED if (state.end) { PASS_ON(state); return; }
#define RESUME SCRATCH_MEMORY; State state = *before; STOP_IF_ENDED

INLINE real2 total_of(__global const real2 *sums, __local real2 *scratch) {
    real2 total = 0;
    for (uint group = get_local_id(0); group < get_num_groups(0); group += get_local_size(0)) total += sums[group];
    return GROUP_SUM(total);
}
#define TOTAL total_of(SUMS_OF(before), scratch)

// How a residual of this squared norm ends its cycle, if it does.
INLINE uint verdict(real squared, real target) {
    return squared <= target * target ? REACHED : squared < 1 / (EPSILON * EPSILON) ? RUNNING : BREAKDOWN;
}

// y = A x, and the sums (y · with, y · y).
__kernel void apply(STEP, MATRIX, __global const real *restrict x, __global real *restrict y,
                    __global const real *restrict with) {
    TILE_MEMORY;
    RESUME;
    PASS_ON(state);
    PASS_ON_SUMS(multiply(THE_MATRIX, x, y, scale, 0, true, with, tile, scratch));
}

__kernel void invert_diagonal(MATRIX, uint rows, real scale, __global real *restrict inverse) {
    EACH(row, rows) {
        // The row is in order, and has its diagonal.
        uint low = offsets[row], high = offsets[row + 1] - 1;
        while (low < high) {
            const uint middle = (low + high) / 2;
            if (indices[middle] < row) low = middle + 1;
            else high = middle;
        }
        inverse[row] = 1 / (scale * values[low]);
    }
}

// The candidate is x plus the correction, after the preconditioner if that is `owed`.
__kernel void correct(STEP, __global const real *restrict x, __global const real *restrict correction,
                      __global real *restrict candidate, real norm, uint owed) {
    EACH(i, rows) {
        const real step = jacobi && owed ? ((__global const real *)inverse)[i] * correction[i] : correction[i];
        candidate[i] = x[i] + step * norm * scale;
    }
}

// Each group's largest magnitude, and its sum of squares divided by the square of that.
TEAM_REDUCTION(team_max, fmax)
__kernel void measure(STEP, __global const real *restrict vector) {
    SCRATCH_MEMORY;
    real largest = 0, squares = 0;
    EACH(i, rows) largest = fmax(largest, fabs(vector[i]));
    largest = team_max((real2)largest, get_local_size(0), scratch).x;
    EACH(i, rows) {
        const real value = largest > 0 ? vector[i] / largest : vector[i];
        squares += value * value;
    }
    squares = GROUP_SUM((real2)squares).x;
    if (get_local_id(0) == 0) SUMS_OF(after)[get_group_id(0)] = (real2)(largest, squares);
}

// Sums of two reals, the second of which gathers the first's rounding errors: Dot2 of Ogita, Rump
// and Oishi, "Accurate sum and dot product" (2005).
INLINE real2 add_exactly(real2 a, real2 b) {
    #pragma OPENCL FP_CONTRACT OFF
    const real sum = a.x + b.x, of_b = sum - a.x;
    return (real2)(sum, ((a.x - (sum - of_b)) + (b.x - of_b)) + (a.y + b.y));
}
TEAM_REDUCTION(team_sum_exactly, add_exactly)

// r = b - A x, as if in twice the precision. It is NaN where x is not finite.
__kernel void residual(MATRIX, __global const real *restrict x, __global const real *restrict b,
                       __global real *restrict r) {
    SCRATCH_MEMORY;
    const uint item = get_local_id(0);
    for (uint at = get_group_id(0); at < counts.x; at += get_num_groups(0)) {
        const uint4 block = schedule[at];
        const uint rows = max(block.y, 1u), bits = lane_bits(rows), lanes = 1 << bits, lane = item & (lanes - 1);
        for (uint done = 0; done < rows; done += get_local_size(0) >> bits) {
            const uint mine = done + (item >> bits), row = block.x + min(mine, rows - 1);
            real2 sum = (real2)(lane == 0 ? b[row] : 0, 0 * x[row]);
            _Pragma("unroll 4") for (uint i = offsets[row] + lane; i < offsets[row + 1]; i += lanes) {
                // A plain product could be fused into the sum that follows.
                const real a = -values[i], factor = x[indices[i]], product = fma(a, factor, (real)0);
                sum = add_exactly(sum, (real2)(product, fma(a, factor, -product)));
            }
            if (lanes > 1) sum = team_sum_exactly(sum, lanes, scratch);
            if (lane == 0 && mine < rows) r[row] = sum.x + sum.y;
        }
    }
}
