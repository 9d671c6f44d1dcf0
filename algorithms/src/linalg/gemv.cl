// y = A x. The program that includes this defines `real`.

#define MOST_IN_GROUP 256

// One work-item a row. Neighbouring work-items read neighbouring values of a column-major matrix.
__kernel void gemv_by_item(__global const real *a, __global const real *x, __global real *y,
                           ulong rows, ulong columns, ulong row_stride, ulong column_stride) {
    const ulong row = get_global_id(0);
    if (row >= rows) return;
    real sum = 0;
    for (ulong column = 0; column < columns; column++)
        sum += a[row * row_stride + column * column_stride] * x[column];
    y[row] = sum;
}

// One work-group a row, for long contiguous rows. Any number of groups of any size up to
// MOST_IN_GROUP will do.
__kernel void gemv_by_group(__global const real *a, __global const real *x, __global real *y,
                            ulong rows, ulong columns, ulong row_stride, ulong column_stride) {
    __local real sums[MOST_IN_GROUP];
    const uint item = get_local_id(0), size = get_local_size(0);
    for (ulong row = get_group_id(0); row < rows; row += get_num_groups(0)) {
        real sum = 0;
        for (ulong column = item; column < columns; column += size)
            sum += a[row * row_stride + column * column_stride] * x[column];
        sums[item] = sum;
        for (uint gap = MOST_IN_GROUP / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item < gap && item + gap < size) sums[item] += sums[item + gap];
        }
        if (item == 0) y[row] = sums[0];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
