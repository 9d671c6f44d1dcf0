// Moving a vector into or out of a dense matrix. It follows `spmv.cl` in a program.

// Copies `count` values. Each of `source` and `target` is a first position and a stride.
__kernel void copy_strided(uint count, __global const real *restrict from, ulong2 source,
                           __global real *restrict to, ulong2 target) {
    FOR_OWN(i, count) to[target.x + i * target.y] = from[source.x + i * source.y];
}
