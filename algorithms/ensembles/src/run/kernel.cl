// The solver's kernel. It implements the interface in `layout/interface.rs` for a work-item's members,
// and calls the generated function `run`.

// With several PARTS to a member, a work-group has GROUP members, and their first parts come first. So
// neighbouring work-items take the same path, and read neighbouring entries.
#define PART ((uint)get_local_id(0) / GROUP)
#define LOCAL(item, at) (item)->local_memory[(at) * GROUP]
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | (MEMORY_SIZE ? CLK_GLOBAL_MEM_FENCE : 0))

// A rolled program's memory is global. An unrolled one has only the reals spilled from its registers,
// in local memory, which is volatile so that the compiler does not move them back.
#if SPILLED
typedef volatile __local vreal *Memory;
#else
typedef __global vreal *Memory;
#endif
#if SPILLED || PARTS > 1
#define MEMORY(item, at) (item)->memory[(at) * GROUP]
#else
#define MEMORY(item, at) (item)->memory[(size_t)(at) * (LANES == 1 ? (item)->stride : 1)]
#endif

typedef struct {
    __global const uint *words, *indices;
    __global const real *data, *literals;
    __global real *real_results, *real_checkpoint, *log_rows;
    __global int *int_results, *int_checkpoint;
    Memory memory;
    __local vreal *local_memory;
    // The number of the last odd and the last even vote that any member was for.
    __local uint *votes;
    // A count for each status, the last of which is RUNNING, and then the attempts made.
    __global uint *counters;
    // The positions of the members that are still running when the launch ends.
    __global uint *unfinished;
    // The members' numbers are at this offset in `words`. If it is 0, they count from `first_member`.
    uint numbers_at;
    ulong first_member;
    uint count, stride, listed_at, budget, resumed;
    // The first lane's place among the launch's members, and how many those are.
    uint first_lane, members;
    // Each lane's position in the columns. Lanes beyond the members repeat the last one.
    uint positions[LANES];
#ifdef RECORDS
    // The members' dose records, and the offset among them of each lane's column 0.
    __global const real *records;
    int origins[LANES];
#endif
} Item;

// A routine gets these by value. Given the item itself it might change them, so they would be loaded again after
// each call, and Intel's GPU compiler 22.43 overflows its stack on such pointers in a loop.
#define ROUTINE_PARAMETERS __global const uint *words, __global const real *data, Memory memory, __local vreal *local_memory, uint stride
#define ROUTINE_ARGUMENTS item->words, item->data, item->memory, item->local_memory, item->stride
#define TABLES_BEFORE(words) .indices = (words) - INDEX_WORDS, .literals = (__global const real *)((words) - INDEX_WORDS - LITERAL_WORDS)
#define ROUTINE_START \
    const Item own = {.words = words, TABLES_BEFORE(words), .data = data, .memory = memory, .local_memory = local_memory, .stride = stride}, *item = &own

// Whether `mask` holds for any member of the group. Numbers only rise, so nothing needs clearing. Its
// global fence keeps each part's loads of a checkpoint before the first part's stores of the next.
INLINE int vote(const Item *item, uint number, vint mask) {
    if (GROUP > 1 && any_lane(mask) && PART == 0) item->votes[number & 1] = number;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return GROUP > 1 ? item->votes[number & 1] == number : any_lane(mask);
}

// One member in this many reports its attempts, for all of them.
#define SAMPLED 64
#define ENTRY(item, columns, column) (columns)[(size_t)(column) * (item)->stride + (item)->positions[lane]]
#define FOR_MEMBERS(item) NO_UNROLL FOR_LANES if (LANES * PARTS == 1 || (item)->first_lane + lane < (item)->members)

// With vectors, nothing from here on is inlined. PoCL compiles three copies of a kernel's own body, and the
// accessors' loops over lanes, one for each column, would multiply the work of its optimiser and register allocator.
#if LANES != 1
#undef INLINE
#define INLINE OUTLINE_ON_CPU
#endif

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

#define store_real_results(item, column, value, mask) store_real(item, (item)->real_results, column, value, mask)
#define store_int_results(item, column, value, mask) store_int(item, (item)->int_results, column, value, mask)
#define scatter_real_results(item, column, value, mask) scatter_real(item, (item)->real_results, column, value, mask)
#define scatter_log(item, column, value, mask) scatter_real(item, (item)->log_rows, column, value, mask)
#define load_real_checkpoint(item, column) load_real(item, (item)->real_checkpoint, column)
#define load_int_checkpoint(item, column) load_int(item, (item)->int_checkpoint, column)
#define store_real_checkpoint(item, column, value, mask) store_real(item, (item)->real_checkpoint, column, value, mask)
#define store_int_checkpoint(item, column, value, mask) store_int(item, (item)->int_checkpoint, column, value, mask)

// A member keeps its number when a resumed launch packs it with others, and when it is rescued.
INLINE ulong member_number(const Item *item, uint position) {
    return item->numbers_at ? long_at(item->words + item->numbers_at + 2 * position) : item->first_member + position;
}

INLINE vint load_member(const Item *item, uint word) {
    lane_int words[LANES];
    NO_UNROLL FOR_LANES words[lane] = as_int((uint)(member_number(item, item->positions[lane]) >> 32 * word));
    return FROM_LANES(words);
}

INLINE vreal load_varied(const Item *item, uint name) {
    real values[LANES];
    NO_UNROLL FOR_LANES {
        const uint position = item->positions[lane];
        const ulong member = member_number(item, position);
        values[lane] = varied_value(item->words, item->data, name, member, position, item->count, item->listed_at);
    }
    return FROM_LANES(values);
}

#ifdef RECORDS
INLINE vreal gather_records(const Item *item, vint column) {
    lane_int places[LANES];
    real values[LANES];
    TO_LANES(column, places);
    FOR_LANES values[lane] = item->records[item->origins[lane] + places[lane]];
    return FROM_LANES(values);
}
#endif

// Members that are ok are not counted, since that is nearly all of them. Every lane stores a status.
INLINE void store_status(const Item *item, uint column, vint status, vint mask) {
    lane_int statuses[LANES];
    TO_LANES(status, statuses);
    FOR_MEMBERS(item) {
        if (statuses[lane] == RUNNING) {
            item->unfinished[atomic_inc(item->counters + RUNNING)] = item->positions[lane];
        } else if (statuses[lane] != 0) {
            atomic_inc(item->counters + statuses[lane]);
        }
    }
}

INLINE void store_work(const Item *item, uint column, vint attempts, vint mask) {
    lane_int each[LANES];
    TO_LANES(attempts, each);
    if (item->first_lane % SAMPLED == 0 && item->first_lane < item->members) {
        const uint represented = min((uint)SAMPLED, item->members - item->first_lane);
        atomic_add(item->counters + RUNNING + 1, (uint)each[0] * represented);
    }
}

// `restrict` would let a compiler keep what it has read across a barrier.
#if PARTS > 1
#define UNSHARED
#else
#define UNSHARED restrict
#endif

// The solver's functions

#if LANES > 1
// Without this hint, Intel's compiler would vectorise the kernel again across work-items, which can take it many minutes.
__attribute__((vec_type_hint(vreal)))
#elif PARTS > 1 && !defined(NVIDIA)
// NVIDIA's compiler would take this in place of the limit on registers that it is given.
__attribute__((reqd_work_group_size(GROUP * PARTS, 1, 1)))
#endif
__kernel void solve(
    __global const uint *restrict inputs, __global int *restrict result, __global int *restrict checkpoint,
    __global vreal *UNSHARED memory, __global uint *restrict counters, __global const uint *restrict pending,
    __global uint *restrict unfinished, __global real *restrict log_rows,
    ulong first_member, ulong result_reals_at, ulong checkpoint_reals_at,
    uint numbers_at, uint data_at, uint listed_at, uint count, uint stride, uint members, uint budget, uint resumed
    UNIFORM_PARAMETERS
#ifdef RECORDS
    , __global const int *restrict origins, __global const real *restrict records
#endif
) {
#if SPILLED
    __local vreal spilled[MEMORY_SIZE * GROUP];
#endif
#if PARTS > 1
    __local vreal local_memory[(LOCAL_SIZE ? LOCAL_SIZE : 1) * GROUP];
    __local uint votes[2];
    const uint first_in_group = get_group_id(0) * GROUP, in_group = (uint)get_local_id(0) % GROUP;
    const uint first_lane = first_in_group + in_group;
    if (first_in_group >= members) return;
    if (get_local_id(0) == 0) votes[0] = votes[1] = 0;
    BARRIER;
#else
    const uint id = get_global_id(0), first_lane = id * LANES;
    if (first_lane >= members) return;
#endif
    __global const uint *words = inputs + LITERAL_WORDS + INDEX_WORDS;
    Item item = {
        .words = words,
        TABLES_BEFORE(words),
        .data = (__global const real *)(words + data_at),
        .real_results = (__global real *)(result + result_reals_at),
        .real_checkpoint = (__global real *)(checkpoint + checkpoint_reals_at),
        .log_rows = log_rows,
        .int_results = result,
        .int_checkpoint = checkpoint,
#if SPILLED
        .memory = spilled + get_local_id(0),
#elif PARTS > 1
        .memory = memory + (size_t)first_in_group * MEMORY_SIZE + in_group,
        .local_memory = local_memory + in_group,
        .votes = votes,
#else
        // A GPU wants neighbours' entries side by side, and a CPU each work-item's own.
        .memory = memory + (size_t)id * (LANES == 1 ? 1 : MEMORY_SIZE),
#endif
        .counters = counters,
        .unfinished = unfinished,
        .numbers_at = numbers_at,
        .first_member = first_member,
        .count = count,
        .stride = stride,
        .listed_at = listed_at,
        .budget = budget,
        .resumed = resumed,
        .first_lane = first_lane,
        .members = members,
    };
    FOR_LANES {
        const uint place = min(first_lane + lane, members - 1);
        item.positions[lane] = resumed ? pending[place] : place;
    }
#ifdef RECORDS
    item.records = records;
    FOR_LANES item.origins[lane] = origins[item.positions[lane]];
#endif
    run(&item UNIFORM_ARGUMENTS);
}
