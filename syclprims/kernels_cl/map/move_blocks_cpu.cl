// A copy or a gather on a CPU whose rows are too short to loop over, or are strided.
//
// A group is one work-item. It writes down the pattern of a block once, as a table of offsets, and
// then moves a chunk of the blocks at two loads and a store for each element.
//
// Blocks are taken in the order of the source, so a transpose finds its lines still in the cache.
//
// CAPACITY          the most offsets in the table
// REPEATS           whether successive blocks are equal. One is then kept in a buffer, and copied
// NON_TEMPORAL      whether stores bypass the cache
// p.part_size       a block with more indices is cut into parts, which are spread over dimension 1
// p.chunk           blocks for each work-item
// p.prefetch_rate   lines of the next block's source to prefetch for each line written, in 256ths
// blocks.cl and corners.cl describe the blocks, and the other parameters.

#define SOURCE_SPACE local
#include "map/blocks.cl"
#include "map/corners.cl"
#include "map/non_temporal.cl"

#define IN_LINE (int)(CACHE_LINE / sizeof(target_t))
#define IN_VECTOR (int)(sizeof(uint4) / sizeof(target_t))

// The loads are volatile so that the compiler makes no vector gather of them.
INLINE uint4 gather_vector(volatile global const target_t *from, local const int *offsets)
{
    if (sizeof(target_t) == 1) { // sixteen inserts into one register would wait for each other
        uint words[4] = {0};
        UNROLLED for (int k = 0; k < 16; k++)
            words[k / 4] |= (uint)((volatile global const uchar *)from)[offsets[k]] << k % 4 * 8;
        return (uint4)(words[0], words[1], words[2], words[3]);
    }
    union { uint4 whole; target_t component[IN_VECTOR]; } vector;
    UNROLLED for (int k = 0; k < IN_VECTOR; k++) vector.component[k] = from[offsets[k]];
    return vector.whole;
}

INLINE void gather_block(global target_t *to, global const target_t *from, local const int *offsets,
                         index_t size, global const uchar *next, index_t prefetch_rate)
{
    const index_t head = min((index_t)(-(size_t)to % CACHE_LINE / sizeof(target_t)), size);
    prefetch_line(to + size - 1);
    index_t k = head, prefetched = 0;
    SCALAR_LOOP for (index_t due = prefetch_rate; k + IN_LINE <= size; k += IN_LINE) {
        SCALAR_LOOP for (; prefetched << 8 < due; prefetched++)
            prefetch_line(next + prefetched * CACHE_LINE);
        due += prefetch_rate;
        UNROLLED for (int first = 0; first < IN_LINE; first += IN_VECTOR) {
            const uint4 vector = gather_vector(from, offsets + k + first);
            if (NON_TEMPORAL)
                __builtin_nontemporal_store(vector, (global uint4 *)(to + k + first));
            else
                *(global uint4 *)(to + k + first) = vector;
        }
    }
    SCALAR_LOOP for (; k < size; k++) to[k] = from[offsets[k]];
    SCALAR_LOOP for (k = 0; k < head; k++) to[k] = from[offsets[k]];
}

KERNEL move_blocks_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local int offsets[CAPACITY];
    const index_t skipped = get_global_id(1) * p.part_size;
    SCALAR_LOOP for (index_t k = 0; k < min(p.size - skipped, p.part_size); k++)
        offsets[k] = offset_in_block(c, &p, skipped + k);
#if REPEATS
    local target_t buffer[CAPACITY];
    global const target_t *buffered_from = 0;
    index_t buffered = 0;
#endif

    const index_t first = get_global_id(0) * p.chunk, end = min(first + p.chunk, p.blocks);
    position_t next = locate(origin(), p.outer, RANK(p.outer), first);
    for (index_t block = first; block < end; block++) {
        global target_t *to = c.target + next.of[AT_target] + skipped;
        global const target_t *from = source_of(c, next);
        next = locate(origin(), p.outer, RANK(p.outer), block + 1);
        const index_t size = min(size_of_block(&p, block) - skipped, p.part_size);
#if REPEATS
        if (from != buffered_from) buffered_from = from, buffered = 0;
        SCALAR_LOOP for (; buffered < size; buffered++) buffer[buffered] = from[offsets[buffered]];
        if (NON_TEMPORAL)
            copy_non_temporal((global uchar *)to, (local uchar *)buffer, 1, 0,
                              size * sizeof(target_t));
        else
            for (index_t k = 0; k < size; k++) to[k] = buffer[k];
#else
        gather_block(to, from, offsets, size, (global const uchar *)(c.source + next.of[AT_source]),
                     p.prefetch_rate);
#endif
    }
}
