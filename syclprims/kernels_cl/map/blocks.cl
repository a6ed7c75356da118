// A move whose output is cut into contiguous blocks that all read their source in the same pattern.
// For `x[:, [2, 0]]` with rows of 3, the pattern's offsets are 2, 0, 5, 3, 8, 6 and so on.
//
// INNER_INDICES     whether there are indices that move within a block, and alike in every block
// p.inner, p.size   the nest within a block, and the elements in it
// p.outer, p.blocks the nest of blocks, and the blocks in it
// p.pieces, p.cut   one axis is cut into this many pieces, which are `cut` blocks apart
// p.last_size       elements in a block of the last piece

#include "generated.cl"

// Where an element of any block lies, from the start of that block's source.
INLINE int offset_in_block(context_t c, const params_t *p, index_t element)
{
    const position_t at = locate(origin(), p->inner, RANK(p->inner), element);
#if INNER_INDICES
    return at.of[AT_source] + look_up(c, load(c, at)).offset;
#else
    return at.of[AT_source];
#endif
}

INLINE index_t size_of_block(const params_t *p, index_t block)
{
    const index_t piece = quotient(block, p->cut);
    const bool is_last = piece + 1 == (quotient(piece, p->pieces) + 1) * p->pieces.value;
    return is_last ? p->last_size : p->size;
}
