// Factorises matrices where their factors will be, with a work-group for each. The group's size is a power of
// two, and on a CPU it is one work-item. Cholesky is the elimination of L D L', with D L' above the diagonal
// until the end. The host code defines MAX_ROWS, which is at most 1,024.

#define SLOT_MASK 1023
#define FOR_ITEMS(index, from) for (uint index = (from) + item; index < order; index += items)
// Neighbouring work-items take neighbouring columns, in teams of at most this many.
#define MAX_TEAM 16
#define FOR_ENTRIES(i, j, from)                                                                             \
    for (uint i = (from) + item / team; i < order; i += items / team)                                       \
        for (uint j = (from) + item % team; j < order; j += team)
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

__kernel void factorise(PARAMETERS) {
    __local uint fault, best;
    __local real scratch[2][MAX_ROWS];
    const uint item = get_local_id(0), items = get_local_size(0), team = min(items, (uint)MAX_TEAM);
    const ulong matrix = first + get_group_id(0);
    __global real *const square = results + matrix * order * order;
    a += matrix * a_stride, pivots += CHOLESKY ? 0 : matrix * order;
    if (item == 0) fault = best = 0;
    SYNCHRONISE;
    FOR_ENTRIES(i, j, 0) {
        const real value = CHOLESKY && j > i ? 0 : a[by_rows ? i * order + j : j * order + i];
        square[i * order + j] = value;
        if (!isfinite(value)) atomic_max(&fault, NOT_FINITE);
    }
    if (!CHOLESKY) FOR_ITEMS(i, 0) pivots[i] = i;
    SYNCHRONISE;

    for (uint step = 0; step < order; step++) {
        __global real *const top = square + step * order;
#if !CHOLESKY
        uint key = 0;
        FOR_ITEMS(i, step) key = max(key, pivot_key(square[i * order + step], i, SLOT_MASK));
        if (key) atomic_max(&best, key);
        SYNCHRONISE;
        const uint chosen = SLOT_MASK - (best & SLOT_MASK);
        FOR_ITEMS(j, 0) {
            const real value = square[chosen * order + j];
            square[chosen * order + j] = top[j], top[j] = value;
        }
        if (item == 0) {
            const uint from = pivots[chosen];
            pivots[chosen] = pivots[step], pivots[step] = from;
        }
        SYNCHRONISE;
        if (item == 0) best = 0;
#endif
        FOR_ITEMS(i, step + 1) {
            if (CHOLESKY) top[i] = square[i * order + step];
            if (top[step] != 0) square[i * order + step] /= top[step];
        }
        SYNCHRONISE;
        FOR_ENTRIES(i, j, step + 1) if (!CHOLESKY || j <= i)
            square[i * order + j] -= square[i * order + step] * top[j];
        SYNCHRONISE;
    }

    FOR_ITEMS(i, 0) {
        real noise = 0;
        for (uint j = 0; j < i; j++)
            noise += fabs(RELATIVE_NOISE(order) * square[i * order + j] * square[j * order + i]);
        const uint found = pivot_fault(square[i * order + i], noise);
        if (found) atomic_max(&fault, found);
        const uint suspicion = suspect_key(square[i * order + i], noise, i);
        if (suspicion) atomic_max(&best, suspicion);
        if (CHOLESKY) square[i * order + i] = sqrt(square[i * order + i]);
    }
    SYNCHRONISE;
    const bool is_suspect = !CHOLESKY && best && !fault;
    SYNCHRONISE;
    if (is_suspect && item == 0 && is_noise(square, order, SUSPECT_ROW(best), scratch[0], scratch[1]))
        fault = SINGULAR;
    SYNCHRONISE;
    if (CHOLESKY || fault) FOR_ENTRIES(i, j, 0) {
        if (fault) square[i * order + j] = NAN;
        else if (j != i) square[i * order + j] = j < i ? square[i * order + j] * square[j * order + j] : 0;
    }
    if (item == 0) statuses[matrix] = fault;
    if (item == 0 && fault) atomic_max(has_failures, 1);
}
