// The program defines REAL as the name of its type, and PACK as how many of them are in a `pack`: the
// 16 bytes that a GPU moves in one instruction, from an address that is a multiple of 16.

#define PASTE(x, y) x##y
#define WIDE(name, width) PASTE(name, width)
#define FOR(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

typedef WIDE(REAL, PACK) pack;
#if PACK == 2
#define PACKED(from) ((pack)((from)[0], (from)[1]))
#define UNPACK(to, from) ((to)[0] = (from).x, (to)[1] = (from).y)
#else
#define PACKED(from) ((pack)((from)[0], (from)[1], (from)[2], (from)[3]))
#define UNPACK(to, from) ((to)[0] = (from).x, (to)[1] = (from).y, (to)[2] = (from).z, (to)[3] = (from).w)
#endif

