// What the reduction kernels share. For each step of the kept nest, a kernel reduces the whole of
// the reduced nest to one output.
//
// If outputs are too few to fill the device, the reduced nest is cut into splits. The kernel then
// stores a partial result for each split of each output, and a second launch reduces the partials.
//
// UNROLL            steps in a block; see include/totals.cl
// p.kept, p.reduced  the two nests
// p.steps           steps in the reduced nest
// p.split_steps     steps in one split
// p.split_stride    from one split's partial to the next's
//
// generated.cl has the reducer, and two functors. The prologue, `acc_t map(context_t, inputs_t,
// position_t)`, makes an accumulator of one element. The epilogue is `outputs_t finish(context_t,
// acc_t, position_t)`. scales.cl describes what happens to a sum of squares that is out of range.

#include "reduce/scales.cl"

INLINE acc_t element(context_t c, position_t at) { return map(c, load(c, at), at); }

INLINE index_t split_end(const params_t *p, index_t split)
{
    return min((split + 1) * p->split_steps, p->steps);
}

INLINE void store_result(context_t c, const params_t *p, position_t at, index_t split, acc_t acc)
{
    store(c, advance(at, p->split_stride, split), finish(c, acc, at));
}
