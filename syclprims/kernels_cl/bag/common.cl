// What the embedding-bag kernels share. A bag is a list of entries, each an index and perhaps a
// weight. Its output is the reduction of the table rows that the indices select.
//
// RAGGED           whether `offsets` says where each bag starts. They are clamped to the entries
// p.axes           the nest over the output: the axes of a table row, and then the bags
// p.entry_stride   how the inputs move from one entry to the next
// p.entries        entries in each bag, or in all if RAGGED
// p.bags, p.offset_stride
//
// generated.cl has the reducer and these functors: `look_up` and `likely_offset` for an entry's
// row, the prologue `acc_t map(table_t, inputs_t)`, and the epilogue `outputs_t finish(acc_t,
// index_t size)`.

#include "generated.cl"

typedef struct {
    index_t first, end;
} bag_t;

INLINE bag_t bag_at(context_t c, const params_t *p, position_t at)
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

// An empty bag gives zeros.
INLINE outputs_t finish_bag(acc_t acc, bag_t bag)
{
    const outputs_t zeros = {0};
    return bag.end > bag.first ? finish(acc, bag.end - bag.first) : zeros;
}
