// A map of flat arrays on a CPU, with non-temporal stores. They bypass the cache, which saves
// reading each line of the output before it is written.
//
// A group is one work-item, and takes one long chunk. The compiler drops the non-temporal hint when
// it vectorizes across work-items. So the work-item computes a block in a loop that the compiler
// vectorizes, and then stores the block: 64 floats go out as eight stores of 32 bytes.
//
// TARGET   the one output, which is aligned to 32 bytes
// BLOCK    elements in a block: a multiple of 32 bytes
// p.axis   the one loop
// p.chunk  elements for each work-item: a whole number of blocks
//
// generated.cl has the functor `map`, and `load` and `store`.

#include "generated.cl"

#define BLOCK_VECTORS (BLOCK * sizeof(outputs_t) / sizeof(uint8))

KERNEL map_streams_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.axis);
    index_t step = get_global_id(0) * p.chunk;
    const index_t end = min(step + p.chunk, p.axis.extent.value);

    for (; step + BLOCK <= end; step += BLOCK) {
        union { outputs_t element[BLOCK]; uint8 vector[BLOCK_VECTORS]; } block;
        VECTOR_LOOP for (index_t k = 0; k < BLOCK; k++) {
            const position_t at = advance(origin(), stride, step + k);
            block.element[k] = map(c, load(c, at), at);
        }
        UNROLLED for (int k = 0; k < BLOCK_VECTORS; k++)
            __builtin_nontemporal_store(block.vector[k], (global uint8 *)(c.TARGET + step) + k);
    }
    ROLLED for (; step < end; step++) {
        const position_t at = advance(origin(), stride, step);
        store(c, at, map(c, load(c, at), at));
    }
}
