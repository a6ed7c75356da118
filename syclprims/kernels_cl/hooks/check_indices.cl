// A map with no output, which sets the fault flag on a bad index before anything is written.

#include "lib/lookup.cl"

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    look_up(c, in);
    const outputs_t none = {0};
    return none;
}
