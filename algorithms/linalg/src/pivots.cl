// Choosing pivots and dividing by them, for the programs that factorise.

// The key by which a row competes to be the pivot: the largest key wins.
//
// It is the leading bits of the magnitude of `value`, and in the bits of `mask` the row's `slot`, so that keys
// differ and the first row wins a tie. One comparison of integers then chooses a pivot that is the largest in
// its first three digits at least.
uint pivot_key(real value, uint slot, uint mask) {
#if PACK == 2
    const uint bits = (uint)(as_ulong(value) >> 31);
#else
    const uint bits = as_uint(value) << 1;
#endif
    return (max(bits, value != 0 ? mask + 1 : 0) | mask) - slot;
}

// Dividing by a pivot is multiplying by both of these. That takes a GPU far less time, above all for a
// dividend of 0. The first is a power of two that keeps the second from overflowing or underflowing.
typedef WITH_WIDTH(REAL, 2) reciprocal;
#define DIVIDED(value, by) ((value) * (by).x * (by).y)

// Below a pivot of 0 there are only zeros, so it counts as 1.
reciprocal reciprocal_of(real pivot) {
    const real scale = fabs(pivot) < 0x1p-64f ? 0x1p64f : fabs(pivot) > 0x1p64f ? 0x1p-64f : 1;
    return (reciprocal)(scale, 1 / (pivot != 0 ? pivot * scale : 1));
}
