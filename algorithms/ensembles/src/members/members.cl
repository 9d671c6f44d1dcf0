// A member's varied values. `rule.rs` does the same, step for step, and defines the capitalised names.

INLINE ulong long_at(__global const uint *words) {
    return upsample(words[1], words[0]);
}

// The leading bits as a number strictly between 0 and 1, with no rounding.
INLINE real unit(ulong bits) {
    return (real)(bits >> (63 - FRACTION_BITS) | 1) * (real)(1.0f / (2UL << FRACTION_BITS));
}

// `listed` is where the data has this member's value, if members are listed.
OUTLINE_ON_CPU real varied_value(__global const uint *words, __global const real *data, uint name, ulong member, size_t listed) {
    __global const uint *rule = words + FIRST_RULE + RULE_WORDS * name;
    const uint source = rule[RULE_SOURCE], shape = rule[RULE_SHAPE];
    const ulong count = long_at(rule + RULE_COUNT), stride = long_at(rule + RULE_STRIDE);
    ulong index = member;
    if (source == GRID) {
        if (stride != 1 || member >= count) index = member / stride % count;
    } else if (source == SOBOL) {
        __global const uint *direction = words + rule[RULE_DIRECTIONS];
        index = stride;
        for (ulong code = member ^ member >> 1; code != 0; code >>= 1, direction += 2) {
            if (code & 1) index ^= long_at(direction);
        }
    } else if (source == RANDOM) {
        index = stride + (member + 1) * 0x9E3779B97F4A7C15UL;
        index = (index ^ index >> 30) * 0xBF58476D1CE4E5B9UL;
        index = (index ^ index >> 27) * 0x94D049BB133111EBUL;
        index ^= index >> 31;
    } else {
        return data[listed];
    }

    __global const real *own = data + rule[RULE_DATA];
    if (shape == LINEAR) {
        return 2 * index < count ? fma((real)index, own[2], own[0]) : fma(-(real)(count - 1 - index), own[2], own[1]);
    }
    if (shape == GEOMETRIC) {
        if (source != GRID) index >>= 64 - LOG_UNIFORM_BITS;
        if (index > 0 && index == count - 1) return own[1];
        real product = own[2 + (index & 255)];
        for (uint table = 258; (index >>= 8) != 0; table += 256) product *= own[table + (index & 255)];
        return product;
    }
    if (shape == VALUES) return own[index];
    if (shape == UNIFORM) {
        const real value = fma(unit(index), own[2], own[0]);
        return value < own[1] ? value : own[1];
    }
    const bool is_upper = index >> 63;
    const ulong tail = max(is_upper ? ~index : index, 1UL << (63 - OCTAVES));
    const ulong zeros = clz(tail), fraction = tail << zeros << 1;
    __global const real *cubic = data + rule[RULE_QUANTILES] + 4 * ((zeros - 1) << PIECE_BITS | fraction >> (64 - PIECE_BITS));
    const real theta = unit(fraction << PIECE_BITS);
    const real score = fma(fma(fma(cubic[3], theta, cubic[2]), theta, cubic[1]), theta, cubic[0]);
    return fma(is_upper ? -score : score, own[1], own[0]);
}
