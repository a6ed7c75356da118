// How a CPU holds elements between passes: in local memory, which stays in the core's cache.
//
// SLOTS  how many elements a group can hold
// HOLDS  whether rows fit. If not, each pass reads its row again and repeats the earlier passes

#include "rowwise/passes.cl"
#include "include/prefetch.cl"

#define HELD_LENGTH (HOLDS ? HELD_VALUES * SLOTS : 1)
// Terms are added in blocks of this many, and the blocks with compensation.
#define BLOCK 8

INLINE held_t held_before(int pass, context_t c, inputs_t in, local const real_t *slot,
                          stats_t stats)
{
    if (!HOLDS || pass == 0) return replay(pass, c, in, stats);
    held_t held;
    UNROLLED for (int k = 0; k < HELD_VALUES; k++) held.of[k] = slot[k * SLOTS];
    return held;
}

// The terms of the element at `at`.
INLINE step_t visit(int pass, context_t c, position_t at, local real_t *slot, stats_t stats)
{
    const inputs_t in = load(c, at);
    const step_t step = step_of(pass, c, in, held_before(pass, c, in, slot, stats), stats);
    if (HOLDS) UNROLLED for (int k = 0; k < HELD_VALUES; k++) slot[k * SLOTS] = step.held.of[k];
    return step;
}

INLINE void map_element(context_t c, position_t at, local const real_t *slot, stats_t stats)
{
    const inputs_t in = load(c, at);
    store(c, at, map(c, in, held_before(PASSES, c, in, slot, stats), stats));
}

// Only the first pass reads memory. To keep it busy, the last fetches the lines that the map will
// write, and the map fetches the source `ahead` elements further on. Pass PASSES is the map.
INLINE void prefetch_for_later(int pass, context_t c, position_t at, index_t ahead)
{
    if (HOLDS && pass == PASSES - 1) prefetch_line(c.target + at.of[AT_target]);
    if (HOLDS && pass == PASSES) prefetch_line(c.source + at.of[AT_source] + ahead);
}
