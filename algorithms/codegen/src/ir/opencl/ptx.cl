// NVIDIA's own reciprocal and reciprocal root have branches for rare operands, which keep other work
// from overlapping them. These start from the same 20-bit estimates, and add one third-order step.

#undef RECIPROCAL
#undef RSQRT

INLINE double RECIPROCAL(double x) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}

INLINE double RSQRT(double x) {
    double guess;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x * guess, guess, 1.0), better = fma(fma(error, 0.375, 0.5), error * guess, guess);
    // An estimate of zero or infinity is the answer.
    const uint exponent = (uint)(as_ulong(guess) >> 32) << 1;
    return exponent - 1 < 0xFFDFFFFFu ? better : guess;
}
