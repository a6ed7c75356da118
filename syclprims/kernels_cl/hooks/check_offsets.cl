// A map with no output, which sets the fault flag unless bag offsets start at 0, never fall, and
// stay within the indices. Its one lookup holds the number of indices and the offsets' stride.

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    const lookup_t indices = c.bindings.lookup[0];
    const index_t here = at.of[AT_offsets];
    const long start = c.offsets[here];
    const bool follows = at.of[AT_bag] ? start >= (long)c.offsets[here - indices.stride] : !start;
    if (!follows || start > indices.extent) *c.fault = 1;
    const outputs_t none = {0};
    return none;
}
