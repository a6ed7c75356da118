// Embedding bags on a GPU. With a VECTOR_WIDTH of 1 it takes any strides, and is bag_general.
//
// One work-item reduces one vector of columns over all entries of one bag, and groups share
// nothing. With float rows of 64, 16 neighbouring work-items read each row of a bag together.
//
// A long bag would leave most of a GPU idle, and a driver resets a GPU whose kernel runs for many
// seconds. So a first launch may reduce equal chunks of the entries to partials. The second then
// adds up the partials, and reads only those entries that no whole chunk covers.
//
// UNROLL           rows in flight
// WRITES_CHUNKS    whether this is the first of two launches. Its `bag` counter numbers the chunks
// READS_CHUNKS     whether this is the second
// p.items          work-items in all
// p.chunk_log2     entries in a chunk, as a power of two
// p.chunk_stride   from one chunk's partials to the next's
// common.cl describes the other parameters and the functors.

#include "bag/common.cl"

// Whether the first launch reduces a chunk. It skips those that don't lie within one bag.
INLINE bool has_partial(context_t c, const params_t *p, index_t chunk)
{
#if RAGGED
    // A binary search for the first bag that starts after the chunk does.
    const long first = chunk << p->chunk_log2, end = (chunk + 1) << p->chunk_log2;
    index_t low = 0, high = p->bags;
    long next_start = end;
    ROLLED while (low < high) {
        const index_t middle = low + (high - low) / 2;
        const long start = convert_long_sat(c.offsets[middle * p->offset_stride]);
        if (start <= first) low = middle + 1;
        else high = middle, next_start = start;
    }
    return next_start >= end;
#else
    return true;
#endif
}

// Adds a block of `count` entries from `first` on. `count` must be a constant. All the indices are
// loaded first and then all the rows, so that the loads overlap.
INLINE void add_entries(context_t c, const params_t *p, const position_t *at, index_t first,
                        int count, total_t *totals)
{
    inputs_t in[UNROLL];
    entry_t entries[UNROLL];
    struct { table_t table; } rows[UNROLL][VECTOR_WIDTH];
    UNROLLED for (int n = 0; n < count; n++)
        in[n] = load(c, advance(at[0], p->entry_stride, first + n));
    UNROLLED for (int n = 0; n < count; n++) entries[n] = look_up(c, in[n]);
    UNROLLED for (int n = 0; n < count; n++) {
        EACH_COMPONENT(k) rows[n][k].table = 0;
        if (entries[n].found) {
            LOAD_VECTOR(rows[n], table, entries[n].offset)
        }
    }
    EACH_COMPONENT(k) {
        acc_t block[UNROLL];
        UNROLLED for (int n = 0; n < count; n++) block[n] = map(rows[n][k].table, in[n]);
        totals[k] = add_block(totals[k], reduce_block(block, count));
    }
}

INLINE void add_range(context_t c, const params_t *p, const position_t *at, index_t entry,
                      index_t end, total_t *totals)
{
    ROLLED for (; entry + UNROLL <= end; entry += UNROLL)
        add_entries(c, p, at, entry, UNROLL, totals);
    ROLLED for (; entry + 2 <= end; entry += 2) add_entries(c, p, at, entry, 2, totals);
    if (entry < end) add_entries(c, p, at, entry, 1, totals);
}

INLINE void add_bag(context_t c, const params_t *p, const position_t *at, bag_t bag,
                    total_t *totals)
{
#if READS_CHUNKS
    ROLLED for (index_t entry = bag.first, end; entry < bag.end; entry = end) {
        const index_t chunk = entry >> p->chunk_log2;
        end = min((chunk + 1) << p->chunk_log2, bag.end);
        if ((end - entry) >> p->chunk_log2 && has_partial(c, p, chunk)) {
            global const acc_t *partials = c.partial + chunk * p->chunk_stride;
            EACH_COMPONENT(k) totals[k] = add_block(totals[k], partials[at[k].of[AT_partial]]);
        } else {
            add_range(c, p, at, entry, end, totals);
        }
    }
#else
    add_range(c, p, at, bag.first, bag.end, totals);
#endif
}

KERNEL bag_packs(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const position_t start = locate_inner(origin(), p.axes, RANK(p.axes), item * VECTOR_WIDTH);
        position_t at[VECTOR_WIDTH];
        vector_positions(start, inner_stride(p.axes[0]), at);
#if WRITES_CHUNKS
        const index_t chunk = start.of[AT_bag];
        if (!has_partial(c, &p, chunk)) continue;
        const bag_t bag = {chunk << p.chunk_log2, (chunk + 1) << p.chunk_log2};
#else
        const bag_t bag = bag_at(c, &p, start);
#endif
        total_t totals[VECTOR_WIDTH];
        EACH_COMPONENT(k) totals[k] = empty_total();
        add_bag(c, &p, at, bag, totals);

        outputs_t out[VECTOR_WIDTH];
        EACH_COMPONENT(k) out[k] = finish_bag(totals[k].value, bag);
        store_vector(c, at, out);
    }
}
