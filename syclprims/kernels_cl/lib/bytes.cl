// Four one-byte elements at once, as taking them apart costs a GPU more than reading them.
//
// MAP_BYTES  one of these functions, if it gives what folding `map` over the four would

#include "lib/base.cl"

INLINE uint nonzero_bytes(uint four) // the top bit of each
{
    return (((four & 0x7f7f7f7fu) + 0x7f7f7f7fu) | four) & 0x80808080u;
}

INLINE uint any_byte(uint four) { return four != 0; }
INLINE uint all_bytes(uint four) { return nonzero_bytes(four) == 0x80808080u; }
INLINE uint count_bytes(uint four) { return popcount(nonzero_bytes(four)); }

INLINE uint sum_bytes(uint four)
{
    return ((four & 0x00ff00ffu) + (four >> 8 & 0x00ff00ffu)) * 0x00010001u >> 16;
}
