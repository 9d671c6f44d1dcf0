// Filling a known pattern with the values of a transpose or a product. It follows `spmv.cl` in the program.
//
// A work-item takes each of the `rows`, which are a first row and an end. Where a row does not fit the pattern,
// `misfit` is raised to the complement of its number, so that the first such row is left there.

#define ARRAYS(name)                                                                                        \
    __global const real *restrict name##_values, __global const uint *restrict name##_indices,              \
    __global const uint *restrict name##_offsets
#define FILL_PARAMETERS                                                                                     \
    __global real *restrict values, __global const uint *restrict indices,                                  \
    __global const uint *restrict offsets, __global uint *misfit, uint2 rows

__kernel void fill_transpose(FILL_PARAMETERS, ARRAYS(a)) {
    FOR_OWN(at, rows.y - rows.x) {
        const uint row = rows.x + at;
        for (uint i = offsets[row]; i < offsets[row + 1]; i++) {
            const uint end = a_offsets[indices[i] + 1], entry = find_column(a_indices, a_offsets[indices[i]], end, row);
            if (entry < end && a_indices[entry] == row) values[i] = a_values[entry];
            else atomic_max(misfit, ~row);
        }
    }
}

__kernel void fill_product(FILL_PARAMETERS, ARRAYS(a), ARRAYS(b)) {
    FOR_OWN(at, rows.y - rows.x) {
        const uint row = rows.x + at, start = offsets[row], end = offsets[row + 1];
        for (uint i = start; i < end; i++) values[i] = 0;
        for (uint i = a_offsets[row]; i < a_offsets[row + 1]; i++) {
            const real factor = a_values[i];
            for (uint k = b_offsets[a_indices[i]], entry = start; k < b_offsets[a_indices[i] + 1]; k++) {
                entry = find_column(indices, entry, end, b_indices[k]);
                if (entry < end && indices[entry] == b_indices[k]) values[entry] += factor * b_values[k];
                else atomic_max(misfit, ~row);
            }
        }
    }
}
