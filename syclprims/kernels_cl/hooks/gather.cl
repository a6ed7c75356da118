// The map of every gather: a copy whose source position has one more term for each index.

#include "lib/lookup.cl"

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    const entry_t entry = look_up(c, in);
    outputs_t out;
#if MODE == FILL
    out.target = SCALAR(target_t, c.bindings.scalar[0]);
#endif
    if (entry.found) out.target = c.source[at.of[AT_source] + entry.offset];
    return out;
}
