// Factorises small matrices on a GPU, with each row in the registers of one work-item.
//
// Rows never move: each learns its position when it is chosen as the pivot, and is then written to that row of
// its matrix's tile in local memory, where the others read it. Cholesky is the elimination of L D L', which
// leaves the square roots to the end.
//
// Beside what `common.cl` lists, the host code defines:
//   ORDER     the rows of a matrix, at most 32
//   MATRICES  the matrices of a work-group
//   SOLVES    whether each matrix has one right side, whose solution is written instead of the factors

#define GROUP (MATRICES * ORDER)
#define AREA (ORDER * ORDER)
// A row holds its entry of the right side after its own.
#define ROW_PACKS ((ORDER + SOLVES + PACK - 1) / PACK)
// Odd numbers of packs between rows and between tiles prevent bank conflicts.
#define PITCH_PACKS (ROW_PACKS | 1)
#define TILE_PACKS ((ORDER * PITCH_PACKS) | 1)
#define PITCH (PITCH_PACKS * PACK)
#define KEY_VECTORS ((ORDER + 3) / 4)
#define FOR_PACKS_FROM(p, step) UNROLLED_FOR(p, ROW_PACKS) if ((p + 1) * PACK > (step))

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void factorise(PARAMETERS) {
    __local pack all_tiles[MATRICES][TILE_PACKS];
    __local uint4 all_keys[MATRICES][KEY_VECTORS];
    __local uint faults[MATRICES], suspects[MATRICES];
    __local real scratch[MATRICES][2][ORDER];
    const uint item = get_local_id(0), own = item / ORDER, lane = item % ORDER;
    const uint done = get_group_id(0) * MATRICES, matrices = min(count - done, (uint)MATRICES);
    const ulong first_matrix = first + done;
    const bool is_inside = own < matrices;
    __local pack *const tile_packs = all_tiles[own];
    __local real *const tile = (__local real *)tile_packs;
    __local uint *const keys = (__local uint *)all_keys[own];

    // Neighbouring work-items load neighbouring values. A matrix past the end is a copy of the last.
    real row[ROW_PACKS * PACK];
    UNROLLED_FOR(j, ORDER) {
        const uint index = j * GROUP + item;
        row[j] = a[(first_matrix + min(index / AREA, matrices - 1)) * a_stride + index % AREA];
    }
    UNROLLED_FOR(j, ROW_PACKS * PACK) if (j >= ORDER)
        row[j] = SOLVES && j == ORDER && is_inside ? b[(first_matrix + own) * b_stride + lane] : 0;
    UNROLLED_FOR(j, ORDER) {
        const uint index = j * GROUP + item, line = index % AREA / ORDER, along = index % ORDER;
        __local real *const to = (__local real *)all_tiles[index / AREA];
        to[by_rows ? line * PITCH + along : along * PITCH + line] = row[j];
    }
    if (lane == 0) faults[own] = suspects[own] = 0;
    for (uint unused = ORDER + lane; unused < 4 * KEY_VECTORS; unused += ORDER) keys[unused] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED_FOR(j, ORDER) row[j] = CHOLESKY && j > lane ? 0 : tile[lane * PITCH + j];
    real zero = 0;
    UNROLLED_FOR(j, ORDER + SOLVES) zero += 0 * row[j];
    if (zero != 0) atomic_max(faults + own, NOT_FINITE);
    if (CHOLESKY) barrier(CLK_LOCAL_MEM_FENCE);

    uint position = CHOLESKY ? lane : ORDER;
    UNROLLED_FOR(step, ORDER) {
#if CHOLESKY
        tile[step * PITCH + lane] = row[step];
#else
        const uint key = position == ORDER ? pivot_key(row[step], lane, 31) : 0;
        keys[lane] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint4 best = 0;
        UNROLLED_FOR(i, KEY_VECTORS) best = max(best, all_keys[own][i]);
        if (position == ORDER && key == max(max(best.x, best.y), max(best.z, best.w))) {
            position = step;
            FOR_PACKS_FROM(p, SOLVES ? step : 0) tile_packs[step * PITCH_PACKS + p] = LOAD_PACK(row + p * PACK);
        }
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
        real chosen[ROW_PACKS * PACK];
        FOR_PACKS_FROM(p, step) {
            const pack loaded = tile_packs[step * PITCH_PACKS + p];
            UNPACK(chosen + p * PACK, loaded);
        }
        if (position > step && chosen[step] != 0) {
            row[step] /= chosen[step];
            UNROLLED_FOR(j, ORDER + SOLVES) if (j > step) row[j] -= row[step] * chosen[j];
        }
    }

    real noise = 0;
    UNROLLED_FOR(j, ORDER) if (j < position)
        noise += fabs(RELATIVE_NOISE(ORDER) * row[j] * tile[j * PITCH + position]);
    const real pivot = tile[position * (PITCH + 1)];
    const uint fault = pivot_fault(pivot, noise);
    if (fault) atomic_max(faults + own, fault);
#if !CHOLESKY
    const uint suspicion = suspect_key(pivot, noise, position);
    if (suspicion) atomic_max(suspects + own, suspicion);
    barrier(CLK_LOCAL_MEM_FENCE);
    const bool is_suspect = suspects[own] && !faults[own];
    if (SOLVES && is_suspect) UNROLLED_FOR(j, ORDER) if (j < position) tile[position * PITCH + j] = row[j];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_suspect && lane == 0
        && is_noise(tile, PITCH, SUSPECT_ROW(suspects[own]), scratch[own][0], scratch[own][1]))
        faults[own] = SINGULAR;
#endif
#if SOLVES
    barrier(CLK_LOCAL_MEM_FENCE);
    // Back substitution, with the solution in the first row of the tile. Dividing in each step would keep all
    // other work-items waiting, so a step multiplies by a reciprocal, and corrects that by the remainder.
    const reciprocal by = reciprocal_of(pivot);
    UNROLLED_FOR(solved, ORDER) {
        const int step = ORDER - 1 - solved;
        const real dividend = row[ORDER] * by.x, quotient = dividend * by.y;
        if (position == step) tile[step] = fma(fma(-quotient, pivot * by.x, dividend), by.y, quotient);
        barrier(CLK_LOCAL_MEM_FENCE);
        row[ORDER] -= row[step] * tile[step];
    }
    if (!isfinite(tile[lane])) atomic_max(faults + own, OVERFLOWED);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_inside) results[first_matrix * ORDER + item] = faults[own] ? NAN : tile[lane];
#else
    if (CHOLESKY) barrier(CLK_LOCAL_MEM_FENCE);
    if (CHOLESKY) tile[lane * (PITCH + 1)] = sqrt(pivot);
    else if (is_inside) pivots[(first_matrix + own) * ORDER + position] = lane;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint index = item; index < matrices * AREA; index += GROUP) {
        const __local real *const from = (__local real *)all_tiles[index / AREA];
        const uint i = index % AREA / ORDER, j = index % ORDER;
        const real value = !CHOLESKY || i == j ? from[i * PITCH + j]
            : j < i ? from[j * PITCH + i] / from[j * (PITCH + 1)] : 0;
        results[first_matrix * AREA + index] = faults[index / AREA] ? NAN : value;
    }
#endif
    if (is_inside && lane == 0) statuses[first_matrix + own] = faults[own];
    if (is_inside && lane == 0 && faults[own]) atomic_max(has_failures, 1);
}
