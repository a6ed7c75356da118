// A map of flat arrays on a CPU, whose one output is stored past the cache, so that it is not read
// first. The compiler drops that hint when it vectorizes across work-items, so here one work-item
// fills a block, in a loop that is vectorized if the hook is plain arithmetic, and then stores it.
//
// TARGET  the output, which starts on a whole word
// BLOCK   elements in a block: a whole number of words
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/operands.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    axis_t axis;
    index_t piece; // elements for each work-item: a whole number of blocks
} params_t;

#define WORDS (BLOCK * sizeof(outputs_t) / sizeof(uint8))

KERNEL map_streams_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const position_t stride = known_stride(p.axis);
    index_t step = get_global_id(0) * p.piece;
    const index_t end = min(step + p.piece, p.axis.extent.value);

    for (; step + BLOCK <= end; step += BLOCK) {
        union { outputs_t lane[BLOCK]; uint8 word[WORDS]; } block;
        _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
        for (index_t lane = 0; lane < BLOCK; lane++) {
            const position_t at = moved(origin(), stride, step + lane);
            block.lane[lane] = map(c, load(c, at), at);
        }
        UNROLLED for (int k = 0; k < WORDS; k++)
            __builtin_nontemporal_store(block.word[k], (global uint8 *)(c.TARGET + step) + k);
    }
    ROLLED for (; step < end; step++) {
        const position_t at = moved(origin(), stride, step);
        store(c, at, map(c, load(c, at), at));
    }
}
