// Short rows that aren't aligned would be read and written a few bytes at a time. If a group's rows
// are one dense block of the source and of the target, it moves that block through local memory
// instead, in aligned vectors. Each result takes the place of its element there.
//
// DENSE  whether it does so. A block then starts at an aligned address

#include "include/row_threads.cl"

#define IN_BULK (int)(sizeof(uint4) / sizeof(source_t))
#define OWN_BULKS ((HELD * VECTOR_WIDTH + IN_BULK - 1) / IN_BULK)
#define BLOCK_BULKS (DENSE ? GROUP_SIZE * OWN_BULKS : 1)

#if DENSE

// Copies the first `count` elements of a block. The whole group must call it.
#define COPY_BLOCK(to_space, to, from_space, from, count)                               \
    do {                                                                                \
        uint4 bulks[OWN_BULKS];                                                         \
        const int whole = (count) / IN_BULK, last = whole * IN_BULK + get_local_id(0);  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                   \
        UNROLLED for (int n = 0, k = get_local_id(0); n < OWN_BULKS; n++, k += GROUP_SIZE) \
            if (k < whole) bulks[n] = ((from_space const uint4 *)(from))[k];            \
        UNROLLED for (int n = 0, k = get_local_id(0); n < OWN_BULKS; n++, k += GROUP_SIZE) \
            if (k < whole) ((to_space uint4 *)(to))[k] = bulks[n];                      \
        if (last < (count)) (to)[last] = (from)[last];                                  \
    } while (0)

INLINE int block_size(const params_t *p, index_t group)
{
    return min(p->group_rows, p->row_count - group * p->group_rows) * p->length;
}

INLINE void read_block(context_t c, const params_t *p, index_t group, local source_t *block)
{
    global const source_t *start = c.source + group * p->group_rows * p->length;
    COPY_BLOCK(local, block, global, start, block_size(p, group));
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void write_block(context_t c, const params_t *p, index_t group, local source_t *block)
{
    global source_t *start = c.target + group * p->group_rows * p->length;
    COPY_BLOCK(global, start, local, block, block_size(p, group));
}

INLINE void take_from_block(local const source_t *first, bool is_there, inputs_t *in)
{
    EACH_COMPONENT(k) in[k].source = is_there ? first[k] : 0;
}

INLINE void put_in_block(local source_t *first, const outputs_t *out)
{
    EACH_COMPONENT(k) first[k] = out[k].target;
}

#else

#define read_block(...)
#define write_block(...)
#define take_from_block(...)
#define put_in_block(...) (void)0

#endif
