// A member's varied values. `rule.rs` does the same, step for step, and defines the capitalised names.

INLINE ulong long_at(__global const uint *words) {
    return upsample(words[1], words[0]);
}

// The leading bits as a number strictly between 0 and 1, with no rounding.
INLINE real unit(ulong bits) {
    return (real)(bits >> (63 - FRACTION_BITS) | 1) * (real)(1.0f / (2UL << FRACTION_BITS));
}

INLINE ulong split_mix(ulong seed, ulong counter) {
    ulong bits = seed + (counter + 1) * 0x9E3779B97F4A7C15UL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9UL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBUL;
    return bits ^ bits >> 31;
}

// The 64 random bits of the drawn name with this number, for one draw of a listed row.
INLINE ulong drawn_bits(__global const uint *words, uint name, ulong row, ulong draw) {
    __global const uint *rule = words + FIRST_RULE + RULE_WORDS * name;
    ulong bits = long_at(rule + RULE_SEED);
    __global const uint *direction = words + rule[RULE_DIRECTIONS];
#ifdef SALTELLI
    const uint size = direction[2 * DIRECTION_WORDS], place = draw % size;
    if (place == 1 || place == direction[2 * DIRECTION_WORDS + 1]) {
        bits = split_mix(bits, 0);
        direction += DIRECTION_WORDS;
    }
    draw /= size;
#endif
    if (row != 0) bits = split_mix(~bits, row);
    if (rule[RULE_SOURCE] != SOBOL) return split_mix(bits, draw);
    for (ulong code = draw ^ draw >> 1; code != 0; code >>= 1, direction += 2) {
        if (code & 1) bits ^= long_at(direction);
    }
    return bits;
}

INLINE real normal_score(__global const real *cubics, ulong bits) {
    const bool is_upper = bits >> 63;
    const ulong tail = max(is_upper ? ~bits : bits, 1UL << (63 - OCTAVES));
    const ulong zeros = clz(tail), fraction = tail << zeros << 1;
    __global const real *cubic = cubics + 4 * ((zeros - 1) << PIECE_BITS | fraction >> (64 - PIECE_BITS));
    const real theta = unit(fraction << PIECE_BITS);
    const real score = fma(fma(fma(cubic[3], theta, cubic[2]), theta, cubic[1]), theta, cubic[0]);
    return is_upper ? -score : score;
}

// The member is at `position` among the launch's `members`, whose listed values are at `listed_at` in the data.
OUTLINE_ON_CPU real varied_value(
    __global const uint *words, __global const real *data, uint name, ulong member, uint position, uint members, uint listed_at
) {
    __global const uint *rule = words + FIRST_RULE + RULE_WORDS * name;
    const uint source = rule[RULE_SOURCE], shape = rule[RULE_SHAPE];
    const ulong count = long_at(rule + RULE_COUNT), period = long_at(rule + RULE_PERIOD);
    if (source == LISTED && period == 1) return data[listed_at + (size_t)name * members + position];

    // A list that is crossed starts at the row of the launch's first member.
    ulong index = source == LISTED ? (member - position) % period + position : member;
    if (period != 1) index /= period;
    if (source == LISTED) return data[listed_at + index * count + name];
    const ulong places = source == GRID ? count : long_at(rule + RULE_DRAWS);
    if (index >= places) index %= places;

    __global const real *own = data + rule[RULE_DATA];
    if (shape == LINEAR) {
        return 2 * index < count ? fma((real)index, own[2], own[0]) : fma(-(real)(count - 1 - index), own[2], own[1]);
    }
    if (shape == VALUES) return own[index];
    real score = 0;
    if (source != GRID) {
        const ulong members_per_row = long_at(rule + RULE_MEMBERS_PER_ROW), draw = index;
        const ulong row = member < members_per_row ? 0 : member / members_per_row;
        NO_UNROLL for (uint term = 0; term < (shape < NORMAL ? 1 : (uint)count); term++) {
            index = drawn_bits(words, words[rule[RULE_TERMS] + term], row, draw);
            if (shape >= NORMAL) {
                score = fma(normal_score(data + rule[RULE_QUANTILES], index), data[rule[RULE_WEIGHTS] + term], score);
            }
        }
    }
    if (shape == GEOMETRIC) {
        if (source != GRID) index >>= 64 - LOG_UNIFORM_BITS;
        if (index > 0 && index == count - 1) return own[1];
        real product = own[2 + (index & 255)];
        for (uint table = 258; (index >>= 8) != 0; table += 256) product *= own[table + (index & 255)];
        return product;
    }
    if (shape == UNIFORM) {
        const real value = fma(unit(index), own[2], own[0]);
        return value < own[1] ? value : own[1];
    }
    if (shape == NORMAL) return fma(score, own[1], own[0]);
    const real octaves = rint(score * own[1]), fraction = fma(score, own[1], -octaves);
    real power = own[2];
    NO_UNROLL for (uint term = 1; term < POWER_TERMS; term++) power = fma(power, fraction, own[2 + term]);
    return ldexp(own[0] * power, (int)octaves);
}
