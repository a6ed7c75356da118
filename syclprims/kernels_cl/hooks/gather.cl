// The map of every gather: a copy whose source position has one more term for each index.

#include "lib/lookup.cl"

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    const entry_t entry = look_up(c, in);
    return (outputs_t){entry.found ? c.source[at.of[AT_source] + entry.offset] : fill_value(c)};
}
