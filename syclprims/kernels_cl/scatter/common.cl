// What the scatter kernels share. A line is one place on the axes that aren't indexed. For each
// line, the update of each entry goes to the row of the target that the entry's indices select.
//
// READS_OLD   whether the epilogue takes the element of `old`
// NEEDS_SIZE  whether it needs to know how many updates landed. If not, it is only told whether the
//             accumulator has left the identity, so that other elements keep their bits
// TAKES_LAST  whether the last update wins
//
// generated.cl has the reducer, the prologue and the epilogue that bag/common.cl describes.

#include "include/rows.cl"

INLINE acc_t update_at(context_t c, position_t at)
{
    return map(c, c.table[at.of[AT_table]], load(c, at));
}

INLINE void finish_element(context_t c, position_t at, acc_t acc, index_t size)
{
#if READS_OLD
    store(c, at, finish(c, acc, at, size, c.old[at.of[AT_old]]));
#else
    store(c, at, finish(c, acc, at, size));
#endif
}
