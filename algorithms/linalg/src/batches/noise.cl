// Whether the pivot of row `last` of the row-major LU `factors` is within its own rounding error. `matrix.rs`
// explains the estimate. `x` and `y` are scratch arrays with a value for each row. The host code defines
// FACTORS_SPACE as the address space of the factors, and NOISE_MARGIN.
bool is_noise(const FACTORS_SPACE real *factors, uint pitch, uint last, __local real *x, __local real *y) {
    const real pivot = fabs(factors[last * pitch + last]);
    real squares = 1;
    x[last] = y[last] = 1;
    _Pragma("unroll 1") for (int j = (int)last - 1; j >= 0; j--) {
        WITH_WIDTH(REAL, 2) sum = 0, total = 0, largest = 0;
        _Pragma("unroll 1") for (uint m = j + 1; m <= last; m++) {
            const WITH_WIDTH(REAL, 2) term =
                (WITH_WIDTH(REAL, 2))(factors[j * pitch + m] * x[m], factors[m * pitch + j] * y[m]);
            sum += term, total += fabs(term), largest = fmax(largest, fabs(term));
        }
        x[j] = -sum.x / factors[j * pitch + j], y[j] = -sum.y;
        const real error = sqrt(total.x) * sqrt(largest.x) / pivot * sqrt(total.y) * sqrt(largest.y);
        squares += error * error;
    }
    return !(NOISE_MARGIN * EPSILON * sqrt(squares) < 1);
}
