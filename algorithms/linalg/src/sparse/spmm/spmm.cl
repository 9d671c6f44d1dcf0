// C = alpha A B + beta C for a sparse A and `width` columns of dense B and C, where C is not read if beta is 0.
// If `is_absolute`, the magnitudes of A and B are multiplied. It follows `spmv.cl` in a program.

// Each of `in_b` and `in_c` has the position of the first value, and the strides of rows and of columns.
#define PRODUCT_PARAMETERS                                                                                  \
    MATRIX, __global const real *restrict b, ulong4 in_b, __global real *restrict c, ulong4 in_c,           \
    uint width, real alpha, real beta, uint is_absolute
#define AT(in, row, column) (in.x + (row) * in.y + (column) * in.z)
#define TERM(product) (is_absolute ? fabs(product) : (product))
#define STORE(row, column, sum)                                                                             \
    c[AT(in_c, row, column)] = beta == 0 ? alpha * (sum) : alpha * (sum) + beta * c[AT(in_c, row, column)]

// A team of work-items takes each row, with four columns at a time.
__kernel void multiply_by_rows(PRODUCT_PARAMETERS) {
    DECLARE_SCRATCH;
    const uint item = get_local_id(0);
    for (uint index = get_group_id(0); index < counts.x; index += get_num_groups(0)) {
        const uint4 block = row_blocks[index];
        const uint rows = max(block.y, 1u), bits = lane_bits(rows);
        const uint lanes = 1 << bits, lane = item & (lanes - 1);
        for (uint first_row = 0; first_row < rows; first_row += get_local_size(0) >> bits) {
            const uint own_row = first_row + (item >> bits), row = block.x + min(own_row, rows - 1);
            const uint start = offsets[row] + lane, end = offsets[row + 1];
            for (uint first = 0; first < width; first += 4) {
                real sums[4] = {0, 0, 0, 0};
                _Pragma("unroll 4") for (uint i = start; i < end; i += lanes) {
                    const real value = values[i];
                    const uint middle = indices[i];
                    UNROLLED_FOR(k, 4) sums[k] += TERM(value * b[AT(in_b, middle, min(first + k, width - 1))]);
                }
                if (lanes > 1) UNROLLED_FOR(k, 2) {
                    const real2 pair = team_sum((real2)(sums[2 * k], sums[2 * k + 1]), lanes, scratch);
                    sums[2 * k] = pair.x, sums[2 * k + 1] = pair.y;
                }
                if (lane == 0 && own_row < rows)
                    UNROLLED_FOR(k, 4) if (first + k < width) STORE(row, first + k, sums[k]);
            }
        }
    }
}

// Neighbouring work-items take neighbouring columns of a row, which suits a wide, row-major B.
__kernel void multiply_by_values(PRODUCT_PARAMETERS) {
    for (uint index = get_group_id(0); index < counts.x; index += get_num_groups(0)) {
        const uint4 block = row_blocks[index];
        for (uint at = get_local_id(0); at < max(block.y, 1u) * width; at += get_local_size(0)) {
            const uint row = block.x + at / width, column = at % width, end = offsets[row + 1];
            real sum = 0;
            _Pragma("unroll 4") for (uint i = offsets[row]; i < end; i++)
                sum += TERM(values[i] * b[AT(in_b, indices[i], column)]);
            STORE(row, column, sum);
        }
    }
}
