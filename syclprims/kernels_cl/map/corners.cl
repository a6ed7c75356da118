// Finds the source of a tile or a block of a copy or a gather.
//
// OUTER_INDICES  whether there are indices that stay the same within each tile or block

#include "generated.cl"

INLINE global const source_t *source_of(context_t c, position_t corner)
{
#if OUTER_INDICES
    return c.source + corner.of[AT_source] + look_up(c, load(c, corner)).offset;
#else
    return c.source + corner.of[AT_source];
#endif
}
