// The true residual of a system, and its norms. It follows `spmv.cl` in a program.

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

// Measures `vector` as it is (in x) and divided by `row_maxima` (in y). Each work-group writes two pairs to
// `sums`: its largest magnitudes, and its sums of squares divided by the squares of those. From them the
// host finds both norms without overflow.
__kernel void measure_norms(uint rows, __global const real *restrict vector,
                            __global const real *restrict row_maxima, __global real2 *restrict sums) {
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
        sums[2 * get_group_id(0)] = largest;
        sums[2 * get_group_id(0) + 1] = squares;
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
                const real a = -values[i], factor = X_AT(indices[i]), product = fma(a, factor, (real)0);
                sum = add_exactly(sum, (real2)(product, fma(a, factor, -product)));
            }
            if (lanes > 1) sum = team_sum_exactly(sum, lanes, scratch);
            if (lane == 0 && own_row < rows) r[row] = sum.x + sum.y;
        }
    }
}
