// What the bag kernels share. A bag is a list of entries, and its output is the reduction of their
// rows of the table. Embedding bags, segments and the updates of a sorted scatter are all bags.
//
// LOOKS_UP    whether an entry has an index that selects its row. If not, the table moves with it
// ORDERED     whether `order` lists the entries. If not, they are in the order of their bags
// RAGGED      whether `offsets` says where each bag starts. They are clamped to the entries
// RUNS        whether `keys` has the sorted row numbers of the entries instead. Each entry then
//             has a step in the nest, and only the first of a run of equal numbers has a bag
// READS_OLD   whether the epilogue takes the element of `old`
// TAKES_LAST  whether only a bag's last entry counts
// IN_PLACE    whether an empty bag is left unwritten
// p.axes      the nest over the output. Its counter `bag` numbers the bags
// p.entry_axes, p.entries  the nest over each bag's entries, or over all if RAGGED; and its steps
// p.offset_count, p.offset_stride
// p.runs, p.run_count      the nest in which row numbers count, and its steps
//
// generated.cl has the reducer and these functors: `look_up` and `likely_offset` for an entry's
// row, the prologue `acc_t map(c, table_t, inputs_t)`, and the epilogue `outputs_t finish(c, acc_t,
// position_t, index_t size[, old_t])`.

#include "generated.cl"
#include "include/search.cl"

typedef struct {
    index_t first, end;
    position_t at; // of its output
} bag_t;

#if RAGGED && !RUNS
INLINE index_t offset_at(context_t c, const params_t *p, index_t bag)
{
    return clamp(convert_long_sat(c.offsets[bag * p->offset_stride]), 0L, (long)p->entries);
}
#endif

INLINE bag_t bag_at(context_t c, const params_t *p, position_t at)
{
    const index_t number = at.of[AT_bag];
    bag_t bag = {0, p->entries, at};
#if RUNS
    const index_t row = c.keys[number];
    bag.first = bag.end = number;
    if (row < p->run_count && (number == 0 || c.keys[number - 1] != row)) {
        bag.end++;
        GALLOP(entry, bag.end, p->entries, c.keys[entry] != row);
        bag.at = locate(at, p->runs, RANK(p->runs), row);
    }
#elif RAGGED
    bag.first = offset_at(c, p, number);
    if (number + 1 < p->offset_count) bag.end = max(offset_at(c, p, number + 1), bag.first);
#endif
    if (TAKES_LAST) bag.first = max(bag.first, bag.end - 1);
    return bag;
}

// How far the operands move for the entry at this place in the bags.
INLINE position_t entry_step(context_t c, const params_t *p, index_t entry)
{
#if ORDERED
    entry = c.order[entry];
#endif
    return locate(origin(), p->entry_axes, RANK(p->entry_axes), entry);
}

// Where an entry's row is, from the bag's position in the table.
typedef struct {
    index_t offset, found;
} row_t;

INLINE row_t row_of(context_t c, inputs_t in, position_t step)
{
#if LOOKS_UP
    const entry_t entry = look_up(c, in);
    return (row_t){entry.offset, entry.found};
#else
    return (row_t){step.of[AT_table], true};
#endif
}

#if READS_OLD
#define FINISH(acc, at, bag, old) finish(c, acc, at, (bag).end - (bag).first, old)
#else
#define FINISH(acc, at, bag, old) finish(c, acc, at, (bag).end - (bag).first)
#endif
