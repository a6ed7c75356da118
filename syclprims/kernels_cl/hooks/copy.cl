// The map of tile, broadcast and permute: their strides do all the work.

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    const outputs_t out = {in.source};
    return out;
}
