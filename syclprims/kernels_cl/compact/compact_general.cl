// Writes what a mask selects, in order and with no gaps. One group takes one part of the mask, and
// on a CPU it is one work-item.
//
// One launch counts each part. The host adds the counts up and makes the result. In the next launch
// a group lists the steps of a tile that are selected, and then stores `map` of each, so that
// neighbouring work-items write neighbouring elements.
//
// COUNTS   whether this is the first launch
// HELD     the successive steps of a tile that a work-item has
// p.axes, p.steps          the nest, and the steps in it
// p.parts, p.part_steps

#include "generated.cl"

typedef uindex_t word_t;
#include "include/group_scan.cl"

#define TILE (HELD * GROUP_SIZE)

INLINE position_t position_of(const params_t *p, index_t step)
{
    return locate_inner(origin(), p->axes, RANK(p->axes), step);
}

INLINE bool is_selected(context_t c, const params_t *p, index_t step)
{
    return c.mask[position_of(p, step).of[AT_mask]] != 0;
}

// The whole group gets the sum of its `values`. `before` gets that of the work-items before this.
INLINE word_t sum_of_group(local word_t *shared, word_t value, word_t *before)
{
    *before = sum_before(shared, value);
    if (GROUP_SIZE == 1) return value;
    if (get_local_id(0) == GROUP_SIZE - 1) shared[SCAN_WORDS] = *before + value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[SCAN_WORDS];
}

#if COUNTS

INLINE void take_part(context_t c, const params_t *p, index_t part, index_t start, index_t end,
                      local word_t *shared, local ushort *listed)
{
    word_t count = 0, before;
    for (index_t step = start + get_local_id(0); step < end; step += GROUP_SIZE)
        count += is_selected(c, p, step);
    count = sum_of_group(shared, count, &before);
    if (get_local_id(0) == 0) c.counts[part] = count;
}

#else

// Lists the steps that are selected, of a tile with `steps`. It returns how many they are.
INLINE int list_tile(context_t c, const params_t *p, index_t tile, int steps, local word_t *shared,
                     local ushort *listed)
{
#if GROUP_SIZE == 1
    int count = 0;
    _Pragma("unroll 8") for (int step = 0; step < steps; step++)
        listed[count] = step, count += is_selected(c, p, tile + step);
    return count;
#else
    const int first = get_local_id(0) * HELD;
    uint chosen = 0;
    UNROLLED for (int n = 0; n < HELD; n++)
        chosen |= (is_selected(c, p, tile + min(first + n, steps - 1)) & (first + n < steps)) << n;
    word_t place;
    const int count = sum_of_group(shared, popcount(chosen), &place);
    UNROLLED for (int n = 0; n < HELD; n++) if (chosen >> n & 1) listed[place++] = first + n;
    barrier(CLK_LOCAL_MEM_FENCE);
    return count;
#endif
}

INLINE void take_part(context_t c, const params_t *p, index_t part, index_t start, index_t end,
                      local word_t *shared, local ushort *listed)
{
    word_t earlier = 0, before;
    for (index_t other = get_local_id(0); other < part; other += GROUP_SIZE)
        earlier += c.counts[other];
    index_t place = sum_of_group(shared, earlier, &before);
    // Another thread may have changed the mask since it was counted.
    const index_t last = place + c.counts[part];

    ROLLED for (index_t tile = start; tile < end; tile += TILE) {
        const int found = list_tile(c, p, tile, min(end - tile, (index_t)TILE), shared, listed);
        const int count = min((index_t)found, last - place);
        SCALAR_LOOP for (int number = get_local_id(0); number < count; number += GROUP_SIZE) {
            const position_t at = position_of(p, tile + listed[number]);
            c.target[place + number] = map(c, load(c, at), at);
        }
        place += count;
    }
}

#endif

KERNEL compact_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local word_t shared[SCAN_WORDS + 1];
    local ushort listed[COUNTS ? 1 : TILE];
    FOR_EACH_GROUP(part, p.parts) {
        const index_t start = part * p.part_steps;
        take_part(c, &p, part, start, min(start + p.part_steps, p.steps), shared, listed);
    }
}
