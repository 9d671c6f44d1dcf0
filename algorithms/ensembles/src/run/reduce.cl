// Statistics of columns. `results/moments.rs` and `results/statistics.rs` do the same on the host.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
    ulong count;
    double mean, squares, min, max;
    ulong min_member, max_member;
} Moments;

typedef struct {
    double low, high, scale;
    // Its histogram has two cells more than bins, or none if it has no bins.
    uint column, bins, first_cell, unused;
} Measure;

static void merge(__local Moments *a, __local const Moments *b) {
    if (b->count == 0) return;
    if (a->count == 0 || b->min < a->min || (b->min == a->min && b->min_member < a->min_member)) {
        a->min = b->min;
        a->min_member = b->min_member;
    }
    if (a->count == 0 || b->max > a->max || (b->max == a->max && b->max_member < a->max_member)) {
        a->max = b->max;
        a->max_member = b->max_member;
    }
    const double share = (double)b->count / (a->count + b->count), gap = b->mean - a->mean;
    a->squares += b->squares + gap * share * a->count * gap;
    a->mean += gap * share;
    a->count += b->count;
}

// Each group takes `span` members of one measure. Its size is a power of two.
__kernel void reduce(
    __global const uint *restrict result, __global const Measure *restrict measures,
    __global Moments *restrict totals, __global uint *restrict histograms, __local Moments *shared,
    __local uint *cells, ulong first_member, ulong reals_at, uint count, uint stride, uint span, uint parts
) {
    const uint item = get_local_id(0), items = get_local_size(0), group = get_group_id(0);
    __global const Measure *measure = measures + group / parts;
    __global const real *values = (__global const real *)(result + reals_at) + (size_t)measure->column * stride;
    const uint bins = measure->bins, cell_count = bins ? bins + 2 : 0;
    const double low = measure->low, high = measure->high, scale = measure->scale;
    for (uint cell = item; cell < cell_count; cell += items) cells[cell] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint taken = 0, min_slot = 0, max_slot = 0;
    real first = 0, least = 0, most = 0;
    double sum = 0, squares = 0;
    const uint start = group % parts * span, end = min(start + span, count);
    for (uint slot = start + item; slot < end; slot += items) {
        const real value = values[slot];
        // Statuses above 1 are failures.
        if ((result[slot] & 7) > 1 || !isfinite(value)) continue;
        if (taken++ == 0) {
            first = least = most = value;
            min_slot = max_slot = slot;
        }
        const double deviation = (double)value - first;
        sum += deviation;
        squares += deviation * deviation;
        if (value < least) least = value, min_slot = slot;
        if (value > most) most = value, max_slot = slot;
        if (bins) atomic_inc(cells + (value < low ? 0 : value > high ? bins + 1 : 1 + min((uint)((value - low) * scale), bins - 1)));
    }
    const double shift = taken ? sum / taken : 0;
    __local Moments *own = shared + item;
    own->count = taken;
    own->mean = first + shift;
    own->squares = squares - sum * shift;
    own->min = least;
    own->max = most;
    own->min_member = taken ? first_member + min_slot : 0;
    own->max_member = taken ? first_member + max_slot : 0;

    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint cell = item; cell < cell_count; cell += items) {
        if (cells[cell]) atomic_add(histograms + measure->first_cell + cell, cells[cell]);
    }
    for (uint width = items / 2; width > 0; width /= 2) {
        if (item < width) merge(own, own + width);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0) totals[group] = *own;
}
