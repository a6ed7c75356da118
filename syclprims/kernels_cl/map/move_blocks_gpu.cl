// A copy or a gather on a GPU with short rows, in blocks that read small spans of the source.
//
// A group takes a chunk of the blocks. It copies a block's span into local memory with aligned
// vector loads, and each work-item picks its elements from there. The work-item finds their offsets
// once, and keeps them in registers, so an element costs no index and no division. If the next
// block has the same source, as in a tile, the elements themselves are still in registers.
//
// Chunks are spread over dimension 1. If a block is more than a group can take, its parts are
// spread over dimension 0.
//
// ITEMS         elements of a block for each work-item
// VECTOR_WIDTH  narrow elements are stored this many at a time, as one word
// CAPACITY      the bytes that a span and its skew can take
// p.chunk       blocks for each group
// p.span        elements from the start of a block's source to its end
// blocks.cl and aligned_loads.cl describe the other parameters.

#include "map/aligned_loads.cl"
#include "map/blocks.cl"

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < ITEMS / VECTOR_WIDTH; v++)
#define GAP (GROUP_SIZE * VECTOR_WIDTH) // between a work-item's vectors

typedef union {
    target_vector_t whole;
    target_t component[VECTOR_WIDTH];
} vector_t;

// Copies the span at `start`, and returns where its first element is. The whole group must call it.
INLINE local const source_t *stage(context_t c, const params_t *p, local uint4 *staged,
                                   index_t start)
{
    const int skew = skew_of(c, start);
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 2")
    for (int k = get_local_id(0); k * IN_VECTOR < skew + p->span; k += GROUP_SIZE)
        staged[k] = load_aligned(c, p, start - skew + k * IN_VECTOR);
    barrier(CLK_LOCAL_MEM_FENCE);
    return (local const source_t *)staged + skew;
}

KERNEL move_blocks_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local uint4 staged[CAPACITY / sizeof(uint4)];
    const int first = get_group_id(0) * GROUP_SIZE * ITEMS + get_local_id(0) * VECTOR_WIDTH;
    int offsets[ITEMS / VECTOR_WIDTH][VECTOR_WIDTH];
    EACH_VECTOR(v) EACH_COMPONENT(k)
        offsets[v][k] = offset_in_block(c, &p, min((index_t)first + v * GAP + k, p.size - 1));

    target_vector_t vectors[ITEMS / VECTOR_WIDTH];
    index_t picked_from = -1;
    const index_t chunk = GROUPS_BEFORE(1) + get_group_id(1);
    const index_t end = min((chunk + 1) * p.chunk, p.blocks);
    ROLLED for (index_t block = chunk * p.chunk; block < end; block++) {
        const position_t corner = locate(origin(), p.outer, RANK(p.outer), block);
        if (corner.of[AT_source] != picked_from) {
            picked_from = corner.of[AT_source];
            local const source_t *from = stage(c, &p, staged, picked_from);
            EACH_VECTOR(v) {
                vector_t vector;
                EACH_COMPONENT(k) vector.component[k] = from[offsets[v][k]];
                vectors[v] = vector.whole;
            }
        }

        global target_t *to = c.target + (corner.of[AT_target] + first);
        const int left = size_of_block(&p, block) - first;
        EACH_VECTOR(v)
            if (v * GAP + VECTOR_WIDTH <= left)
                *(global target_vector_t *)(to + v * GAP) = vectors[v];
        if (left % VECTOR_WIDTH) // the output ends within a vector
            EACH_VECTOR(v) EACH_COMPONENT(k)
                if (v * GAP + k < left) to[v * GAP + k] = (vector_t){vectors[v]}.component[k];
    }
}
