// What the iterative methods' kernels share. It follows `spmv.cl` in the program, and uses its macros: MATRIX
// for the matrix's parameters, FOR_OWN for a work-item's share of a loop, and GROUP_SUM.
//
// No kernel waits for the host, and no launch only adds up. Instead each kernel writes a record: the method's
// state, and a pair of partial sums for each work-group. Every group of the next kernel adds up those sums
// for itself, in the same order, so all groups reach the same decision. Two records alternate, so that no
// kernel writes the one that it reads. Once a cycle has ended, its remaining launches only copy the state.
//
// A `pack` is the 16-byte vector of PACK reals. Vectors of packs are padded with zeros, which stay zeros.

// The values of `State.end`. The host's `CycleEnd` has the same numbers.
enum { RUNNING, TARGET_REACHED, BREAKDOWN };

// The start of a record. The sums follow it, HEADER_BYTES from the start.
typedef struct {
    uint iterations, end;
    real rho, alpha, omega;
} State;

// The first parameters of most kernels. A cycle ends when its residual's norm falls to `target`. It works
// with `scale` times the matrix, and if `jacobi` is set, `inverse_diagonal` is the inverse of that one's
// diagonal.
#define COMMON_PARAMETERS                                                                                   \
    __global const State *restrict previous, __global State *restrict next_record, uint rows,               \
    real target, real scale, uint jacobi, __global const pack *restrict inverse_diagonal

#define PACKS ((rows + PACK - 1) / PACK)
#define SUMS_OF(record) ((__global real2 *)((__global char *)(record) + HEADER_BYTES))
#define PRECONDITIONED(value, i) (jacobi ? inverse_diagonal[i] * (value) : (value))

// WRITE_SUMS adds up a pair of values over the work-group, and writes the result to the next record.
#define WRITE_STATE(state) if (get_global_id(0) == 0) *next_record = (state)
#define WRITE_SUMS(value) {                                                                                 \
    const real2 group_sums = GROUP_SUM(value);                                                              \
    if (get_local_id(0) == 0) SUMS_OF(next_record)[get_group_id(0)] = group_sums;                           \
}
#define RETURN_IF_ENDED if (state.end) { WRITE_STATE(state); return; }
#define READ_STATE_OR_RETURN DECLARE_SCRATCH; State state = *previous; RETURN_IF_ENDED

// The total of one pair of partial sums from each work-group.
INLINE real2 add_up_groups(__global const real2 *sums, __local real2 *scratch) {
    real2 total = 0;
    for (uint group = get_local_id(0); group < get_num_groups(0); group += get_local_size(0))
        total += sums[group];
    return GROUP_SUM(total);
}
#define PREVIOUS_SUMS add_up_groups(SUMS_OF(previous), scratch)

// Whether a residual of this squared norm ends the cycle, and how.
INLINE uint check_residual(real squared, real target) {
    return squared <= target * target ? TARGET_REACHED
        : squared < 1 / (EPSILON * EPSILON) ? RUNNING : BREAKDOWN;
}

// y = A x, and the sums (y · w, y · y).
__kernel void multiply_and_dot(COMMON_PARAMETERS, MATRIX, __global const real *restrict x,
                               __global real *restrict y, __global const real *restrict w) {
    DECLARE_TILE;
    READ_STATE_OR_RETURN;
    WRITE_STATE(state);
    WRITE_SUMS(multiply(MATRIX_ARGUMENTS, x, y, scale, 0, y, WITH_DOTS, w, tile, scratch));
}

// Sets up the Jacobi preconditioner, for a matrix that has every diagonal entry.
__kernel void invert_diagonal(MATRIX, uint rows, real scale, __global real *restrict inverse_diagonal) {
    FOR_OWN(row, rows)
        inverse_diagonal[row] = 1 / (scale * values[find_column(indices, offsets[row], offsets[row + 1], row)]);
}

// Makes the candidate for the next x: x plus the cycle's correction, with the cycle's scaling undone. A
// method that preconditions on the right leaves the preconditioner to be applied here.
__kernel void add_correction(COMMON_PARAMETERS, __global const real *restrict x,
                             __global const real *restrict correction, __global real *restrict candidate,
                             real norm, uint is_right_preconditioned) {
    FOR_OWN(i, rows) {
        const real step = jacobi && is_right_preconditioned
            ? ((__global const real *)inverse_diagonal)[i] * correction[i] : correction[i];
        candidate[i] = x[i] + step * norm * scale;
    }
}

// Turns the residual r into that of the system whose rows are divided by their maxima.
__kernel void divide_rows(COMMON_PARAMETERS, __global pack *restrict r,
                          __global const pack *restrict row_maxima) {
    FOR_OWN(i, PACKS) r[i] /= row_maxima[i];
}
