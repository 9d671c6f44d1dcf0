// A group takes `share` values that lie together. On a GPU its work-items take turns, with several
// loads in flight. On a CPU it is one work-item.

#define MOST_IN_GROUP 256
#define IN_FLIGHT 8

#define FOR_OWN_VALUES(LOAD_Y, ...)                                                             \
    const uint items = get_local_size(0);                                                       \
    const ulong end = min(len, (get_group_id(0) + 1) * share);                                  \
    ulong next = get_group_id(0) * share + get_local_id(0);                                     \
    for (; next + (IN_FLIGHT - 1) * items < end; next += IN_FLIGHT * items) {                   \
        real us[IN_FLIGHT], vs[IN_FLIGHT];                                                      \
        FOR(i, IN_FLIGHT) us[i] = x[next + i * items], vs[i] = LOAD_Y ? y[next + i * items] : 0; \
        FOR(i, IN_FLIGHT) {                                                                     \
            const ulong at = next + i * items;                                                  \
            const real u = us[i], v = vs[i];                                                    \
            __VA_ARGS__;                                                                        \
        }                                                                                       \
    }                                                                                           \
    for (ulong at = next; at < end; at += items) {                                              \
        const real u = x[at], v = LOAD_Y ? y[at] : 0;                                           \
        __VA_ARGS__;                                                                            \
    }

// `result` may be `x` or `y`.
#define UPDATE(NAME, LOAD_Y, VALUE)                                                             \
__kernel void NAME(__global const real *x, __global const real *y, __global real *result,       \
                   ulong len, ulong share, real alpha) {                                        \
    FOR_OWN_VALUES(LOAD_Y, result[at] = VALUE)                                                  \
}

UPDATE(axpy, 1, alpha * u + v)
UPDATE(scale, 0, alpha * u)

// As `partial.rs` has it. The host joins those of the groups.
typedef struct {
    ulong index;
    real value, small, large, unused;
} Partial;

#define NO_INDEX (~(ulong)0)

#define REDUCE(NAME, LOAD_Y, TAKE, JOIN)                                                        \
__kernel void NAME(__global const real *restrict x, __global const real *restrict y,            \
                   __global Partial *result, ulong len, ulong share) {                          \
    __local Partial shared[MOST_IN_GROUP];                                                      \
    const uint item = get_local_id(0);                                                          \
    Partial own = {NO_INDEX, 0, 0, 0, 0};                                                       \
    FOR_OWN_VALUES(LOAD_Y, TAKE)                                                                \
    for (uint gap = items / 2; gap > 0; gap /= 2) {                                             \
        if (item >= gap && item < 2 * gap) shared[item] = own;                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                           \
        if (item < gap) {                                                                       \
            const Partial other = shared[item + gap];                                           \
            JOIN;                                                                               \
        }                                                                                       \
    }                                                                                           \
    if (item == 0) result[get_group_id(0)] = own;                                               \
}

#define ADD own.value += other.value
REDUCE(reduce_dot, 1, own.value += u * v, ADD)
REDUCE(reduce_sum, 0, own.value += u, ADD)
REDUCE(reduce_l1, 0, own.value += fabs(u), ADD)

#define ENLARGE(by) if ((by) > own.value || isnan(by)) own.value = (by)
REDUCE(reduce_largest, 0, ENLARGE(fabs(u)), ENLARGE(other.value))

// The three sums of squares that `partial.rs` explains.
#if PACK == 2
__constant real SMALL = 0x1p-511, LARGE = 0x1p486, SCALE_UP = 0x1p537, SCALE_DOWN = 0x1p-538;
#else
__constant real SMALL = 0x1p-63f, LARGE = 0x1p52f, SCALE_UP = 0x1p86f, SCALE_DOWN = 0x1p-76f;
#endif
#define SQUARE(of) ((of) * (of))
#define ADD_SQUARE                                                                              \
    if (fabs(u) < SMALL) own.small += SQUARE(u * SCALE_UP);                                     \
    else if (fabs(u) > LARGE) own.large += SQUARE(u * SCALE_DOWN);                              \
    else own.value += u * u
REDUCE(reduce_l2, 0, ADD_SQUARE, ADD; own.small += other.small; own.large += other.large)

// NaN beats every number, and of equals the first wins. A work-item meets its values in order.
#define BEATS(a, IS, b) (!((b) IS##= (a)) && !isnan(b))
#define TAKE_IF(IS) if (own.index == NO_INDEX || BEATS(u, IS, own.value)) own.value = u, own.index = at
#define JOIN_IF(IS)                                                                             \
    if (other.index != NO_INDEX && (own.index == NO_INDEX || BEATS(other.value, IS, own.value)  \
        || (!BEATS(own.value, IS, other.value) && other.index < own.index))) own = other
REDUCE(reduce_min, 0, TAKE_IF(<), JOIN_IF(<))
REDUCE(reduce_max, 0, TAKE_IF(>), JOIN_IF(>))
