// Passes over the blocks of a search for eigenpairs, which are column-major with columns of `len` values. A kernel
// is given the positions at which its columns start. It follows `spmv.cl` in the program.
//
// The host code defines `wide`, the type in which dot products are summed, and OUTPUTS.

__kernel void randomise(uint len, __global real *restrict to, ulong first, uint seed) {
    FOR_OWN(i, len) to[first + i] = noise(i, seed);
}

// to = from - factor other.
__kernel void subtract(uint len, __global const real *restrict from, __global const real *restrict other,
                       __global real *restrict to, ulong4 first, real factor) {
    FOR_OWN(i, len) to[first.z + i] = from[first.x + i] - factor * other[first.y + i];
}

__kernel void divide_by_rows(uint len, __global const real *restrict from,
                             __global const real *restrict row_maxima, __global real *restrict to,
                             ulong4 first, real scale, real shift) {
    FOR_OWN(i, len) to[first.z + i] = from[first.x + i] / (scale * row_maxima[i] + shift);
}

// Makes `counts.y` columns, at most OUTPUTS, from `counts.x`. From `first.y` on, `weights` has OUTPUTS values for
// each column that is read.
__kernel void combine(uint len, __global const real *restrict from, __global const real *restrict weights,
                      __global real *restrict to, ulong4 first, uint2 counts) {
    FOR_OWN(i, len) {
        real sums[OUTPUTS];
        UNROLLED_FOR(k, OUTPUTS) sums[k] = 0;
        _Pragma("unroll 4") for (uint column = 0; column < counts.x; column++) {
            const real value = from[first.x + (ulong)column * len + i];
            UNROLLED_FOR(k, OUTPUTS) sums[k] += value * weights[first.y + column * OUTPUTS + k];
        }
        UNROLLED_FOR(k, OUTPUTS) if (k < counts.y) to[first.z + (ulong)k * len + i] = sums[k];
    }
}

// The dot products of `counts.x` columns of `left` with `counts.y` of `right`, in tiles of 4 by 4. Each work-group
// writes one tile's sums over one slab of rows. Neighbouring groups take the same slab, and so share it in cache.
__kernel void dots(uint len, __global const real *restrict left, __global const real *restrict right,
                   __global wide *restrict sums, ulong4 first, uint2 counts) {
    const uint item = get_local_id(0), left_tiles = (counts.x + 3) / 4, tiles = left_tiles * ((counts.y + 3) / 4);
    const uint tile = get_group_id(0) % tiles, slab = get_group_id(0) / tiles, slabs = get_num_groups(0) / tiles;
    const uint first_left = tile % left_tiles * 4, first_right = tile / left_tiles * 4;
    wide totals[4][4];
    UNROLLED_FOR(j, 4) UNROLLED_FOR(k, 4) totals[j][k] = 0;
#ifdef GPU
    for (uint i = slab * get_local_size(0) + item; i < len; i += slabs * get_local_size(0)) {
#else
    for (uint i = (ulong)len * slab / slabs, end = (ulong)len * (slab + 1) / slabs; i < end; i++) {
#endif
        wide a[4], b[4];
        UNROLLED_FOR(k, 4) {
            a[k] = left[first.x + (ulong)min(first_left + k, counts.x - 1) * len + i];
            b[k] = right[first.y + (ulong)min(first_right + k, counts.y - 1) * len + i];
        }
        UNROLLED_FOR(j, 4) UNROLLED_FOR(k, 4) totals[j][k] += a[j] * b[k];
    }
#ifdef GPU
    __local wide partial[4][MAX_GROUP_SIZE];
    UNROLLED_FOR(j, 4) {
        UNROLLED_FOR(k, 4) partial[k][item] = totals[j][k];
        for (uint stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
            BARRIER;
            if (item < stride) UNROLLED_FOR(k, 4) partial[k][item] += partial[k][item + stride];
        }
        UNROLLED_FOR(k, 4) totals[j][k] = partial[k][item];
        BARRIER;
    }
#endif
    if (item == 0) UNROLLED_FOR(j, 4) UNROLLED_FOR(k, 4) sums[16 * get_group_id(0) + 4 * j + k] = totals[j][k];
}
