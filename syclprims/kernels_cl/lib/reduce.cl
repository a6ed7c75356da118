// What the reduction kernels share. Each output is reduced in one or more parts; if more, the
// outputs are partial results, and a second reduction folds them.
//
// KEPT, REDUCED  the ranks of the two nests
// UNROLL         steps in a block
// Hooks: acc_t map(context_t, inputs_t, position_t); outputs_t finish(context_t, acc_t)

#include "lib/totals.cl"
#include "lib/packs.cl"
#include "<hooks>"

typedef struct {
    axis_t kept[KEPT], reduced[REDUCED];
    position_t part_stride;
    index_t steps, part_steps; // along the reduced nest: in all, and in one part
} reduction_t;

INLINE acc_t element(context_t c, position_t at) { return map(c, load(c, at), at); }

INLINE index_t part_end(const reduction_t *r, index_t part)
{
    return min((part + 1) * r->part_steps, r->steps);
}

INLINE void store_part(context_t c, const reduction_t *r, position_t at, index_t part, acc_t acc)
{
    store(c, moved(at, r->part_stride, part), finish(c, acc));
}
