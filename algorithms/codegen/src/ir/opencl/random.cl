// Random words, and draws made of them. `ir/host/random.rs` has the same operations, which give the same bits.

#if LANES == 1
#define SIZED(name) name
#else
#define SIZED WIDE
#endif
typedef SIZED(float) vfloat;
typedef struct { vuint at[4]; } RandomWords;
typedef struct { vreal at[2]; } RandomNormals;

ELEMENTARY RandomWords philox(vuint w0, vuint w1, vuint w2, vuint w3, vuint k0, vuint k1) {
    _Pragma("unroll") for (int number = 0; number < 10; number++) {
        const SIZED(ulong) first = SIZED(convert_ulong)(w0) * 0xD2511F53UL, second = SIZED(convert_ulong)(w2) * 0xCD9E8D57UL;
        w0 = to_vuint(second >> 32) ^ w1 ^ k0;
        w1 = to_vuint(second);
        w2 = to_vuint(first >> 32) ^ w3 ^ k1;
        w3 = to_vuint(first);
        k0 += 0x9E3779B9u;
        k1 += 0xBB67AE85u;
    }
    const RandomWords words = {{w0, w1, w2, w3}};
    return words;
}

#define FUSED(a, b, c) fma((vfloat)(a), (vfloat)(b), (vfloat)(c))

// -2 ln u, where u is `word` and a half as a fraction.
INLINE vfloat minus_twice_log(vuint word, bool keeps_digits_near_one) {
    const vuint uniform = as_vuint(FUSED(SIZED(convert_float)(word), 0x1p-32f, 0x1p-33f));
    const vuint exponent = (uniform - 0x3F3504F3u) & 0xFF800000u;
    vfloat f = SIZED(as_float)(uniform - exponent) - 1.0f;
    if (keeps_digits_near_one) f = exponent == 0u ? FUSED(SIZED(convert_float)(~word), -0x1p-32f, -0x1p-33f) : f;
    const vfloat tail = FUSED(FUSED(FUSED(0.20695978f, f, -0.3255798f), f, 0.3440312f), f, -0.39787993f);
    const vfloat series = FUSED(FUSED(FUSED(FUSED(tail, f, 0.4994677f), f, -0.6667018f), f, 1.0000057f), f, -2.0f);
    return FUSED(SIZED(convert_float)(as_int32(exponent)), -1.3862944f * 0x1p-23f, series * f);
}

ELEMENTARY vreal exponential_draw(vuint word) {
    return to_vreal(minus_twice_log(word, true) * 0.5f);
}

ELEMENTARY RandomNormals normal_pair(vuint for_radius, vuint for_angle) {
    const vfloat square = minus_twice_log(for_radius, false);
    const vfloat inverse = SIZED(as_float)(0x5F1FFFF9u - (as_vuint(square) >> 1)), rough = square * inverse;
    const vfloat factor = FUSED(rough * inverse, -0.70395225f, 1.6819141f), better = rough * factor;
    const vfloat root = better * FUSED(better * (inverse * factor), -0.5f, 1.5000004f);
    const vfloat radius = SIZED(as_float)(as_vuint(root) ^ (for_angle & 0x80000000u));

    const vfloat x = SIZED(as_float)((for_angle & 0x7FFFFFu) | 0x40000000u) - 3.0f, s = x * x;
    const vfloat cosine = FUSED(FUSED(FUSED(FUSED(0.00085819064f, s, -0.020810628f), s, 0.25365075f), s, -1.2336982f), s, 0.99999994f);
    const vfloat sine = FUSED(FUSED(FUSED(FUSED(0.00015082056f, s, -0.004672228f), s, 0.07968848f), s, -0.6459634f), s, 1.5707963f) * x;
    const RandomNormals normals = {{to_vreal(radius * cosine), to_vreal(radius * sine)}};
    return normals;
}
