// The start of every linear-algebra program. Before it, the host code defines:
//   real            the floating-point type, and REAL as the name of that type
//   PACK            the number of reals in a `pack`: the 16 bytes that a GPU moves in one instruction, from
//                   an address that is a multiple of 16
//   MAX_GROUP_SIZE  the largest work-group that is launched
//   GPU             unless the device is a CPU

#define PASTE(x, y) x##y
// The name of a vector type or function: WITH_WIDTH(float, 4) is float4.
#define WITH_WIDTH(name, width) PASTE(name, width)
#define UNROLLED_FOR(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

// LOAD_PACK makes a pack of the first PACK reals of an array, and UNPACK stores a pack there.
typedef WITH_WIDTH(REAL, PACK) pack;
#if PACK == 2
#define LOAD_PACK(from) ((pack)((from)[0], (from)[1]))
#define UNPACK(to, from) ((to)[0] = (from).x, (to)[1] = (from).y)
#else
#define LOAD_PACK(from) ((pack)((from)[0], (from)[1], (from)[2], (from)[3]))
#define UNPACK(to, from) ((to)[0] = (from).x, (to)[1] = (from).y, (to)[2] = (from).z, (to)[3] = (from).w)
#endif
