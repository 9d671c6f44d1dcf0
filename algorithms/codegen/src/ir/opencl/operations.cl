// The operations that OpenCL C lacks. `host/machine.rs` has the same ones.

#define INLINE static inline __attribute__((always_inline))
#define NO_UNROLL _Pragma("unroll 1")
#define NONE (vint)(0)
#define FMA fma
#define magnitude fabs

#if LANES == 1
#define ALL 1
#define ONCE_ON_A_CPU static
#define any_lane(mask) (mask)
#define TO_LANES(vector, array) ((array)[0] = (vector))
#define FROM_LANES(array) ((array)[0])
#else
#define ALL (vint)(-1)
// A copy at each call would only slow the build.
#define ONCE_ON_A_CPU static __attribute__((noinline))
#define TO_LANES(vector, array) WIDE(vstore)(vector, 0, array)
#define FROM_LANES(array) WIDE(vload)(0, array)
#define any_lane(mask) any(mask)
#endif

#define RECIPROCAL(x) ((vreal)(1) / (x))
#define RSQRT(x) (LANES == 1 ? rsqrt(x) : RECIPROCAL(sqrt(x)))

#define FOR_LANES for (uint lane = 0; lane < LANES; lane++)

// In some drivers' vector functions one lane's infinity changes its neighbours' results, so each
// lane gets a call of its own.
#define EACH_LANE(name, call) \
    ONCE_ON_A_CPU vreal name(vreal first, vreal second) { \
        real xs[LANES], ys[LANES]; \
        TO_LANES(first, xs); \
        TO_LANES(second, ys); \
        NO_UNROLL FOR_LANES { \
            const real x = xs[lane], y = ys[lane]; \
            xs[lane] = call; \
        } \
        return FROM_LANES(xs); \
    }

INLINE vreal max_magnitude(vreal a, vreal b) {
    return magnitude(magnitude(a) > magnitude(b) ? a : b);
}

// Negating the exponent is right to 5%, and one Newton step squares that.
INLINE vreal rough_reciprocal(vreal x) {
    const vreal guess = as_vreal(RECIPROCAL_SEED - as_unsigned(x));
    return guess * FMA(-x, guess, (vreal)(2.00125f));
}

// A number's bits, read as an integer, are its logarithm with straight lines between powers of two.
INLINE vint fixed_log2(vreal x) {
    const vint bits = to_vint(as_vbits(x) >> (FRACTION_BITS - LOG_BITS));
    return (bits & (((EXPONENT_BIAS + 1) << (LOG_BITS + 1)) - 1)) - (EXPONENT_BIAS << LOG_BITS);
}

// The reverse, with a parabola that bends those lines.
INLINE vreal fixed_exp2(vint x) {
    const vint fraction = (x >> (EXP_BITS - 10)) & 1023;
    const vint bent = x - ((fraction * (1024 - fraction) * 351) >> (30 - EXP_BITS));
    return as_vreal(to_vbits(bent + (EXPONENT_BIAS << EXP_BITS)) << (FRACTION_BITS - EXP_BITS));
}

INLINE vreal gather(__global const real *data, vint at) {
    lane_int places[LANES];
    real values[LANES];
    TO_LANES(at, places);
    FOR_LANES values[lane] = data[places[lane]];
    return FROM_LANES(values);
}

// `shape` holds the table's offset and length. Its x, its y and its slopes follow one another.
ONCE_ON_A_CPU vreal table(__global const real *data, __global const uint *shape, int slope, vreal at) {
    __global const real *x = data + shape[0];
    const uint length = shape[1];
    real values[LANES];
    TO_LANES(at, values);
    NO_UNROLL FOR_LANES {
        const real value = values[lane];
        uint low = 0;
        for (uint high = length; high - low > 1;) {
            const uint middle = (low + high) / 2;
            if (x[middle] <= value) low = middle; else high = middle;
        }
        const bool outside = value < x[0] || value >= x[length - 1];
        const real rate = outside ? 0 : x[2 * length + low], y = x[length + low];
        values[lane] = slope ? rate : outside ? y : fma(value - x[low], rate, y);
    }
    return FROM_LANES(values);
}
