// What the solver's `run` stands on: a work-item's members, and their columns.

// A program's memory is global, unless it is what did not fit in registers. That is volatile, or the
// compiler would keep it in registers after all.
#if SPILLED
typedef volatile __local vreal *Memory;
#define MEMORY(item, at) (item)->memory[(at) * GROUP]
#else
typedef __global vreal *Memory;
#define MEMORY(item, at) (item)->memory[(size_t)(at) * (LANES == 1 ? (item)->stride : 1)]
#endif

typedef struct {
    __global const uint *words;
    __global const real *data;
    __global real *result_reals, *scratch_reals;
    __global int *result_ints, *scratch_ints;
    Memory memory;
    // A count for each status, the last of which is RUNNING, and then the turns taken.
    __global uint *tally;
    __global uint *unfinished;
    ulong first_member;
    uint count, stride, listed_at, budget, resumed;
    // The first lane's place among the launch's members, and how many those are.
    uint position, members;
    // Each lane's place in the columns. Lanes beyond the members repeat the last one.
    uint slots[LANES];
} Item;

#define RUNNING 6
// One member in this many reports its turns, for all of them.
#define SAMPLED 64
#define ENTRY(item, columns, column) (columns)[(size_t)(column) * (item)->stride + (item)->slots[lane]]
#define FOR_MEMBERS(item) NO_UNROLL FOR_LANES if (LANES == 1 || (item)->position + lane < (item)->members)

#define ACCESSORS(type, vector, element) \
    INLINE vector load_##type(const Item *item, __global const type *columns, uint column) { \
        element values[LANES]; \
        NO_UNROLL FOR_LANES values[lane] = ENTRY(item, columns, column); \
        return FROM_LANES(values); \
    } \
    INLINE void store_##type(const Item *item, __global type *columns, uint column, vector value, vint mask) { \
        element values[LANES]; \
        lane_int masks[LANES]; \
        TO_LANES(value, values); \
        TO_LANES(mask, masks); \
        FOR_MEMBERS(item) if (masks[lane]) ENTRY(item, columns, column) = values[lane]; \
    }

ACCESSORS(real, vreal, real)
ACCESSORS(int, vint, lane_int)

INLINE void scatter_real(const Item *item, __global real *columns, vint column, vreal value, vint mask) {
    real values[LANES];
    lane_int places[LANES], masks[LANES];
    TO_LANES(value, values);
    TO_LANES(column, places);
    TO_LANES(mask, masks);
    FOR_MEMBERS(item) if (masks[lane]) ENTRY(item, columns, places[lane]) = values[lane];
}

INLINE vreal varied(const Item *item, uint name) {
    real values[LANES];
    NO_UNROLL FOR_LANES {
        const uint slot = item->slots[lane];
        const size_t listed = item->listed_at + (size_t)name * item->count + slot;
        values[lane] = varied_value(item->words, item->data, name, item->first_member + slot, listed);
    }
    return FROM_LANES(values);
}

// Members that are ok are not counted: that is nearly all of them.
INLINE void report(const Item *item, vint status, vint turns) {
    lane_int statuses[LANES], taken[LANES];
    TO_LANES(status, statuses);
    TO_LANES(turns, taken);
    FOR_MEMBERS(item) {
        if (statuses[lane] == RUNNING) {
            item->unfinished[atomic_inc(item->tally + RUNNING)] = item->slots[lane];
        } else if (statuses[lane] != 0) {
            atomic_inc(item->tally + statuses[lane]);
        }
    }
    if (item->position % SAMPLED == 0) {
        atomic_add(item->tally + RUNNING + 1, (uint)taken[0] * min((uint)SAMPLED, item->members - item->position));
    }
}

// The solver's functions

#if LANES > 1
// Or Intel's compiler would vectorise it again across work-items, which can take it many minutes.
__attribute__((vec_type_hint(vreal)))
#endif
__kernel void solve(
    __global const uint *restrict inputs, __global int *restrict result, __global int *restrict scratch,
    __global vreal *restrict memory, __global uint *restrict tally, __global const uint *restrict pending,
    __global uint *restrict unfinished, ulong first_member, ulong result_reals_at, ulong scratch_reals_at,
    uint data_at, uint listed_at, uint count, uint stride, uint members, uint budget, uint resumed
    UNIFORM_PARAMETERS
) {
#if SPILLED
    __local vreal spilled[MEMORY_SIZE * GROUP];
#endif
    const uint id = get_global_id(0), position = id * LANES;
    if (position >= members) return;
    Item item = {
        .words = inputs,
        .data = (__global const real *)(inputs + data_at),
        .result_reals = (__global real *)(result + result_reals_at),
        .scratch_reals = (__global real *)(scratch + scratch_reals_at),
        .result_ints = result,
        .scratch_ints = scratch,
#if SPILLED
        .memory = spilled + get_local_id(0),
#else
        // A GPU wants neighbours' entries side by side, and a CPU each work-item's own.
        .memory = memory + (size_t)id * (LANES == 1 ? 1 : MEMORY_SIZE),
#endif
        .tally = tally,
        .unfinished = unfinished,
        .first_member = first_member,
        .count = count,
        .stride = stride,
        .listed_at = listed_at,
        .budget = budget,
        .resumed = resumed,
        .position = position,
        .members = members,
    };
    FOR_LANES {
        const uint place = min(position + lane, members - 1);
        item.slots[lane] = resumed ? pending[place] : place;
    }
    run(&item UNIFORM_ARGUMENTS);
}
