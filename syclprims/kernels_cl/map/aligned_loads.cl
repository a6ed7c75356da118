// Loads from a source of any alignment, 16 aligned bytes at a time. Such a load may take in bytes
// that aren't wanted, but never any from outside the array.
//
// p.lowest, p.highest  the offsets of the source's first and last elements in memory

#include "generated.cl"

#define IN_VECTOR (int)(sizeof(uint4) / sizeof(source_t))

// How many elements past an aligned address the one at `offset` is.
INLINE int skew_of(context_t c, index_t offset)
{
    return ((uint)(size_t)c.source / (uint)sizeof(source_t) + (uint)offset) % IN_VECTOR;
}

// The skew of `offset` must be 0. Elements outside the array come as zeros.
INLINE uint4 load_aligned(context_t c, const params_t *p, index_t offset)
{
    if (__builtin_expect(offset >= p->lowest && offset + IN_VECTOR - 1 <= p->highest, 1))
        return *(global const uint4 *)(c.source + offset);
    uint4 words = 0;
    ROLLED for (int byte = 0; byte < sizeof(uint4); byte++) {
        const index_t element = offset + byte / (int)sizeof(source_t);
        if (element < p->lowest || element > p->highest) continue;
        const uint bits = (uint)((global const uchar *)(c.source + offset))[byte] << byte % 4 * 8;
        words |= bits & as_uint4((int4)(0, 1, 2, 3) == byte / 4);
    }
    return words;
}
