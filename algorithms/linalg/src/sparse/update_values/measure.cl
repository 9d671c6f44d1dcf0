// The statistics of a sparse matrix's values that solvers need. It follows `spmv.cl` in the program.

// Each work-group writes to `extremes` its largest magnitude, which is infinite if a value is not finite, and its
// smallest on the diagonal. It writes the first row that has the latter to `rows_of_least`.
__kernel void measure_values(MATRIX, uint rows, __global real2 *restrict extremes,
                             __global uint *restrict rows_of_least) {
    DECLARE_SCRATCH;
    __local uint first_rows[MAX_GROUP_SIZE];
    real largest = 0, least = INFINITY;
    uint row_of_least = UINT_MAX;
    const uint entries = offsets[rows];
    FOR_OWN(i, entries) largest = isfinite(values[i]) ? fmax(largest, fabs(values[i])) : INFINITY;
    FOR_OWN(row, rows) {
        const uint end = offsets[row + 1], entry = find_column(indices, offsets[row], end, row);
        const real magnitude = entry < end && indices[entry] == row ? fabs(values[entry]) : 0;
        if (magnitude < least) least = magnitude, row_of_least = row;
    }
    const real2 all = team_max((real2)(largest, -least), get_local_size(0), scratch);
    first_rows[get_local_id(0)] = least == -all.y ? row_of_least : UINT_MAX;
    BARRIER;
    if (get_local_id(0) == 0) {
        for (uint item = 0; item < get_local_size(0); item++) first_rows[0] = min(first_rows[0], first_rows[item]);
        extremes[get_group_id(0)] = (real2)(all.x, -all.y);
        rows_of_least[get_group_id(0)] = first_rows[0];
    }
}
