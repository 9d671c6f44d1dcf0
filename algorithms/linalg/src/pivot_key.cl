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
