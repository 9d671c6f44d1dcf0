// The sums of Sobol indices. `results/draw_sums.rs` and `results/indices.rs` do the same on the host.

#define TERMS 6
#define PRODUCTS (TERMS * (TERMS + 1) / 2)

// Whether the draw of `size` members that starts at `position` counts for the name whose member is at `place`.
static bool draw_counts(BLOCK, __global const real *values, uint position, uint size, uint place) {
    for (uint member = 0; block.has_failures && member < size; member++) {
        if (IS_FAILURE(result[block.outcomes_at + position + member])) return false;
    }
    return isfinite(values[position]) && isfinite(values[position + 1]) && isfinite(values[position + place]);
}

// Each work-group takes one name of one quantity over one span, which is a first position and a number of whole
// draws. It stores a centre, and then the sums.
__kernel void sum_draws(
    BLOCK, __global const uint *restrict offsets, __global const uint *restrict spans,
    __global double *restrict totals, __local double *shared, uint quantities, uint names
) {
    const uint item = get_local_id(0), items = get_local_size(0), group = get_group_id(0);
    const uint size = names + 2, place = group % names + 2, span = group / names / quantities;
    const uint start = spans[2 * span], draws = spans[2 * span + 1];
    __global const real *values = VALUES(offsets[group / names % quantities]);
    uint first = 0;
    while (first < draws && !draw_counts(result, block, values, start + first * size, size, place)) first++;
    const double centre = first < draws ? values[start + first * size] : 0;

    double products[PRODUCTS];
    for (uint product = 0; product < PRODUCTS; product++) products[product] = 0;
    for (uint draw = first + item; draw < draws; draw += items) {
        const uint position = start + draw * size;
        if (!draw_counts(result, block, values, position, size, place)) continue;
        const double a = values[position] - centre, b = values[position + 1] - centre;
        const double d = (double)values[position + place] - values[position];
        const double terms[TERMS] = {1, (a + b) / 2, (a * a + b * b) / 2, d, b * d, d * d / 2};
        for (uint row = 0, product = 0; row < TERMS; row++) {
            for (uint column = 0; column <= row; column++) products[product++] += terms[row] * terms[column];
        }
    }

    for (uint product = 0; product < PRODUCTS; product++) shared[product * items + item] = products[product];
    barrier(CLK_LOCAL_MEM_FENCE);
    __global double *own = totals + (size_t)group * (PRODUCTS + 1);
    if (item == 0) own[0] = centre;
    for (uint product = item; product < PRODUCTS; product += items) {
        double sum = 0;
        for (uint other = 0; other < items; other++) sum += shared[product * items + other];
        own[1 + product] = sum;
    }
}

// Copies each quantity of the members at `positions`. A failed member's are minus infinity, and any other value
// that is not finite is infinity.
__kernel void copy_members(
    BLOCK, __global const uint *restrict offsets, __global const uint *restrict positions,
    __global double *restrict copies, uint quantities, uint members
) {
    const uint member = get_global_id(0);
    if (member >= members) return;
    const uint position = positions[member];
    const bool has_failed = IS_FAILURE(result[block.outcomes_at + position]);
    for (uint quantity = 0; quantity < quantities; quantity++) {
        const double value = VALUES(offsets[quantity])[position];
        copies[(size_t)member * quantities + quantity] = has_failed ? -INFINITY : isfinite(value) ? value : INFINITY;
    }
}
