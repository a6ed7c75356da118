// Reduces four one-byte elements within a register. Unpacking them costs a GPU more than loading
// them does.

#include "include/base.cl"

// Sets the top bit of each byte that is not zero.
INLINE uint nonzero_bytes(uint four)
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
