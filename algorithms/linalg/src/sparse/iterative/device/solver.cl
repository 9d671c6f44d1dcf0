// What the iterative methods' kernels share. It follows `spmv.cl` in the program, and uses its macros: MATRIX
// for the matrix's parameters, FOR_OWN for a work-item's share of a loop, and GROUP_SUM.
//
// No kernel waits for the host, and no launch only adds up. Instead each kernel writes a record: the method's
// state, and a pair of partial sums for each work-group. Every group of the next kernel adds up those sums
// for itself, in the same order, so all groups reach the same decision. Two records alternate, so that no
// kernel writes the one that it reads. Once a cycle has ended, its remaining launches only copy the state.
//
// A `pack` is the 16-byte vector of PACK reals. Vectors of packs are padded with zeros, which stay zeros.

// The values of `State.end`. The host's `CycleEnd` has the same numbers.
enum { RUNNING, TARGET_REACHED, BREAKDOWN };

// The start of a record. The sums follow it, HEADER_BYTES from the start.
typedef struct {
    uint iterations, end;
    real rho, alpha, omega;
} State;

// The first parameters of most kernels. A cycle ends when its residual's norm falls to `target`. It works
// with `scale` times the matrix, and if `jacobi` is set, `inverse_diagonal` is the inverse of that one's
// diagonal.
#define COMMON_PARAMETERS                                                                                   \
    __global const State *restrict previous, __global State *restrict next_record, uint rows,               \
    real target, real scale, uint jacobi, __global const pack *restrict inverse_diagonal

#define PACKS ((rows + PACK - 1) / PACK)
#define SUMS_OF(record) ((__global real2 *)((__global char *)(record) + HEADER_BYTES))
#define PRECONDITIONED(value, i) (jacobi ? inverse_diagonal[i] * (value) : (value))

// WRITE_SUMS adds up a pair of values over the work-group, and writes the result to the next record.
#define WRITE_STATE(state) if (get_global_id(0) == 0) *next_record = (state)
#define WRITE_SUMS(value) {                                                                                 \
    const real2 group_sums = GROUP_SUM(value);                                                              \
    if (get_local_id(0) == 0) SUMS_OF(next_record)[get_group_id(0)] = group_sums;                           \
}
#define RETURN_IF_ENDED if (state.end) { WRITE_STATE(state); return; }
#define READ_STATE_OR_RETURN DECLARE_SCRATCH; State state = *previous; RETURN_IF_ENDED

// The total of one pair of partial sums from each work-group.
INLINE real2 add_up_groups(__global const real2 *sums, __local real2 *scratch) {
    real2 total = 0;
    for (uint group = get_local_id(0); group < get_num_groups(0); group += get_local_size(0))
        total += sums[group];
    return GROUP_SUM(total);
}
#define PREVIOUS_SUMS add_up_groups(SUMS_OF(previous), scratch)

// Whether a residual of this squared norm ends the cycle, and how.
INLINE uint check_residual(real squared, real target) {
    return squared <= target * target ? TARGET_REACHED
        : squared < 1 / (EPSILON * EPSILON) ? RUNNING : BREAKDOWN;
}

// y = A x, and the sums (y · w, y · y).
__kernel void multiply_and_dot(COMMON_PARAMETERS, MATRIX, __global const real *restrict x,
                               __global real *restrict y, __global const real *restrict w) {
    DECLARE_TILE;
    READ_STATE_OR_RETURN;
    WRITE_STATE(state);
    WRITE_SUMS(multiply(MATRIX_ARGUMENTS, x, y, scale, 0, true, w, tile, scratch));
}

// Sets up the Jacobi preconditioner.
__kernel void invert_diagonal(MATRIX, uint rows, real scale, __global real *restrict inverse_diagonal) {
    FOR_OWN(row, rows) {
        // A binary search: the row is sorted by column, and has a diagonal entry.
        uint low = offsets[row], high = offsets[row + 1] - 1;
        while (low < high) {
            const uint middle = (low + high) / 2;
            if (indices[middle] < row) low = middle + 1;
            else high = middle;
        }
        inverse_diagonal[row] = 1 / (scale * values[low]);
    }
}

// Makes the candidate for the next x: x plus the cycle's correction, with the cycle's scaling undone. A
// method that preconditions on the right leaves the preconditioner to be applied here.
__kernel void add_correction(COMMON_PARAMETERS, __global const real *restrict x,
                             __global const real *restrict correction, __global real *restrict candidate,
                             real norm, uint is_right_preconditioned) {
    FOR_OWN(i, rows) {
        const real step = jacobi && is_right_preconditioned
            ? ((__global const real *)inverse_diagonal)[i] * correction[i] : correction[i];
        candidate[i] = x[i] + step * norm * scale;
    }
}

TEAM_REDUCTION(team_max, fmax)

// Finds the largest magnitude in each of the matrix's `all_rows`, or 1 for a row of zeros and for the
// padding. If `divides`, it also writes the matrix's values, each divided by that of its row, to
// `divided_values`.
__kernel void find_row_maxima(MATRIX, uint all_rows, __global real *restrict row_maxima, uint divides,
                              __global real *restrict divided_values) {
    DECLARE_SCRATCH;
    const uint item = get_local_id(0);
    if (get_global_id(0) == 0)
        for (uint row = all_rows; row % PACK != 0; row++) row_maxima[row] = 1;
    for (uint index = get_group_id(0); index < counts.x; index += get_num_groups(0)) {
        const uint4 block = row_blocks[index];
        const uint rows = max(block.y, 1u), bits = lane_bits(rows);
        const uint lanes = 1 << bits, lane = item & (lanes - 1);
        for (uint first_row = 0; first_row < rows; first_row += get_local_size(0) >> bits) {
            const uint own_row = first_row + (item >> bits), row = block.x + min(own_row, rows - 1);
            const uint first = offsets[row] + lane, end = own_row < rows ? offsets[row + 1] : 0;
            real largest = 0;
            for (uint i = first; i < end; i += lanes) largest = fmax(largest, fabs(values[i]));
            if (lanes > 1) largest = team_max((real2)largest, lanes, scratch).x;
            if (largest == 0) largest = 1;
            if (lane == 0 && own_row < rows) row_maxima[row] = largest;
            if (divides)
                for (uint i = first; i < end; i += lanes) divided_values[i] = values[i] / largest;
        }
    }
}

// Turns the residual r into that of the system whose rows are divided by their maxima.
__kernel void divide_rows(COMMON_PARAMETERS, __global pack *restrict r,
                          __global const pack *restrict row_maxima) {
    FOR_OWN(i, PACKS) r[i] /= row_maxima[i];
}

// Measures `vector` as it is (in x) and divided by `row_maxima` (in y). Each work-group writes two pairs to
// the record: its largest magnitudes, and its sums of squares divided by the squares of those. From them the
// host finds both norms without overflow.
__kernel void measure_norms(COMMON_PARAMETERS, __global const real *restrict vector,
                            __global const real *restrict row_maxima) {
    DECLARE_SCRATCH;
    real2 largest = 0, squares = 0;
    FOR_OWN(i, rows) largest = fmax(largest, fabs((real2)(vector[i], vector[i] / row_maxima[i])));
    largest = team_max(largest, get_local_size(0), scratch);
    const real2 divisor = (real2)(largest.x > 0 ? largest.x : 1, largest.y > 0 ? largest.y : 1);
    FOR_OWN(i, rows) {
        const real2 value = (real2)(vector[i], vector[i] / row_maxima[i]) / divisor;
        squares += value * value;
    }
    squares = GROUP_SUM(squares);
    if (get_local_id(0) == 0) {
        SUMS_OF(next_record)[2 * get_group_id(0)] = largest;
        SUMS_OF(next_record)[2 * get_group_id(0) + 1] = squares;
    }
}

// Adds two compensated sums, each a value and its accumulated rounding error: Dot2 of Ogita, Rump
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
    DECLARE_SCRATCH;
    const uint item = get_local_id(0);
    for (uint index = get_group_id(0); index < counts.x; index += get_num_groups(0)) {
        const uint4 block = row_blocks[index];
        const uint rows = max(block.y, 1u), bits = lane_bits(rows);
        const uint lanes = 1 << bits, lane = item & (lanes - 1);
        for (uint first_row = 0; first_row < rows; first_row += get_local_size(0) >> bits) {
            const uint own_row = first_row + (item >> bits), row = block.x + min(own_row, rows - 1);
            real2 sum = (real2)(lane == 0 ? b[row] : 0, 0 * x[row]);
            _Pragma("unroll 4") for (uint i = offsets[row] + lane; i < offsets[row + 1]; i += lanes) {
                // fma keeps the rounded product from being fused into the sum that follows.
                const real a = -values[i], factor = x[indices[i]], product = fma(a, factor, (real)0);
                sum = add_exactly(sum, (real2)(product, fma(a, factor, -product)));
            }
            if (lanes > 1) sum = team_sum_exactly(sum, lanes, scratch);
            if (lane == 0 && own_row < rows) r[row] = sum.x + sum.y;
        }
    }
}
