// The product of the pivots of the factors in `a`, with a work-item for each matrix. The exponent is kept
// apart, so that only the product itself can overflow.
__kernel void determinants(PARAMETERS) {
    if (get_global_id(0) >= count) return;
    const ulong matrix = first + get_global_id(0);
    if (statuses[matrix]) {
        results[matrix] = statuses[matrix] == SINGULAR ? 0 : NAN;
        atomic_max(has_failures, 1);
        return;
    }
    real fraction = 1;
    int exponent = 0;
    for (uint i = 0; i < order; i++) {
        int power, carry;
        fraction = frexp(fraction * frexp(a[(matrix * order + i) * order + i], &power), &carry);
        exponent += power + carry;
        for (uint j = 0; j < (CHOLESKY ? 0 : i); j++)
            if (pivots[matrix * order + j] > pivots[matrix * order + i]) fraction = -fraction;
    }
    const real product = CHOLESKY ? ldexp(fraction * fraction, 2 * exponent) : ldexp(fraction, exponent);
    results[matrix] = isfinite(product) ? product : NAN;
    if (!isfinite(product)) statuses[matrix] = OVERFLOWED, atomic_max(has_failures, 1);
}
