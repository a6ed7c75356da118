// What the embedding-bag kernels share. The nest runs over the output: a table row's axes, then
// the bags. The inputs, an index and perhaps a weight, move along one more axis: a bag's entries.
//
// RANK    axes in the nest
// RAGGED  whether `offsets` says where each bag starts. They are clamped to the indices
// Hooks: acc_t map(table_t, inputs_t); outputs_t finish(acc_t, index_t size)

#include "lib/totals.cl"
#include "lib/packs.cl"
#include "lib/lookup.cl"
#include "<hooks>"

typedef struct {
    axis_t axes[RANK];
    position_t entry_stride;
    index_t entries; // in each bag, or in all if RAGGED
    index_t bags, offset_stride;
} pooling_t;

typedef struct {
    index_t first, end;
} bag_t;

INLINE bag_t bag_at(context_t c, const pooling_t *p, position_t at)
{
    bag_t bag = {0, p->entries};
#if RAGGED
    global const offsets_t *start = c.offsets + at.of[AT_offsets];
    bag.first = clamp(convert_long_sat(*start), 0L, (long)bag.end);
    if (at.of[AT_bag] + 1 < p->bags)
        bag.end = clamp(convert_long_sat(start[p->offset_stride]), (long)bag.first, (long)bag.end);
#endif
    return bag;
}

INLINE outputs_t finish_bag(acc_t acc, bag_t bag)
{
    const outputs_t zeros = {0};
    return bag.end > bag.first ? finish(acc, bag.end - bag.first) : zeros;
}
